#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/layouts.hpp"
#include "rewrite/pattern.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

/// Whether a value is the first half (0) or the second half (1) of the last axis of x, which has four.
bool isHalf(const Value& value, int64_t which, const Value& x, const Prover& prover) {
  const auto part = partOf(value, prover);
  return part && part->whole == &x && part->isRun() && part->axis == 3 && part->length > 0 &&
         part->start == which * part->length && x.shape()->back() == 2 * part->length;
}

Value* halfOfConstant(const Value& table, Patch& patch) {
  const Tensor& tensor = *table.constant;
  const int64_t half = tensor.dims().back() / 2;
  const auto from = [&](int64_t start) {
    return viewed(tensor, View::whole(tensor.dims()).sliced(tensor.rank() - 1, start, half));
  };
  return identical(from(0), from(half)) ? patch.constant(from(0), table.name) : nullptr;
}

/// The first half of the last axis, computed as the whole is, if the second half is provably the same. Or null.
Value* halfOf(Value* table, Patch& patch, int depth = 0) {
  constexpr int kDeepest = 10;
  const Node* node = table->producer;
  if (table->shape() == nullptr || table->shape()->empty() || depth > kDeepest) return nullptr;
  if (table->constant) return halfOfConstant(*table, patch);
  if (node == nullptr || node->inputs().empty()) return nullptr;
  const size_t last = table->shape()->size() - 1;
  if (node->op == Op::Concat) {
    return node->inputs().size() == 2 && node->input(0) == node->input(1) && axisOf(*node, 0) == last ? node->input(0)
                                                                                                      : nullptr;
  }
  const auto scaled = asScaled(*node);
  Value* source = scaled ? scaled->value : node->input(0);
  if (source == nullptr || source->shape() == nullptr || source->shape()->empty() ||
      source->shape()->back() != table->shape()->back())
    return nullptr;
  const size_t sourceLast = source->shape()->size() - 1;
  const auto sliced = node->op == Op::Slice ? slicedAxes(*node) : std::nullopt;
  const bool keepsRows = scaled || isUnary(node->op) || onlyReshapes(node->op) ||
                         (node->op == Op::Gather && axisOf(*node, 0).value_or(sourceLast) != sourceLast) ||
                         (sliced && std::ranges::count(*sliced, sourceLast, &SlicedAxis::axis) == 0);
  Value* half = keepsRows ? halfOf(source, patch, depth + 1) : nullptr;
  if (half == nullptr) return nullptr;
  if (onlyReshapes(node->op)) {
    Shape shape = *table->shape();
    shape.back() = half->shape()->back();
    return Relayout(patch, patch.prover()).reshape(half, shape);
  }
  Values inputs = node->inputs();
  std::ranges::replace(inputs, source, half);
  return patch.addLike(*node, inputs).output();
}

/// Adds the rotary operator that the target has, with its tables in the shape that it wants.
class RotaryLowering {
 public:
  RotaryLowering(Patch& patch, Value* x)
      : patch_(patch),
        prover_(patch.prover()),
        shape_(prover_.resolve(*x->shape())),
        builder_(patch, prover_),
        relayout_(patch, prover_, [this](const Shape& elements) { return builder_.list(elements); }) {
    builder_.offer(x, ShapeBuilder::kOtherwiseUnused);
  }

  /// Where it can, it rotates x before its heads are split off and transposed. Attention can then drop those steps.
  Value* rotate(Value* x, Value* cos, Value* sin, const Dim& tableBatch) {
    builder_.offer(cos);
    const auto merged = AxisMap(Shape{shape_[0], shape_[2], shape_[1] * shape_[3]})
                            .reshaped({shape_[0], shape_[2], shape_[1], shape_[3]});
    const auto split =
        merged && shape_[1].isConstant() ? std::optional(merged->transposed({0, 2, 1, 3})) : std::nullopt;
    for (const Layout& layout : layoutsOf(x, prover_)) {
      if (!split || layout.map != *split || !layout.source->fact.hasRank(3) ||
          !prover_.equal(layout.source->shape()->back(), shape_[1] * shape_[3]) ||
          !prover_.equal(layout.source->shape()->front(), shape_[0])) {
        continue;
      }
      Value* rotated = addOperator(layout.source, cos, sin, tableBatch, {{"num_heads", shape_[1].offset()}});
      return rotated != nullptr ? relayout_.arrange(rotated, *split) : nullptr;
    }
    return addOperator(x, cos, sin, tableBatch, {});
  }

