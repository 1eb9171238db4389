#include "rewrite/layouts.hpp"

#include <algorithm>

#include "rewrite/factors.hpp"

namespace onnxslim {
namespace {

struct Link {
  Value* from;
  const Node* node;
  std::optional<double> factor;
  std::optional<Part> part;
};

std::optional<Link> linkTo(const Value& value, const Prover& prover, Through through) {
  const Node* node = value.producer;
  if (node == nullptr) return std::nullopt;
  if (onlyLaysOut(node->op) || (through == Through::Tiles && node->op == Op::Tile)) return Link{node->input(0), node};
  if (const auto scaled = through == Through::Scales ? asScaled(*node) : std::nullopt)
    return Link{scaled->value, node, scaled->factor};
  if (const auto part = through == Through::Parts ? partOf(value, prover) : std::nullopt)
    return Link{part->whole, node, {}, part};
  return std::nullopt;
}

bool isMappable(const Value& value) {
  const auto isSize = [](const Dim& dim) { return dim.isKnown() && dim != 0; };
  return value.shape() != nullptr && std::ranges::all_of(*value.shape(), isSize) && product(*value.shape()).isKnown();
}

}  // namespace

std::vector<Layout> layoutsOf(Value* value, const Prover& prover, Through through) {
  constexpr size_t kLongestChain = 10;
  std::vector<Layout> layouts;
  std::vector<Link> chain;
  double factor = 1;
  bool isPrivate = true;
  for (Value* source = value; isMappable(*source); source = chain.back().from) {
    std::optional<AxisMap> map = AxisMap(prover.resolve(*source->shape()));
    for (auto link = chain.rbegin(); link != chain.rend() && map; ++link) {
      if (link->node->op == Op::Tile) {  // only of axes of size 1
        map = map->expanded(prover.resolve(*link->node->output()->shape()));
      } else if (!link->factor) {
        map = link->part ? map->narrowed(*link->part) : map->after(*link->node, prover);
      }
    }
    if (map) layouts.push_back({source, std::move(*map), factor, chain.size(), isPrivate});
    const auto link = linkTo(*source, prover, through);
    if (!link || chain.size() == kLongestChain) break;
    chain.push_back(*link);
    factor *= link->factor.value_or(1);
    isPrivate &= source->uses().size() == 1;
  }
  return layouts;
}

}  // namespace onnxslim
