#include <cmath>

#include "check/program.hpp"

namespace onnxslim::test {
namespace {

class CheckFindings : public ProgramTest {
 protected:
  CheckReport compared(const std::string& first, const std::string& second, const CheckOptions& options = {}) {
    write("a.onnx", first);
    write("b.onnx", second);
    return compare(folder / "a.onnx", folder / "b.onnx", options);
  }
};

/// The sine turns the last bit of its large argument into an error of about 1e-2.
std::string noisyWave(const std::string& phase) {
  return R"(g (float[N,64] x) => (float[N,64] y) <float rate = {90000}, float root = {300}, float other = {90010}> { )" +
         phase + "  y = Sin(phase) }";
}

TEST_F(CheckFindings, ADifferenceWithinTheOriginalsOwnNoisePasses) {
  const std::string original = noisyWave("phase = Mul(x, rate)");
  const std::string regrouped = noisyWave("half = Mul(x, root)  phase = Mul(half, root)");
  const CheckReport report = compared(original, regrouped);
  EXPECT_EQ(report.mismatch, "");
  EXPECT_GT(report.outputs.at(0).relativeError, 5e-4);
  EXPECT_GT(report.outputs.at(0).noise.value_or(0), 5e-4);
  EXPECT_FALSE(compared(original, regrouped, {.rtol = 5e-4}).passed());
  EXPECT_FALSE(compared(original, noisyWave("phase = Mul(x, other)")).passed());
}

TEST_F(CheckFindings, RandomOperatorsDrawTheSameNumbersInBothModels) {
  const auto noisy = [](const std::string& op) {
    return "g (float[N] x) => (float[N] y) { i = Identity(x)  r = RandomNormalLike(i)  y = " + op + "(x, r) }";
  };
  EXPECT_FALSE(compared(noisy("Add"), noisy("Sub")).passed());
  EXPECT_EQ(compared(noisy("Add"), noisy("Add")).outputs.at(0).status, OutputCheck::Status::Matches);
  EXPECT_EQ(run("a.onnx out.onnx --model-check"), 0);
  EXPECT_TRUE(says("matches"));
  EXPECT_EQ(printModel(folder / "out.onnx").find("seed"), std::string::npos);
}

TEST_F(CheckFindings, AnOutputWhoseRandomOperatorsHaveNoCounterpartIsNotVouchedFor) {
  const CheckReport report =
      compared("g (float[N] x) => (float[N] y, float[N] z) { y = RandomUniformLike(x)  z = Sin(x) }",
               "g (float[N] x) => (float[N] y, float[N] z) { y = RandomNormalLike(x)  z = Sin(x) }");
  EXPECT_EQ(report.outputs.at(0).status, OutputCheck::Status::Random);
  EXPECT_EQ(report.outputs.at(1).status, OutputCheck::Status::Matches);
  EXPECT_EQ(blindSpotsOf(report).size(), 1U);
  EXPECT_FALSE(report.passed());
}

std::string branchingOn(const std::string& test, const std::string& taken) {
  return "g (float[N] x, int64 rate) => (float[N] y) <int64 wide = {16000}, float huge = {1e6}> { " + test +
         " y = If(c) <then_branch = t () => (float[N] a) { a = " + taken +
         "(x) }, else_branch = e () => (float[N] b) { b = Cos(x) }> }";
}

TEST_F(CheckFindings, AFaultBehindAComparedConstantIsFound) {
  const std::string test = "c = Equal(rate, wide)";
  EXPECT_NE(compared(branchingOn(test, "Sin"), branchingOn(test, "Tanh")).mismatch.find("rate = 16000"),
            std::string::npos);
  EXPECT_TRUE(compared(branchingOn(test, "Sin"), branchingOn(test, "Sin")).unreachedBranches.empty());
}

TEST_F(CheckFindings, NamesABranchThatNeverRan) {
  write("a.onnx", branchingOn("sum = ReduceSum<keepdims = 0>(x)  c = Greater(sum, huge)", "Sin"));
  EXPECT_EQ(run("a.onnx out.onnx --model-check --markdown report.md"), 0);
  EXPECT_TRUE(says("These never ran: the then branch of If giving 'y'."));
  EXPECT_NE(readFile(folder / "report.md").find("These never ran"), std::string::npos);
}

TEST_F(CheckFindings, NamesADimThatRunsAtOneSizeOnly) {
  const std::string text = R"(g (float[batch,T] x) => (float[?] y) <int64[1] first = {0}> {
      row = Squeeze(x, first)  y = Sin(row) })";
  EXPECT_EQ(compared(text, text).unvariedDims, std::vector<std::string>{"'batch' = 1"});
}

TEST_F(CheckFindings, SaysWhenTheOriginalDoesNotSurviveTheDefaultLevel) {
  const std::string text = R"(g (float[N,8] x) => (float[N,8] y)
      <float fine = {0.0625}, float coarse = {1}, uint8 zero = {128}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)
      p = QuantizeLinear(d, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })";
  const CheckReport report = compared(text, text);
  EXPECT_EQ(report.mismatch, "");
  EXPECT_TRUE(report.defaultLevelGap.starts_with("the original itself gives other results")) << report.defaultLevelGap;
}

TEST_F(CheckFindings, CompareReportsASecondModelThatTheRuntimeRefuses) {
  write("a.onnx", "g (float[N] x) => (float[N] y) { y = Sin(x) }");
  write("b.onnx", "g (float[N] x) => (float[N] y) { y = NoSuchOperator(x) }");
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 3);
  EXPECT_TRUE(says("'b.onnx' differs from 'a.onnx': ONNX Runtime cannot load it"));
}

/// Its logits are the two given numbers, whatever the input is.
std::string classifier(const std::string& logits) {
  return "g (float[N,2] x) => (float[N,2] y) <float[2,2] none = {0,0,0,0}, float[2] bias = {" + logits +
         "}> { y = Gemm(x, none, bias) }";
}

TEST_F(CheckFindings, MeasuresCosineTop1AndDivergence) {
  const OutputCheck output = compared(classifier("3, 4"), classifier("4, 3"), {.minCosine = 0.9}).outputs.at(0);
  EXPECT_EQ(output.status, OutputCheck::Status::Matches);
  EXPECT_NEAR(output.cosine.value_or(0), 24.0 / 25, 1e-6);
  EXPECT_EQ(output.top1Agreement, 0);
  EXPECT_NEAR(output.klDivergence.value_or(0), std::tanh(0.5), 1e-6);

  EXPECT_EQ(run("--compare a.onnx b.onnx --min-cosine 0.97"), 3);
  EXPECT_TRUE(says("output 'y' has a cosine of 0.96, below 0.97"));
  EXPECT_EQ(compared(classifier("3, 4"), classifier("3, 5")).outputs.at(0).top1Agreement, 1);
}

TEST_F(CheckFindings, GivesNoTop1ForWhatIsNoLogits) {
  const std::string text = "g (float[N,4] x) => (float[N,4] y) { y = Sin(x) }";
  const OutputCheck output = compared(text, text).outputs.at(0);
  EXPECT_NEAR(output.cosine.value_or(0), 1, 1e-9);
  EXPECT_FALSE(output.top1Agreement);
}

TEST_F(CheckFindings, ALeastCosineDoesNotExcuseANan) {
  EXPECT_FALSE(compared("g (float[N,8] x) => (float[N,8] y) { y = Abs(x) }",
                        "g (float[N,8] x) => (float[N,8] y) { y = Sqrt(x) }", {.minCosine = 0})
                   .passed());
}

}  // namespace
}  // namespace onnxslim::test
