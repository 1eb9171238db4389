#include "platform/process.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include "onnxslim/error.hpp"
#include "support/text.hpp"

namespace onnxslim {

bool isTerminal(StandardStream stream) {
  return ::isatty(stream == StandardStream::Output ? STDOUT_FILENO : STDERR_FILENO) != 0;
}

unsigned usableCores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof(cores), &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
}

void* loadSymbol(const char* library, const char* symbol) {
  void* handle = ::dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? ::dlsym(handle, symbol) : nullptr;
  if (address == nullptr) throw Error(printable(::dlerror()));
  return address;
}

}  // namespace onnxslim
