#include "transforms/opset/reverse_adapters.hpp"

#include <algorithm>
#include <numeric>

#include "infer/operands.hpp"
#include "proto/stamps.hpp"
#include "support/text.hpp"
#include "transforms/opset/adapters.hpp"

namespace onnxslim::revert {
namespace {

Unconvertible needsNewer(const Conversion& c, const std::string& what) {
  return Unconvertible{what + ", which needs opset " + std::to_string(c.node().version)};
}

/// Removes the input and gives its numbers. Empty if it is absent.
Ints takeNumbers(Conversion& c, size_t input, const std::string& what) {
  const Value* value = c.node().input(input);
  if (value == nullptr) return {};
  const auto numbers = value->constant ? value->constant->integers() : value->fact.constantElements();
  if (!numbers) throw needsNewer(c, what + " computed at run time");
  c.setInput(input, nullptr);
  return *numbers;
}

size_t rankOf(const Conversion& c, size_t input = 0) {
  const auto shape = c.fact(input).shape;
  if (!shape) throw needsNewer(c, "the rank of its input is unknown");
  return shape->size();
}

void refuseMode(const Conversion& c, std::string_view attribute, const std::string& mode) {
  if (c.get<std::string>(attribute, "") == mode)
    throw needsNewer(c, "its " + std::string(attribute) + " is " + quote(mode));
}

/// A list with a place for every axis, in `parts` runs: those of `axes` come from `given`, and the others from `rest`.
Value* spreadOverAxes(Conversion& c, Value* given, const Ints& axes, Value* rest, size_t parts = 1) {
  const size_t rank = rankOf(c);
  const auto places = normalizeAxes(axes, rank);
  if (!places) throw Unconvertible("its axes are out of range");
  Ints picks(parts * rank);
  std::iota(picks.begin(), picks.end(), 0);
  for (size_t i = 0; i < parts * axes.size(); ++i)
    picks[i / axes.size() * rank + (*places)[i % axes.size()]] = static_cast<int64_t>(parts * rank + i);
  if (given == nullptr) throw Unconvertible("it lacks an input");
  return build::gather(c, build::concat(c, {rest, given}, 0), Tensor::list(picks));
}

bool holdsElements(const Conversion& c, size_t input) {
  return c.node().input(input) != nullptr && c.fact(input).staticDims() != Ints{0};
}

/// The places of a Reshape's target at which a 0 would copy a dim of the input that is not 0.
std::vector<size_t> placesOfDoubtfulZeros(const Conversion& c, const Shape& target) {
  const Prover prover(*c.original().graph);
  const Shape input = c.fact(0).shape.value_or(Shape());
  std::vector<size_t> places;
  if (std::ranges::count(target, Dim(-1)) > 0) return places;  // with allowzero, no 0 may stand beside a -1
  for (size_t i = 0; i < target.size(); ++i) {
    const bool copiesZero = i < input.size() && target[i].isKnown() && prover.zeroImplies(target[i], input[i]);
    if (!prover.differs(target[i], 0) && !copiesZero) places.push_back(i);
  }
  return places;
}

/// Whether rounding up may add a window that hangs over the padded input.
bool mayOverhang(const Conversion& c) {
  if (c.get<int64_t>("ceil_mode", 0) == 0 || c.get<std::string>("auto_pad", "").starts_with("SAME")) return false;
  const Ints kernel = c.get<Ints>("kernel_shape", {});
  const size_t rank = kernel.size();
  const Ints strides = c.get("strides", Ints(rank, 1));
  const Ints pads = c.get("pads", Ints(2 * rank));
  const Fact input = c.fact(0);
  if (strides.size() != rank || pads.size() != 2 * rank) return true;
  for (size_t i = 0; i < rank; ++i) {
    const Dim size = input.hasRank(rank + 2) ? input.shape.value()[i + 2] : Dim::unknown();
    const Dim travel = size + pads[i] + pads[i + rank] - kernel[i];
    if (strides[i] > 1 && floorMod(travel, strides[i]) != 0) return true;
  }
  return false;
}

}  // namespace

void dropout12(Conversion& c) {
  if (!isDeterministic(c.original())) throw needsNewer(c, "it may be in training mode");
  adapt::keepFirstOutput(c, "its mask is read, and has other values before opset 12");
  c.node().setInputs({c.node().input(0)});
  c.drop("seed");
}

void pow12(Conversion& c) {
  const DataType type = c.fact(0).type;
  if (!isFloat(type) || type == c.fact(1).type) return;
  const auto exponent = c.constantInput(1);
  if (exponent && Model::isShareable(*exponent)) {
    const Tensor retyped = Tensor::ofNumbers(type, exponent->dims(), exponent->numbers());
    if (retyped.numbers() == exponent->numbers()) c.setInput(1, c.constant(retyped));
  } else if (holdsAllValues(type, c.fact(1).type) || (isInteger(c.fact(1).type) && bitsOf(type) >= 32)) {
    c.setInput(1, build::cast(c, c.node().input(1), type));
  }
}

void axesToAttribute(Conversion& c) {
  const Ints axes = takeNumbers(c, 1, "its axes are");
  if (axes.empty() && c.node().type == "Unsqueeze") throw needsNewer(c, "it has no axes");
  if (axes.empty()) return;
  c.drop("noop_with_empty_axes");
  c.set("axes", axes);
}

void quantize13(Conversion& c) {
  for (const size_t input : {1U, 2U}) {
    if (c.node().input(input) == nullptr || c.fact(input).hasRank(0)) continue;
    if (c.fact(input).staticDims() != Ints{1}) throw needsNewer(c, "it has a scale for each channel");
    c.setInput(input, c.add(Op::Squeeze, {c.node().input(input)}));
  }
  c.drop("axis");
}

void resize13(Conversion& c) {
  for (const size_t input : {1U, 2U}) {
    if (c.node().input(input) == nullptr) c.setInput(input, c.constant(Tensor::ofNumbers(DataType::Float, {0}, {})));
  }
}

/// Before 13 the operator runs over all dims from `axis` on, so any other axis has to be moved to the end.
void softmax13(Conversion& c) {
  const auto axis = c.get<int64_t>("axis", -1);
  if (axis == -1 && !c.fact(0).shape) return c.set("axis", axis);
  const size_t rank = rankOf(c);
  const auto index = normalizeAxis(axis, rank);
  if (!index) throw Unconvertible("its axis is out of range");
  const Shape shape = c.fact(0).shape.value();
  if (product(std::span(shape).subspan(*index + 1)) == 1) return c.set("axis", static_cast<int64_t>(*index));
  Ints swap(rank);
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[*index], swap.back());
  c.set("axis", static_cast<int64_t>(rank - 1));
  c.append([&](Value* result) { return build::transpose(c, result, swap); });
  c.setInput(0, build::transpose(c, c.node().input(0), swap));
}

