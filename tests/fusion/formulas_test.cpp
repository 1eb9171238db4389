#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string formulaOf(const std::string& nodes, int opset = 17) {
  return atOpset(opset, R"(g (float[N,4] x, float[4] Row, float[4] Other) => (float[N,4] y)
    <float zero = {0}, float low = {-0.5}, float high = {0.25}, float three = {3}, float five = {5}, float six = {6}>
    { )" + nodes + " }");
}

TEST(MergeClamps, LeavesOneNodeOfAChain) {
  expectRewrite(formulaOf("a = Relu(x)  y = Clip(a, low, high)"), {"Clip"});
  expectRewrite(formulaOf("a = Max(low, x)  y = Min(a, high)"), {"Clip"});
  expectRewrite(formulaOf("a = Max(x, low)  y = Min(a, high)", 9), {"Clip"});
  expectRewrite(formulaOf("a = Max(x, low)  y = Relu(a)"), {"Relu"});
  expectRewrite(formulaOf("a = Min(x, Row)  y = Min(Other, a)"), {"Min"});
}

TEST(MergeClamps, LetsTheLaterOfTwoDisjointRangesWin) {
  expectRewrite(formulaOf("a = Min(x, low)  y = Max(a, high)"), {"Clip"});
  expectRewrite(formulaOf("a = Clip(x, high, low)  y = Relu(a)"), {"Clip"});
}

TEST(MergeClamps, LeavesRowsOfBoundsAndTypesWithoutAClip) {
  expectUnchanged(formulaOf("a = Max(x, Row)  y = Min(a, high)"));
  expectUnchanged(atOpset(11, R"(g (double[N] x) => (double[N] y) <double low = {0.1}, double high = {0.3}> {
    a = Max(x, low)  y = Min(a, high) })"));
}

TEST(FuseHardSigmoid, TakesAClipThatIsScaledToOne) {
  expectRewrite(formulaOf("a = Add(x, three)  c = Clip(a, zero, six)  y = Div(c, six)"), {"HardSigmoid"});
  expectUnchanged(formulaOf("a = Add(x, three)  c = Clip(a, zero, five)  y = Div(c, six)"));
  expectUnchanged(formulaOf("a = Add(x, three)  c = Clip(a, high, six)  y = Div(c, six)"));
}

TEST(FuseHardSwish, UsesHardSigmoidBeforeOpset14) {
  expectRewrite(formulaOf("a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(x, c)  y = Div(m, six)", 11),
                {"HardSigmoid", "Mul"});
}

TEST(FusePRelu, TakesEachSignOfTheNegativePart) {
  expectRewrite(formulaOf("p = Relu(x)  n = Neg(x)  r = Relu(n)  m = Mul(Row, r)  y = Add(p, m)"), {"PRelu"});
  expectRewrite(formulaOf("p = Relu(x)  n = Neg(x)  r = Relu(n)  m = Mul(Row, r)  y = Sub(p, m)"), {"PRelu"});
  expectRewrite(formulaOf("p = Max(x, zero)  r = Min(x, zero)  m = Mul(r, Row)  y = Add(m, p)"), {"PRelu"});
}

TEST(FusePRelu, LeavesASlopeThatWidensTheInput) {
  expectDeclined(atOpset(17, R"(g (float[N,1] x, float[4] Row) => (float[N,4] y) {
    p = Relu(x)  n = Neg(x)  r = Relu(n)  m = Mul(Row, r)  y = Add(p, m) })"),
                 "fuse-prelu", "larger than the input");
}

TEST(FuseLogSoftmax, KeepsTheAxisAndLeavesSharesThatAreNeeded) {
  expectRewrite(formulaOf("s = Softmax<axis = 0>(x)  y = Log(s)"), {"LogSoftmax"}, {}, {.allowEmpty = false});
  expectDeclined(formulaOf("s = Softmax(x)  l = Log(s)  y = Mul(s, l)"), "fuse-log-softmax", "also needed");
}

