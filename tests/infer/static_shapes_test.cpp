#include <onnx/defs/schema.h>

#include <set>

#include "io/reader.hpp"
#include "proto/import.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// Nodes that end in the operator under test, which gives y. They read the inputs and constants of `modelAround`.
const std::vector<std::string> kStaticUses{
    "y = AffineGrid(theta, size)",
    "y = ArgMax(m)",
    "y = ArgMin<keepdims=0>(m)",
    R"(a, k, v, y = Attention(x, x, x, "", x, x))",
    "y = AveragePool<kernel_shape=[2,2], strides=[3,3], ceil_mode=1>(x)",
    "y = BatchNormalization(x, pair, pair, pair, pair)",
    "y = Bernoulli(m)",
    "y = BitCast<to=6>(m)",
    "y = BlackmanWindow(four)",
    "y = Cast<to=7>(m)",
    "y = CastLike(m, four)",
    "y, state = CausalConvWithState(seq, taps)",
    "y = CenterCropPad(x, size)",
    "y = Clip(m, half)",
    "y = Col2Im(seq, n13, n11)",
    "y = Concat<axis=0>(m, m)",
    "s = SequenceConstruct(m, m)  y = ConcatFromSequence<axis=0>(s)",
    "y = Constant<value_ints=[1,2]>()",
    "y = ConstantOfShape(size)",
    R"(y = Conv<strides=[3,3], auto_pad="SAME_UPPER">(x, kernel))",
    "y = ConvInteger(bytes, bytes)",
    "y = ConvTranspose<strides=[2,2]>(x, kernel)",
    "y = CumProd(m, zero)",
    "y = CumSum(m, zero)",
    "y = DFT<onesided=1>(signal)",
    R"(z = Constant<value=uint8[18] {0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}>()
       y = DequantizePacked<format="gguf:q4_0", shape=[1,32]>(z))",
    "y = Expm1(m)",
    "y = GeGLU(m, m)",
    "w = Transpose<perm=[0,2,1]>(seq)  i = Constant<value=int64[2,1] {0,0}>()  y = GroupedMatMul(m, w, i)",
    "y = Log1p(m)",
    "y = LogCumSumExp(m)",
    "y = Pack<bits=4>(bytes)",
    "y = SwiGLU(m, m)",
    "y = Unpack<bits=4>(bytes, four)",
    "y = DeformConv(x, kernel, x)",
    "c = Concat<axis=1>(x, x)  y = DepthToSpace<blocksize=2>(c)",
    "y = DequantizeLinear(bytes, half)",
    "y = Det(x)",
    "y = Dropout(m)",
    "y, s, z = DynamicQuantizeLinear(m)",
    R"(y = Einsum<equation="...ij,...kj">(x, x))",
    "y = Expand(m, n123)",
    "y = EyeLike(m)",
    "y = Flatten(x)",
    "w = Concat<axis=1>(row, row, row)  r = ConstantOfShape(n131)  y = GRU<hidden_size=1>(seq, w, r)",
    "y = Gather(m, labels)",
    "i = Cast<to=7>(m)  z = Sub(i, i)  y = GatherElements(m, z)",
    "y = GatherND(m, labels)",
    "y = Gemm<transB=1>(m, m)",
    "y = GlobalAveragePool(x)",
    "y = GlobalLpPool(x)",
    "y = GlobalMaxPool(x)",
    "g = Transpose<perm=[0,2,3,1]>(x)  y = GridSample(x, g)",
    "y = GroupNormalization<num_groups=1>(x, pair, pair)",
    "y = HammingWindow(four)",
    "y = HannWindow(four)",
    "y = Hardmax(m)",
    "y = Identity(m)",
    "y = If(flag) <then_branch=t () => (float[] a) { a = Abs(m) }, else_branch=e () => (float[] b) { b = Neg(m) }>",
    "y = InstanceNormalization(x, pair, pair)",
    "y = LRN<size=3>(x)",
    "w = Concat<axis=1>(row, row, row, row)  r = ConstantOfShape(n141)  y = LSTM<hidden_size=1>(seq, w, r)",
    "y = LayerNormalization(m, triple)",
    R"(y, s = LinearAttention<q_num_heads=1, kv_num_heads=1, update_rule="linear">(seq, seq, seq))",
    "y = LogSoftmax(m)",
    R"(y = Loop(four, "") <body=b (int64 i, bool c) => (bool d, float[] a) { d = Identity(c)  a = Abs(m) }>)",
    "y = LpNormalization(m)",
    "y = LpPool<kernel_shape=[2,2]>(x)",
    "y = MatMul(m, triple)",
    "y = MatMulInteger(bytes, bytes)",
    "y = MaxPool<kernel_shape=[2,2]>(x)",
    "r = Constant<value=float[1,5] {0,0,0,2,2}>()  y = MaxRoiPool<pooled_shape=[2,3]>(x, r)",
    "p, i = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)  y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(p, i)",
    "y = MeanVarianceNormalization(x)",
    "y = MelWeightMatrix(four, four, four, half, half)",
    "y = Multinomial<sample_size=5>(m)",
    R"(y = NegativeLogLikelihoodLoss<reduction="none">(m, labels))",
    "y = OneHot(labels, four, pair)",
    "o = Optional(m)  y = OptionalGetElement(o)",
    "o = Optional(m)  y = OptionalHasElement(o)",
    "y = PRelu(m, triple)",
    "y = Pad(m, size)",
    "y = QLinearConv(bytes, half, byte, bytes, half, byte, half, byte)",
    "y = QLinearMatMul(bytes, half, byte, bytes, half, byte, half, byte)",
    "y = QuantizeLinear(m, half)",
    "y = RMSNormalization(m, triple)",
    "r = ReduceSum(row)  y = RNN<hidden_size=1>(seq, row, r)",
    "y = RandomNormal<shape=[2,3]>()",
    "y = RandomNormalLike(m)",
    "y = RandomUniform<shape=[2,3]>()",
    "y = RandomUniformLike(m)",
    "end = Constant<value_float=3.0>()  y = Range(half, end, half)",
    R"(y = RegexFullMatch<pattern="a">(words))",
    "y = Reshape(m, n123)",
    R"(y = Resize(x, "", "", size))",
    "y = ReverseSequence<batch_axis=0, time_axis=1>(m, labels)",
    "r = Constant<value=float[1,4] {0,0,2,2}>()  y = RoiAlign<output_height=2>(x, r, first)",
    "c = Constant<value=float[1,4,2] {1,1,1,1,1,1,1,1}>()  y = RotaryEmbedding(x, c, c)",
    R"(y = STFT(signal, four, "", four))",
    "y = Scan(m) <num_scan_inputs=1, body=b (float[] r) => (float[] a) { a = Abs(r) }>",
    "y = ScatterElements(triple, labels, pair)",
    "y = ScatterND(m, labels, half)",
    "s = SplitToSequence(m)  y = SequenceAt(s, zero)",
    "s = SequenceConstruct(m, m)  y = SequenceLength(s)",
    "y = Shape(m)",
    "y = Size(m)",
    "y = Slice(m, n11, n13)",
    "y = Softmax(m)",
    "y = SoftmaxCrossEntropyLoss(m, labels)",
    "y = SpaceToDepth<blocksize=2>(x)",
    "a, y = Split<axis=1, num_outputs=2>(m)",
    "y = Squeeze(x)",
    "y = StringConcat(words, words)",
    "y = TensorScatter(x, x)",
    R"(y = TfIdfVectorizer<min_gram_length=1, max_gram_length=1, max_skip_count=0, mode="TF", ngram_counts=[0],
         ngram_indexes=[0,1,2], pool_int64s=[0,1,2]>(labels))",
    "y = Tile(m, n13)",
    "k = Constant<value_ints=[2]>()  y, i = TopK(m, k)",
    "y = Transpose(x)",
    "y = Trilu(m)",
    "y = Unsqueeze(m, first)",
    "y = ai.onnx.ml.ArrayFeatureExtractor(m, labels)",
    "y = ai.onnx.ml.Binarizer(m)",
    R"(y = ai.onnx.ml.CategoryMapper<cats_int64s=[1], cats_strings=["a"]>(words))",
    "y = ai.onnx.ml.FeatureVectorizer<inputdimensions=[3,3]>(m, m)",
    "y = ai.onnx.ml.Imputer<imputed_value_floats=[1.0]>(m)",
    "y = ai.onnx.ml.LabelEncoder<keys_int64s=[1], values_floats=[2.0]>(labels)",
    R"(l, y = ai.onnx.ml.LinearClassifier<classlabels_ints=[0,1], coefficients=[1.0,2.0,3.0,4.0,5.0,6.0],
         intercepts=[0.0,1.0]>(m))",
    "y = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0], intercepts=[1.0]>(m)",
    R"(y = ai.onnx.ml.Normalizer<norm="MAX">(m))",
    "y = ai.onnx.ml.OneHotEncoder<cats_int64s=[0,1,2]>(labels)",
    R"(y, s = ai.onnx.ml.SVMClassifier<classlabels_ints=[0,1], coefficients=[1.0,2.0,3.0,4.0,5.0,6.0], rho=[0.0],
         kernel_params=[0.0,0.0,0.0]>(m))",
    "y = ai.onnx.ml.SVMRegressor<coefficients=[1.0,2.0,3.0], rho=[0.0], kernel_params=[0.0,0.0,0.0]>(m)",
    "y = ai.onnx.ml.Scaler<offset=[1.0], scale=[2.0]>(m)",
    R"(y = ai.onnx.ml.TreeEnsemble<n_targets=2, tree_roots=[0], nodes_featureids=[0], nodes_modes=uint8[1] {0},
         nodes_splits=float[1] {0}, nodes_trueleafs=[1], nodes_truenodeids=[0], nodes_falseleafs=[1],
         nodes_falsenodeids=[1], leaf_targetids=[0,1], leaf_weights=float[2] {1,2}>(m))",
};