void split13(Conversion& c) {
  if (const Ints lengths = takeNumbers(c, 1, "its lengths are"); !lengths.empty()) c.set("split", lengths);
}

/// Without allowzero, a 0 in the target copies the input's dim. So the input first gets a 0 wherever the target may
/// have one. It is then empty, and can take any such shape.
void reshape14(Conversion& c) {
  const bool allowsZero = c.get<int64_t>("allowzero", 0) != 0;
  c.drop("allowzero");
  if (!allowsZero) return;
  Value* target = c.node().input(1);
  const auto length = c.fact(1).staticDims();
  if (!length || length->size() != 1 || length->front() > kMostTrackedElements)
    throw needsNewer(c, "it allows zeros in a target of unknown length");
  const auto rank = static_cast<size_t>(length->front());
  const std::vector<size_t> places = placesOfDoubtfulZeros(c, elementsOf(target).value_or(Shape(rank, Dim::unknown())));
  if (places.empty()) return;
  Ints line(rank, 1);
  line[places.front()] = -1;
  Value* flat = build::reshape(c, c.node().input(0), line);
  const auto mayBeZero = [&](const Dim& dim) { return !Prover(*c.original().graph).differs(dim, 0); };
  if (std::ranges::count_if(elementsOf(target).value_or(Shape(rank, Dim::unknown())), mayBeZero) > 1)
    flat = c.add(Op::Expand, {flat, c.add(Op::Abs, {c.add(Op::Sign, {target})})});
  c.setInput(0, flat);
}

