#pragma once

#include "rewrite/pattern.hpp"

namespace onnxslim {

/// What a Pattern is made of. Only pattern.cpp, which builds terms, and matcher.cpp look inside.
struct PatternTerm {
  enum class Kind : uint8_t {
    /// Binds the value. The term's address identifies the capture.
    Capture,
    /// The value passes `test`.
    Test,
    /// The input is left out.
    Absent,
    /// Marks the end of a list of operands that is open. It never stays in `parts`.
    Others,
    /// A node of one of `operators` computes the value from `parts`.
    Operation,
    /// The value is the product of `parts`.
    Product,
    /// The value matches one of `parts`.
    AnyOf,
    /// The value matches the first of two parts, and then the second.
    Both,
    /// The value matches the only part, whose nodes are not swallowed.
    Shared,
  };

  Kind kind;
  std::vector<Pattern> parts;
  /// `reader` is null for the value that the match starts at.
  std::function<bool(const Value& value, const Node* reader)> test;
  /// The operators that can compute a matching value. Nothing if it may be any value.
  std::optional<Operator> operators;
  /// Whether there may be more operands than `parts`.
  bool isOpen = false;
};

}  // namespace onnxslim
