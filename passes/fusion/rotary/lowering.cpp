#include "fusion/rotary/lowering.hpp"

#include <algorithm>
#include <ranges>

#include "rewrite/layouts.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"

namespace onnxslim::rotary {
namespace {

class RotaryLowering {
 public:
  RotaryLowering(const Rotation& rotation, Patch& patch)
      : rotation_(rotation),
        patch_(patch),
        prover_(patch.prover()),
        shape_(prover_.resolve(*rotation.x->shape())),
        builder_(patch, prover_),
        relayout_(patch, prover_, [this](const Shape& elements) { return builder_.list(elements); }) {
    if (rotation.isLengthFirst) std::swap(shape_[1], shape_[2]);
    builder_.offer(rotation.x, ShapeBuilder::kOtherwiseUnused);
    builder_.offer(rotation.cosines);
  }

  /// Where it can, it rotates x before its heads are split off and transposed. Attention can then drop those steps.
  Value* rotate() {
    const Ints toLengthFirst = rotation_.isLengthFirst ? Ints{0, 1, 2, 3} : Ints{0, 2, 1, 3};
    const Shape merged{shape_[0], shape_[2], shape_[1] * shape_[3]};
    const auto split = AxisMap(merged).reshaped({shape_[0], shape_[2], shape_[1], shape_[3]});
    const std::vector<Layout> layouts =
        split && shape_[1].isConstant() ? layoutsOf(rotation_.x, prover_) : std::vector<Layout>();
    for (const Layout& layout : std::views::reverse(layouts)) {
      if (layout.map.transposed(toLengthFirst) != split) continue;
      Value* source = relayout_.reshape(layout.source, merged);
      if (source == nullptr) continue;
      Value* rotated = addOperator(source);
      return rotated != nullptr ? relayout_.arrange(rotated, split->transposed(toLengthFirst)) : nullptr;
    }
    return rotation_.isLengthFirst ? nullptr : addOperator(rotation_.x);
  }

 private:
  Value* addOperator(Value* x) {
    const Dim turned = rotation_.cosines->shape()->back() * 2;
    const bool isPartial = turned != shape_[3];
    if (isPartial && !shape_[1].isConstant()) return nullptr;
    Attributes attributes;
    if (x->fact.hasRank(3) || isPartial) attributes.push_back({"num_heads", shape_[1].offset()});
    if (isPartial) attributes.push_back({"rotary_embedding_dim", turned.offset()});
    if (rotation_.isInterleaved) attributes.push_back({"interleaved", int64_t{1}});
    const Dim& batch = rotation_.tableBatch;
    const bool isStandard = patch_.allows(Op::RotaryEmbedding) || !patch_.allows(Op::MsRotaryEmbedding);
    if (!isStandard && !prover_.equal(rowsOf(*rotation_.cosines), shape_[2])) return nullptr;
    const Values inputs =
        isStandard ? Values{x, perBatch(rotation_.cosines, batch), perBatch(rotation_.sines, batch)}
                   : Values{x, rowNumbers(batch), asRows(rotation_.cosines, batch), asRows(rotation_.sines, batch)};
    if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
    return patch_.add(isStandard ? Op::RotaryEmbedding : Op::MsRotaryEmbedding, inputs, attributes);
  }

  /// As many as there are positions, or perhaps one for all.
  Dim rowsOf(const Value& table) const {
    Shape shape = prover_.resolve(*table.shape());
    shape.insert(shape.begin(), 4 - std::min<size_t>(shape.size(), 4), 1);
    return shape[1] * shape[2];
  }

  /// The standard operator does not broadcast its tables.
  Value* perBatch(Value* table, const Dim& tableBatch) {
    const Dim rows = rowsOf(*table);
    table = relayout_.reshape(table, {tableBatch, rows, table->shape()->back()});
    const auto unlessEqual = [&](const Dim& own, const Dim& whole) { return prover_.equal(own, whole) ? 1 : whole; };
    const Shape whole{unlessEqual(tableBatch, shape_[0]), unlessEqual(rows, shape_[2]), 1};
    if (table == nullptr || product(whole) == 1) return table;
    Value* target = builder_.list(whole);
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

  const Rotation& rotation_;
  Patch& patch_;
  const Prover& prover_;
  /// [batch, heads, length, size].
  Shape shape_;
  ShapeBuilder builder_;
  Relayout relayout_;
};

}  // namespace

Value* addRotation(const Rotation& rotation, Patch& patch) { return RotaryLowering(rotation, patch).rotate(); }

}  // namespace onnxslim::rotary
