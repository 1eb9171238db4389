#include "support/rewrite.hpp"

// A Shape or Size node that reads a value inside a pattern.
namespace onnxslim::test {
namespace {

/// The sizes of the result are not those of any input.
std::string stridedConv(const std::string& rest, const std::string& sizes = "int64[4]") {
  return atOpset(17,
                 "g (float[N,2,H,H] x, float[3,2,3,3] W, float[3,1,1] Gain, float[3,1,1] Offset)"
                 " => (float[?,?,?,?] y, " +
                     sizes + " sizes) { c = Conv<strides=[2,2], pads=[1,1,1,1]>(x, W) " + rest + " }");
}

TEST(SizeReads, MoveToTheResultOfAFusion) {
  expectRewrite(stridedConv("sizes = Shape(c)  m = Mul(c, Gain)  y = Add(m, Offset)"), {"Conv", "Shape"});
  expectRewrite(stridedConv("m = Mul(c, Gain)  sizes = Shape(m)  y = Add(m, Offset)"), {"Conv", "Shape"});
}

TEST(SizeReads, MayCountElements) {
  const Slimmed slimmed = slimSoundly(stridedConv("sizes = Size(c)  y = Add(c, Offset)", "int64"));
  EXPECT_EQ(slimmed.count("Add"), 0U) << slimmed.text;
  EXPECT_EQ(slimmed.count("Conv"), 1U);
}

TEST(SizeReads, MoveToAnOperandOfAFusion) {
  expectRewrite(stridedConv("s = Softplus(c)  t = Tanh(s)  sizes = Shape(t)  y = Mul(c, t)"), {"Conv", "Mish", "Shape"},
                {.opset = 18});
}

TEST(SizeReads, DoNotMoveBehindANodeThatNeedsThem) {
  const std::string text = atOpset(17, R"(g (float[M,3] a, float[3,K] b, float[1,1] c) => (float[M,K] y) {
      p = MatMul(a, b)  sizes = Shape(p)  wide = Expand(c, sizes)  addend = Sin(wide)  y = Add(p, addend) })");
  const Slimmed slimmed = slimSoundly(text, {.skip = {"collapse-shape-arithmetic"}});
  EXPECT_EQ(slimmed.count("Gemm"), 1U) << slimmed.text;
  EXPECT_EQ(slimmed.count("MatMul"), 0U);
}

TEST(SizeReads, LeaveANormWhole) {
  const std::string text = atOpset(17, R"(g (float[B,S,4] x, float[4,4] W, float[4] Gain, float[4] Offset)
      => (float[B,S,4] y, int64[3] sizes) <float epsilon = {0.001}> {
        r = MatMul(x, W)  mean = ReduceMean<axes=[-1]>(r)  d = Sub(r, mean)  square = Mul(d, d)
        variance = ReduceMean<axes=[-1]>(square)  sum = Add(variance, epsilon)  spread = Sqrt(sum)  n = Div(d, spread)
        sizes = Shape(n)  scaled = Mul(n, Gain)  y = Add(scaled, Offset) })");
  expectRewrite(text, {"MatMul", "LayerNormalization", "Shape"}, {.skip = {"collapse-shape-arithmetic"}});
}

TEST(SizeReads, DoNotHideAnotherReader) {
  expectDeclined(stridedConv("sizes = Shape(c)  m = Mul(c, Gain)  y = PRelu(m, c)"), "fuse-conv-affine",
                 "is also needed elsewhere");
}

}  // namespace
}  // namespace onnxslim::test
