#include "platform/process.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "onnxslim/error.hpp"
#include "support/text.hpp"

namespace onnxslim {

bool isTerminal(StandardStream stream) {
  return ::isatty(stream == StandardStream::Output ? STDOUT_FILENO : STDERR_FILENO) != 0;
}

void prepareStandardStreams() {}

unsigned usableCores() {
#ifdef __linux__
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof(cores), &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
#else
  return std::max(std::thread::hardware_concurrency(), 1U);
#endif
}

void setEnvironmentVariable(const char* name, const char* value) { ::setenv(name, value, 1); }

void* loadSymbol(const std::string& library, const char* symbol) {
#ifdef __APPLE__
  const std::string file = "@rpath/lib" + library + ".1.dylib";
#else
  const std::string file = "lib" + library + ".so.1";
#endif
  void* handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? ::dlsym(handle, symbol) : nullptr;
  if (address == nullptr) throw Error(printable(::dlerror()));
  return address;
}

}  // namespace onnxslim
