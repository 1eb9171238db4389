#include <algorithm>

#include "rewrite/relayout.hpp"
#include "shape/regions/layout_change.hpp"

namespace onnxslim {
namespace {

/// Neighboring axes that hold the same elements before and after a Reshape.
struct AxisGroup {
  Shape before;
  Shape after;
};

/// The smallest group at the front of two shapes.
std::optional<AxisGroup> firstGroup(std::span<const Dim> before, std::span<const Dim> after) {
  if (!before.empty() && !after.empty() && before[0] == after[0]) return AxisGroup{{before[0]}, {after[0]}};
  if (!before.empty() && before[0] == 1) return AxisGroup{{Dim(1)}, {}};
  if (!after.empty() && after[0] == 1) return AxisGroup{{}, {Dim(1)}};
  for (size_t i = 1; i <= before.size(); ++i) {
    const Dim size = product(before.first(i));
    for (size_t j = 1; j <= after.size(); ++j) {
      if (size == product(after.first(j)))
        return AxisGroup{{before.begin(), before.begin() + static_cast<ptrdiff_t>(i)},
                         {after.begin(), after.begin() + static_cast<ptrdiff_t>(j)}};
    }
  }
  return std::nullopt;
}

std::optional<std::vector<AxisGroup>> groupsOf(std::span<const Dim> before, std::span<const Dim> after) {
  std::vector<AxisGroup> groups;
  while (!before.empty() || !after.empty()) {
    auto group = firstGroup(before, after);
    if (!group) return std::nullopt;
    before = before.subspan(group->before.size());
    after = after.subspan(group->after.size());
    groups.push_back(std::move(*group));
  }
  return groups;
}

bool isAllOnes(std::span<const Dim> dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim == 1; });
}

/// A value is changed by splitting and merging its axes as one Reshape does.
class Reshaping final : public LayoutChange {
 public:
  Reshaping(std::vector<AxisGroup> groups, const Prover& prover) : groups_(std::move(groups)), prover_(prover) {
    for (const AxisGroup& group : groups_) rank_ += group.before.size();
  }

  bool suits(const Node& node) const override {
    if (!worksOnEachElement(node.op) || !node.output()->fact.hasRank(rank_) || node.output()->fact.elements)
      return false;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!isDataInput(node, i)) continue;
      const auto shape = changedShape(node.input(i)->shape());
      if (!shape || (node.input(i)->constant && !constants(*shape))) return false;
    }
    return changedShape(node.output()->shape()).has_value();
  }

  /// An operand of a lower rank that is broadcast in the same way in both layouts.
  bool spares(const Value& value) const override {
    const auto changed = changedShape(value.shape());
    const size_t count = changed ? value.shape()->size() : 0;
    return changed && count < rank_ && count <= changed->size() &&
           isAllOnes(std::span(*changed).first(changed->size() - count)) &&
           prover_.equal(std::span(*changed).last(count), *value.shape());
  }

  bool mergesWith(const Node& node) const override {
    return onlyReshapes(node.op) && node.output()->shape() != nullptr;
  }
  bool isMadeBy(const Node& node) const override { return isChangeOf(*node.output(), *node.input(0)); }
  bool isUndoneBy(const Node& node) const override { return isChangeOf(*node.input(0), *node.output()); }

  Value* change(Value* value, Patch& patch) const override {
    Value* source = value->producer != nullptr && mergesWith(*value->producer) ? value->producer->input(0) : value;
    return Relayout(patch, prover_).reshape(source, *changedShape(value->shape()));
  }

  Tensor change(const Tensor& constant) const override {
    const Shape shape(constant.dims().begin(), constant.dims().end());
    return constant.reshaped(*constants(*changedShape(&shape)));
  }

  Value* restore(Value* changed, const Value& original, const Node* reader, Patch& patch) const override {
    return Relayout(patch, prover_).reshape(changed, *(reader != nullptr ? *reader->output() : original).shape());
  }

  Node* adapt(const Node& node, Values inputs, Patch& patch) const override {
    Node& copy = patch.addLike(node, std::move(inputs));
    return isChangeOf(*copy.output(), *node.output()) ? &copy : nullptr;
  }

 private:
  /// Nothing if the shape is broadcast along only a part of a group.
  std::optional<Shape> changedShape(const Shape* shape) const {
    if (shape == nullptr || shape->size() > rank_) return std::nullopt;
    Shape aligned = prover_.resolve(*shape);
    aligned.insert(aligned.begin(), rank_ - shape->size(), 1);
    std::span<const Dim> rest(aligned);
    Shape changed;
    for (const AxisGroup& group : groups_) {
      const std::span<const Dim> dims = rest.first(group.before.size());
      rest = rest.subspan(dims.size());
      if (std::ranges::equal(dims, group.before)) {
        changed.insert(changed.end(), group.after.begin(), group.after.end());
      } else if (dims.size() == 1 && group.after.size() == 1) {
        changed.push_back(dims[0]);
      } else if (isAllOnes(dims)) {
        changed.insert(changed.end(), group.after.size(), 1);
      } else {
        return std::nullopt;
      }
    }
    return changed;
  }

  bool isChangeOf(const Value& changed, const Value& original) const {
    const auto shape = changedShape(original.shape());
    return shape && changed.shape() != nullptr && prover_.equal(*shape, *changed.shape());
  }

  std::vector<AxisGroup> groups_;
  size_t rank_ = 0;
  const Prover& prover_;
};

bool touchesElementwise(const Value& value) {
  constexpr size_t kMostReaders = 32;
  const auto readers = std::span(value.uses()).first(std::min(value.uses().size(), kMostReaders));
  return (value.producer != nullptr && worksOnEachElement(value.producer->op)) ||
         std::ranges::any_of(readers, [](const Use& use) { return worksOnEachElement(use.node->op); });
}

Verdict takeShapeOf(const Value& model, Value& seed, Patch& patch) {
  if (!touchesElementwise(seed)) return Verdict::noMatch();
  const Prover& prover = patch.prover();
  auto groups = groupsOf(prover.resolve(*seed.shape()), prover.resolve(*model.shape()));
  return groups ? changeRegion(seed, Reshaping(std::move(*groups), prover), patch) : Verdict::noMatch();
}

}  // namespace

Verdict reshapeRegion(Node& reshape, Patch& patch) {
  Value& before = *reshape.input(0);
  Value& after = *reshape.output();
  if (before.shape() == nullptr || after.shape() == nullptr) return Verdict::noMatch();
  const Verdict above = takeShapeOf(after, before, patch);
  return above.rewrites ? above : takeShapeOf(before, after, patch);
}

}  // namespace onnxslim
