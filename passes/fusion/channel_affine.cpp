#include "fusion/channel_affine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

std::optional<ChannelAffine> ofBatchNorm(const Node& node, size_t channels) {
  if (!isDeterministic(node) || node.intAttribute("spatial", 1) == 0) return std::nullopt;
  auto scale = channelNumbers(node.input(1), channels);
  auto shift = channelNumbers(node.input(2), channels);
  const auto mean = channelNumbers(node.input(3), channels);
  const auto variance = channelNumbers(node.input(4), channels);
  if (!scale || !shift || !mean || !variance) return std::nullopt;
  const double epsilon = node.floatAttribute("epsilon", 1e-5F);
  for (size_t c = 0; c < channels; ++c) {
    (*scale)[c] /= std::sqrt((*variance)[c] + epsilon);
    (*shift)[c] -= (*mean)[c] * (*scale)[c];
  }
  return ChannelAffine{&node, std::move(*scale), std::move(*shift)};
}

/// A constant that varies along one axis at most, once it is aligned with a tensor of this rank.
std::optional<std::vector<double>> alongAxis(const Value& operand, size_t rank, size_t axis, size_t channels) {
  if (!operand.constant || !isFloat(operand.type()) || operand.constant->rank() > rank) return std::nullopt;
  const Tensor& tensor = *operand.constant;
  if (tensor.count() == 1) return std::vector<double>(channels, tensor.numbers()[0]);
  const bool isAligned = tensor.rank() + axis >= rank && tensor.dims()[tensor.rank() + axis - rank] == tensor.count();
  return isAligned ? channelNumbers(&operand, channels) : std::nullopt;
}

/// 0 unless the axis has a static size of a usual order.
size_t channelsOf(const Shape* shape, size_t axis) {
  constexpr int64_t kMostChannels = 1 << 20;
  const int64_t count = shape != nullptr && axis < shape->size() ? (*shape)[axis].constant().value_or(0) : 0;
  return count <= kMostChannels ? static_cast<size_t>(count) : 0;
}

std::optional<ChannelAffine> affineAlong(const Node& node, size_t axis) {
  const Shape* shape = dataOf(node)->shape();
  const size_t channels = channelsOf(shape, axis);
  if (channels == 0) return std::nullopt;
  if (node.op == Op::BatchNormalization) return ofBatchNorm(node, channels);

  const bool isSecond = dataOf(node) != node.input(0);
  const auto numbers = alongAxis(*node.input(isSecond ? 0 : 1), shape->size(), axis, channels);
  if (!numbers || (node.op == Op::Div && isSecond)) return std::nullopt;
  const bool negatesInput = node.op == Op::Sub && isSecond;
  ChannelAffine affine{&node, std::vector<double>(channels, negatesInput ? -1 : 1), std::vector<double>(channels)};
  for (size_t c = 0; c < channels; ++c) {
    const double number = (*numbers)[c];
    if (node.op == Op::Mul || node.op == Op::Div) {
      affine.scale[c] = node.op == Op::Mul ? number : 1 / number;
    } else {
      affine.shift[c] = node.op == Op::Add || negatesInput ? number : -number;
    }
  }
  return affine;
}

/// The first axis of the data along which the node's constants vary.
std::optional<size_t> varyingAxisOf(const Node& node, size_t rank) {
  if (node.op == Op::BatchNormalization) return 1;
  const Ints& dims = node.input(dataOf(node) == node.input(0) ? 1 : 0)->constant->dims();
  const auto wide = std::ranges::find_if(dims, [](int64_t dim) { return dim != 1; });
  if (wide == dims.end() || dims.size() > rank) return std::nullopt;
  return rank - static_cast<size_t>(dims.end() - wide);
}

/// Whether the value is an output of the model, but for its layout and for arithmetic with constants.
bool endsModel(const Value& value, int depth = 0) {
  constexpr int kFarthest = 4;
  if (value.isGraphOutput()) return true;
  const Node* reader = value.onlyUser();
  if (reader == nullptr || depth == kFarthest) return false;
  const auto isConstant = [](const Value* operand) { return operand->constant.has_value(); };
  const bool passesOn = onlyLaysOut(reader->op) || reader->op == Op::Cast ||
                        (broadcasts(reader->op) && std::ranges::any_of(reader->inputs(), isConstant));
  return passesOn && endsModel(*reader->output(), depth + 1);
}

}  // namespace

Value* dataOf(const Node& affine) {
  return affine.input(affine.op != Op::BatchNormalization && affine.input(0)->constant ? 1 : 0);
}

Pattern maybeReshaped(const Pattern& x) { return maybe((Reshape | Flatten | Squeeze | Unsqueeze)(x, anyOthers())); }

Value* reshapedLike(const Value& outer, const Value& inner, Value* replacement, Patch& patch) {
  if (&outer == &inner) return replacement;
  Values inputs = outer.producer->inputs();
  inputs[0] = replacement;
  return patch.addLike(*outer.producer, inputs).output();
}

Pattern batchNormOf(const Pattern& x) { return BatchNormalization(x, anyOthers()); }

Pattern constantArithmeticOn(const Pattern& x) {
  return anyOf({(Add | Sub | Mul | Div)(x, constant()), Sub(constant(), x)});
}

