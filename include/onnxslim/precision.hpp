#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxslim {

enum class Precision : uint8_t { Unchanged, Fp16, Fp32 };

struct PrecisionOptions {
  Precision type = Precision::Unchanged;
  /// Leaves the types of the model's inputs and outputs as they are.
  bool keepIoTypes = false;
  /// Operator types or node names that stay fp32. `*` stands for any text, and `?` for any one byte.
  std::vector<std::string> keepFp32;
};

/// A node that the conversion to fp16 left alone. Both texts are safe to print.
struct KeptNode {
  std::string node;
  std::string reason;
};

/// Grouped by reason, with a count and an example. Empty if there is no node.
std::string formatKeptNodes(const std::vector<KeptNode>& nodes);

}  // namespace onnxslim
