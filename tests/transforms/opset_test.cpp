#include "fixture.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// Expects a refusal that leaves the model as it was.
std::string refusal(const std::string& text, int opset) {
  Subject subject(text);
  subject.raise(subject.model().opset());
  const std::string before = printModel(subject.write());
  const std::string why = subject.raise(opset);
  EXPECT_EQ(printModel(subject.write()), before);
  return why;
}

std::string withFunction(const std::string& graph, const std::string& function) {
  return "<opset_import: [\"\" : 10, \"local\" : 1]>\n" + graph + "\n<domain: \"local\", opset_import: [\"\" : 10]>\n" +
         function;
}

const std::string kRelu = "g (float[N] x) => (float[N] y) { y = Relu(x) }";

TEST(RaiseOpset, RefusesWhatItCannotReach) {
  EXPECT_TRUE(mentions(refusal(atOpset(14, kRelu), 13), "which is higher"));
  EXPECT_TRUE(mentions(refusal(atOpset(14, kRelu), 99), "knows opsets 1 to"));
}

TEST(RaiseOpset, RefusesToLoseAKernel) {
  const std::string text = atOpset(11, R"(g (float[N,1] x) => (float[N] y) {
      a = Squeeze<axes=[1]>(x)  [noise] y = RandomUniformLike(a) })");
  EXPECT_TRUE(mentions(refusal(text, 23), "RandomUniformLike 'noise': ONNX Runtime runs it at opset 11"));
  EXPECT_EQ(Subject(text).raise(21), "");
}

TEST(RaiseOpset, RefusesToLoseAnOperatorThatTheRuntimeExpands) {
  EXPECT_TRUE(
      mentions(refusal(atOpset(24, "g (float[N] x) => (float[N] y) { y = Swish(x) }"), 25), "kernel for Swish"));
}

TEST(RaiseOpset, AllowsANodeThatNeverHadAKernel) {
  EXPECT_EQ(Subject(atOpset(13, "g (double[N] x) => (double[N] y) { y = Acos(x) }")).raise(23), "");
}

TEST(RaiseOpset, RefusesToLoseTheRuntimesOwnOperators) {
  const std::string text = atOpset(9, "g (float[N] x) => (float[N] y) { y = Affine<alpha=2.0, beta=1.0>(x) }");
  EXPECT_TRUE(mentions(refusal(text, 13), "no kernel for Affine"));
}

TEST(RaiseOpset, RefusesChangesOfMeaning) {
  EXPECT_TRUE(mentions(refusal(atOpset(10, "g (float[2] x) => (bool[2] m) { y, m = Dropout(x) }"), 12), "mask"));
  EXPECT_TRUE(mentions(refusal(atOpset(11, "g (float[2,3,N] x) => (float[2,3,N] y) { y = Softmax(x) }"), 13), "14"));
  EXPECT_TRUE(mentions(refusal(atOpset(13, "g (float[2] x) => (float[2] y) { y = Gelu(x) }"), 20), "something else"));
  EXPECT_TRUE(mentions(refusal(atOpset(5, "g (float[2] x) => (float[2] y) { y = Cast<to=\"FLOAT\">(x) }"), 7),
                       "no conversion to its version 6"));
}

TEST(RaiseOpset, SplitsAResizeOfWhichOneHalfKeepsTheShape) {
  for (const std::string scales : {"0.5,1.25", "1,1.25", "2,1.25"}) {
    for (const std::string body : {"y = Resize(x, s)", "computed = Abs(s)  y = Resize(x, computed)"}) {
      Subject subject(atOpset(
          10, "g (float[1,1,4,3] x) => (float[1,1,H,3] y) <float[4] s = {1,1," + scales + "}> { " + body + " }"));
      ASSERT_EQ(subject.raise(13), "");
      expectSameResults(subject.report());
    }
  }
}

