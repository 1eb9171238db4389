#include "infer/inference.hpp"

#include "support/dims.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// How much of the shape of y must follow from the inputs' dims.
enum class Known : uint8_t { Everything, TheRank };

struct Case {
  std::string name;
  std::string inputs;
  std::string nodes;
  Known known = Known::Everything;
  std::string type = "float";
  /// For kernels that take the process down on an empty input.
  int64_t smallest = 0;
};

std::ostream& operator<<(std::ostream& stream, const Case& tried) { return stream << tried.name; }

std::string textOf(const Case& tried) {
  return R"(<opset_import: ["" : 19, "com.microsoft" : 1, "local" : 1]> g ()" + tried.inputs + ") => (" + tried.type +
         R"([] y)
      <int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64[1] c0 = {0}, int64[1] c1 = {1}, int64[1] c2 = {2},
       int64[1] m1 = {-1}, int64[1] m2 = {-2}, int64[1] end = {9223372036854775807}, int64[1] before = {-9223372036854775807}>
      {)" +
         tried.nodes + R"(}
      <domain: "local", opset_import: ["" : 19]> Twice <axis> (a) => (b) { b = Concat<axis: int = @axis>(a, a) })";
}

void expectFact(const Fact& fact, const Tensor& real, const SymbolSizes& sizes, Known known) {
  EXPECT_EQ(nameOf(fact.type), nameOf(real.type()));
  ASSERT_TRUE(fact.hasRank(real.rank()));
  const auto expectDim = [&](const Dim& dim, int64_t number) {
    const auto predicted = evaluate(dim, sizes);
    EXPECT_TRUE(predicted == number || (!predicted && known == Known::TheRank)) << dim.toString() << " is " << number;
  };
  for (size_t i = 0; i < real.rank(); ++i) expectDim(fact.shape.value()[i], real.dims()[i]);
  for (size_t i = 0; fact.elements && i < fact.elements->size(); ++i)
    expectDim((*fact.elements)[i], real.integers().at(i));
}

class InferredShapes : public testing::TestWithParam<Case> {};

TEST_P(InferredShapes, AreThoseOfOnnxRuntime) {
  const TempDir folder;
  writeText(folder / "model.onnx", textOf(GetParam()));
  const Session session = Session::ofFile(folder / "model.onnx");
  const std::vector<PortSummary> ports = slim(folder / "model.onnx", folder / "slim.onnx").before.inputs;
  const auto model = importText(textOf(GetParam()));
  Inference(*model).run();
  std::mt19937 random(6);
  int runs = 0;
  for (const int64_t a : {0, 1, 2, 3, 7, 8}) {
    for (const int64_t b : {0, 1, 2, 3, 7, 8}) {
      if (std::min(a, b) < GetParam().smallest) continue;
      SCOPED_TRACE("A=" + std::to_string(a) + " B=" + std::to_string(b));
      const auto feeds = randomInputs(ports, {{"A", a}, {"B", b}}, 2, random);
      SymbolSizes sizes;  // the inputs' dynamic axes are the first symbols
      for (size_t i = 0; i < ports.size(); ++i) {
        for (size_t axis = 0; axis < feeds[i].tensor.rank(); ++axis) {
          if (ports[i].shape.value()[axis].index() == 1) sizes.emplace(sizes.size(), feeds[i].tensor.dims()[axis]);
        }
      }
      try {
        expectFact(model->graph->outputs()[0]->fact, session.run(feeds, {"y"})[0][0], sizes, GetParam().known);
        ++runs;
      } catch (const RuntimeFailure&) {  // NOLINT(bugprone-empty-catch): nothing is claimed of sizes that do not run
      }
    }
  }
  EXPECT_GE(runs, 4);
}

const std::string kMatrix = "float[A,B] x";
const std::string kImage = "float[1,2,A,B] x, float[2,2,3,3] W";

