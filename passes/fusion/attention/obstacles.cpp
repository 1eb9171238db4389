// Explains a Softmax between two products that is no attention block as `spellingAt` knows them.
#include <algorithm>

#include "fusion/attention/block.hpp"

namespace onnxslim::attention {
namespace {

/// From the Softmax's neighbor to the product, both included.
using Path = std::vector<const Node*>;

bool isProduct(const Node& node) { return node.op == Op::MatMul || node.op == Op::Einsum; }

/// The shortest path to a product of computed operands. It crosses no product with a weight.
Path pathToProduct(const Node& softmax, bool leadsForward) {
  constexpr size_t kMostVisited = 64;
  std::vector<Path> paths{{}};
  for (size_t i = 0; i < std::min(paths.size(), kMostVisited); ++i) {
    const Path path = paths[i];
    const Node& last = path.empty() ? softmax : *path.back();
    if (last.op == Op::Shape || last.op == Op::Return) continue;
    if (isProduct(last) &&
        std::ranges::none_of(last.inputs(), [](const Value* input) { return input->constant.has_value(); }))
      return path;
    if (isProduct(last) || hasAnyTrait(last.op, kMultiplies | kConvolves)) continue;
    for (const Value* value : leadsForward ? last.outputs : last.inputs()) {
      if (value == nullptr) continue;
      if (!leadsForward && value->producer != nullptr) paths.emplace_back(path).push_back(value->producer);
      for (size_t use = 0; leadsForward && use < std::min(value->uses().size(), kMostVisited); ++use)
        paths.emplace_back(path).push_back(value->uses()[use].node);
    }
  }
  return {};
}

}  // namespace

Verdict obstacleAround(const Node& softmax) {
  const Path before = pathToProduct(softmax, false);
  const Path after = before.empty() ? Path() : pathToProduct(softmax, true);
  if (after.empty()) return Verdict::noMatch();
  for (size_t i = 0; i + 1 < before.size(); ++i) {
    const auto leadsOn = [&](const auto& way) { return way.first->producer == before[i + 1]; };
    if (std::ranges::none_of(waysThrough(*before[i]), leadsOn))
      return Verdict::decline(before[i]->label() + " stands between the product of the scores and the Softmax");
  }
  for (size_t i = 0; i + 1 < after.size(); ++i) {
    if (!onlyReshapes(after[i]->op) && after[i]->op != Op::Cast)
      return Verdict::decline(after[i]->label() + " stands between the Softmax and the product with the values");
  }
  return Verdict::decline(before.back()->label() + " and " + after.back()->label() +
                          " are not known to multiply batches of queries, keys and values");
}

}  // namespace onnxslim::attention
