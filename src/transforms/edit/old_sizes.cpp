#include "transforms/edit/old_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "infer/operands.hpp"
#include "ir/roles.hpp"
#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "support/text.hpp"
#include "transforms/edit/shape_fit.hpp"
#include "transforms/edit/size_probes.hpp"

namespace onnxslim {
namespace {

size_t countAxes(const Value* value) {
  return value != nullptr && value->shape() != nullptr ? value->shape()->size() : 0;
}

/// The numbers in a constant that could hold a size for each side of a box.
std::vector<double> fewNumbersIn(const Value* value) {
  const bool isShort =
      value != nullptr && value->constant && value->constant->isNumeric() && value->constant->count() <= 4;
  return isShort ? value->constant->numbers() : std::vector<double>();
}

bool isSizeOrInverse(double number, int64_t size) {
  constexpr double kRounding = 1e-3;  // of a half float
  return number == static_cast<double>(size) || std::abs(number * static_cast<double>(size) - 1) < kRounding;
}

/// Each test names one way in which an exporter writes a size into a graph.
class OldSizeSearch {
 public:
  OldSizeSearch(const SizeProbes& probes, const DimChanges& changes) : probes_(probes), changes_(changes) {}

  /// What the node holds of the old size, or nothing.
  std::string_view findIn(const Node& node) const {
    if (node.op != Op::Loop && node.input(0) == nullptr) return {};
    if (hasOperandOfOldSize(node)) return "has an operand that was made for the old size";
    if (hasOperandForOnePosition(node)) return "has a constant that may be meant for the one position there was";
    if (node.op == Op::Reshape && reshapesToOldSize(node)) return "has the old size in its target shape";
    if (givesOldSize(node)) return "gives a result of the old size";
    if (poolsOverOldSize(node)) return "has a window of the old size";
    if (padsForOldSize(node)) return "has padding that was made for the old size";
    if (picksByOldSize(node)) return "picks positions that were counted for the old size";
    if (stepsForOldSize(node)) return "takes as many steps as the old size";
    if (computesWithOldSize(node)) return "computes with the old size as a number";
    return {};
  }

  /// Such as the anchors that a detector gives beside its scores.
  bool isTableOfOldSize(const Value& output) const {
    const auto dims = probes_.isFixed(&output) ? output.fact.staticDims() : std::nullopt;
    return dims && std::ranges::any_of(*dims, [&](int64_t size) { return probes_.isOldSize(size); });
  }

 private:
  bool wasInputSize(int64_t size) const { return std::ranges::count(changes_, size, &DimChange::oldSize) > 0; }

  /// Whether `holds` for an axis of some input that lines up with a changed axis of another.
  bool meetsChangedAxis(const Node& node, const std::function<bool(const Value&, size_t, int64_t)>& holds) const {
    if (!broadcasts(node.op) && !hasAnyTrait(node.op, kLayerNorm) && node.op != Op::PRelu) return false;
    for (const Value* data : node.inputs()) {
      for (size_t axis = 0; axis < countAxes(data); ++axis) {
        if (!probes_.follows(*data, axis)) continue;
        const size_t fromEnd = countAxes(data) - axis;
        const auto holdsFor = [&](const Value* other) {
          return countAxes(other) >= fromEnd &&
                 holds(*other, countAxes(other) - fromEnd, probes_.oldSize(*data, axis).value_or(-1));
        };
        if (std::ranges::any_of(node.inputs(), holdsFor)) return true;
      }
    }
    return false;
  }

  bool hasOperandOfOldSize(const Node& node) const {
    if (std::ranges::none_of(node.inputs(), [&](const Value* input) { return probes_.follows(input); })) return false;
    if (broadcasts(node.op) || hasAnyTrait(node.op, kLayerNorm)) {
      return meetsChangedAxis(node, [&](const Value& other, size_t axis, int64_t oldSize) {
        const auto size = probes_.fixedSize(other, axis);
        return size > 1 && (size == oldSize || oldSize <= 1);
      });
    }
    if (const Value* mask = inputOf(node, Role::Addend); countAxes(mask) > 0 && probes_.isFixed(mask)) {
      const int64_t keys = probes_.fixedSize(*mask, countAxes(mask) - 1).value_or(0);
      return probes_.isOldSize(keys) || wasInputSize(keys);
    }
    // Two operands that both follow may disagree for another reason, such as the limit of a table of positions.
    const auto staysAsItWas = [&](const Value* input) {
      if (input == nullptr || input->fact.elements || input->constant) return probes_.isFixed(input);
      return input->shape() != nullptr && !probes_.follows(input) && !probes_.isUntraced(input);
    };
    return std::ranges::any_of(node.inputs(), staysAsItWas) && !rejectsShapes(node) &&
           rejectsShapes(probes_.doubled(node));
  }

