#include <gmock/gmock.h>

#include "check/program.hpp"
#include "onnxslim/onnxslim.hpp"
#include "runtime/runtime.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Half : public ProgramTest {
 protected:
  Half() { options.precision.type = Precision::Fp16; }

  /// Converts, sees that no miss of the rules was hidden by widening, and then compares under emulation.
  void convert(const std::string& graph, bool runs = true) {
    writeText(folder / "in.onnx", R"(<opset_import: ["" : 17, "other" : 1, "ai.onnx.ml" : 5]>)" + graph);
    options.noRun = graph.find("other.Thing") != std::string::npos;
    report = slim(folder / "in.onnx", folder / "out.onnx", options);
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    if (runs) {
      EXPECT_TRUE(options.check || report.loss.value().saferLayers.empty());
      EXPECT_EQ(compare(folder / "in.onnx", folder / "out.onnx", {.emulatesFp16 = true}).mismatch, "");
    }
  }

  std::string kept() const {
    std::string lines;
    for (const KeptNode& each : report.keptFp32) lines += each.node + ": " + each.reason + "\n";
    return lines;
  }
  std::string warnings() const { return testing::PrintToString(report.warnings); }
  std::string outputType() const { return report.after.outputs.at(0).type; }

  /// The output `y` for the input `x`, which is a row of these numbers.
  std::vector<double> resultFor(const std::vector<double>& numbers) const {
    const Session session = Session::ofFile(folder / "out.onnx");
    const Tensor x = Tensor::ofNumbers(session.inputTypes().at("x"), {1, std::ssize(numbers)}, numbers);
    return session.run({{"x", x}}, {"y"})[0][0].numbers();
  }

  Options options;
  Report report;
};

constexpr const char* kLayer = "g (float[N,64] x, float[64,64] W) => (float[N,64] y) { m = MatMul(x, W)  y = Tanh(m) }";

TEST_F(Half, HalvesWeightsAndPortsAndConvertsBack) {
  convert(kLayer);
  EXPECT_EQ(outputType(), "float16");
  EXPECT_EQ(report.after.nodes, 2);
  EXPECT_LT(report.after.bytes, report.before.bytes * 55 / 100);
  ASSERT_EQ(run("out.onnx back.onnx --dtype fp32 --model-check"), 0) << printed;
  EXPECT_THAT(printModel(folder / "back.onnx"), Not(HasSubstr("float16")));
}

TEST_F(Half, KeepsPortsAndNamedNodesOnRequest) {
  options.precision = {Precision::Fp16, true, {"Tanh", "Softmax", "MultiHeadAttention", "ai.onnx.ml.Scaler"}};
  convert(kLayer);
  EXPECT_EQ(outputType(), "float32");
  EXPECT_EQ(report.after.ops["Cast"], 2);
  EXPECT_THAT(kept(), HasSubstr("--keep-fp32 names 'Tanh'"));
}

TEST_F(Half, RefusesToKeepAMisspelledName) {
  writeText(folder / "in.onnx", R"(<opset_import: ["" : 17]> g (float[N] x) => (float[N] y) { [bend] y = Tanh(x) })");
  for (const auto& [wrong, right] : {std::pair{"tanh", "'Tanh'"}, {"bent", "'bend'"}, {"other.Tanh", "'Tanh'"}}) {
    EXPECT_EQ(run(std::string("in.onnx out.onnx --dtype fp16 --keep-fp32 ") + wrong), 1);
    EXPECT_TRUE(says("'in.onnx': --keep-fp32"));
    EXPECT_TRUE(says(right));
    EXPECT_FALSE(std::filesystem::exists(folder / "out.onnx"));
  }
}

TEST_F(Half, SamplesAWideImageAtTheRightPlace) {
  options.precision.keepIoTypes = true;
  convert(R"(g (float[1,2] x) => (float[1,1,1,1] y) <int64[4] point = {1, 1, 1, 2}, float[2] shift = {0.9, 0},
      float[1,1,1,2] stripes = {0, 1}, int64[4] repeats = {1, 1, 1, 2000}> {
      image = Tile(stripes, repeats)  moved = Add(x, shift)  grid = Reshape(moved, point)
      y = GridSample<align_corners = 1>(image, grid) })");
  EXPECT_THAT(printModel(folder / "out.onnx"), Not(HasSubstr("float16")));
  EXPECT_NEAR(resultFor({2 * 3801.25 / 3999 - 1.9, 0}).at(0), 0.75, 2e-3);
}

