#include <algorithm>

#include "infer/operands.hpp"
#include "target/converters.hpp"

namespace onnxslim {
namespace {

constexpr std::string_view kNcnnOperators =
    "Abs Acos Acosh Add Asin Asinh Atan Atanh AveragePool BatchNormalization CastLike Ceil Celu Clip Concat Constant "
    "ConstantOfShape Conv ConvTranspose Cos Cosh DepthToSpace Div Dropout Einsum Elu Erf Exp Expand Flatten Floor GRU"
    " Gather Gelu Gemm GlobalAveragePool GlobalMaxPool GridSample GroupNormalization HardSigmoid HardSwish Identity "
    "InstanceNormalization LRN LSTM LayerNormalization LeakyRelu Log LogSoftmax MatMul Max MaxPool Min Mish Mod Mul "
    "Neg PRelu Pad Pow RMSNormalization RNN Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax"
    " ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round Selu Shape Shrink Sigmoid "
    "Sign Sin Sinh Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh Transpose Unsqueeze "
    "Upsample";

// A tensor of ncnn has up to 4 axes beside the batch.
constexpr size_t kMostAxesWithBatch = 5;

bool hasTooManyAxes(const Value* value) {
  return value != nullptr && value->shape() != nullptr && value->shape()->size() > kMostAxesWithBatch;
}

/// Five axes between two Reshape nodes, of which none can be a batch of 1.
bool hasLostBatch(const Node& transpose) {
  const auto mayBeBatch = [](const Dim& dim) { return dim.constant().value_or(1) == 1; };
  const auto reshapes = [](const Use& use) { return onlyReshapes(use.node->op); };
  const Value& result = *transpose.output();
  return result.fact.hasRank(kMostAxesWithBatch) && std::ranges::none_of(*result.shape(), mayBeBatch) &&
         std::ranges::all_of(result.uses(), reshapes);
}

/// pnnx makes one layer of the Reshape, Transpose and Reshape that PyTorch writes for these.
bool shufflesPixels(const Node& transpose) {
  const Node* before = transpose.input(0)->producer;
  const std::vector<Use>& readers = transpose.output()->uses();
  if (before == nullptr || before->op != Op::Reshape || readers.size() != 1 || readers[0].node->op != Op::Reshape)
    return false;
  const Value& source = *before->input(0);
  const Value& result = *readers[0].node->output();
  if (!source.fact.hasRank(4) || !result.fact.hasRank(4) || !transpose.input(0)->fact.hasRank(6)) return false;
  const Shape& dims = *transpose.input(0)->shape();
  const auto holdsBlocks = [&](const Value& deep, const Value& wide, const Dim& block, const Dim& otherBlock) {
    return block == otherBlock && (*wide.shape())[1] == dims[1] && (*deep.shape())[1] == dims[1] * block * block;
  };
  const auto permutation = permutationOf(transpose);
  return (permutation == Ints{0, 1, 4, 2, 5, 3} && holdsBlocks(source, result, dims[2], dims[3])) ||
         (permutation == Ints{0, 1, 3, 5, 2, 4} && holdsBlocks(result, source, dims[3], dims[5]));
}

bool transposesTooManyAxes(const Node& node) {
  return node.op == Op::Transpose && (hasTooManyAxes(node.output()) || hasLostBatch(node)) && !shufflesPixels(node);
}

bool computesOnTooManyAxes(const Node& node) {
  return !onlyLaysOut(node.op) &&
         (std::ranges::any_of(node.inputs(), hasTooManyAxes) || std::ranges::any_of(node.outputs, hasTooManyAxes));
}

bool slicesWithSteps(const Node& node) {
  const auto axes = node.op == Op::Slice ? slicedAxes(node) : std::nullopt;
  return axes && std::ranges::any_of(*axes, [](const SlicedAxis& axis) { return axis.step > 1; });
}

}  // namespace

Profile ncnnProfile() {
  Profile profile = converterProfile(Target::Ncnn, "ncnn", "ncnn 20261020", kNcnnOperators);
  profile.limits = {{"of more than 4 axes beside the batch", transposesTooManyAxes},
                    {"on more than 4 axes beside the batch", computesOnTooManyAxes},
                    {"with a step above 1", slicesWithSteps}};
  // pnnx finds attention, norms and recurrent layers by the very nodes that the exporter wrote.
  profile.onlyFusions = {"resolve-cast-like", "drop-allowzero",        "flatten-concat",   "remove-index-grid",
                         "merge-casts",       "simplify-where",        "fuse-pad-conv",    "fuse-conv-batchnorm",
                         "fuse-conv-affine",  "fuse-batchnorm-affine", "fuse-gemm-affine", "fuse-mish",
                         "fuse-gelu",         "fuse-hard-swish",       "fuse-norm"};
  return profile;
}

}  // namespace onnxslim
