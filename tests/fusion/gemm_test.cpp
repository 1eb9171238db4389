#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// All is four wide, so that a wrong axis or a missed transposition still runs.
std::string gemmModel(const std::string& nodes, const std::string& moreOutputs = "") {
  return atOpset(18, R"(g (float[N,4] x, float[4,4] square, float[4,4] W, float[4] B, float[4] Scale, float[4] Var,
      float[4,1] Column, float[1] Single) => (float[?,4] y)" +
                         moreOutputs + ") { " + nodes + " }");
}

TEST(FuseGemm, JoinsMatMulAndAdd) {
  expectRewrite(gemmModel("m = MatMul(x, W)  y = Add(m, B)"), {"Gemm"});
  expectRewrite(gemmModel("m = MatMul(x, square)  y = Add(x, m)"), {"Gemm"});
  expectRewrite(gemmModel("m = MatMul(square, W)  y = Add(m, Column)"), {"Gemm"});
}

TEST(FuseGemm, IgnoresTheBetaOfAGemmWithoutBias) {
  expectRewrite(gemmModel("m = Gemm<alpha = 2.0, beta = 3.0>(x, square)  y = Add(m, B)"), {"Gemm"});
}

TEST(FuseGemm, NeedsTwoMatricesOfFloats) {
  expectNoMatch(atOpset(18, R"(g (float[B,S,4] x, float[4,4] W, float[4] C) => (float[B,S,4] y) {
      m = MatMul(x, W)  y = Add(m, C) })"),
                "fuse-matmul-add");
  expectUnchanged(
      atOpset(18, "g (float[4] x, float[4,4] W, float[4] C) => (float[4] y) { m = MatMul(x, W)  y = Add(m, C) }"));
  expectUnchanged(atOpset(18, R"(g (int32[2,2] x) => (int32[2,2] y) <int32[2,2] w = {1, 2, 3, 4}> {
      m = MatMul(x, w)  y = Add(m, w) })"));
}

TEST(FuseGemm, LeavesAnAddendThatMayBeLarger) {
  expectUnchanged(gemmModel("m = MatMul(x, W)  y = Add(m, square)"), {}, {.sizes = {{{"N", 1}}, {{"N", 4}}}});
}

TEST(FuseGemm, LeavesAProductThatIsNeededElsewhere) {
  expectUnchanged(gemmModel("m = MatMul(x, W)  y = Add(m, B)", ", float[N,4] m"));
}

TEST(FuseGemm, LeavesAQuantizedProduct) {
  expectUnchanged(
      atOpset(18, R"(g (float[N,2] x, float[2] B) => (float[N,2] y) <int8[2,2] q = {1, 2, 3, 4}, float s = {0.5}> {
      w = DequantizeLinear(q, s)  m = MatMul(x, w)  y = Add(m, B) })"));
}

TEST(FuseGemm, TakesInWhatFollowsWithAlphaBetaAndTransB) {
  for (const std::string gemm :
       {"Gemm<alpha = 0.5, beta = 3.0>(x, W, B)", "Gemm<transB = 1, beta = 2.0>(x, W, Single)"}) {
    for (const char* next : {"Add(m, Scale)", "Mul(Scale, m)", "Sub(Scale, m)", "Div(m, Var)",
                             "BatchNormalization(m, Scale, B, B, Var)"}) {
      SCOPED_TRACE(gemm + next);
      expectRewrite(gemmModel("m = " + gemm + "  y = " + next), {"Gemm"});
    }
  }
}

TEST(FuseGemm, ScalesAMatMulWithoutMakingItAGemm) {
  expectRewrite(gemmModel("m = MatMul(x, W)  y = Mul(m, Scale)"), {"MatMul"});
}

TEST(FuseGemm, LeavesWhatVariesByRow) {
  expectUnchanged(gemmModel("m = Gemm(square, W, B)  y = Mul(m, Column)"));
  expectUnchanged(gemmModel("m = Gemm(square, W, Column)  y = Mul(m, Scale)"));
}

TEST(FuseGemm, TakesInTransposes) {
  expectRewrite(gemmModel("t = Transpose(square)  y = Gemm<transB = 1>(x, t, B)"), {"Gemm"});
  expectRewrite(gemmModel("t = Transpose(square)  y = MatMul(t, W)"), {"Gemm"});
}

TEST(FuseGemm, KeepsAMatMulWhereGemmNeedsABias) {
  expectUnchanged(
      atOpset(9, "g (float[4,4] x, float[4,4] W) => (float[4,4] y) { t = Transpose(x)  y = MatMul(t, W) }"));
}

}  // namespace
}  // namespace onnxslim::test
