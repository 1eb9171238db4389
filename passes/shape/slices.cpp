#include <algorithm>
#include <map>

#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "ir/build.hpp"
#include "rewrite/pattern.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// One slice for two in a row along the same axis, which has this size before the first.
std::optional<SlicedAxis> composed(const SlicedAxis& first, const SlicedAxis& second, const Dim& size,
                                   const Prover& prover) {
  if (first.step < 1 || second.step < 1 || first.step * second.step > kSliceEnd) return std::nullopt;
  const int64_t step = first.step * second.step;
  const SliceRange outer = sliceRange(first, size, prover);
  const SliceRange inner = sliceRange(second, outer.length, prover);
  const Dim start = outer.first + inner.first * first.step;
  const Dim end = start + (inner.length - 1) * step + 1;
  if (start.isConstant() && inner.length.constant() > 0) return SlicedAxis{first.axis, start, end, step};

  // With a dynamic size, bounds combine only if they count from the start.
  const auto isFromStart = [](const Dim& bound) { return bound.constant() >= 0 && bound.constant() < kSliceEnd; };
  if (!isFromStart(first.start) || !isFromStart(second.start)) return std::nullopt;
  const auto within = [&](const Dim& bound) { return first.start + bound * first.step; };
  if (!isFromStart(within(second.start))) return std::nullopt;
  if (second.end.constant() >= kSliceEnd) return SlicedAxis{first.axis, within(second.start), first.end, step};
  if (!isFromStart(second.end) || !isFromStart(within(second.end)) || !(first.end.constant() >= 0)) return std::nullopt;
  return SlicedAxis{first.axis, within(second.start), prover.min(first.end, within(second.end)), step};
}

Value* addSlice(Value* x, const std::vector<SlicedAxis>& slices, ShapeBuilder& builder, Patch& patch) {
  Shape starts;
  Shape ends;
  Ints axes;
  Ints steps;
  for (const SlicedAxis& slice : slices) {
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    axes.push_back(static_cast<int64_t>(slice.axis));
    steps.push_back(slice.step);
  }
  const auto fixedStarts = constants(starts);
  const auto fixedEnds = constants(ends);
  if (fixedStarts && fixedEnds) return build::slice(patch, x, *fixedStarts, *fixedEnds, axes, steps);
  const Values inputs{x, builder.list(starts), builder.list(ends), patch.list(axes), patch.list(steps)};
  return std::ranges::count(inputs, nullptr) == 0 ? patch.add(Op::Slice, inputs) : nullptr;
}

using Piece = std::pair<Part, Value*>;

/// Parts, read beside `first`, that follow it without a gap up to the end of the axis.
std::vector<Piece> partitionFrom(const Piece& first, const Prover& prover) {
  const Part& head = first.first;
  std::map<int64_t, Piece> byStart;
  for (const Use& use : head.whole->uses()) {
    const Node& reader = *use.node;
    const bool isSibling =
        use.index == 0 && (reader.op == Op::Slice || reader.op == Op::Gather) && reader.graph == first.second->graph;
    const auto part = isSibling ? partOf(*reader.output(), prover) : std::nullopt;
    if (part && part->axis == head.axis && part->step == 1 && part->length > 0)
      byStart.emplace(part->start, Piece{*part, reader.output()});
  }
  std::vector<Piece> pieces{first};
  int64_t end = head.length;
  for (; byStart.contains(end); end += pieces.back().first.length) pieces.push_back(byStart.at(end));
  return (*head.whole->shape())[head.axis] == end ? pieces : std::vector<Piece>();
}

Verdict mergeSiblings(Node& node, Patch& patch) {
  constexpr size_t kMostReaders = 1024;
  const size_t readers = node.input(0)->uses().size();
  const auto first = readers > 1 && readers <= kMostReaders ? partOf(*node.output(), patch.prover()) : std::nullopt;
  if (!first || first->start != 0 || first->step != 1 || first->length == 0) return Verdict::noMatch();
  const std::vector<Piece> pieces = partitionFrom({*first, node.output()}, patch.prover());
  if (pieces.size() < 2 ||
      (patch.opset() < 13 && !isFloat(node.output()->type()) && node.output()->type() != DataType::Int64)) {
    return Verdict::noMatch();
  }
  Ints lengths;
  for (const auto& [part, value] : pieces) lengths.push_back(part.length);
  const Node& split = build::split(patch, first->whole, static_cast<int64_t>(first->axis), lengths);
  for (size_t i = 0; i < pieces.size(); ++i) {
    Value* old = pieces[i].second;
    // The Squeeze that a dropped axis needs is free if it can be part of a Reshape that follows.
    const Node* next = pieces[i].first.dropsAxis ? old->onlyUser() : nullptr;
    if (next != nullptr && onlyReshapes(next->op) && next->input(0) == old && next->graph == node.graph)
      old = next->output();
    Value* piece =
        old->shape() != nullptr ? Relayout(patch, patch.prover()).reshape(split.output(i), *old->shape()) : nullptr;
    if (piece == nullptr) return Verdict::noMatch();
    patch.replace(old, piece);
  }
  return patch.gain() > 0 ? Verdict::rewrite() : Verdict::noMatch();
}

