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

}  // namespace

Profile ncnnProfile() {
  Profile profile = converterProfile(Target::Ncnn, "ncnn", "ncnn 20261020", kNcnnOperators);
  // pnnx finds attention, norms and recurrent layers by the very nodes that the exporter wrote.
  profile.onlyFusions = {"resolve-cast-like", "drop-allowzero",        "flatten-concat",   "remove-index-grid",
                         "merge-casts",       "simplify-where",        "fuse-pad-conv",    "fuse-conv-batchnorm",
                         "fuse-conv-affine",  "fuse-batchnorm-affine", "fuse-gemm-affine", "fuse-mish",
                         "fuse-gelu",         "fuse-hard-swish",       "fuse-norm"};
  return profile;
}

}  // namespace onnxslim
