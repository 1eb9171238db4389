#include <gmock/gmock.h>

#include "check/program.hpp"
#include "onnxslim/onnxslim.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Half : public ProgramTest {
 protected:
  Half() { options.precision.type = Precision::Fp16; }

  /// Converts without the check, which would hide a miss by widening, and then compares under emulation.
  void convert(const std::string& graph, bool runs = true) {
    writeText(folder / "in.onnx", R"(<opset_import: ["" : 17, "other" : 1]>)" + graph);
    report = slim(folder / "in.onnx", folder / "out.onnx", options);
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    if (runs) {
      EXPECT_EQ(compare(folder / "in.onnx", folder / "out.onnx", {.emulatesFp16 = true}).mismatch, "");
    }
  }

  std::string kept() const { return formatKeptNodes(report.keptFp32); }
  std::string warnings() const { return testing::PrintToString(report.warnings); }
  std::string outputType() const { return report.after.outputs.at(0).type; }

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
  options.precision = {Precision::Fp16, true, {"Tanh", "Absent"}};
  convert(kLayer);
  EXPECT_EQ(outputType(), "float32");
  EXPECT_EQ(report.after.ops["Cast"], 2);
  EXPECT_THAT(kept(), HasSubstr("--keep-fp32 names 'Tanh'"));
  EXPECT_THAT(warnings(), HasSubstr("'Absent'"));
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

TEST_F(Half, CalibratesOnSpecialTokens) {
  convert(R"(g (int64[B,S] ids, float[30000,2] T) => (float[B,S,2] y)
      <int64 end = {1}, float k = {8000}, float one = {1}, int64[1] last = {2}> {
      e = Gather(T, ids)  is = Equal(ids, end)  gain = Where(is, k, one)  g = Unsqueeze(gain, last)
      a = Mul(e, g)  b = Mul(a, g)  y = Atan(b) })");
  EXPECT_THAT(kept(), HasSubstr("Mul giving 'b': its result reaches"));
}

TEST_F(Half, FallsBackOnRulesWhereTheModelCannotRun) {
  convert(R"(g (float[N,8] x, float[8,8] A, float[8,8] B, float[8,8] C) => (float[N,8] y, float[N,8] z) {
      a = MatMul(x, A)  r = Relu(a)  b = MatMul(x, B)  gate = Mul(r, b)  out = MatMul(gate, C)  h = Add(x, out)
      s = Mul(h, h)  v = ReduceMean<axes = [0]>(s)  d = Sqrt(v)  y = Div(h, d)  z = other.Thing(x) })",
          false);
  EXPECT_THAT(warnings(), HasSubstr("only static rules"));
  EXPECT_THAT(kept(), HasSubstr("Gemm giving 'h': its result comes from a gated layer"));
  EXPECT_THAT(kept(), HasSubstr("Mul giving 's': its result is inside a norm"));
  EXPECT_THAT(kept(), HasSubstr("Thing giving 'z': nothing is known"));
  EXPECT_THAT(kept(), Not(HasSubstr("MatMul giving 'a'")));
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