const std::set<std::string> kShapeDependsOnData{
    "Compress", "ImageDecoder", "NonMaxSuppression", "NonZero", "StringNormalizer", "StringSplit", "Unique"};
const std::set<std::string> kTakesOrGivesNoTensor{
    "CastMap",       "DictVectorizer", "Optional",       "ZipMap",      "SequenceConstruct",
    "SequenceEmpty", "SequenceErase",  "SequenceInsert", "SequenceMap", "SplitToSequence"};

std::string modelAround(const std::string& nodes, int opset) {
  return R"(<opset_import: ["" : )" + std::to_string(opset) + R"(, "ai.onnx.ml" : 5]>
    g (float[1,2,4,4] x, float[2,3] m, float[1,2,3] seq, float[1,8,1] signal, int64[2] labels, bool flag) => (int64[?] dims)
    <float[1,2,3] theta = {1,0,0,0,1,0}, float[2,2,1,1] kernel = {1,2,3,4}, float[2,1,2] taps = {1,2,3,4},
     float[1,1,3] row = {1,2,3}, float[2] pair = {1,2}, float[3] triple = {1,2,3}, float half = {0.5},
     uint8[1,1,2,2] bytes = {1,2,3,4}, uint8 byte = {1}, string[2] words = {"a","b"}, int64 zero = {0},
     int64 four = {4}, int64[1] first = {0}, int64[2] n11 = {1,1}, int64[2] n13 = {1,3}, int64[3] n123 = {1,2,3},
     int64[3] n131 = {1,3,1}, int64[3] n141 = {1,4,1}, int64[4] size = {1,2,3,5}> { )" +
         nodes + "  dims = Shape(y) }";
}