TEST(FuseLpNormalization, TakesOneAxisThatIsNotEmpty) {
  expectRewrite(formulaOf("n = ReduceL2<axes = [1]>(x)  y = Div(x, n)"), {"LpNormalization"});
  expectRewrite(formulaOf("n = ReduceL1<axes = [1]>(x)  y = Div(x, n)"), {"LpNormalization"});
  expectDeclined(formulaOf("n = ReduceL2<axes = [0]>(x)  y = Div(x, n)"), "fuse-lp-normalization", "may be empty");
  expectUnchanged(formulaOf("n = ReduceL2(x)  y = Div(x, n)"));
  expectDeclined(formulaOf("n = ReduceL2<axes = [1]>(x)  y = Div(x, n)"), "fuse-lp-normalization", "this opset",
                 kOpset23);
}

std::string paddedPool(const std::string& fill, const std::string& pool, const std::string& pads = "1,0,0,0,1,1") {
  return atOpset(17, "g (float[N,2,5,5] x) => (float[N,2,?,?] y) <int64[8] p = {0,0," + pads + "}, float v = {" + fill +
                         "}> { a = Pad(x, p, v)  y = " + pool + "kernel_shape = [3,3]>(a) }");
}

TEST(FusePadPool, TakesTheNumberThatThePoolPadsWith) {
  expectRewrite(paddedPool("0", "AveragePool<"), {"AveragePool"});
  expectRewrite(paddedPool("-inf", "MaxPool<pads = [1,1,1,1], "), {"MaxPool"});
}

TEST(FusePadPool, LeavesPaddingThatThePoolWouldTreatOtherwise) {
  expectDeclined(paddedPool("0", "MaxPool<"), "fuse-pad-pool", "minus infinity");
  expectDeclined(paddedPool("0", "AveragePool<pads = [1,1,1,1], "), "fuse-pad-pool", "its own padding");
  expectDeclined(paddedPool("0", "AveragePool<ceil_mode = 1, strides = [2,2], "), "fuse-pad-pool", "rounds up");
  expectDeclined(paddedPool("0", "AveragePool<", "3,0,0,0,0,0"), "fuse-pad-pool", "only padding");
  expectDeclined(atOpset(17, R"(g (float[N,2,1] x) => (float[N,2,?] y) <int64[6] p = {0,0,1, 0,0,0}> {
    a = Pad(x, p)  y = AveragePool<kernel_shape = [3], strides = [2]>(a) })"),
                 "fuse-pad-pool", "larger than the padded input");
}

TEST(FusePadPool, LeavesNoPaddingThatTheRuntimeMiscountsAtANewerOpset) {
  expectDeclined(paddedPool("0", "AveragePool<"), "fuse-pad-pool", "miscount", kOpset23);
  const std::string pool = atOpset(17, R"(g (float[N,2,5,5] x) => (float[N,2,5,3] y) {
    y = AveragePool<kernel_shape = [3,3], pads = [1,0,1,0], count_include_pad = 1>(x) })");
  expectUnchanged(pool);
  expectRewrite(pool, {"Pad", "AveragePool"}, kOpset23);
}

TEST(FusePadConv, TakesTheZeroPointOfAConvInteger) {
  const auto padded = [](const std::string& fill) {
    return atOpset(17, R"(g (uint8[N,1,3,3] x) => (int32[N,1,4,4] y) <int64[8] p = {0,0,1,1, 0,0,1,1},
      uint8[1,1,2,2] w = {1,2,3,4}, uint8 z = {7}, uint8 v = {)" +
                           fill + "}> { a = Pad(x, p, v)  y = ConvInteger(a, w, z) }");
  };
  expectRewrite(padded("7"), {"ConvInteger"}, {}, {.allowEmpty = false});
  expectDeclined(padded("0"), "fuse-pad-conv", "does not fill", {}, {.allowEmpty = false});
}

TEST(FusePartialRotary, TakesTheRestOnlyFromTheSameHeads) {
  const auto partial = [](const std::string& source) {
    return atOpset(23, R"(g (float[1,2,3,8] x, float[1,2,3,8] z, float[1,3,2] cos, float[1,3,2] sin)
      => (float[1,2,3,8] y) <int64[1] s = {0}, int64[1] m = {4}, int64[1] e = {8}, int64[1] a = {3}> {
      f = Slice(x, s, m, a)  t = RotaryEmbedding(f, cos, sin)  r = Slice()" +
                           source + ", m, e, a)  y = Concat<axis = -1>(t, r) }");
  };
  expectRewrite(partial("x"), {"RotaryEmbedding"});
  expectUnchanged(partial("z"));
}

}  // namespace
}  // namespace onnxslim::test