TEST_F(Half, KeepsPositionsBackToTheLastLearnedLayer) {
  convert(R"(g (float[1,2,8,8] x, float[2,2,3,3] W, float[2,2,3,3] V) => (float[1,2,4,4] y) {
      [features] f = Conv(x, W)  [flow] c = Conv(f, V)  [bound] t = Tanh(c)  [turn] grid = Transpose<perm = [0, 2, 3, 1]>(t)
      [sample] y = GridSample(x, grid) })");
  for (const char* name : {"'flow'", "'bound'", "'turn'", "'sample'"}) EXPECT_THAT(kept(), HasSubstr(name));
  EXPECT_THAT(kept(), Not(HasSubstr("'features'")));
}

TEST_F(Half, KeepsOperatorsWhoseConstantBoxesShareTheTypeOfTheData) {
  for (const char* node : {"y = RoiAlign(x, boxes, first)", "y = MaxRoiPool<pooled_shape = [1, 1]>(x, rois)",
                           R"(y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(x, roi, , one))"}) {
    convert(std::string(R"(g (float[1,1,4,4] x) => (float[1,1,1,1] y) <float[1,4] boxes = {0, 0, 2, 2},
        int64[1] first = {0}, float[1,5] rois = {0, 0, 0, 2, 2}, float[8] roi = {0, 0, 0.1, 0.1, 1, 1, 0.6, 0.6},
        int64[4] one = {1, 1, 1, 1}> { )") +
            node + " }");
    EXPECT_THAT(kept(), testing::AnyOf(HasSubstr("reads a position"), HasSubstr("cannot run it in fp16"))) << node;
  }
}

TEST_F(Half, ConvertsAResizeBetweenTransposesButNotItsEmptyRoi) {
  options.skip = {"cancel-transposes"};
  convert(
      R"(g (float[1,2,H,W] x, float[2,2,1,1] K) => (float[1,2,?,?] y) <float[0] roi = {}, float[4] s = {1, 2, 2, 1}> {
      c = Conv(x, K)  t = Transpose<perm = [0, 2, 3, 1]>(c)  r = Resize(t, roi, s)
      b = Transpose<perm = [0, 3, 1, 2]>(r)  y = Conv(b, K) })");
  EXPECT_THAT(kept(), Not(HasSubstr("Resize")));
}

TEST_F(Half, KeepsNodesByName) {
  options.precision.keepFp32 = {"second"};
  convert("g (float[N,8] x) => (float[N,8] y) { [first] a = Tanh(x)  [second] b = Tanh(a)  [third] y = Tanh(b) }");
  EXPECT_THAT(kept(), HasSubstr("Tanh 'second': --keep-fp32 names 'second'"));
  EXPECT_EQ(report.keptFp32.size(), 1U);
}

TEST_F(Half, KeepsWhatANamedNodeWasFusedInto) {
  for (const char* name : {"bias", "Add"}) {
    options.precision.keepFp32 = {name};
    convert(R"(g (float[N,8] x, float[8,8] W, float[8] B, float[8,8] V) => (float[N,8] y) {
        m = MatMul(x, W)  [bias] a = Add(m, B)  t = Tanh(a)  s = Add(t, a)  r = Tanh(s)  y = MatMul(r, V) })");
    EXPECT_THAT(kept(), testing::ContainsRegex("Gemm[^:]*: --keep-fp32 names")) << name;
    EXPECT_THAT(kept(), Not(HasSubstr("MatMul"))) << name;
  }
}

TEST_F(Half, KeepsTheInsideOfANamedNode) {
  options.precision.keepFp32 = {"call", "choice"};
  convert(R"(g (float[2,8] x, bool c, float[8,8] W, float[8,8] V) => (float[2,8] y) {
      [outside] m = MatMul(x, W)  [call] f = other.F(m, V)
      [choice] y = If(c) <then_branch = t () => (float[2,8] p) { [branch] p = MatMul(f, V) },
                          else_branch = e () => (float[2,8] q) { q = Neg(f) }> }
      <domain: "other", opset_import: ["" : 17]> F (a, w) => (b) { [body] h = MatMul(a, w)  b = Tanh(h) })");
  EXPECT_THAT(kept(), HasSubstr("'call/body': --keep-fp32 names 'call'"));
  EXPECT_THAT(kept(), HasSubstr("'branch': --keep-fp32 names 'choice'"));
  EXPECT_THAT(kept(), Not(HasSubstr("outside")));
}

