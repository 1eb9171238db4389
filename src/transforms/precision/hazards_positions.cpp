#include <algorithm>
#include <unordered_set>

#include "ir/roles.hpp"
#include "transforms/precision/hazards.hpp"

namespace onnxslim::precision {
namespace {

bool takesPosition(const Use& use) {
  const Node& node = *use.node;
  if (node.type == "CropAndResize") return use.index == 1;  // ONNX Runtime's own, with no standard namesake
  return roleOf(namesakeOf(node), use.index) == Role::Position;
}

/// What such a node reads is features, and no longer positions. A product with a small matrix maps coordinates.
bool isLearnedLayer(const Node& node) {
  constexpr int64_t kLargestTransform = 16;  // 4 by 4
  if (hasAnyTrait(namesakeOf(node), kConvolves)) return true;
  const bool isProduct = hasAnyTrait(node.op, kMultiplies);
  const Value* weight = inputOf(node, Role::Weight);
  if (!isProduct || weight == nullptr || !weight->constant) return false;
  const Ints& dims = weight->constant->dims();
  return weight->constant->count() > kLargestTransform && dims.size() <= 2;
}

/// The values that a position is computed from.
Values sourcesOf(const Value& position, Sites& sites) {
  const Site* site = sites.find(sites.ofResult(position));
  if (site == nullptr || (site->kind == Site::Kind::Operator && isLearnedLayer(*site->node))) return {};
  Values sources;
  for (const Use& read : site->reads) sources.push_back(read.node->input(read.index));
  return sources;
}

}  // namespace

void keepPositions(Sites& sites) {
  for (Site& site : sites.all()) {
    if (site.kind == Site::Kind::Operator && std::ranges::any_of(site.reads, takesPosition)) {
      site.keep("it reads a position or a size, which fp16 would round");
    }
  }
  std::vector<const Value*> pending;
  std::ranges::copy_if(sites.values(), std::back_inserter(pending),
                       [](const Value* value) { return std::ranges::any_of(value->uses(), takesPosition); });
  std::unordered_set<const Value*> kept;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value->constant || !kept.insert(value).second) continue;
    keepValue(sites, *value, "becomes a position or a size, which fp16 would round");
    std::ranges::copy(sourcesOf(*value, sites), std::back_inserter(pending));
  }
}

}  // namespace onnxslim::precision
