#include "onnxslim/precision.hpp"

namespace onnxslim {

std::string formatKeptNodes(const std::vector<KeptNode>& nodes) {
  if (nodes.empty()) return {};
  std::string text = "Kept in fp32:\n";
  for (const KeptNode& kept : nodes) text += "  " + kept.node + ": " + kept.reason + "\n";
  return text + "\n";
}

}  // namespace onnxslim
