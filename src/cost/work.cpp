#include "cost/work.hpp"

#include <ranges>

namespace onnxslim::cost {
namespace {

/// A product that is 0 if either factor is 0, even if the other is unknown.
Dim scaled(const Dim& dim, const Dim& times) { return dim == 0 || times == 0 ? Dim(0) : dim * times; }

std::map<std::string_view, Work> elementModels() {
  std::map<std::string_view, Work> models;
  const auto give = [&](const Work& work, std::string_view names) {
    for (const auto name : std::views::split(names, ' ')) models[std::string_view(name.begin(), name.end())] = work;
  };
  give(
      {},
      "CenterCropPad Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Dropout Expand EyeLike "
      "Flatten Gather GatherElements GatherND Identity Optional OptionalGetElement OptionalHasElement Pad Reshape "
      "ReverseSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape "
      "Size Slice SpaceToDepth Split SplitToSequence Squeeze TensorScatter Tile Transpose Unsqueeze MaxUnpool BitCast");
  give({.alu = 1},
       "Abs Add And BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil CumProd CumSum Equal Floor "
       "Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Mul Neg Not OneHot Or Range Relu Round Sign Sub "
       "ThresholdedRelu Trilu Where Xor RandomUniform RandomUniformLike");
  give({.alu = 2}, "Bernoulli Clip Hardmax LeakyRelu PRelu");
  give({.alu = 3}, "DequantizeLinear com.microsoft.DequantizeLinear Shrink");
  give({.alu = 4}, "HardSigmoid");
  give({.alu = 5}, "HardSwish");
  give({.div = 1}, "Div Mod Reciprocal");
  give({.sqrt = 1}, "Sqrt");
  give({.expLog = 1}, "Exp Log");
  give({.trig = 1}, "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Sin Sinh Tan Tanh");
  give({.alu = 2, .expLog = 1, .div = 1}, "Sigmoid");
  give({.alu = 4, .expLog = 1, .div = 1}, "Swish com.microsoft.QuickGelu");
  give({.alu = 1, .expLog = 2}, "Softplus");
  give({.alu = 2, .expLog = 2, .trig = 1}, "Mish");
  give({.alu = 2, .div = 1}, "Softsign");
  give({.alu = 3, .expLog = 1}, "Elu");
  give({.alu = 4, .expLog = 1}, "Celu Selu");
  give({.alu = 4, .trig = 1}, "com.microsoft.Gelu");
  give({.alu = 5, .trig = 1}, "com.microsoft.BiasGelu");
  give({.alu = 4, .div = 1}, "QuantizeLinear com.microsoft.QuantizeLinear");
  give({.alu = 6, .div = 1}, "DynamicQuantizeLinear");
  give({.alu = 3}, "com.microsoft.GatherBlockQuantized");
  give({.alu = 9}, "com.microsoft.QLinearAdd com.microsoft.QLinearMul");
  give({.alu = 3, .expLog = 1, .trig = 1, .sqrt = 1}, "RandomNormal RandomNormalLike");  // Box-Muller
  give(kSoftmaxElement, "Softmax");
  return models;
}

}  // namespace

Work operator+(const Work& a, const Work& b) {
  return {a.mac + b.mac, a.alu + b.alu, a.expLog + b.expLog, a.div + b.div, a.trig + b.trig, a.sqrt + b.sqrt};
}

Work operator*(const Work& work, const Dim& times) {
  return {scaled(work.mac, times), scaled(work.alu, times),  scaled(work.expLog, times),
          scaled(work.div, times), scaled(work.trig, times), scaled(work.sqrt, times)};
}

const Shape* Operands::shapeOf(const Value* value) const {
  if (value == nullptr) return nullptr;
  const auto& shape = sizes.shapeOf(*value);
  return shape ? &*shape : nullptr;
}

Dim Operands::dim(size_t input, int64_t axis) const {
  const auto index = normalizeAxis(axis, rank(input));
  return index ? (*shape(input))[*index] : Dim::unknown();
}

Dim Operands::countFrom(size_t input, int64_t axis) const {
  const auto index = normalizeAxis(axis, rank(input));
  return index ? product(std::span(*shape(input)).subspan(*index)) : Dim::unknown();
}

std::string operatorName(const Node& node) { return node.domain.empty() ? node.type : node.domain + "." + node.type; }

std::optional<Work> workPerElement(std::string_view name) {
  static const auto kModels = elementModels();
  const auto model = kModels.find(name);
  return model != kModels.end() ? std::optional(model->second) : std::nullopt;
}

std::optional<Work> workOf(const Operands& operands) {
  if (operands.node.op == Op::Call) return std::nullopt;
  const std::string name = operatorName(operands.node);
  if (const auto work = workPerElement(name)) return *work * operands.results();
  for (const WorkModels* models : {&layerModels(), &productModels()}) {
    if (const auto model = models->find(name); model != models->end()) return model->second(operands);
  }
  return std::nullopt;
}

}  // namespace onnxslim::cost