TEST_F(Half, KeepsEveryNodeThatTookInASharedNamedNode) {
  options.precision.keepFp32 = {"turn"};
  convert(R"(g (float[8,2] x, float[8,8] W, float[8,8] V, float[8,8] U) => (float[2,8] y, float[2,8] z, float[8,2] w) {
      [turn] t = Transpose(x)  y = MatMul(t, W)  z = MatMul(t, V)  w = MatMul(U, x) })");
  EXPECT_EQ(report.after.ops.count("Transpose"), 0U);
  EXPECT_THAT(kept(), HasSubstr("giving 'y': --keep-fp32 names 'turn'"));
  EXPECT_THAT(kept(), HasSubstr("giving 'z': --keep-fp32 names 'turn'"));
  EXPECT_THAT(kept(), Not(HasSubstr("'w'")));
}

TEST_F(Half, KeepsTheReaderOfANamedNodeThatWasFolded) {
  options.precision.keepFp32 = {"Neg"};
  convert(R"(g (float[2,8] x, float[8,8] W, float[8,8] V) => (float[2,8] y) {
      n = Neg(W)  [reader] m = MatMul(x, n)  t = Tanh(m)  [last] y = MatMul(t, V) })");
  EXPECT_THAT(kept(), HasSubstr("'reader': --keep-fp32 names 'Neg'"));
  EXPECT_THAT(kept(), Not(HasSubstr("'last'")));
}

TEST_F(Half, FollowsANamedNodeUnderTheCheck) {
  options.check.emplace();
  options.precision.keepFp32 = {"Add"};
  convert(R"(g (float[N,8] x, float[8,8] W, float[8] B, float[8,8] V) => (float[N,8] y) {
      m = MatMul(x, W)  a = Add(m, B)  t = Tanh(a)  y = MatMul(t, V) })");
  EXPECT_THAT(kept(), HasSubstr("Gemm giving 'a': --keep-fp32 names 'Add'"));
  EXPECT_THAT(kept(), Not(HasSubstr("MatMul")));
}

TEST_F(Half, LeavesPortsWithAStatedType) {
  options.edits.inputs = {{"x", "fp32"}};
  options.edits.outputs = {{"y", "fp32"}, {"m"}};
  convert(kLayer, false);
  EXPECT_EQ(report.after.inputs.at(0).type, "float32");
  EXPECT_EQ(outputType(), "float32");
  EXPECT_EQ(report.after.outputs.at(1).type, "float16");
  EXPECT_THAT(report.warnings, testing::IsEmpty());
}

TEST_F(Half, GivesOneTypeToAnInputThatIsAnOutput) {
  options.mutableInitializers = true;
  convert("g (float[1] x = {1e6}, float[1] z) => (float[1] x, float[1] y) { y = other.Thing(z) }", false);
  EXPECT_THAT(printModel(folder / "out.onnx"), Not(HasSubstr("float16[1] x")));
  EXPECT_THAT(warnings(), HasSubstr("'x' stays fp32: its default holds"));
}

TEST_F(Half, StatesInnerTypesOnlyIfShapesAreInferred) {
  const std::string graph = R"(g (float[2,8] x) => (float[2,8] y) { inner = Tanh(x)  y = other.F(inner) }
      <domain: "other", opset_import: ["" : 17]> F (a) => (b) { b = Sigmoid(a) })";
  convert(graph);
  EXPECT_THAT(printModel(folder / "out.onnx"), HasSubstr("float16[2,8] inner"));
  options.inferShapes = false;
  convert(graph);
  EXPECT_THAT(printModel(folder / "out.onnx"), Not(HasSubstr("] inner")));
}

TEST_F(Half, EmulationShowsAnOverflowThatTheProcessorHides) {
  const auto write = [&](const std::string& name, const std::string& type) {
    writeText(folder / name, R"(<opset_import: ["" : 17]> g ()" + type + "[N,8] x) => (" + type + R"([N,8] y) {
        k = Constant<value_float = 60000.0>()  c = CastLike(k, x)  big = Mul(x, c)  y = Div(big, c) })");
  };
  write("single.onnx", "float");
  write("half.onnx", "float16");
  EXPECT_EQ(run("--compare single.onnx half.onnx --dtype fp16"), 3);
  EXPECT_TRUE(says("inf in place of"));
}

TEST_F(Half, FindsAnOverflowInALoopInABranch) {
  convert(R"(g (float[2,8] x, bool c, float[8,8] W) => (float[2,8] y) { m = MatMul(x, W)
      y = If(c) <else_branch = e () => (float[2,8] n) { n = Neg(m) }, then_branch = t () => (float[2,8] r) {
        count = Constant<value_int = 3>()
        grown = Loop(count, , m) <body = b (int64 i, bool go, float[2,8] s) => (bool on, float[2,8] next) {
          on = Identity(go)  k = Constant<value_float = 100.0>()  next = Mul(s, k) }>
        size = Abs(grown)  r = Log(size) }> })");
  EXPECT_THAT(kept(), HasSubstr("Mul giving 'next': its input 's' reaches"));
  EXPECT_THAT(kept(), Not(HasSubstr("MatMul")));
  EXPECT_EQ(outputType(), "float16");
}