  /// With a length of 1, a row of a table of positions or a mask has been folded into a constant that broadcasts.
  bool hasOperandForOnePosition(const Node& node) const {
    return wasInputSize(1) && meetsChangedAxis(node, [&](const Value& other, size_t, int64_t oldSize) {
             return oldSize == 1 && probes_.isFixed(&other) && countAxes(&other) > 1;
           });
  }

  /// The products of the dims before the first axis that follows, and behind the last.
  std::pair<Dim, Dim> fixedEndsOf(const Value& value) const {
    const std::span<const Dim> shape = *value.shape();
    size_t first = 0;
    size_t end = shape.size();
    while (!probes_.follows(value, first)) ++first;
    while (!probes_.follows(value, end - 1)) --end;
    return {product(shape.first(first)), product(shape.subspan(end))};
  }

  /// A -1 in the target takes any change, but must stand for the axes that changed.
  bool reshapesToOldSize(const Node& node) const {
    const Value& from = *node.input(0);
    const Value& to = *node.output();
    if (!probes_.follows(&from) || !probes_.isFixed(node.input(1)) || to.shape() == nullptr) return false;
    if (!probes_.follows(&to)) return !probes_.isUntraced(&to);
    for (size_t axis = 0; axis < std::min(countAxes(&from), countAxes(&to)); ++axis) {
      if ((*from.shape())[axis] != (*to.shape())[axis]) break;
      const bool isSecondOne = axis > 0 && probes_.follows(to, axis - 1) && !probes_.follows(from, axis - 1);
      if (probes_.follows(from, axis) && probes_.fixedSize(to, axis) && (isSecondOne || (*to.shape())[axis] != 1))
        return true;
    }
    const auto [before, behind] = fixedEndsOf(from);
    const auto [newBefore, newBehind] = fixedEndsOf(to);
    if (before == 0 || behind == 0 || newBefore == 0 || newBehind == 0) return false;
    if (!divideExactly(before, newBefore)) return true;
    return !divideExactly(behind, newBehind) && !(before == newBefore && cutsIntoFrames(from, to));
  }

  /// A signal becomes as many frames of a fixed length as it fills.
  bool cutsIntoFrames(const Value& from, const Value& to) const {
    std::vector<int64_t> lengths;
    for (size_t axis = 0; axis < countAxes(&from); ++axis) {
      if (probes_.follows(from, axis)) lengths.push_back(probes_.oldSize(from, axis).value_or(-1));
    }
    for (size_t axis = 0; axis < countAxes(&to); ++axis) {
      if (probes_.oldSize(to, axis) == 1 || wasInputSize(probes_.fixedSize(to, axis).value_or(-1))) return false;
    }
    return changes_.size() == 1 && lengths == Ints{changes_.front().oldSize};
  }

  /// Operators that are told the size of their result. One that has nothing to do with the old sizes is meant to stay.
  bool givesOldSize(const Node& node) const {
    constexpr std::array kTypes{"Resize",        "GridSample", "ConvTranspose", "MaxUnpool", "TopK",
                                "CenterCropPad", "DFT",        "Expand",        "Tile"};
    if (std::ranges::find(kTypes, node.type) == kTypes.end() || node.output() == nullptr) return false;
    const Value& from = *node.input(0);
    const Value& to = *node.output();
    const bool resamples = node.op == Op::Resize || node.op == Op::GridSample;
    const bool grows = node.op == Op::Resize || node.op == Op::Expand || node.op == Op::Tile;
    if (resamples && probes_.isUntraced(&from)) return countAxes(&to) > 0 && to.shape()->back().isConstant();
    if (countAxes(&from) != countAxes(&to) || probes_.isFixed(&from)) return false;
    for (size_t axis = 0; axis < countAxes(&to); ++axis) {
      const int64_t size = probes_.fixedSize(to, axis).value_or(0);
      const int64_t old = probes_.oldSize(from, axis).value_or(0);
      const bool wasOne = grows && probes_.fixedSize(from, axis) == 1 && !probes_.follows(&to);
      if ((old > 0 || wasOne) && probes_.isOldSize(size)) return true;
      if (resamples && old > 0 && size > 1 && (size % old == 0 || old % size == 0)) return true;
    }
    return false;
  }

