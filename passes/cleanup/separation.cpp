#include <algorithm>
#include <set>
#include <unordered_map>

#include "cleanup/repairs.hpp"
#include "infer/quantized.hpp"
#include "ir/walks.hpp"
#include "target/detectors.hpp"

namespace onnxslim {
namespace {

using Readers = std::multiset<Op>;

/// Readers that compute all count as the same. One that passes the numbers on can bring another pair next to this one,
/// or one that rounds away what the runtime gets wrong, so its own readers count too.
void addReaders(const Value& value, int depth, Readers& readers) {
  for (const Use& use : value.uses()) {
    const Op op = use.node->op;
    const bool passesOn = onlyMoves(op) || isQuantize(op) || isDequantize(op);
    readers.insert(passesOn ? op : Op::Foreign);
    if (passesOn && depth > 0 && use.node->output() != nullptr) addReaders(*use.node->output(), depth - 1, readers);
  }
}

/// What decides how the runtime merges a QuantizeLinear with the pair before it.
struct Neighbors {
  /// The node that gives that pair its integers.
  std::optional<uint32_t> source;
  Readers readers;

  bool operator==(const Neighbors&) const = default;
};

Neighbors neighborsOf(const Node& quantize) {
  constexpr int kDepth = 6;  // two more pairs, each behind a node that moves
  Neighbors neighbors;
  const auto pair = Dequantized::of(quantize.input(0));
  if (pair && pair->integers()->producer != nullptr) neighbors.source = pair->integers()->producer->id;
  addReaders(*quantize.output(), kDepth, neighbors.readers);
  return neighbors;
}

/// The QuantizeLinear nodes that alone read another pair, with their neighbors. A runtime merges those
/// pairs in the original too, and accelerators look for exactly this form. Beside others it merges them otherwise.
std::unordered_map<uint32_t, Neighbors> requantizersOf(Model& model) {
  std::unordered_map<uint32_t, Neighbors> found;
  for (const Node* node : nodesBelow(*model.graph)) {
    const auto source = isQuantize(node->op) ? Dequantized::of(node->input(0)) : std::nullopt;
    if (source && node->input(0)->uses().size() == 1 && source->integers()->uses().size() == 1)
      found[node->id] = neighborsOf(*node);
  }
  return found;
}

/// The runtime rounds the original otherwise than the result from a separated pair on, so its merging of the later
/// pairs no longer does the same to both.
bool followsSeparatedPair(const Node& quantize) {
  constexpr size_t kMostNodes = 64;
  std::vector<const Node*> earlier{&quantize};
  for (size_t i = 0; i < std::min(earlier.size(), kMostNodes); ++i) {
    const Node& node = *earlier[i];
    const Node* copy = isQuantize(node.op) ? node.input(0)->producedBy(Op::Sum) : nullptr;
    if (copy != nullptr && copy->inputs().size() == 1) return true;
    for (const Value* input : node.inputs()) {
      if (input != nullptr && input->producer != nullptr) earlier.push_back(input->producer);
    }
  }
  return false;
}

/// The DequantizeLinear nodes whose products the runtime may leave in floats.
std::set<uint32_t> sparedWeightsOf(Model& model) {
  std::set<uint32_t> found;
  for (const Node* node : nodesBelow(*model.graph)) {
    if (mayBeSpared(*node)) found.insert(node->input(1)->producer->id);
  }
  return found;
}

/// A node that changes nothing, and that optimizers leave in place. Null if there is none for the value.
Value* copyOf(Value* value, Patch& patch) {
  const DataType type = value->type();
  const bool hasSum = type == DataType::Float || type == DataType::Float16 || type == DataType::Double;
  if (hasSum && patch.allows(Op::Sum)) return patch.add(Op::Sum, {value});
  if (value->shape() != nullptr && !value->shape()->empty())
    return patch.add(Op::Concat, {value}, {{"axis", int64_t{0}}});
  if (type == DataType::Bool) return patch.add(Op::Or, {value, value});
  return hasIntegerMax(type, patch) ? patch.add(Op::Max, {value}) : nullptr;
}

Verdict separateOperands(Node& node, const std::set<uint32_t>& sparedWeights, Patch& patch) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    Value* operand = node.input(i);
    if (operand == nullptr) continue;
    const bool wasSpared = operand->producer != nullptr && sparedWeights.contains(operand->producer->id);
    const auto strikes = [&](const Fault& fault) {
      const bool copies = fault.remedy == Remedy::Copy || fault.remedy == Remedy::OwnStatistics ||
                          (fault.remedy == Remedy::CopyIfSpared && wasSpared);
      return copies && patch.opset() >= fault.fromOpset && fault.strikes({node, i, *operand});
    };
    const auto fault = std::ranges::find_if(patch.target().faults, strikes);
    if (fault == patch.target().faults.end()) continue;
    const bool copiesConstant = fault->remedy == Remedy::OwnStatistics && operand->constant;
    if (Value* copy = copiesConstant ? &patch.model().newConstant(*operand->constant) : copyOf(operand, patch))
      patch.rewire(node, i, copy);
  }
  return patch.rewirings().empty() ? Verdict::noMatch() : Verdict::rewrite();
}

}  // namespace

Rule separateMisreadNodes(Model& original) {
  const auto apply = [requantizers = requantizersOf(original), sparedWeights = sparedWeightsOf(original)](
                         Node& node, Patch& patch) {
    const auto known = requantizers.find(node.id);
    const bool isAsItWas =
        known != requantizers.end() && known->second == neighborsOf(node) && !followsSeparatedPair(node);
    return isAsItWas ? Verdict::noMatch() : separateOperands(node, sparedWeights, patch);
  };
  return required({"separate-nodes", {}, apply});
}

}  // namespace onnxslim
