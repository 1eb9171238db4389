#include "target/converters.hpp"

namespace onnxslim {
namespace {

constexpr std::string_view kTractOperators =
    "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization BitShift "
    "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip Concat Constant ConstantOfShape Conv "
    "ConvInteger ConvTranspose Cos Cosh CumSum DFT DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear "
    "Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm "
    "GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish "
    "Hardmax Identity If InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log"
    " LogSoftmax LpNormalization MatMul MatMulInteger Max MaxPool Mean MeanVarianceNormalization Min Mish Mod Mul Neg"
    " NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization"
    " RNN RandomNormal RandomUniform Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
    "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize RotaryEmbedding Round STFT Scan "
    "Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign SimplifiedLayerNormalization Sin Sinh Size "
    "Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK"
    " Transpose Trilu Unsqueeze Where Xor ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.LinearClassifier "
    "ai.onnx.ml.LinearRegressor ai.onnx.ml.Normalizer ai.onnx.ml.TreeEnsembleClassifier com.microsoft.BiasGelu "
    "com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.MatMulNBits com.microsoft.MultiHeadAttention "
    "com.microsoft.QuickGelu com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization";

}  // namespace

Profile tractProfile() {
  Profile profile = converterProfile(Target::Tract, "tract", "tract 0.23", kTractOperators);
  profile.skippedRules = {"remove-zero-state"};  // it then aborts on an LSTM with a dynamic batch
  profile.readsDynamicValueInfo = false;
  return profile;
}

}  // namespace onnxslim
