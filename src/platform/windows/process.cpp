#include "platform/process.hpp"

#include <fcntl.h>
#include <io.h>

#include <bit>
#include <cstdlib>
#include <tuple>

#include "onnxslim/error.hpp"
#include "platform/windows/handles.hpp"
#include "support/text.hpp"

namespace onnxslim {

// A console that cannot be made to read escape sequences counts as a log.
bool isTerminal(StandardStream stream) {
  HANDLE console = ::GetStdHandle(stream == StandardStream::Output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
  DWORD mode = 0;
  return ::GetConsoleMode(console, &mode) != FALSE &&
         ::SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != FALSE;
}

void prepareStandardStreams() {
  for (FILE* stream : {stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
  static const UINT kCodePageBefore = ::GetConsoleOutputCP();
  ::SetConsoleOutputCP(CP_UTF8);
  std::ignore = std::atexit([] { ::SetConsoleOutputCP(kCodePageBefore); });  // the console outlives this program
}

unsigned usableCores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &own, &all);
  return own != 0 ? static_cast<unsigned>(std::popcount(own)) : 1;
}

void setEnvironmentVariable(const char* name, const char* value) { ::_putenv_s(name, value); }

void* loadSymbol(const std::string& library, const char* symbol) {
  // Not the working folder or PATH, and not the system's folder first: Windows has an older ONNX Runtime of its own.
  HMODULE loaded = ::LoadLibraryExA((library + ".dll").c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const auto address = loaded != nullptr ? ::GetProcAddress(loaded, symbol) : nullptr;
  if (address != nullptr) return reinterpret_cast<void*>(address);
  const std::string cause = std::system_category().message(static_cast<int>(::GetLastError()));
  throw Error(library + ".dll, or the Visual C++ runtime that it needs: " + printable(cause));
}

}  // namespace onnxslim
