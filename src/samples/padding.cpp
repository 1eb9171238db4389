#include "samples/padding.hpp"

#include <algorithm>

#include "samples/input_roles.hpp"

namespace onnxslim {

Padding::Padding(const Graph& graph) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (roleOf(*graph.inputs[i]).kind == InputRole::Kind::Mask) masks_.insert(graph.inputPorts[i].name);
  }
}

std::vector<bool> Padding::positionsIn(const Ints& dims, const InputSet& inputs) const {
  for (const auto& [name, mask] : inputs) {
    if (!masks_.contains(name) || mask.rank() != 2 || mask.count() == 0) continue;
    const bool isSequence = dims.size() == 3 && Ints{dims[0], dims[1]} == mask.dims();
    const bool isFlattened = dims.size() == 2 && dims[0] == mask.count() && mask.dims()[1] > 1;
    if (!isSequence && !isFlattened) continue;
    const std::vector<double> flags = mask.numbers();
    // PyTorch's own masks are true where there is padding, and an additive mask is 0 where there is none.
    const bool mayBeInverse = mask.type() == DataType::Bool && flags.front() == 0;
    if (mayBeInverse || std::ranges::max(flags) != 1) continue;
    return {flags.begin(), flags.end()};
  }
  return {};
}

}  // namespace onnxslim
