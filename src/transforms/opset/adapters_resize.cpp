// Upsample and Resize.
#include <algorithm>

#include "transforms/opset/adapters.hpp"

namespace onnxslim::adapt {
namespace {

constexpr size_t kRoi = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;

bool isNearest(const Conversion& c) { return c.get<std::string>("mode", "nearest") == "nearest"; }

std::optional<int64_t> lengthOf(const Conversion& c, size_t input) {
  if (c.node().input(input) == nullptr) return 0;
  const auto dims = c.fact(input).staticDims();
  return dims ? elementCount(*dims) : std::nullopt;
}

/// The scales with 1 in place of those below it (Max) or above it (Min).
Value* boundedScales(Conversion& c, Op bound) {
  const auto scales = c.constantInput(kScales);
  if (!scales) return c.add(bound, {c.node().input(kScales), c.scalar(DataType::Float, 1)});
  std::vector<double> numbers = scales->numbers();
  for (double& number : numbers) number = bound == Op::Max ? std::max(number, 1.0) : std::min(number, 1.0);
  return c.constant(Tensor::ofNumbers(scales->type(), scales->dims(), numbers));
}

/// Whether a scale above 1 may leave an axis of several elements as long as it was.
bool mayGrowByNothing(const Conversion& c, const std::vector<double>& scales) {
  const Fact input = c.fact(0);
  for (size_t i = 0; i < scales.size(); ++i) {
    const int64_t size = input.hasRank(scales.size()) ? (*input.shape)[i].constant().value_or(0) : 0;
    const auto shortest = static_cast<double>(std::max<int64_t>(size, 2));
    if (scales[i] > 1 && shortest * scales[i] < shortest + 1) return true;
  }
  return false;
}

/// ONNX Runtime skips a Resize that keeps the shape, which the whole node does not if an axis shrinks. So where the
/// enlarging half may keep it, that half then also doubles an extra axis.
Value* enlarge(Conversion& c, Value* x, bool mayKeepShape) {
  const auto resize = [&](Value* data, Value* scales) {
    return c.add(Op::Resize, {data, c.opset() < 13 ? c.node().input(kRoi) : nullptr, scales},
                 {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  };
  Value* scales = boundedScales(c, Op::Max);
  if (!mayKeepShape) return resize(x, scales);
  Value* one = c.scalar(DataType::Float, 1);
  Value* shrinks = c.add(Op::Less, {c.add(Op::ReduceMin, {c.node().input(kScales)}), one});
  shrinks->fact = Fact::tensor(DataType::Bool);
  Value* extra = c.add(Op::Add, {build::cast(c, shrinks, DataType::Float), one});
  Value* stacked = build::unsqueeze(c, x, {0});
  return build::gather(c, resize(stacked, build::concat(c, {extra, scales}, 0)), Tensor::scalar(DataType::Int64, 0));
}

/// Version 10 rounds down along an axis that grows, and up along one that shrinks. Now a node does one or the other.
void chooseRounding(Conversion& c) {
  const auto scales = c.constantInput(kScales);
  const auto mayHold = [&](auto test) { return !scales || std::ranges::any_of(scales->numbers(), test); };
  const bool shrinks = c.original().type != "Upsample" && mayHold([](double scale) { return scale < 1; });
  if (shrinks && mayHold([](double scale) { return scale > 1; })) {
    const bool mayKeepShape = !scales || mayGrowByNothing(c, scales->numbers());
    c.append([&](Value* shrunk) { return enlarge(c, shrunk, mayKeepShape); });
    c.setInput(kScales, boundedScales(c, Op::Min));
  }
  c.set("nearest_mode", shrinks ? "ceil" : "floor");
}

/// Version 11 wanted empty tensors where later ones want no input.
void dropEmptyInputs(Conversion& c) {
  if (lengthOf(c, kRoi) == 0) c.setInput(kRoi, nullptr);
  if (c.node().input(kScales) == nullptr || c.node().input(kSizes) == nullptr) return;
  if (lengthOf(c, kScales) == 0 || lengthOf(c, kSizes) > 0) {
    c.setInput(kScales, nullptr);
  } else if (lengthOf(c, kSizes) == 0 || lengthOf(c, kScales) > 0) {
    c.setInput(kSizes, nullptr);
  } else {
    throw Unconvertible("it has both scales and sizes, and either may be the empty one");
  }
}

}  // namespace

void upsample9(Conversion& c) {
  Value* scales = c.take("scales");
  if (scales == nullptr) throw Unconvertible("it has no scales");
  c.setInput(1, scales);
}

void upsample10(Conversion& c) { c.node().type = "Resize"; }

void resize11(Conversion& c) {
  c.setInput(kScales, c.node().input(1));
  c.setInput(kRoi, c.constant(Tensor::ofNumbers(DataType::Float, {0}, {})));
  c.set("coordinate_transformation_mode", "asymmetric");
  if (isNearest(c)) chooseRounding(c);
}

void resize13(Conversion& c) {
  dropEmptyInputs(c);
  if (c.get<std::string>("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") return;
  if (!isNearest(c) || c.get<std::string>("nearest_mode", "") != "floor") {
    throw Unconvertible("opset 13 has no tf_half_pixel_for_nn");
  }
  // half_pixel is the same less a half, and floor(x) is x - 0.5 rounded half up.
  c.set("coordinate_transformation_mode", "half_pixel");
  c.set("nearest_mode", "round_prefer_ceil");
}

void resize18(Conversion& c) { dropEmptyInputs(c); }

}  // namespace onnxslim::adapt