Value* addLikeWithBias(const Node& product, const Values& inputs, Patch& patch) {
  if (product.op == Op::MatMul && inputs.size() == 3) {
    if (inputs[0]->fact.hasRank(2)) return patch.add(Op::Gemm, inputs);
    return patch.add(Op::Add, {patch.addLike(product, {inputs[0], inputs[1]}).output(), inputs[2]});
  }
  return patch.addLike(product, inputs, {{"beta"}}).output();
}

std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels) {
  if (value == nullptr) return std::vector<double>(channels);
  if (!value->constant || !isFloat(value->type()) || std::cmp_not_equal(value->constant->count(), channels))
    return std::nullopt;
  return value->constant->numbers();
}

std::optional<std::vector<double>> biasOf(const Node& product, size_t channels) {
  const Value* bias = product.input(2);
  std::optional<std::vector<double>> numbers;
  if (const auto single = scalarOf(bias)) {
    numbers.emplace(channels, *single);
  } else if (bias == nullptr || (bias->constant && bias->constant->rank() > 0 &&
                                 bias->constant->dims().back() == bias->constant->count())) {
    numbers = channelNumbers(bias, channels);
  }
  for (size_t i = 0; numbers && i < channels; ++i) (*numbers)[i] *= product.floatAttribute("beta", 1);
  return numbers;
}

std::optional<ChannelAffine> ChannelAffine::of(const Node& node) { return affineAlong(node, 1); }

std::optional<ChannelAffine> ChannelAffine::along(const Node& node, const Value& view, size_t axis,
                                                  const Prover& prover) {
  const Shape* shape = dataOf(node)->shape();
  const size_t channels = channelsOf(view.shape(), axis);
  if (shape == nullptr || channels == 0 || dataOf(node)->constant) return std::nullopt;
  const auto ownAxis = varyingAxisOf(node, shape->size());
  if (!ownAxis) return prover.sameShape(view, *dataOf(node)) ? affineAlong(node, axis) : std::nullopt;
  const auto own = affineAlong(node, *ownAxis);
  if (!own) return std::nullopt;
  // Each of the node's channels must cover a whole run of the view's, and its pattern must repeat within them.
  const Dim ownStride = prover.resolve(product(std::span(*shape).subspan(*ownAxis + 1)));
  const Dim stride = prover.resolve(product(std::span(*view.shape()).subspan(axis + 1)));
  const auto ratio = stride != 0 ? divideExactly(ownStride, stride) : std::nullopt;
  const auto run = static_cast<size_t>(ratio ? ratio->constant().value_or(0) : 0);
  if (run == 0 || run > channels || channels % (run * own->scale.size()) != 0) return std::nullopt;
  ChannelAffine affine{&node};
  for (size_t c = 0; c < channels; ++c) {
    affine.scale.push_back(own->scale[c / run % own->scale.size()]);
    affine.shift.push_back(own->shift[c / run % own->scale.size()]);
  }
  return affine;
}

bool ChannelAffine::isUniform() const {
  return std::ranges::count(scale, scale[0]) == std::ssize(scale) &&
         std::ranges::count(shift, shift[0]) == std::ssize(shift);
}

bool ChannelAffine::spreadsBeyond(double ratio) const {
  const auto [smallest, largest] = std::ranges::minmax(scale, {}, [](double factor) { return std::abs(factor); });
  return std::abs(largest) > ratio * std::abs(smallest);
}

std::optional<Tensor> ChannelAffine::appliedTo(std::vector<double> bias, DataType type) const {
  for (size_t c = 0; c < bias.size(); ++c) {
    bias[c] = bias[c] * scale[c] + shift[c];
    if (!(std::abs(bias[c]) <= largestFinite(type))) return std::nullopt;
  }
  return Tensor::ofNumbers(type, {std::ssize(bias)}, bias);
}

Verdict ChannelAffine::foldInto(const Node& product, const std::optional<ChannelFactors>& factors,
                                std::vector<double> bias, const std::function<Value*(Value*)>& finish,
                                Patch& patch) const {
  // Many quantizers give a whole weight one scale. That erases the small columns, each of which is a result here.
  constexpr double kWidestSpread = 8;
  if (node->op != Op::BatchNormalization && spreadsBeyond(kWidestSpread) && endsModel(*node->output()))
    return Verdict::decline(std::string(kSpreadRuinsQuantizing));
  Value* weight = product.input(1);
  if (std::ranges::any_of(scale, [](double factor) { return factor != 1; })) {
    if (!mayCopyWeight(*weight, product)) return Verdict::decline("the weight is shared, and would be stored twice");
    const auto scaledWeight = factors ? scaled(*weight->constant, *factors) : std::nullopt;
    if (!scaledWeight) return Verdict::decline("the scaled weight would leave the range of its type");
    weight = patch.constant(*scaledWeight, weight->name);
  }
  const auto isNonZero = [](double number) { return number != 0; };
  const bool needsBias =
      product.input(2) != nullptr || std::ranges::any_of(shift, isNonZero) || std::ranges::any_of(bias, isNonZero);
  const auto newBias = appliedTo(std::move(bias), weight->type());
  if (!newBias) return Verdict::decline("the new bias would leave the range of its type");
  Values inputs{product.input(0), weight};
  if (needsBias) inputs.push_back(patch.constant(*newBias, weight->name + "_bias"));
  patch.replace(node->output(), finish(addLikeWithBias(product, inputs, patch)));
  return Verdict::rewrite();
}

}  // namespace onnxslim
