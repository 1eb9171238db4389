#pragma once

#include <cstdint>

// What the operating system gives this process.
namespace onnxslim {

enum class StandardStream : uint8_t { Output, Error };

bool isTerminal(StandardStream stream);

/// The cores that this process may use. In a container they can be fewer than the machine has.
unsigned usableCores();

/// Loads a shared library for the rest of the process, and finds a symbol in it. The library is looked for in the
/// program's rpath first. Throws an Error with the loader's message.
void* loadSymbol(const char* library, const char* symbol);

}  // namespace onnxslim
