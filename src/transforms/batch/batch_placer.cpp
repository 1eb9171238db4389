#include "transforms/batch/batch_placer.hpp"

#include <algorithm>

namespace onnxslim::batch {
namespace {

Dim quotient(const Dim& whole, const Dim& part) {
  const auto result = part == 0 ? std::nullopt : divideExactly(whole, part);
  if (!result) throw CannotFollow("the batch does not divide a dim there");
  return *result;
}

}  // namespace

Value* BatchPlacer::add(Op op, Values inputs, Attributes attributes) {
  if (!builder_.opsetHas(op)) throw CannotFollow("that would need a " + std::string(typeOf(op)) + " of a newer opset");
  return builder_.add(op, std::move(inputs), std::move(attributes));
}

const Placement* BatchPlacer::placeOf(const Value* value) const {
  const auto found = places_.find(value);
  return found != places_.end() ? &found->second : nullptr;
}

Value* BatchPlacer::settle(Value* value, const Shape& shape, const Placement& place) {
  value->fact = Fact::tensor(value->fact.type, shape);
  places_.insert_or_assign(value, place);
  return value;
}

void BatchPlacer::noteSizesOf(Value& value) {
  if (value.graph != model_.graph || value.shape() == nullptr) return;
  const Placement* place = placeOf(&value);
  const Shape shape = shapeOf(value);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool holdsBatch = place != nullptr && place->axis == axis;
    if (!holdsBatch && shape[axis].isKnown() && !shape[axis].isConstant()) noteSize(shape[axis], value, axis);
  }
}

Shape BatchPlacer::grown(Shape shape, const Placement& place) const {
  shape[place.axis] = quotient(shape[place.axis], oldSize_) * newSize_;
  return shape;
}

bool BatchPlacer::canCompute(const Dim& dim) const {
  const auto hasSource = [&](const AtomPtr& atom) { return sources_.contains(Dim::of(atom)); };
  const auto hasSources = [&](const Term& term) { return std::ranges::all_of(term.factors, hasSource); };
  return dim.isKnown() && (sources_.contains(dim) || std::ranges::all_of(dim.terms(), hasSources));
}

Value* BatchPlacer::compute(const Dim& dim) {
  if (dim.isConstant()) return builder_.list({dim.offset()});
  if (!canCompute(dim)) throw CannotFollow("a size there is not known");
  if (const auto source = sources_.find(dim); source != sources_.end()) {
    const auto& [value, axis] = source->second;
    return build::dimOf(builder_, value, static_cast<int64_t>(axis));
  }
  Value* sum = dim.offset() != 0 ? builder_.list({dim.offset()}) : nullptr;
  for (const Term& term : dim.terms()) {
    Value* part = builder_.list({term.coefficient});
    for (const AtomPtr& atom : term.factors) part = add(Op::Mul, {compute(Dim::of(atom)), part});
    sum = sum != nullptr ? add(Op::Add, {sum, part}) : part;
  }
  return sum;
}

Value* BatchPlacer::list(const Shape& dims) {
  if (const auto numbers = constants(dims)) return builder_.list(*numbers);
  Values parts;
  for (const Dim& dim : dims) parts.push_back(compute(dim));
  return add(Op::Concat, parts, {{"axis", int64_t{0}}});
}

Value* BatchPlacer::reshape(Value* value, const Shape& shape) {
  constexpr int kFirstWithAllowZero = 14;
  Shape target = shape;
  const auto unknown = std::ranges::find_if(target, [&](const Dim& dim) { return !canCompute(dim); });
  if (unknown != target.end()) *unknown = -1;
  // The batch is never empty, but a cache may be.
  const auto mayBeZero = [&](const Dim& dim) {
    const auto perSample = newSize_.isConstant() ? std::nullopt : divideExactly(dim, newSize_);
    return perSample.value_or(dim).constant().value_or(0) == 0;
  };
  Attributes attributes;
  if (unknown == target.end() && model_.opset() >= kFirstWithAllowZero && std::ranges::any_of(target, mayBeZero))
    attributes.push_back({"allowzero", int64_t{1}});
  return add(Op::Reshape, {value, list(target)}, attributes);
}

Value* BatchPlacer::arrange(Value* value, Shape shape, const Placement& place, const Dim& size) {
  const Placement* from = placeOf(value);
  const bool keepsSize = shape[place.axis] == size;
  if (from != nullptr && from->isAt(place) && keepsSize && shape.size() == shapeOf(*value).size()) return value;
  if (from == nullptr && !keepsSize) throw CannotFollow("it is not known whether its inputs broadcast");
  Value* arranged = from != nullptr ? move(value, shape, place, size) : repeat(value, shape, place);
  arranged->fact.type = value->type();
  shape[place.axis] = size;
  return settle(arranged, shape, place);
}

Value* BatchPlacer::repeat(Value* value, const Shape& shape, const Placement& place) {
  const bool isPadded = shape.size() != shapeOf(*value).size();
  if (isPadded ? oldSize_ != 1 : !isSameForAllSamples(*value, place, oldSize_))
    throw CannotFollow("one of its inputs differs from sample to sample, and does not grow with the batch");
  const bool fillsAxis = shape[place.axis] == oldSize_ && !isPadded;
  const Dim before = blocksBefore(shape, place);
  const size_t axis = fillsAxis ? place.axis : 1;
  Value* samples = fillsAxis ? value : reshape(value, {before, oldSize_, quotient(product(shape), before * oldSize_)});
  if (oldSize_ > 1) samples = build::gather(builder_, samples, Tensor::list({0}), static_cast<int64_t>(axis));
  Shape times(fillsAxis ? shape.size() : 3, 1);
  times[axis] = newSize_;
  Value* repeated = add(Op::Expand, {samples, list(times)});
  return fillsAxis ? repeated : reshape(repeated, grown(shape, place));
}

Value* BatchPlacer::move(Value* value, const Shape& shape, const Placement& place, const Dim& size) {
  const Dim from = blocksBefore(shapeOf(*value), *placeOf(value));
  const Dim to = blocksBefore(shape, place);
  const bool keepsSize = shape[place.axis] == size;
  if (from == to && keepsSize) return reshape(value, grown(shape, place));
  if (oldSize_ != 1) throw CannotFollow("its inputs hold the batch in different places");
  Value* samples = transposeBlocks(value, {from, newSize_, quotient(product(shape), from)});
  Shape result = shape;
  if (!keepsSize) {
    Shape eachSample = shape;
    eachSample.insert(eachSample.begin(), newSize_);
    Shape times(eachSample.size(), 1);
    times[place.axis + 1] = result[place.axis] = size;
    samples = add(Op::Expand, {reshape(samples, eachSample), list(times)});
  }
  return reshape(transposeBlocks(samples, {newSize_, to, quotient(product(result), to)}), grown(result, place));
}

/// Views the value as three axes, and swaps the first two.
Value* BatchPlacer::transposeBlocks(Value* value, const Shape& blocks) {
  if (blocks[0] == 1 || blocks[1] == 1) return value;
  return build::transpose(builder_, reshape(value, blocks), {1, 0, 2});
}

}  // namespace onnxslim::batch
