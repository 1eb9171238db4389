#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.hpp"

namespace onnxslim {

class Graph;

/// Inside a function: stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

struct Attribute {
  using Floats = std::vector<float>;
  using Strings = std::vector<std::string>;
  using Graphs = std::vector<Graph*>;
  /// `monostate` is a kind that the IR does not model; `extras` holds its value.
  using Content = std::variant<std::monostate, int64_t, float, std::string, Ints, Floats, Strings, Tensor, Graph*,
                               Graphs, AttributeReference>;

  std::string name;
  Content content;
  /// Encoded fields that pass through.
  std::string extras;
};

using Attributes = std::vector<Attribute>;

}  // namespace onnxslim
