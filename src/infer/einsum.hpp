#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// One label for each axis. The axes of an ellipsis have labels that are not letters.
struct Equation {
  std::vector<std::string> operands;
  std::string result;

  /// Whether an operand or the result has a label twice, as for a diagonal.
  bool repeatsLabel() const;
};

/// Nothing if the equation does not fit the operands, or needs a rank that is not known.
std::optional<Equation> equationOf(const Node& einsum);

}  // namespace onnxslim
