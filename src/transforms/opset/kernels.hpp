#pragma once

#include <map>
#include <string>

#include "ir/model.hpp"

namespace onnxslim {

/// Asks ONNX Runtime's CPU provider what it can load. Each operator, opset and list of types is asked about once.
class Kernels {
 public:
  bool has(const Node& node, int opset);
  /// Whether the runtime takes any model of this opset.
  bool knowsOpset(int opset);

 private:
  std::map<std::tuple<std::string, int, Ints>, bool> answers_;
};

/// As in "kernel for Add on int8 at opset 13".
std::string kernelName(const Node& node, int opset);

}  // namespace onnxslim