TEST_F(Half, KeepsAnOutputThatDoesNotFit) {
  convert("g (float[N,8] x) => (float[N,8] y) <float k = {1e6}> { y = Mul(x, k) }");
  EXPECT_EQ(outputType(), "float32");
  EXPECT_THAT(warnings(), HasSubstr("'y' stays fp32"));
}

TEST_F(Half, ShrinksTwoSummedMasks) {
  convert(R"(g (float[2,8] x, bool[2,8] a, bool[2,8] b, float[8,8] W) => (float[2,8] y)
      <float low = {-3.4e38}, float zero = {0}> {
      p = Where(a, zero, low)  q = Where(b, zero, low)  mask = Add(p, q)
      m = MatMul(x, W)  s = Add(m, mask)  y = Softmax(s) })");
  EXPECT_EQ(kept(), "");
  const auto half = readFile(folder / "out.onnx");
  EXPECT_THAT(half, HasSubstr("\xE2\xF4")) << "-20000 in fp16";
}

TEST_F(Half, DoesNotTakeAHugeFactorForAMask) {
  convert("g (float[N,8] x) => (float[N,8] y) <float k = {1e6}> { s = Mul(x, k)  y = Softmax(s) }");
  EXPECT_THAT(kept(), HasSubstr("Softmax"));
}

TEST_F(Half, KeepsPositionsOnTheirWayToAnAngle) {
  convert(R"(g (int64[N,1] at, float[1,8] F) => (float[N,8] y) { p = Cast<to = 1>(at)  a = Mul(p, F)  y = Sin(a) })");
  EXPECT_THAT(kept(), HasSubstr("Mul giving 'a': its result comes from positions"));
}

TEST_F(Half, KeepsAFillThatLiftsTheWantedScores) {
  convert(R"(g (float[2,8] x, bool[2,8] wanted) => (float[2,8] y) <float k = {1e4}> {
      on = Cast<to = 1>(wanted)  lift = Mul(on, k)  s = Add(x, lift)  y = Softmax(s) })");
  EXPECT_THAT(kept(), HasSubstr("Add giving 's'"));
}

TEST_F(Half, KeepsIdsThatComeAsFloats) {
  convert("g (float[1,N] x) => (int32[1,N] y) <float k = {2}> { shifted = Add(x, k)  y = Cast<to = 6>(shifted) }");
  EXPECT_THAT(resultFor({3001}), ElementsAre(3003));
}

TEST_F(Half, KeepsIdsThatLeaveAsFloats) {
  convert("g (float[1,5000] x) => (float[1,1] y) { best = ArgMax<axis = 1>(x)  y = Cast<to = 1>(best) }", false);
  std::vector<double> scores(5000);
  scores[3001] = 1;
  EXPECT_THAT(resultFor(scores), ElementsAre(3001));
}

TEST_F(Half, KeepsPositionsThatAreCompared) {
  convert(R"(g (int64[N] a, int64[N] b) => (bool[N] y) <float one = {1}> {
      p = Cast<to = 1>(a)  q = Cast<to = 1>(b)  next = Add(q, one)  y = Equal(p, next) })");
  EXPECT_THAT(kept(), HasSubstr("Add giving 'next': its result comes from positions"));
}

TEST_F(Half, KeepsAnEpsilonOfManyElements) {
  convert(
      "g (float[1,2] x) => (float[1,2] y) <float[2] e = {1e-12, 1e-12}> { a = Abs(x)  d = Add(a, e)  y = Div(x, d) }");
  EXPECT_THAT(resultFor({0, 1}), ElementsAre(0, 1));
}

TEST_F(Half, KeepsAScatterThatReduces) {
  convert(R"(g (float[1,2] x) => (float[1,2] y) <int64[1,2] at = {1, 1}> {
      y = ScatterElements<axis = 1, reduction = "add">(x, at, x) })");
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(1, 5));
}