 private:
  Value* addOperator(Value* x, Value* cos, Value* sin, const Dim& tableBatch, const Attributes& attributes) {
    const bool isStandard = patch_.allows(Op::RotaryEmbedding) || !patch_.allows(Op::MsRotaryEmbedding);
    const Values inputs = isStandard
                              ? Values{x, perBatch(cos, tableBatch), perBatch(sin, tableBatch)}
                              : Values{x, rowNumbers(tableBatch), asRows(cos, tableBatch), asRows(sin, tableBatch)};
    if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
    return patch_.add(isStandard ? Op::RotaryEmbedding : Op::MsRotaryEmbedding, inputs, attributes);
  }

  /// The standard operator does not broadcast its tables.
  Value* perBatch(Value* table, const Dim& tableBatch) {
    table = relayout_.reshape(table, {tableBatch, shape_[2], table->shape()->back()});
    if (table == nullptr || prover_.equal(tableBatch, shape_[0])) return table;
    Value* target = builder_.list({shape_[0], 1, 1});
    return target != nullptr ? patch_.add(Op::Expand, {table, target}) : nullptr;
  }

  Value* asRows(Value* table, const Dim& tableBatch) {
    return relayout_.reshape(table, {tableBatch * shape_[2], table->shape()->back()});
  }

  /// ONNX Runtime's operator looks its angles up by position. A single position is where every sequence starts.
  Value* rowNumbers(const Dim& tableBatch) {
    if (!prover_.atLeast(shape_[0], 1) || !prover_.atLeast(shape_[2], 1)) return nullptr;
    if (tableBatch == 1) return patch_.list({0});
    const auto count =
        prover_.equal(tableBatch, shape_[0]) ? builder_.plan({{shape_[0] * shape_[2]}, true}) : std::nullopt;
    if (!count) return nullptr;
    Value* numbers =
        patch_.add(Op::Range, {patch_.scalar(DataType::Int64, 0), count->build(), patch_.scalar(DataType::Int64, 1)});
    return relayout_.reshape(numbers, {shape_[0], shape_[2]});
  }

  Patch& patch_;
  const Prover& prover_;
  Shape shape_;
  ShapeBuilder builder_;
  Relayout relayout_;
};

}  // namespace

/// `x * cos + concat(-x[half:], x[:half]) * sin`, for x of [batch, heads, length, size].
Rule fuseRotary() {
  const Capture x, low, high, cos, sin;
  const Pattern turned = Concat(Neg(high), low).ofRank(4).where([](const Node& n) { return axisOf(n, 0) == 3; });
  const Pattern formula = Add(Mul(x, cos), Mul(shared(turned), sin));
  return inexact(rule("fuse-rotary", formula, [=](const Match& match, Patch& patch) {
    const Prover& prover = patch.prover();
    if (!isHalf(*match[low], 0, *match[x], prover) || !isHalf(*match[high], 1, *match[x], prover))
      return Verdict::noMatch();
    if (match[cos] == match[x] || !patch.target().fuses(match[x]->type())) return Verdict::noMatch();
    if (!prover.sameShape(*match[cos], *match[sin]) || !prover.sameShape(*match[x], *match.root().output()))
      return Verdict::decline("the tables may differ in shape, or be larger than what they rotate");
    const Shape& shape = *match[x]->shape();
    Shape table = prover.resolve(*match[cos]->shape());
    table.insert(table.begin(), 4 - table.size(), 1);
    if (table[1] != 1 || !prover.equal(table[2], shape[2]) || table[3] != shape[3])
      return Verdict::decline("the tables do not hold one row for each position");
    Value* halfCos = halfOf(match[cos], patch);
    Value* halfSin = halfOf(match[sin], patch);
    if (halfCos == nullptr || halfSin == nullptr) return Verdict::decline("the two halves of a table may differ");
    Value* result = RotaryLowering(patch, match[x]).rotate(match[x], halfCos, halfSin, table[0]);
    if (result == nullptr) return Verdict::decline("the batch may be empty, or differ from that of the tables");
    return replaceWith(match, result, patch);
  }));
}

}  // namespace onnxslim