INSTANTIATE_TEST_SUITE_P(
    Operators, InferredShapes,
    testing::ValuesIn(std::vector<Case>{
        {"Broadcast", "float[A,1] x, float[B] z, float[A] w", "s = Add(x, z)  y = Mul(s, w)"},
        {"MatMul", "float[A,B,4] x, float[4,B] z", "y = MatMul(x, z)"},
        {"MatMulOfAVector", "float[A,B,4] x, float[4] z", "y = MatMul(x, z)"},
        {"Gemm", "float[A,B] x, float[3,A] z", "y = Gemm<transA=1, transB=1>(x, z)", Known::Everything, "float", 1},
        {"ReshapeSolves", "float[A,B,4] x", "t = Concat<axis=0>(c0, m1, c2)  y = Reshape(x, t)"},
        {"ReshapeCopiesAComputedZero", kMatrix, "s = Shape(x)  t = Slice(s, m1, before, c0, m1)  y = Reshape(x, t)"},
        {"Flatten", "float[A,3,B] x", "y = Flatten<axis=-1>(x)"},
        {"SliceFromTheEnd", kMatrix, "a = Slice(x, m2, end, c0)  y = Slice(a, c1, m1, c1, c2)"},
        {"SliceBackwards", kMatrix, "y = Slice(x, m1, before, c1, m2)"},
        {"SliceOfNothingBackwards", "float[A,0] x", "y = Slice(x, m2, before, c1, m1)"},
        {"SliceUpToADim", kMatrix, "a = Shape<end=1>(x)  y = Slice(x, c1, a, c1)"},
        {"UnevenSplit", kMatrix, "a, y = Split<axis=1, num_outputs=2>(x)"},
        {"ConcatTilePad", kMatrix,
         "c = Concat<axis=1>(x, x)  r = Concat<axis=0>(c2, c1)  t = Tile(c, r)  p = Concat<axis=0>(c1, c0, c2, c1)  y "
         "= Pad(t, p)"},
        {"Expand", "float[A,1] x, float[B] z", "s = Shape(z)  y = Expand(x, s)"},
        {"Range", kMatrix, "s = Shape(x)  a = Gather(s, zero)  b = Gather(s, one)  y = Range(a, b, three)",
         Known::Everything, "int64"},
        {"Arithmetic", kMatrix,
         "s = Shape(x)  d = Div(s, c2)  m = Mod(s, three)  p = ReduceProd(s)  e = Sub(d, m)  y = Max(e, p)",
         Known::Everything, "int64"},
        {"Gather", "float[3,A] x, int64[B,2] i", "y = Gather(x, i)"},
        {"Reduce", "float[A,B,2] x", "y = ReduceSum<keepdims=0>(x, c1)"},
        {"Conv", kImage, "y = Conv<strides=[2,3], pads=[1,0,1,2], dilations=[1,2]>(x, W)", Known::Everything, "float",
         1},
        {"ConvSame", kImage, "y = Conv<strides=[2,3], auto_pad=\"SAME_UPPER\">(x, W)", Known::TheRank, "float", 1},
        {"ConvTranspose", kImage, "y = ConvTranspose<strides=[2,3], pads=[1,0,1,1], output_padding=[1,0]>(x, W)",
         Known::Everything, "float", 1},
        {"ConvTransposeSame", kImage, "y = ConvTranspose<strides=[2,3], auto_pad=\"SAME_UPPER\">(x, W)",
         Known::Everything, "float", 1},
        {"ConvTransposeToAShape", kImage, "y = ConvTranspose<strides=[2,2], output_shape=[5,6]>(x, W)",
         Known::Everything, "float", 1},
        {"Pool", kImage, "y = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0]>(x)", Known::TheRank, "float",
         1},
        {"PoolRoundingUp", kImage, "y = AveragePool<kernel_shape=[2,3], strides=[3,2], pads=[1,1,1,1], ceil_mode=1>(x)",
         Known::TheRank, "float", 1},
        {"Resize", kImage, "f = Constant<value_floats=[1.0,1.0,2.0,0.5]>()  y = Resize(x, , f)", Known::TheRank,
         "float", 1},
        {"Einsum", "float[A,4] x, float[B,4] z", "y = Einsum<equation=\"ad,bd->ba\">(x, z)", Known::Everything, "float",
         1},
        {"NonZero", "int64[A,B] x", "y = NonZero(x)", Known::TheRank, "int64"},
        {"Function", kMatrix, "t = local.Twice<axis=0>(x)  y = local.Twice<axis=1>(t)"},
        {"Sequence", kMatrix, "n = Neg(x)  s = SequenceConstruct(x, n)  y = SequenceAt(s, one)"},
        {"IfWithEqualBranches", "float[A,B] x, bool c",
         "y = If(c) <then_branch = t () => (float[] u) { u = Neg(x) }, else_branch = e () => (float[] v) { v = Abs(x) "
         "}>"},
        {"IfWithOtherBranches", "float[A,B] x, bool c",
         "y = If(c) <then_branch = t () => (float[] u) { u = Neg(x) }, else_branch = e () => (float[] v) { v = "
         "Transpose(x) }>",
         Known::TheRank},
        {"LoopThatGrows", kMatrix,
         "y = Loop(three, , x) <body = b (int64 i, bool c, float[] s) => (bool d, float[] t) { d = Identity(c)  t = "
         "Concat<axis=1>(s, x) }>",
         Known::TheRank},
        {"Scan", "float[A,B] x, float[B] z",
         "f, y = Scan<num_scan_inputs=1, body = b (float[] s, float[] r) => (float[] t, float[B] o) { t = Add(s, r)  o "
         "= Neg(r) }>(z, x)",
         Known::TheRank, "float", 1},
        {"SkipNorm", "float[A,B,4] x, float[4] W", "n, m, v, y = com.microsoft.SkipLayerNormalization(x, x, W)"},
        {"AttentionCache", "float[2,A,8] x, float[2,2,B,4] p",
         "o, y, v = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, , , , p, p)", Known::Everything, "float", 1},
    }),
    [](const testing::TestParamInfo<Case>& tried) { return tried.param.name; });