TEST(RaiseOpset, ConvertsSubgraphsUpToTheRuntimesNewestOpset) {
  for (const int opset : {13, 16, 19, 21, 23, 24, 25}) {
    Subject subject(atOpset(11, R"(g (float[2,3,2] x, bool c) => (float[2,3,2] y, float[2,3,2] z, float[3,2] s)
        <int64 n = {2}, float[3,2] zero = {0,0,0,0,0,0}> {
      y = If(c) <then_branch = t () => (float[2,3,2] a) { a = Softmax(x) },
                 else_branch = e () => (float[2,3,2] b) { b = LogSoftmax<axis=0>(x) }>
      z = Loop(n, c, x) <body = l (int64 i, bool go, float[2,3,2] v) => (bool on, float[2,3,2] w) {
        on = Identity(go)  w = Softmax(v) }>
      s = Scan(zero, x) <num_scan_inputs = 1, body = m (float[3,2] sum, float[3,2] item) => (float[3,2] next) {
        part = ReduceSum<axes=[1]>(item)  next = Add(sum, part) }> })"));
    ASSERT_EQ(subject.raise(opset), "");
    expectSameResults(subject.report(), {.sizes = std::vector<Sizes>(6)});
  }
}

TEST(RaiseOpset, StopsListingWeightsAsInputsAfterIrVersion3) {
  Subject subject(R"(<ir_version: 3, opset_import: ["" : 8]>
      g (float[N,2] x, float[2] w = {1, 2}) => (float[N,2] y) { a = Add(x, w)  y = Clip<min=0.0>(a) })");
  ASSERT_EQ(subject.raise(18), "");
  EXPECT_EQ(subject.model().irVersion, 8);
  EXPECT_EQ(subject.inputs(), "x float32[N,2]");
  expectSameResults(subject.report());
}

TEST(RaiseOpset, ConvertsFunctionsThatReferToAttributes) {
  Subject subject(withFunction(R"(g (float[N,3,2] x, float[4,2] v) => (float[N,1,2] y, float[1,2] z) {
      y = local.F<axes=[1], low=0.1>(x)  z = local.F<axes=[0], low=0.3>(v) })",
                               R"(F <axes, low, high> (a) => (d) {
      b = Softmax(a)  c = Clip<min: float = @low, max: float = @high>(b)  d = ReduceMean<axes: ints = @axes>(c) })"));
  ASSERT_EQ(subject.raise(21), "");
  EXPECT_EQ(subject.model().functions.front().opsets.at(""), 21);
  expectSameResults(subject.report());
}

TEST(RaiseOpset, NeedsOneValueOfAReferenceThatDecidesTheConversion) {
  const std::string function = "F <axis> (a) => (b) { b = Softmax<axis: int = @axis>(a) }";
  const auto callsWith = [&](const std::string& axis) {
    return withFunction(
        "g (float[2,3,2] x) => (float[2,3,2] z) { y = local.F<axis=1>(x)  z = local.F<axis=" + axis + ">(y) }",
        function);
  };
  Subject subject(callsWith("1"));
  ASSERT_EQ(subject.raise(18), "");
  expectSameResults(subject.report());
  EXPECT_TRUE(mentions(refusal(callsWith("2"), 18), "in the function 'F': its attribute 'axis' may differ"));
}

TEST(RaiseOpset, ProbesKernelsInFunctions) {
  const std::string text =
      withFunction("g (float[2] x) => (float[2] y) { y = local.F(x) }", "F (a) => (b) { b = RandomNormalLike(a) }");
  EXPECT_TRUE(mentions(refusal(text, 22), "no kernel for RandomNormalLike"));
}

TEST(RaiseOpset, RunsBeforeTheFusionsThatNeedIt) {
  Options options;
  options.opset = 18;
  const Slimmed slimmed =
      expectRewrite(atOpset(11, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"),
                    {"Mish"}, options);
  EXPECT_TRUE(mentions(slimmed.text, "\"\" : 18"));
}

}  // namespace
}  // namespace onnxslim::test