  /// Exporters write a global or an adaptive pool so. A small window may tile a small map by chance.
  bool poolsOverOldSize(const Node& node) const {
    if (!hasAnyTrait(node.op, kPools)) return false;
    const Ints kernel = node.intsAttribute("kernel_shape", {});
    const bool averages = node.op == Op::AveragePool;
    for (size_t i = 0; i < kernel.size() && i + 2 < countAxes(node.output()); ++i) {
      const Dim& windows = (*node.output()->shape())[i + 2];
      const auto old = probes_.oldSize(*node.input(0), i + 2);
      if (!old || windows * kernel[i] != *old) continue;
      if (windows == 1 ? kernel[i] > (averages ? 1 : 2) : averages && kernel[i] > windows.offset()) return true;
    }
    return false;
  }

  /// TensorFlow's "same" padding depends on what the stride leaves over, and is exported as uneven pads.
  bool padsForOldSize(const Node& node) const {
    if (!hasAnyTrait(node.op, kConvolves | kPools) || node.op == Op::ConvTranspose) return false;
    const Ints strides = node.intsAttribute("strides", {});
    const Ints own = node.intsAttribute("pads", {});
    const Node* pad = node.input(0)->producedBy(Op::Pad);
    const auto given =
        pad != nullptr && (pad->input(1) == nullptr || probes_.isFixed(pad->input(1))) ? paddingOf(*pad) : std::nullopt;
    for (size_t i = 0; i < strides.size(); ++i) {
      Dim excess = own.size() == 2 * strides.size() ? Dim(own[i + strides.size()]) - own[i] : 0;
      if (given && given->size() == 2 * (strides.size() + 2))
        excess = excess + (*given)[i + strides.size() + 4] - (*given)[i + 2];
      const auto old = probes_.oldSize(*node.input(0), i + 2);
      const auto wanted = probes_.wantedSize(*node.input(0), i + 2);
      if (excess == 1 && old && wanted && strides[i] > 1 && *old % strides[i] != *wanted % strides[i]) return true;
    }
    return false;
  }

  /// A bound in the far half of an axis was counted from its other end, or is a share of its size. A graph that
  /// computes its sizes would have computed that one too.
  bool isCountedForOldSize(int64_t bound, int64_t oldSize) const {
    if (bound < -oldSize || bound > oldSize || bound == 0) return false;
    return bound == oldSize || (!probes_.computesSizes() && std::abs(bound) > 1 && 2 * std::abs(bound) >= oldSize);
  }

  bool slicesByOldSize(const Node& node) const {
    const auto axes = slicedAxes(node);
    const auto doubled = slicedAxes(probes_.doubled(node));
    if (!axes || !doubled || axes->size() != doubled->size()) return false;
    for (size_t i = 0; i < axes->size(); ++i) {
      const auto old = probes_.oldSize(*node.input(0), (*axes)[i].axis);
      for (const auto bound : {&SlicedAxis::start, &SlicedAxis::end}) {
        const Dim& own = (*axes)[i].*bound;
        if (old && own.isConstant() && own == (*doubled)[i].*bound && isCountedForOldSize(own.offset(), *old))
          return true;
      }
    }
    return false;
  }

  bool picksByOldSize(const Node& node) const {
    if (node.op == Op::Slice) return slicesByOldSize(node);
    const Value* indices = inputOf(node, Role::Indices);
    if (!probes_.isFixed(indices) || !probes_.follows(node.input(0))) return false;
    const Value& data = *node.input(0);
    if (node.op == Op::GatherND || node.op == Op::ScatterND) {
      const int64_t depth = countAxes(indices) > 0 ? indices->shape()->back().constant().value_or(0) : 0;
      const auto end = static_cast<size_t>(depth + node.intAttribute("batch_dims", 0));
      for (size_t axis = 0; axis < std::min(end, countAxes(&data)); ++axis) {
        if (probes_.follows(data, axis)) return true;
      }
      return false;
    }
    if (node.op != Op::Gather) return true;
    const auto old = probes_.oldSize(data, axisOf(node, 0).value_or(0));
    const auto picked = indices->constant ? indices->constant->integers() : indices->fact.constantElements();
    if (!old || !picked) return old.has_value();
    if (picked->size() == 1) return *old > 1 && picked->front() == *old - 1;
    return std::ranges::any_of(*picked,
                               [&](int64_t index) { return index > 0 && isCountedForOldSize(index + 1, *old); });
  }

