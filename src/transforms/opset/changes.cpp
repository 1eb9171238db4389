#include "transforms/opset/changes.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "proto/history.hpp"
#include "proto/signature.hpp"
#include "support/text.hpp"
#include "transforms/opset/adapters.hpp"
#include "transforms/opset/reverse_adapters.hpp"

// Every change in the history of the default domain. One that is in neither table is refused: Scan 9, which lost its
// batch axis; GlobalLpPool, LpPool, Pad and Split 2, Cast and Tile 6, Upsample 7; the four operators that opset 29
// defined anew; and whatever a newer libonnx brings.
namespace onnxslim {
namespace {

struct Change {
  int version;
  /// Separated by spaces.
  std::string_view types;
  Adapter adapter = nullptr;
};

constexpr auto kAdapted = std::to_array<Change>({
    {4, "Concat", adapt::concat4},
    {5, "Reshape", adapt::reshape5},
    {6, "Selu", adapt::selu6},
    {6,
     "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid InstanceNormalization "
     "LeakyRelu Log Max Mean Min Mul Neg PRelu Reciprocal Relu Sigmoid Sqrt Sub Sum Tanh",
     adapt::dropConsumedInputs},
    {7, "Add And Div Equal Greater Less Mul Or Pow Sub Xor", adapt::broadcast7},
    {7, "BatchNormalization", adapt::batchNorm7},
    {7, "Dropout", adapt::dropout7},
    {7, "Gemm", adapt::gemm7},
    {7, "GRU LSTM RNN", adapt::recurrent7},
    {7, "PRelu", adapt::prelu7},
    {9, "BatchNormalization", adapt::batchNorm9},
    {9, "Upsample", adapt::upsample9},
    {10, "Dropout", adapt::dropout10},
    {10, "Slice", adapt::slice10},
    {10, "TopK", adapt::topK10},
    {10, "Upsample", adapt::upsample10},
    {11, "Clip", adapt::clip11},
    {11, "Pad", adapt::pad11},
    {11, "Resize", adapt::resize11},
    {11, "Scatter", adapt::scatter11},
    {12, "Dropout", adapt::dropout12},
    {13, "Erf", adapt::erf13},
    {13, "Hardmax LogSoftmax Softmax", adapt::softmax13},
    {13, "ReduceSum Squeeze Unsqueeze", adapt::axesToInput},
    {13, "MeanVarianceNormalization", adapt::meanVarianceNorm13},
    {13, "Resize", adapt::resize13},
    {13, "Split", adapt::split13},
    {14, "BatchNormalization", adapt::batchNorm14},
    {16, "RoiAlign", adapt::roiAlign16},
    {18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
     adapt::axesToInput},
    {18, "Resize", adapt::resize18},
    {18, "Split", adapt::split18},
    {20, "DFT", adapt::dft20},
    {20, "GridSample", adapt::gridSample20},
    {21, "GroupNormalization", adapt::groupNorm21},
});

/// New types, new attributes and inputs whose defaults do what was done before, and clearer wording.
constexpr auto kHarmless = std::to_array<Change>({
    {3, "GRU"},
    {6, "Gemm"},
    {7, "AveragePool"},
    {8, "Max MaxPool Mean Min Sum"},
    {9, "Cast Constant Flatten Gemm Greater Less MatMul PRelu"},
    {10, "AveragePool MaxPool"},
    {11,
     "ArgMax ArgMin AveragePool Compress Concat Constant Conv ConvTranspose DepthToSpace Equal Flatten Gather "
     "Gemm Hardmax If LogSoftmax Loop LpPool MaxPool MaxUnpool NonMaxSuppression OneHot ReduceL1 ReduceL2 "
     "ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Scan "
     "Slice Softmax Split Squeeze TopK Unsqueeze"},
    {12, "ArgMax ArgMin Clip Constant GatherND Max MaxPool Min Pow ReduceMax ReduceMin"},
    {13,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace DequantizeLinear Div Dropout Equal Exp"
     " Expand Flatten Floor Gather GatherElements GatherND Gemm Greater Identity If IsNaN LRN Less Log Loop "
     "MatMul Max Mean Min Mod Mul Neg NegativeLogLikelihoodLoss NonZero Pad Pow "
     "QuantizeLinear Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
     "ReduceProd ReduceSumSquare Relu Reshape ScatterElements ScatterND Shape Sigmoid Sign Size Slice "
     "SoftmaxCrossEntropyLoss SpaceToDepth Sqrt Sub Sum Tanh Tile Transpose"},
    {14, "Add CumSum Div GRU Identity LSTM Mul RNN Relu Reshape Sub"},
    {15, "BatchNormalization Pow Shape"},
    {16, "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Scan ScatterElements ScatterND Where"},
    {18, "LpPool OptionalGetElement OptionalHasElement Pad ScatterElements ScatterND"},
    {19,
     "AveragePool Cast CastLike Constant DequantizeLinear Equal Identity If Loop Pad QuantizeLinear Reshape Resize "
     "Scan Shape Size"},
    {20, "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin"},
    {21,
     "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QLinearMatMul "
     "QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze"},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Bernoulli Conv ConvTranspose Cos Cosh DeformConv Det "
     "Dropout Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish "
     "InstanceNormalization LSTM LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish Multinomial "
     "NegativeLogLikelihoodLoss RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike RoiAlign "
     "Round Selu Sin Sinh Softplus Softsign Tan ThresholdedRelu"},
    {23,
     "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear "
     "Reshape Scan Shape Size Squeeze Transpose Unsqueeze"},
    {24,
     "Attention Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
     "QuantizeLinear Reshape Scan Shape Size SplitToSequence Squeeze TopK Transpose Unsqueeze"},
    {25,
     "Attention Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear "
     "Reshape Scan Shape Size Squeeze Transpose Unsqueeze"},
    {27, "Range"},
    {28,
     "BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod OneHot Optional OptionalGetElement "
     "OptionalHasElement QuantizeLinear ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth Unique"},
    {29, "GatherND Gemm ScatterElements ScatterND"},
});

/// The way back. A harmless change that is not listed needs no adapter, and any other is refused.
constexpr auto kReverted = std::to_array<Change>({
    {12, "Dropout", revert::dropout12},
    {12, "Pow", revert::pow12},
    {13, "DequantizeLinear QuantizeLinear", revert::quantize13},
    {13, "Erf MeanVarianceNormalization"},
    {13, "Hardmax LogSoftmax Softmax", revert::softmax13},
    {13, "ReduceSum Squeeze Unsqueeze", revert::axesToAttribute},
    {13, "Resize", revert::resize13},
    {13, "Split", revert::split13},
    {14, "BatchNormalization", adapt::batchNorm14},
    {14, "Reshape", revert::reshape14},
    {15, "Shape", revert::shape15},
    {16, "RoiAlign", revert::roiAlign16},
    {18, "LpPool", revert::dropUnitDilations},
    {18, "Pad", revert::pad18},
    {18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
     revert::axesToAttribute},
    {18, "Resize", revert::resize18},
    {18, "ScatterElements ScatterND", revert::scatter18},
    {18, "Split", revert::split18},
    {19, "AveragePool", revert::averagePool19},
    {19, "Cast CastLike QuantizeLinear", revert::saturate19},
    {19, "Pad", revert::pad19},
    {19, "Resize", revert::resize19},
    {20, "DFT", revert::dft20},
    {20, "GridSample", revert::gridSample20},
    {21, "QuantizeLinear", revert::quantize21},
    {22, "AveragePool LpPool MaxPool", revert::pool22},
    {24, "Cast CastLike", revert::roundMode24},
    {28, "Mod", revert::mod28},
    {29, "GatherND", revert::widenIndices},
    {29, "Gemm", revert::gemm29},
    {29, "ScatterElements", revert::scatterElements29},
    {29, "ScatterND", revert::scatterNd29},
});

using Index = std::map<std::pair<std::string_view, int>, Adapter>;

void addTo(Index& index, std::span<const Change> changes) {
  for (const Change& change : changes) {
    for (std::string_view rest = change.types; !rest.empty();) {
      const std::string_view type = rest.substr(0, rest.find(' '));
      index[{type, change.version}] = change.adapter;
      rest.remove_prefix(std::min(type.size() + 1, rest.size()));
    }
  }
}

/// The harmless changes, with these in place of them or beside them.
Index indexWith(std::span<const Change> adapted) {
  Index index;
  addTo(index, kHarmless);
  addTo(index, adapted);
  return index;
}

std::optional<Adapter> lookUp(const Index& index, std::string_view type, int version) {
  const auto found = index.find({type, version});
  return found != index.end() ? std::optional(found->second) : std::nullopt;
}

void runAdapter(const std::optional<Adapter>& adapter, Conversion& c, int version) {
  if (!adapter) throw Unconvertible("there is no conversion to its version " + std::to_string(version));
  if (*adapter != nullptr) (*adapter)(c);
}

void stepBack(Conversion& c, int older) {
  static const Index kIndex = indexWith(kReverted);
  Node& draft = c.node();
  runAdapter(lookUp(kIndex, draft.type, draft.version), c, older);
  std::erase_if(draft.attributes, [&](const Attribute& attribute) {
    if (hasAttributeIn(older, draft, attribute.name)) return false;
    if (holdsDefault(draft, attribute)) return true;
    throw Unconvertible("its attribute " + quote(attribute.name) + " needs opset " + std::to_string(draft.version));
  });
}

}  // namespace

std::optional<Adapter> findAdapter(std::string_view type, int version) {
  static const Index kIndex = indexWith(kAdapted);
  return lookUp(kIndex, type, version);
}

int stepTowards(int opset, const std::string& type, int version) {
  const std::vector<int> versions = versionsOf(type);
  if (version > opset) {
    const auto same = std::ranges::lower_bound(versions, version);
    return same != versions.begin() ? *std::prev(same) : 0;
  }
  const auto newer = std::ranges::upper_bound(versions, version);
  return newer != versions.end() && *newer <= opset ? *newer : 0;
}

void adaptToOpset(Conversion& conversion) {
  Node& draft = conversion.node();
  while (const int next = stepTowards(conversion.opset(), draft.type, draft.version)) {  // an adapter may set the type
    if (next > draft.version) {
      runAdapter(findAdapter(draft.type, next), conversion, next);
    } else {
      stepBack(conversion, next);
    }
    draft.version = next;
  }
}

}  // namespace onnxslim
