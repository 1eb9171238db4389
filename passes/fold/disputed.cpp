#include "fold/disputed.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "infer/operands.hpp"
#include "ir/roles.hpp"

// tests/fold/differential finds these. Run it again when the linked runtime changes.
namespace onnxslim {
namespace {

bool mayHold(const Value* value, const std::function<bool(double)>& test) {
  if (value == nullptr) return false;
  return !value->constant || !value->constant->isNumeric() ||
         !value->constant->allChunks(
             [&](int64_t, std::span<const double> numbers) { return std::ranges::none_of(numbers, test); });
}

bool anyInputMayHold(const Node& node, const std::function<bool(double)>& test) {
  return std::ranges::any_of(node.inputs(), [&](const Value* input) { return mayHold(input, test); });
}

bool isNotFinite(double number) { return !std::isfinite(number); }

bool isPastDoubles(double number) { return std::abs(number) >= 0x1p53; }

bool hasNonFinite(const Node& node) { return anyInputMayHold(node, isNotFinite); }

bool hasNaN(const Node& node) {
  return isFloat(node.input(0)->type()) && mayHold(node.input(0), [](double number) { return std::isnan(number); });
}

bool slopesZeroOrInfinity(const Node& node) {
  const auto isZero = [](double number) { return number == 0; };
  return hasNonFinite(node) || (isFloat(node.input(0)->type()) && mayHold(node.input(0), isZero));
}

bool isNegative(int64_t number) { return number < 0; }

bool dividesBadly(const Node& node) {
  if (isFloat(node.input(1)->type())) return false;
  const auto isLowest = [](double number) { return number == INT32_MIN || number == static_cast<double>(INT64_MIN); };
  return mayHold(node.input(1), [](double number) { return number == 0; }) ||
         (mayHold(node.input(1), [](double number) { return number == -1; }) && mayHold(node.input(0), isLowest));
}

bool roundsIntegers(const Node& node) {
  const DataType type = node.input(0)->type();
  const bool usesDoubles = node.op != Op::Mod || node.intAttribute("fmod", 0) != 0;
  return usesDoubles && (type == DataType::Int64 || type == DataType::Uint64) && anyInputMayHold(node, isPastDoubles);
}

/// Judged by the total over the whole tensor, which no part of it exceeds.
bool reducesLargeIntegers(const Node& node) {
  if (!isReduction(node.op) || node.op == Op::ReduceMax || node.op == Op::ReduceMin) return false;
  const DataType type = node.input(0)->type();
  if (!isInteger(type)) return false;
  const bool squares = node.op == Op::ReduceL2 || node.op == Op::ReduceSumSquare;
  const double limit = bitsOf(type) == 64 ? 0x1p53 : INT32_MAX;
  double total = 1;
  return node.op == Op::ReduceLogSumExp || mayHold(node.input(0), [&](double number) {
           const double size = squares ? number * number : std::abs(number);
           total = node.op == Op::ReduceProd ? total * std::max(size, 1.0) : total + size;
           return total > limit || (node.op == Op::ReduceLogSum && number <= 0);
         });
}

bool exponentiatesBadly(const Node& node) { return hasNonFinite(node) || node.input(0)->type() == DataType::Float16; }

bool shiftsPastWidth(const Node& node) {
  const auto width = static_cast<double>(bitsOf(node.input(0)->type()));
  return mayHold(node.input(1), [&](double shift) { return shift >= width; });
}

bool castsFractionToFewBits(const Node& node) {
  constexpr std::array kNarrow{DataType::Int4, DataType::Uint4, DataType::Int2, DataType::Uint2};
  return node.output() != nullptr && std::ranges::count(kNarrow, node.output()->type()) > 0 &&
         isFloat(node.input(0)->type()) &&
         mayHold(node.input(0), [](double number) { return isNotFinite(number) || number != std::trunc(number); });
}

bool readsHalves(const Node& node) { return node.input(0)->type() == DataType::Float16; }

bool hasEmptyData(const Node& node) {
  const Shape* shape = node.input(0) != nullptr ? node.input(0)->shape() : nullptr;
  return shape != nullptr && std::ranges::count(*shape, Dim(0)) > 0;
}

/// Few kernels were written with an empty tensor in mind, so this names those that can be trusted with one.
bool mishandlesEmptyData(const Node& node) {
  if (!hasEmptyData(node) || !node.subgraphs().empty() || node.op == Op::Call) return false;
  if (isReduction(node.op)) {
    const auto axes = constantListOperand(node, "axes", 1);
    return node.op == Op::ReduceMean || !isFloat(node.input(0)->type()) || !axes || axes->empty() ||
           std::ranges::any_of(*axes, isNegative);
  }
  constexpr std::array kTrusted{"CastLike", "Clip", "Concat", "ConstantOfShape", "Expand",    "Gather", "NonZero",
                                "Shape",    "Size", "Slice",  "Split",           "Transpose", "Tile",   "Trilu"};
  return !isElementwise(node.op) && !onlyReshapes(node.op) && std::ranges::count(kTrusted, node.type) == 0;
}

bool wrapsMoreThanOnce(const Node& node) {
  if (node.stringAttribute("mode", "") != "wrap") return false;
  const auto padding = paddingOf(node);
  const auto pads = padding ? constants(*padding) : std::nullopt;
  const auto dims = node.input(0)->fact.staticDims();
  if (!pads || !dims) return true;
  for (size_t i = 0; i < dims->size(); ++i) {
    const auto [least, most] = std::minmax((*pads)[i], (*pads)[i + dims->size()]);
    if (most > (*dims)[i] + std::min<int64_t>(least, 0)) return true;
  }
  return false;
}

bool readsNoMatrix(const Node& node) { return !node.input(0)->fact.hasRank(2); }

bool reversesNothing(const Node& node) {
  return mayHold(node.input(1), [](double length) { return length == 0; });
}

bool samplesFarOutside(const Node& node) {
  constexpr double kFar = 1e4;
  return mayHold(node.input(1), [](double place) { return isNotFinite(place) || std::abs(place) > kFar; });
}

bool hasNegativeAxes(const Node& node) { return std::ranges::any_of(node.intsAttribute("axes", {}), isNegative); }

/// Whether a pixel of a resized axis lies halfway between two of the input's, where the last bit of a float decides.
bool meetsHalf(std::string_view frame, double before, int64_t length, double scale) {
  const auto after = static_cast<double>(length);
  if (frame == "align_corners") scale = (after - 1) / (before - 1);
  int exponent = 0;
  if (!std::isnormal(scale) || std::frexp(scale, &exponent) == 0.5) return false;  // a power of two is exact
  double offset = frame == "align_corners" || frame == "asymmetric" ? 0 : 0.5 / scale - 0.5;
  if (frame == "half_pixel_symmetric") offset += (before - after / scale) / 2;
  for (int64_t i = 0; i < length; ++i) {
    const double place = static_cast<double>(i) / scale + offset;
    if (std::abs(place - std::floor(place) - 0.5) < 1e-5 + 1e-6 * before) return true;
  }
  return false;
}

bool resizesOntoHalves(const Node& node) {
  const bool rounds = node.stringAttribute("nearest_mode", "round_prefer_floor").starts_with("round");
  if (node.version < 11 || node.stringAttribute("mode", "nearest") != "nearest") return false;
  const std::string frame = node.stringAttribute("coordinate_transformation_mode", "half_pixel");
  if (frame.starts_with("tf_") || !rounds) return frame == "tf_crop_and_resize" || rounds;
  const auto before = node.input(0)->fact.staticDims();
  const auto after = node.output() != nullptr ? node.output()->fact.staticDims() : std::nullopt;
  if (!before || !after || before->size() != after->size()) return true;
  std::vector<double> scales;  // any of them may apply to an axis, as when the aspect ratio is kept
  for (size_t i = 0; i < before->size(); ++i)
    scales.push_back(static_cast<double>((*after)[i]) / static_cast<double>((*before)[i]));
  for (size_t i = 0; i < before->size(); ++i) {
    const auto ties = [&](double scale) {
      return meetsHalf(frame, static_cast<double>((*before)[i]), (*after)[i], scale);
    };
    const bool sharesScale = node.stringAttribute("keep_aspect_ratio_policy", "stretch") != "stretch";
    if ((*before)[i] == (*after)[i] && !sharesScale) continue;
    if (ties(scales[i]) || (sharesScale && std::ranges::any_of(scales, ties)) || mayHold(node.input(2), ties))
      return true;
  }
  return false;
}

bool countsUnevenPadding(const Node& node) {
  const Ints pads = node.intsAttribute("pads", {});
  const bool differ = std::ranges::adjacent_find(pads, std::not_equal_to()) != pads.end();
  return node.intAttribute("count_include_pad", 0) != 0 &&
         (node.stringAttribute("auto_pad", "").starts_with("SAME") || differ);
}

bool normalizesFarFromZero(const Node& node) {
  constexpr double kLargestOffset = 30;  // in standard deviations
  const std::optional<Tensor>& data = node.input(0)->constant;
  const auto axis = axisOf(node, -1);
  if (!data || !axis || !data->isNumeric()) return true;
  const int64_t length =
      elementCount(Ints(data->dims().begin() + static_cast<ptrdiff_t>(*axis), data->dims().end())).value_or(1);
  const double epsilon = node.floatAttribute("epsilon", 1e-5F);
  double mean = 0;
  double meanSquare = 0;
  return !data->allChunks([&](int64_t index, std::span<const double> numbers) {
    for (const double number : numbers) {
      mean += number / static_cast<double>(length);
      meanSquare += number * number / static_cast<double>(length);
      if (++index % length != 0) continue;
      const bool isNear = std::abs(mean) <= kLargestOffset * std::sqrt(meanSquare - mean * mean + epsilon);
      if (!isNear || meanSquare > largestFinite(DataType::Float) / static_cast<double>(length)) return false;
      mean = meanSquare = 0;
    }
    return true;
  });
}

bool masksOrCapsOddly(const Node& node) {
  const Value* mask = inputOf(node, Role::Addend);
  const bool masks = mask != nullptr || node.intAttribute("is_causal", 0) != 0;
  const bool caps = node.floatAttribute("softcap", 0) != 0;
  const int64_t stage = node.output(3) != nullptr ? node.intAttribute("qk_matmul_output_mode", 0) : 0;
  if (node.input(6) != nullptr || (masks && caps) || ((masks || caps) && (stage == 1 || stage == 2))) return true;
  return mask != nullptr && (!isFloat(mask->type()) ||
                             mayHold(mask, [&](double number) { return !(number > -largestFinite(mask->type())); }));
}

struct Dispute {
  /// Empty for every operator.
  std::string_view type;
  bool (*applies)(const Node&);
  std::string_view reason;
};

constexpr auto kDisputes = std::to_array<Dispute>({
    {"", mishandlesEmptyData, "the runtime may crash on an empty tensor, or give it the wrong shape"},
    {"", reducesLargeIntegers, "releases of the runtime differ on an integer total that overflows or is rounded"},
    {"Attention", masksOrCapsOddly, "releases of the runtime differ on its mask, its cap or its scores"},
    {"AveragePool", countsUnevenPadding, "the runtime miscounts padding that differs between the edges"},
    {"BitShift", shiftsPastWidth, "the runtime wraps a shift by the type's width or more"},
    {"Cast", castsFractionToFewBits, "runtimes round a fraction to 2 or 4 bits differently"},
    {"CastLike", castsFractionToFewBits, "runtimes round a fraction to 2 or 4 bits differently"},
    {"Div", dividesBadly, "it may divide by zero, or the lowest integer by -1"},
    {"Erf", hasNaN, "the runtime turns NaN into a number"},
    {"Gemm", readsNoMatrix, "the runtime predates opset 29, and makes a matrix of a vector"},
    {"GridSample", samplesFarOutside, "releases of the runtime differ on a grid that is huge or not finite"},
    {"LayerNormalization", normalizesFarFromZero, "the runtime loses the variance of data far from zero"},
    {"MaxPool", hasNaN, "releases of the runtime differ on NaN"},
    {"Mod", dividesBadly, "it may divide by zero, or the lowest integer by -1"},
    {"Mod", roundsIntegers, "the runtime rounds integers above 2^53"},
    {"PRelu", slopesZeroOrInfinity, "the runtime's slope spreads NaN, and changes the sign of a zero"},
    {"Pad", wrapsMoreThanOnce, "the runtime misreads padding that wraps around more than once"},
    {"QuantizeLinear", readsHalves, "the runtime rounds fp16 the wrong way"},
    {"Range", roundsIntegers, "the runtime rounds integers above 2^53"},
    {"ReduceLogSumExp", exponentiatesBadly, "the runtime mishandles infinities, and overflows in fp16"},
    {"Resize", hasNegativeAxes, "the runtime crashes on axes that count from the end"},
    {"Resize", resizesOntoHalves, "releases of the runtime differ on which pixel is nearest"},
    {"ReverseSequence", reversesNothing, "the runtime drops a sequence of length 0"},
    {"TopK", hasNaN, "releases of the runtime differ on NaN"},
});

}  // namespace

std::string_view whyDisputed(const Node& node) {
  if (node.version == 0 || !node.domain.empty()) return {};
  for (const Dispute& dispute : kDisputes) {
    if ((dispute.type.empty() || dispute.type == node.type) && dispute.applies(node)) return dispute.reason;
  }
  return {};
}

}  // namespace onnxslim