/// Elementwise operators and reductions need no entry of their own.
std::vector<std::string> usesByTrait() {
  std::vector<std::string> uses;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    const Op op = findOp(schema.domain(), schema.Name(), schema.since_version(), Op::Standard);
    if ((!isElementwise(op) && !isReduction(op)) || op == Op::Cast) continue;
    const std::string operands = op == Op::Where ? "(flag, m, m)" : broadcasts(op) ? "(m, triple)" : "(m)";
    uses.push_back("y = " + schema.Name() + (op == Op::BitShift ? R"(<direction="LEFT">)" : "") + operands);
  }
  return uses;
}

/// Nothing if the bundled runtime cannot run the nodes.
std::optional<Ints> dimsInRuntime(const std::string& nodes, const std::vector<PortSummary>& inputs) {
  const TempDir folder;
  std::mt19937 random(1);
  for (const int opset : {21, 24}) {  // at 22, it lacks several kernels that it has at 21
    writeText(folder / "model.onnx", modelAround(nodes, opset));
    try {
      return Session::ofFile(folder / "model.onnx").run(randomInputs(inputs, {}, 2, random), {"dims"})[0][0].integers();
    } catch (const RuntimeFailure&) {  // NOLINT(bugprone-empty-catch): the operator may be newer
    }
  }
  return std::nullopt;
}

TEST(StaticShapes, FollowFromStaticInputsForEveryOperator) {
  std::set<std::string> untried;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    const bool isStandard = (schema.domain().empty() || schema.domain() == "ai.onnx.ml") && !schema.Deprecated();
    if (isStandard && !kShapeDependsOnData.contains(schema.Name()) && !kTakesOrGivesNoTensor.contains(schema.Name()))
      untried.insert(schema.Name());
  }
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  std::vector<std::string> uses = usesByTrait();
  uses.insert(uses.end(), kStaticUses.begin(), kStaticUses.end());
  const TempDir folder;
  size_t compared = 0;
  for (const std::string& nodes : uses) {
    SCOPED_TRACE(nodes);
    writeText(folder / "raw.onnx", modelAround(nodes, newest));
    const Report report = slim(folder / "raw.onnx", folder / "slim.onnx");
    for (const auto& [op, count] : report.before.ops) untried.erase(op.substr(op.find_last_of(".:") + 1));
    EXPECT_EQ(report.after.nodes, 0U) << "the Shape of y is not folded";
    const auto real = report.after.nodes == 0 ? dimsInRuntime(nodes, report.before.inputs) : std::nullopt;
    if (!real) continue;
    ++compared;
    const auto result = importModel(readModel(folder / "slim.onnx").skeleton, false).model;
    EXPECT_EQ(result->graph->outputs()[0]->constant.value().integers(), real);
  }
  EXPECT_EQ(untried, std::set<std::string>());
  EXPECT_GE(compared, uses.size() * 8 / 10);
}

}  // namespace
}  // namespace onnxslim::test
