#pragma once

#include <string>

namespace onnxslim {

/// Throws a RuntimeFailure with the reason in one of the runtime's messages.
[[noreturn]] void throwRuntimeFailure(std::string message);

}  // namespace onnxslim

// ONNX Runtime's C++ header, for a library that is loaded on first use, and with our own exception.
#define ORT_API_MANUAL_INIT
#define ORT_NO_EXCEPTIONS
#define ORT_CXX_API_THROW(message, code) onnxslim::throwRuntimeFailure(message)
// A program that links this library may use the header too, with other settings, so its namespace gets another name.
#define Ort OnnxslimOrt
#include <onnxruntime_cxx_api.h>