TEST(Inference, GoesOnAfterAnUnknownOperator) {
  const auto model =
      importText(R"(<opset_import: ["" : 17, "other" : 1]> g (float[N,4] x) => (float[] y) <int64[2] t = {-1,2}>
      { u = other.Thing(x)  y = Reshape(u, t) })");
  Inference(*model).run();
  const Fact& fact = model->graph->outputs()[0]->fact;
  ASSERT_TRUE(fact.hasRank(2));
  EXPECT_FALSE(fact.shape.value()[0].isConstant());
  EXPECT_EQ(fact.shape.value()[1].constant(), 2);
}

TEST(Inference, LearnsNothingFromSizesThatCannotBeEqual) {
  const auto model = importText(R"(<opset_import: ["" : 17]> g (float[S] x, float[2] w) => (float[?] y)
      <int64[1] six = {6}> { t = Tile(x, six)  y = Add(t, w) })");
  Inference(*model).run();
  EXPECT_FALSE(Prover(*model->graph).equal(model->graph->inputs[0]->shape()->front(), 0));
  EXPECT_NE(model->graph->outputs()[0]->fact.staticDims(), Ints{0});
}

TEST(Inference, SeesThroughAnOptional) {
  const auto model = importText(R"(<opset_import: ["" : 18]> g (float[3,2] x) => (float[?,?] y) {
      o = Optional(x)  has = OptionalHasElement(o)  f = Cast<to = 1>(has)  v = OptionalGetElement(o)  y = Add(v, f) })");
  Inference(*model).run();
  EXPECT_EQ(model->graph->outputs()[0]->fact.staticDims(), (Ints{3, 2}));
}

TEST(Inference, DoesNotCarryABroadcastIntoTheBranchThatSkipsIt) {
  // Sizes 3 and 5 cannot be broadcast, so only the second branch runs, and y is 3.
  slimSoundly(
      atOpset(17, R"(g (float[N] x, float[M] z, float[K] k, float[3] Three, float[5] Five) => (int64[1] y, float p)
      <int64 one = {1}> { n = Size(k)  c = Equal(n, one)  p = MatMul(z, Five)
        r = If(c) <then_branch = t () => (float[?] u) { u = Add(x, z) },
                   else_branch = e () => (float[?] v) { d = MatMul(x, Three)  v = Add(x, d) }>
        y = Shape(r) })"),
      {}, {.sizes = {{{"N", 3}, {"M", 5}, {"K", 2}}}});
}

TEST(Inference, KnowsNoFormulaThatWraps) {
  slimSoundly(atOpset(17, R"(g (float[N] x) => (bool[1] y) <int32 hash = {1103515245}, int32 zero = {0}>
      { s = Shape(x)  n = Cast<to=6>(s)  h = Mul(n, hash)  y = GreaterOrEqual(h, zero) })"));
  slimSoundly(atOpset(17, R"(g (float[N] x) => (float[?] y) <int64[1] most = {9223372036854775807}, int64[1] zero = {0}>
      { s = Shape(x)  end = Add(s, most)  y = Slice(x, zero, end) })"));
}

TEST(Inference, SeesPackedAttentionHeadsWhereOnlyTheKeysHaveARank) {
  const auto model = importText(atOpset(23, R"(g (float[] q, float[1,3,8] k, float[1,2,5,4] past) => (float[] y)
      { o, y, v = Attention<q_num_heads=2, kv_num_heads=2>(q, k, k, , past, past) })"));
  Inference(*model).run();
  const Shape shape = model->graph->outputs()[0]->fact.shape.value();
  EXPECT_EQ(constants(std::span(shape).subspan(1)), (Ints{2, 8, 4}));
}

TEST(Inference, IsWrittenAsValueInfoUnderTheInputsNames) {
  const Slimmed slimmed = slimSoundly(
      atOpset(17, R"(g (float[batch,past] p, float[batch,fresh] x) => (float[batch,total] y, float[batch,n] z)
      { c = Concat<axis=1>(p, x)  y = Relu(c)  twice = Concat<axis=1>(x, x)  z = Neg(twice) })"));
  EXPECT_NE(slimmed.text.find("float[batch,?] c"), std::string::npos) << slimmed.text;
  EXPECT_EQ(slimmed.report.after.outputs, slimmed.report.before.outputs);
}

}  // namespace
}  // namespace onnxslim::test
