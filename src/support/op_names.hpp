#pragma once

#include <string>

#include "support/text.hpp"

namespace onnxslim {

/// One spelling for an operator as users and other tools write it: in lower case, with a dot after the domain, and
/// with `ai.onnx` for the standard's.
inline std::string comparableOpName(std::string op) {
  op = lowerCase(std::move(op));
  if (const size_t colons = op.rfind("::"); colons != std::string::npos) op.replace(colons, 2, ".");
  return op.starts_with("onnx.") ? "ai." + op : op;
}

}  // namespace onnxslim