/// The tensor that these values are the parts of, in order.
Value* rejoined(const Values& values, size_t axis, const Prover& prover) {
  // Each part of a Split is located by adding up those before it, which is slow for all of a wide one.
  const Node* split = values.empty() ? nullptr : values[0]->producedBy(Op::Split);
  if (split != nullptr && split->outputs == values && axisOf(*split, 0) == axis) return split->input(0);
  Value* whole = nullptr;
  int64_t end = 0;
  for (const Value* value : values) {
    const auto part = partOf(*value, prover);
    if (!part || !part->isRun() || part->axis != axis || part->start != end ||
        (whole != nullptr && part->whole != whole))
      return nullptr;
    whole = part->whole;
    end += part->length;
  }
  return whole != nullptr && (*whole->shape())[axis] == end ? whole : nullptr;
}

Verdict flattenConcat(Node& node, Patch& patch) {
  constexpr size_t kMostInputs = 256;  // a long chain would otherwise be copied at every link
  const auto axis = axisOf(node, 0);
  const auto isSameAxis = [&](const Node& inner) {
    return inner.intAttribute("axis", 0) == node.intAttribute("axis", 0) || (axis && axisOf(inner, 0) == axis);
  };
  Values inputs;
  for (Value* input : node.inputs()) {
    const Node* inner = input->producedBy(Op::Concat);
    if (inner != nullptr && input->uses().size() == 1 && inner->graph == node.graph && isSameAxis(*inner) &&
        inner->inputs().size() + node.inputs().size() <= kMostInputs) {
      inputs.insert(inputs.end(), inner->inputs().begin(), inner->inputs().end());
    } else if (!axis || !input->fact.hasRank(node.input(0)->shape()->size()) || (*input->shape())[*axis] != 0) {
      inputs.push_back(input);
    }
  }
  if (Value* whole = axis ? rejoined(inputs, *axis, patch.prover()) : nullptr) return replaceWith(node, whole, patch);
  if (inputs.empty() || inputs == node.inputs()) return Verdict::noMatch();
  return replaceWith(node, patch.addLike(node, inputs).output(), patch);
}

}  // namespace

Rule mergeSlices() {
  const Capture x, inner;
  const Pattern formula = Slice(shared(Slice(x, anyOthers())).as(inner), anyOthers());
  return rule("merge-slices", formula, [=](const Match& match, Patch& patch) {
    auto slices = slicedAxes(match.node(inner));
    const auto later = slicedAxes(match.root());
    if (!slices || !later) return Verdict::noMatch();
    for (const SlicedAxis& second : *later) {
      const auto first = std::ranges::find(*slices, second.axis, &SlicedAxis::axis);
      if (first == slices->end()) {
        slices->push_back(second);
      } else if (const auto both = composed(*first, second, (*match[x]->shape())[second.axis], patch.prover())) {
        *first = *both;
      } else {
        return Verdict::decline("the bounds on one axis cannot be combined");
      }
    }
    ShapeBuilder builder(patch, patch.prover());
    for (const Node* slice : {&match.node(inner), &match.root()}) {
      for (const size_t bound : {1UL, 2UL}) builder.offer(slice->input(bound));
    }
    return replaceIfGains(match.root(), addSlice(match[x], *slices, builder, patch), patch, 0);
  });
}

Rule mergeIntoSplit() { return shapeBased({"merge-into-split", {Op::Slice, Op::Gather}, mergeSiblings}); }
Rule flattenConcats() { return {"flatten-concat", {Op::Concat}, flattenConcat}; }

}  // namespace onnxslim
