#pragma once

#include <cstdint>
#include <string>

// What the operating system gives this process.
namespace onnxslim {

enum class StandardStream : uint8_t { Output, Error };

bool isTerminal(StandardStream stream);

/// Makes both streams pass on UTF-8 as it is.
void prepareStandardStreams();

/// The cores that this process may use. In a container they can be fewer than the machine has.
unsigned usableCores();

/// For this process and those that it starts.
void setEnvironmentVariable(const char* name, const char* value);

/// Loads version 1 of a shared library for the rest of the process, and finds a symbol in it. `library` is the name
/// without the system's prefix and ending. It is looked for first in the program's rpath, or on Windows in the
/// program's folder. Throws an Error with the loader's message.
void* loadSymbol(const std::string& library, const char* symbol);

}  // namespace onnxslim
