#include <algorithm>
#include <cmath>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "fusion/window.hpp"
#include "infer/operands.hpp"
#include "rewrite/size_reads.hpp"

namespace onnxslim {
namespace {

/// Where the channels lie in the weight of a Conv, a Gemm or a MatMul.
struct WeightLayout {
  int64_t outputs;
  /// Of the input.
  ChannelFactors channels;
  /// Neighboring elements that belong to one output.
  int64_t outputRun;

  size_t inputAt(int64_t index, int64_t total) const {
    const int64_t perGroup = std::ssize(channels.factors) / channels.groups;
    return static_cast<size_t>(index / (total / channels.groups) * perGroup + index / channels.run % perGroup);
  }
  size_t outputAt(int64_t index) const { return static_cast<size_t>(index / outputRun % outputs); }
};

std::optional<WeightLayout> weightLayoutOf(const Node& product, const std::vector<double>& factors) {
  const Tensor& weight = *product.input(1)->constant;
  const Ints& dims = weight.dims();
  if (dims.size() < 2 || weight.count() == 0) return std::nullopt;
  if (product.op != Op::Conv && product.intAttribute("transB", 0) == 0)
    return dims[0] == std::ssize(factors) ? std::optional(WeightLayout{dims[1], {factors, dims[1]}, 1}) : std::nullopt;
  const int64_t groups = product.intAttribute("group", 1);
  if (groups < 1 || dims[0] % groups != 0 || dims[1] * groups != std::ssize(factors)) return std::nullopt;
  return WeightLayout{dims[0], {factors, weight.count() / dims[0] / dims[1], groups}, weight.count() / dims[0]};
}

/// Adds what the weight makes of the shift to the bias. The original takes an offset off its data exactly, but a sum of
/// large products loses the data's digits, and far more of them once the weight is quantized. So this gives false for
/// an offset that is large beside the layer's results, which training keeps near 1.
bool addShiftedBias(const Node& product, const ChannelAffine& affine, const WeightLayout& layout,
                    std::vector<double>& bias) {
  constexpr double kLargestOffset = 256;
  constexpr double kLargestShare = 8;
  if (!std::ranges::all_of(affine.shift, [](double shift) { return std::abs(shift) <= kLargestOffset; })) return false;
  const Tensor& weight = *product.input(1)->constant;
  const double alpha = product.floatAttribute("alpha", 1);
  const int64_t total = weight.count();
  std::vector<double> squares(bias.size());
  return weight.allChunks([&](int64_t index, std::span<const double> numbers) {
    for (const double number : numbers) {
      const double term = alpha * number * affine.shift[layout.inputAt(index, total)];
      const size_t output = layout.outputAt(index++);
      bias[output] += term;
      squares[output] += term * term;
      if (!(squares[output] <= kLargestShare * kLargestShare)) return false;
    }
    return true;
  });
}

/// Runtimes know a spelled-out norm only with its gain and its bias.
bool endsSpelledNorm(Value* value) {
  static const Pattern kDeviation = Sqrt(anything());
  static const Pattern kNormed =
      anyOf({Div(anything(), kDeviation), Mul(anything(), anyOf({Reciprocal(kDeviation), Div(1, kDeviation)}))});
  static const Pattern kGained = anyOf({kNormed, Mul(kNormed, constant())});
  return kGained.match(value).has_value();
}

}  // namespace

Rule fuseInputAffine() {
  const Capture x, mapped, weight;
  const Pattern input = maybeReshaped(anyOf({constantArithmeticOn(x), batchNormOf(x)}).as(mapped));
  const Pattern formula =
      anyOf({Conv(input, constant(weight), anyOthers()),
             (Gemm | MatMul)(input.ofRank(2), constant(weight).ofRank(2), anyOthers()).withDefault("transA", 0)});
  return inexact(rule("fuse-input-affine", formula, [=](const Match& match, Patch& patch) {
    const Node& product = match.root();
    const DataType type = match[weight]->type();
    const auto affine = ChannelAffine::along(match.node(mapped), *product.input(0), 1, patch.prover());
    if (!affine || (type != DataType::Float && type != DataType::Double) || endsSpelledNorm(match[x]))
      return Verdict::noMatch();
    const bool shifts = std::ranges::any_of(affine->shift, [](double shift) { return shift != 0; });
    if (!shifts && affine->isUniform()) return Verdict::noMatch();  // absorb-scale knows where a scalar must stay
    if (!patch.prover().sameShape(*match[x], *match[mapped])) return Verdict::noMatch();
    const auto layout = weightLayoutOf(product, affine->scale);
    auto bias = layout ? biasOf(product, static_cast<size_t>(layout->outputs)) : std::nullopt;
    if (!bias) return Verdict::noMatch();
    if (const auto window = SlidingWindow::of(product);
        shifts && product.op == Op::Conv && (!window || window->isPadded()))
      return Verdict::decline("the padding would get the offset too");
    if (!onlyDataUse(*match[mapped]) || !onlyDataUse(*product.input(0)))
      return Verdict::decline("the scaled input is also needed elsewhere");
    // A quantizer gives all the channels that one output reads a single scale, in the weight and in the data.
    // That does no harm to the colors of a picture, which share one range whatever their factors are.
    constexpr double kWidestSpread = 2;
    const bool isPicture = product.op == Op::Conv && match[x]->fact.hasRank(4) && affine->scale.size() == 3;
    if (!isPicture && affine->spreadsBeyond(kWidestSpread))
      return Verdict::decline(std::string(kSpreadRuinsQuantizing));
    const bool scales = std::ranges::any_of(affine->scale, [](double factor) { return factor != 1; });
    if (scales && !mayCopyWeight(*match[weight], product))
      return Verdict::decline("the weight is shared, and would be stored twice");
    if (shifts && !addShiftedBias(product, *affine, *layout, *bias))
      return Verdict::decline("the offset is so large that digits would be lost");
    const auto newWeight = scaled(*match[weight]->constant, layout->channels);
    if (!newWeight) return Verdict::decline("the scaled weight would leave the range of its type");
    Values inputs{reshapedLike(*product.input(0), *match[mapped], match[x], patch),
                  scales ? patch.constant(*newWeight, match[weight]->name) : match[weight]};
    if (shifts || product.input(2) != nullptr)
      inputs.push_back(
          patch.constant(Tensor::ofNumbers(type, {std::ssize(*bias)}, *bias), match[weight]->name + "_bias"));
    return replaceWith(match, addLikeWithBias(product, inputs, patch), patch);
  }));
}

}  // namespace onnxslim