TEST_F(Half, KeepsATreeEnsemble) {
  convert(R"(g (float[1,1] x) => (float[1,1] y) {
      y = ai.onnx.ml.TreeEnsemble<n_targets = 1, tree_roots = [0], nodes_modes = uint8[1] {0}, nodes_featureids = [0],
        nodes_splits = float[1] {0.5}, nodes_truenodeids = [0], nodes_trueleafs = [1], nodes_falsenodeids = [1],
        nodes_falseleafs = [1], leaf_targetids = [0, 0], leaf_weights = float[2] {1, 2}>(x) })");
  EXPECT_THAT(resultFor({1}), ElementsAre(2));
}

TEST_F(Half, CalibratesOnSpecialTokens) {
  convert(R"(g (int64[B,S] ids, float[30000,2] T) => (float[B,S,2] y)
      <int64 end = {1}, float k = {8000}, float one = {1}, int64[1] last = {2}> {
      e = Gather(T, ids)  is = Equal(ids, end)  gain = Where(is, k, one)  g = Unsqueeze(gain, last)
      a = Mul(e, g)  b = Mul(a, g)  y = Atan(b) })");
  EXPECT_THAT(kept(), HasSubstr("Mul giving 'b': its result reaches"));
}

TEST_F(Half, GoesByRulesAloneIfNothingIsRun) {
  convert(R"(g (float[N,8] x, float[8,8] A, float[8,8] B, float[8,8] C) => (float[N,8] y, float[N,8] z) {
      a = MatMul(x, A)  r = Relu(a)  b = MatMul(x, B)  gate = Mul(r, b)  out = MatMul(gate, C)  h = Add(x, out)
      s = Mul(h, h)  v = ReduceMean<axes = [0]>(s)  d = Sqrt(v)  y = Div(h, d)  z = other.Thing(x) })",
          false);
  EXPECT_THAT(kept(), HasSubstr("Gemm giving 'h': its result comes from a gated layer"));
  EXPECT_THAT(kept(), HasSubstr("Mul giving 's': its result is inside a norm"));
  EXPECT_THAT(kept(), HasSubstr("Thing giving 'z': nothing is known"));
  EXPECT_THAT(kept(), Not(HasSubstr("MatMul giving 'a'")));
}

TEST_F(Half, GuardsTheBodyOfAFunctionThatItInlines) {
  writeText(folder / "in.onnx", R"(<opset_import: ["" : 10, "own" : 1]>
      g (float[1,2] x) => (float[?,?] y) { once = own.Grow(x)  again = own.Grow(once)  y = Neg(again) }
      <domain: "own", opset_import: ["" : 10]>
      Grow (v) => (y) { zero = Constant<value = float {0}>()  sum = ReduceSum<keepdims = 0>(v)  c = Less(sum, zero)
        dims = Shape(v)  hidden = Abs(dims)  same = Reshape(v, hidden)
        y = If(c) <then_branch = t () => (float[?,?] a) { a = Concat<axis = 1>(same, same) },
                   else_branch = e () => (float[?,?] b) { b = Abs(same) }> })");
  slim(folder / "in.onnx", folder / "out.onnx", options);
  EXPECT_EQ(resultFor({-3, 1}), (std::vector{3.0, -1.0, 3.0, -1.0, 3.0, -1.0, 3.0, -1.0}));
}

TEST_F(Half, StoresAWeightOfBothTypesOnce) {
  options.precision.keepFp32 = {"Gemm"};
  convert("g (float[N,64] x, float[64,64] W) => (float[N,64] y) { m = MatMul(x, W)  y = Gemm<transB = 1>(m, W) }");
  EXPECT_LT(report.after.bytes, report.before.bytes + 1000);
}

TEST_F(Half, TheCheckWidensWhereNumbersCancel) {
  options.check.emplace();
  convert(R"(g (float[N,8] x, float[8,8] W) => (float[N,8] y) <float k = {4000}> {
      m = MatMul(x, W)  t = Tanh(m)  up = Add(t, k)  r = Abs(up)  y = Sub(r, k) })");
  EXPECT_THAT(kept(), HasSubstr("Add giving 'up': the check needs it"));
  EXPECT_THAT(kept(), Not(HasSubstr("MatMul")));
}

TEST_F(Half, GoingBackKeepsCastsThatChangeValues) {
  options.precision.type = Precision::Fp32;
  convert(R"(g (float16[N] x, float[N] w) => (float16[N] y, float[N] z) {
      i = Cast<to = 6>(x)  y = Cast<to = 10>(i)  h = Cast<to = 10>(w)  z = Cast<to = 1>(h) })",
          false);
  EXPECT_EQ(outputType(), "float32");
  EXPECT_EQ(report.after.ops["Cast"], 4);
}

}  // namespace
}  // namespace onnxslim::test
