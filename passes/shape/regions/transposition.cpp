#include <algorithm>

#include "infer/lanes.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "shape/regions/layout_change.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

Ints inverseOf(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i)
    inverse[static_cast<size_t>(permutation[i])] = static_cast<int64_t>(i);
  return inverse;
}

template <typename T>
std::vector<T> picked(const std::vector<T>& items, const Ints& places) {
  std::vector<T> result;
  for (const int64_t place : places) result.push_back(items[static_cast<size_t>(place)]);
  return result;
}

bool findsIndex(Op op) { return op == Op::ArgMax || op == Op::ArgMin; }

/// The input of a Resize or a Tile that holds one number for each axis.
size_t perAxisInput(const Node& node) {
  if (node.op != Op::Resize || node.version < 11) return 1;
  return node.input(3) != nullptr ? 3 : 2;
}

/// A value is changed by a Transpose with this permutation.
class Transposition final : public LayoutChange {
 public:
  Transposition(Ints permutation, bool crossesAxes, const Prover& prover)
      : order_(std::move(permutation)), places_(inverseOf(order_)), crossesAxes_(crossesAxes), prover_(prover) {}

  bool suits(const Node& node) const override {
    if (!keepsMeaning(node) || !(endsAt(node) || node.output()->fact.hasRank(rank()))) return false;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      if (!isDataInput(node, i)) continue;
      const bool isBroadcast = worksOnEachElement(node.op) && (input->constant || spares(*input));
      if (!isBroadcast && !input->fact.hasRank(rank())) return false;
    }
    return true;
  }

  bool spares(const Value& value) const override {
    const Shape* shape = value.shape();
    if (shape == nullptr || shape->size() > rank()) return false;
    for (size_t axis = rank() - shape->size(); axis < rank(); ++axis) {
      if ((*shape)[axis + shape->size() - rank()] != 1 && places_[axis] != static_cast<int64_t>(axis)) return false;
    }
    return true;
  }

  /// A reduction that drops its axes, if the remaining ones keep their order.
  bool endsAt(const Node& node) const override {
    if (!(isReduction(node.op) || findsIndex(node.op)) || node.intAttribute("keepdims", 1) != 0) return false;
    const std::vector<size_t> dropped = *workedAxes(node);
    Ints remaining = order_;
    std::erase_if(remaining, [&](int64_t axis) { return std::ranges::count(dropped, static_cast<size_t>(axis)) > 0; });
    return std::ranges::is_sorted(remaining);
  }

  bool mergesWith(const Node& node) const override {
    return node.op == Op::Transpose && permutationOf(node).value_or(Ints()).size() == rank();
  }
  bool isMadeBy(const Node& node) const override { return permutationOf(node) == order_; }
  bool isUndoneBy(const Node& node) const override { return permutationOf(node) == places_; }

  Value* change(Value* value, Patch& patch) const override {
    const Node* producer = value->producer;
    if (producer == nullptr || !mergesWith(*producer)) return build::transpose(patch, value, order_);
    return build::transpose(patch, producer->input(0), picked(*permutationOf(*producer), order_));
  }

  Tensor change(const Tensor& constant) const override {
    Ints dims = constant.dims();
    dims.insert(dims.begin(), rank() - dims.size(), 1);
    return viewed(constant.reshaped(dims), View::whole(dims).permuted(order_));
  }

  Value* restore(Value* changed, const Value&, const Node* reader, Patch& patch) const override {
    return build::transpose(patch, changed, reader != nullptr ? picked(places_, *permutationOf(*reader)) : places_);
  }

  Node* adapt(const Node& node, Values inputs, Patch& patch) const override {
    if (worksOnEachElement(node.op) || node.op == Op::MatMul) return &patch.addLike(node, inputs);
    if (isReduction(node.op)) {
      Ints axes = placesOf(*workedAxes(node));
      std::ranges::sort(axes);
      return &build::likeReduction(patch, node, inputs[0], axes, node.intAttribute("keepdims", 1) != 0);
    }
    switch (node.op) {
      case Op::Pad:
        return adaptPad(node, std::move(inputs), patch);
      case Op::Slice:
        return adaptSlice(node, std::move(inputs), patch);
      case Op::Resize:
      case Op::Tile: {
        Value*& list = inputs[perAxisInput(node)];
        list = patch.constant(
            Tensor::ofNumbers(list->type(), {std::ssize(order_)}, picked(list->constant->numbers(), order_)));
        return &patch.addLike(node, inputs);
      }
      default:
        return &patch.addLike(node, inputs, {{"axis", places_[workedAxes(node)->front()]}});
    }
  }

 private:
  size_t rank() const { return order_.size(); }

  Ints placesOf(const std::vector<size_t>& axes) const { return picked(places_, Ints(axes.begin(), axes.end())); }

  /// A Softmax or a mean over the last axis stays there, where runtimes are fast and know attention and norms.
  bool keepsMeaning(const Node& node) const {
    if (worksOnEachElement(node.op)) return true;
    if (node.input(0) == nullptr || !node.input(0)->fact.hasRank(rank())) return false;
    switch (node.op) {
      case Op::MatMul:  // with a matrix, it treats each row alike
        return node.input(1)->constant && node.input(1)->fact.hasRank(2) && order_.back() + 1 == std::ssize(order_);
      case Op::Concat:
        return workedAxes(node).has_value();
      case Op::Softmax:
      case Op::LogSoftmax:
        return node.version >= 13 && workedAxes(node) && staysUsual(*workedAxes(node));
      default:
        return crossesAxes_ && hasMovableAxes(node);
    }
  }

  bool staysUsual(const std::vector<size_t>& axes) const {
    return axes != std::vector{rank() - 1} || (crossesAxes_ && places_.back() + 1 == std::ssize(places_));
  }

  bool hasMovableAxes(const Node& node) const {
    if (isReduction(node.op)) {
      const auto axes = workedAxes(node);
      return axes && !axes->empty() && (node.op != Op::ReduceMean || staysUsual(*axes));
    }
    switch (node.op) {
      case Op::ArgMax:
      case Op::ArgMin:
      case Op::Split:
        return workedAxes(node).has_value();
      case Op::Gather:
        return workedAxes(node) && node.input(1)->fact.hasRank(1);
      case Op::Pad:
        return paddingOf(node) && constants(*paddingOf(node));
      case Op::Slice:
        return slicedAxes(node) && (node.input(1) == nullptr || isInteger(node.input(1)->type()));
      case Op::Tile:
        return hasConstantList(node);
      case Op::Resize:
        return hasConstantList(node) && resizesLastAxes(node);
      default:
        return false;
    }
  }

  bool hasConstantList(const Node& node) const {
    const Value* list = node.input(perAxisInput(node));
    return list != nullptr && list->constant && list->constant->dims() == Ints{std::ssize(order_)};
  }

  /// Runtimes resize images with the batch and the channels in front.
  bool resizesLastAxes(const Node& resize) const {
    if (rank() < 3 || resize.findAttribute("axes") != nullptr ||
        resize.stringAttribute("coordinate_transformation_mode", "") == "tf_crop_and_resize" ||
        resize.stringAttribute("keep_aspect_ratio_policy", "stretch") != "stretch") {
      return false;
    }
    const Value& list = *resize.input(perAxisInput(resize));
    const std::vector<double> numbers = picked(list.constant->numbers(), order_);
    if (isFloat(list.type())) return numbers[0] == 1 && numbers[1] == 1;
    const Shape before = picked(*resize.input(0)->shape(), order_);
    return prover_.equal(before[0], static_cast<int64_t>(numbers[0])) &&
           prover_.equal(before[1], static_cast<int64_t>(numbers[1]));
  }

  Node* adaptPad(const Node& pad, Values inputs, Patch& patch) const {
    const Ints old = *constants(*paddingOf(pad));
    Ints pads = picked(old, order_);
    for (const int64_t axis : order_) pads.push_back(old[rank() + static_cast<size_t>(axis)]);
    if (pad.input(1) == nullptr) return &patch.addLike(pad, inputs, {{"pads", pads}});
    inputs[1] = patch.list(pads);
    inputs.resize(pad.input(2) != nullptr ? 3 : 2);
    return &patch.addLike(pad, inputs);
  }

  Node* adaptSlice(const Node& slice, Values inputs, Patch& patch) const {
    const auto sliced = slicedAxes(slice);
    Ints axes;
    for (const SlicedAxis& each : *sliced) axes.push_back(places_[each.axis]);
    if (slice.input(1) == nullptr) return &patch.addLike(slice, inputs, {{"axes", axes}});
    inputs.resize(std::max<size_t>(inputs.size(), 4));
    inputs[3] = patch.constant(Tensor::ofIntegers(inputs[1]->type(), {std::ssize(axes)}, axes));
    return &patch.addLike(slice, inputs);
  }

  Ints order_;
  /// Where each axis goes.
  Ints places_;
  bool crossesAxes_;
  const Prover& prover_;
};

}  // namespace

Verdict transposeRegion(Node& transpose, bool crossesAxes, Patch& patch) {
  const auto permutation = permutationOf(transpose);
  if (!permutation || std::ranges::is_sorted(*permutation)) return Verdict::noMatch();
  Verdict above = changeRegion(*transpose.input(0), Transposition(*permutation, crossesAxes, patch.prover()), patch);
  if (above.rewrites) return above;
  return changeRegion(*transpose.output(), Transposition(inverseOf(*permutation), crossesAxes, patch.prover()), patch);
}

}  // namespace onnxslim