void shape15(Conversion& c) {
  const auto start = c.get<int64_t>("start", 0);
  const auto end = c.get<int64_t>("end", INT64_MAX);
  c.drop("start");
  c.drop("end");
  if (start == 0 && end == INT64_MAX) return;
  c.append([&](Value* shape) { return build::slice(c, shape, {start}, {end}, {0}); });
}

void roiAlign16(Conversion& c) {
  if (c.get<std::string>("coordinate_transformation_mode", "half_pixel") != "output_half_pixel")
    throw needsNewer(c, "it shifts its boxes by half a pixel");
  c.drop("coordinate_transformation_mode");
}

void dropUnitDilations(Conversion& c) {
  if (std::ranges::all_of(c.get<Ints>("dilations", {}), [](int64_t step) { return step == 1; })) c.drop("dilations");
}

void pad18(Conversion& c) {
  if (c.node().input(3) == nullptr) return;
  const Ints axes = takeNumbers(c, 3, "its axes are");
  c.setInput(1, spreadOverAxes(c, c.node().input(1), axes, c.list(Ints(2 * rankOf(c))), 2));
}

void resize18(Conversion& c) {
  const auto axes = c.get<Ints>("axes", {});
  c.drop("axes");
  if (!holdsElements(c, 3)) c.drop("keep_aspect_ratio_policy");
  if (axes.empty()) return;
  if (c.get<std::string>("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    throw needsNewer(c, "it crops along some of its axes");
  c.setInput(1, nullptr);
  if (holdsElements(c, 3)) {
    Value* shape = c.add(Op::Shape, {c.node().input(0)});
    return c.setInput(3, spreadOverAxes(c, c.node().input(3), axes, shape));
  }
  const std::vector<double> ones(rankOf(c), 1);
  c.setInput(2, spreadOverAxes(c, c.node().input(2), axes,
                               c.constant(Tensor::ofNumbers(DataType::Float, {std::ssize(ones)}, ones))));
}

void scatter18(Conversion& c) {
  refuseMode(c, "reduction", "max");
  refuseMode(c, "reduction", "min");
}

/// With num_outputs, the last part may be shorter than the others.
void split18(Conversion& c) {
  c.drop("num_outputs");
  if (c.node().input(1) != nullptr) return;
  const int64_t parts = std::ssize(c.node().outputs);
  const auto index = normalizeAxis(c.get<int64_t>("axis", 0), rankOf(c));
  const Dim size = index ? c.fact(0).shape.value()[*index] : Dim::unknown();
  if (floorMod(size, parts) == 0) return;
  if (!size.isConstant()) throw needsNewer(c, "its parts may differ in length");
  Ints lengths(c.node().outputs.size(), ceilDiv(size, parts).offset());
  lengths.back() = size.offset() - (parts - 1) * lengths.front();
  c.setInput(1, c.list(lengths));
}

/// Before 19, ONNX Runtime up to 1.26 also counts as padding what a last window has beyond the padding.
void averagePool19(Conversion& c) {
  dropUnitDilations(c);
  if (c.get<int64_t>("count_include_pad", 0) == 0 || !mayOverhang(c)) return;
  if (std::ranges::any_of(c.get<Ints>("pads", {}), [](int64_t pad) { return pad != 0; }))
    throw needsNewer(c, "it counts its padding, and its last window may reach beyond that");
  c.drop("count_include_pad");
}

// Each of these two matters only to types that came with it, and those are refused.
void saturate19(Conversion& c) { c.drop("saturate"); }
void roundMode24(Conversion& c) { c.drop("round_mode"); }

void mod28(Conversion& c) {
  if (!isInteger(c.fact(0).type) && c.get<int64_t>("fmod", 0) == 0)
    throw needsNewer(c, "it floors a quotient of floats");
}

void widenIndices(Conversion& c) {
  if (c.fact(1).type == DataType::Int32) c.setInput(1, build::cast(c, c.node().input(1), DataType::Int64));
}

void gemm29(Conversion& c) {
  if (rankOf(c) != 2) throw needsNewer(c, "its first operand is no matrix");
}

void scatterElements29(Conversion& c) {
  const auto reduction = c.get<std::string>("reduction", "none");
  if (!isOldScatterReduction(reduction)) refuseMode(c, "reduction", reduction);
}

void scatterNd29(Conversion& c) {
  scatterElements29(c);
  const Fact indices = c.fact(1);
  if (indices.shape && !indices.shape->empty() && indices.shape->back() == 0)
    throw needsNewer(c, "its indices are empty");
  widenIndices(c);
}

void pad19(Conversion& c) { refuseMode(c, "mode", "wrap"); }

void resize19(Conversion& c) { refuseMode(c, "coordinate_transformation_mode", "half_pixel_symmetric"); }

void dft20(Conversion& c) {
  const Ints axis = takeNumbers(c, 2, "its axis is");
  const int64_t given = axis.empty() ? -2 : axis.front();
  c.set("axis", given >= 0 ? given : given + static_cast<int64_t>(rankOf(c)));
}

void gridSample20(Conversion& c) {
  if (rankOf(c) != 4) throw needsNewer(c, "its input is not an image");
  const auto mode = c.get<std::string>("mode", "");
  if (mode == "linear" || mode == "cubic") c.set("mode", "bi" + mode);
}

void quantize21(Conversion& c) {
  const auto type = static_cast<DataType>(c.get<int64_t>("output_dtype", 0));
  if (type != DataType::Int8 && type != DataType::Uint8) return;
  if (c.node().input(2) == nullptr) {
    const auto dims = c.fact(1).staticDims();
    if (!dims || dims->size() > 1) throw needsNewer(c, "it has no zero point to give its result a type");
    c.setInput(2,
               c.constant(Tensor::ofIntegers(type, *dims, Ints(static_cast<size_t>(elementCount(*dims).value_or(0))))));
  }
  c.drop("output_dtype");
}

/// Before 22, the standard counts a last window that starts behind the input.
void pool22(Conversion& c) {
  if (c.get<int64_t>("ceil_mode", 0) == 0 || c.get<std::string>("auto_pad", "").starts_with("SAME")) return;
  const Ints kernel = c.get<Ints>("kernel_shape", {});
  const size_t rank = kernel.size();
  const Ints strides = c.get("strides", Ints(rank, 1));
  const Ints dilations = c.get("dilations", Ints(rank, 1));
  const Ints pads = c.get("pads", Ints(2 * rank));
  if (strides.size() != rank || dilations.size() != rank || pads.size() != 2 * rank)
    throw Unconvertible("its attributes differ in length");
  const Fact input = c.fact(0);
  for (size_t i = 0; i < rank; ++i) {
    const Dim reach = (Dim(kernel[i]) - 1) * dilations[i] + 1 - pads[i + rank];
    if (c.isProvenPositive(reach - strides[i] + 1)) continue;
    const Dim end = (input.hasRank(rank + 2) ? input.shape.value()[i + 2] : Dim::unknown()) + pads[i];
    if (strides[i] < 1 || !c.isProvenPositive(end - ceilDiv(end - reach, strides[i]) * strides[i]))
      throw needsNewer(c, "it may leave out a last window that starts behind its input");
  }
}

}  // namespace onnxslim::revert