  bool stepsForOldSize(const Node& node) const {
    if (node.op == Op::Loop) {
      const auto trips = probes_.isFixed(node.input(0)) ? node.input(0)->fact.constantElements() : std::nullopt;
      const Values read = node.captures();
      const auto follows = [&](const Value* value) { return probes_.follows(value); };
      return trips && trips->size() == 1 && (probes_.isOldSize(trips->front()) || wasInputSize(trips->front())) &&
             (std::ranges::any_of(read, follows) || std::ranges::any_of(node.inputs(), follows));
    }
    if (node.type == "ReverseSequence")
      return probes_.isFixed(node.input(1)) &&
             probes_.follows(*node.input(0), static_cast<size_t>(node.intAttribute("time_axis", 0)));
    constexpr size_t kLengths = 4;
    return hasAnyTrait(node.op, kRecurs) && probes_.isFixed(node.input(kLengths)) &&
           probes_.follows(*node.input(0), static_cast<size_t>(node.intAttribute("layout", 0)));
  }

  /// How many numbers of changed axes were summed into each element of the value, or 0.
  int64_t summedCountOf(const Value& value) const {
    const Node* sum = value.producer;
    const bool sums = sum != nullptr && (sum->op == Op::ReduceSum || sum->op == Op::ReduceSumSquare);
    const auto axes = sums ? reducedAxes(*sum) : std::nullopt;
    if (!axes || std::ranges::none_of(*axes, [&](size_t axis) { return probes_.follows(*sum->input(0), axis); }))
      return 0;
    Dim count = 1;
    for (const size_t axis : *axes) count = count * (*sum->input(0)->shape())[axis];
    return count.constant().value_or(0);
  }

  /// Whether no layer lies between the value and an input or a shape. Pixels are divided by 128 or 256 there.
  static bool isRawInput(const Value* value) {
    constexpr int kMostSteps = 8;
    for (int step = 0; step < kMostSteps && value->producer != nullptr; ++step) {
      const Node& node = *value->producer;
      if (node.op == Op::Shape) return true;
      if (!isElementwise(node.op) && !onlyMoves(node.op) && !isReduction(node.op)) return false;
      value = node.input(node.input(0)->constant && node.input(1) != nullptr ? 1 : 0);
    }
    return value->producer == nullptr;
  }

  /// A mean that is spelled out, the row and column of a flat index, and boxes that are scaled to the picture.
  bool computesWithOldSize(const Node& node) const {
    constexpr int64_t kLeastTellingSize = 32;
    if (node.op != Op::Mul && node.op != Op::Div && node.op != Op::Mod && node.op != Op::Clip && node.op != Op::Min)
      return false;
    const auto data =
        std::ranges::find_if(node.inputs(), [&](const Value* v) { return v != nullptr && !probes_.isFixed(v); });
    if (data == node.inputs().end() || (*data)->fact.elements) return false;
    std::vector<double> numbers{node.floatAttribute("max", 0)};
    for (const Value* input : node.inputs()) std::ranges::copy(fewNumbersIn(input), std::back_inserter(numbers));
    const int64_t summed = summedCountOf(**data);
    const bool isRaw = isRawInput(*data);
    const bool splitsIndex = !isRaw && isInteger((*data)->type()) && (node.op == Op::Div || node.op == Op::Mod);
    return std::ranges::any_of(numbers, [&](double number) {
      const auto isSizeOf = [&](const DimChange& change) {
        return !isRaw && change.oldSize >= kLeastTellingSize && isSizeOrInverse(number, change.oldSize);
      };
      return (summed > 0 && isSizeOrInverse(number, summed)) || std::ranges::any_of(changes_, isSizeOf) ||
             (splitsIndex && std::abs(number) < kSliceEnd && probes_.isOldSize(static_cast<int64_t>(number)));
    });
  }

  const SizeProbes& probes_;
  const DimChanges& changes_;
};

}  // namespace

std::optional<std::string> requireNoOldSize(Model& model, const DimChanges& changes) {
  const SizeProbes probes(model, changes);
  const OldSizeSearch search(probes, changes);
  const auto refuse = [&](const std::string& cause) {
    throw Error(describeAxes(model, changes) + " cannot change, since " + cause +
                "; export the model with the new size");
  };
  std::optional<std::string> untraced;
  for (const Node* node : nodesBelow(probes.graph())) {
    if (const std::string_view held = search.findIn(*node); !held.empty())
      refuse(node->label() + " " + std::string(held));
    if (!untraced && probes.isUntraced(node->output())) untraced = node->label();
  }
  for (size_t i = 0; i < probes.graph().outputs().size(); ++i) {
    if (search.isTableOfOldSize(*probes.graph().outputs()[i]))
      refuse("the output " + quote(probes.graph().outputPorts[i].name) + " is a constant of the old size");
  }
  return untraced;
}

}  // namespace onnxslim
