#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

const Trials kNothingEmpty{.allowEmpty = false};

std::string einsumOf(const std::string& inputs, const std::string& equation, const std::string& result) {
  return atOpset(17, "g (" + inputs + ") => (float[" + result + "] y) { y = Einsum<equation = \"" + equation +
                         "\">(a, " + (inputs.ends_with("B") ? "B" : "b") + ") }");
}

TEST(EinsumToMatMul, TakesProductsThatNeedNoMoreNodes) {
  expectRewrite(einsumOf("float[N,3,4] a, float[N,4,5] b", "bij,bjk->bik", "N,3,5"), {"MatMul"}, {}, kNothingEmpty);
  expectRewrite(einsumOf("float[N,4,5] a, float[N,3,4] b", "...jk,...ij->...ik", "N,3,5"), {"MatMul"}, {},
                kNothingEmpty);
  expectRewrite(einsumOf("float[N,3,4] a, float[5,4] B", "bsi,oi->bso", "N,3,5"), {"MatMul"}, {}, kNothingEmpty);
  expectRewrite(einsumOf("float[3,4] a, float[4,5] b", "ij,jk", "3,5"), {"MatMul"});
}

TEST(EinsumToMatMul, AddsLayoutNodesOnlyIfEinsumIsForbidden) {
  const std::string text = einsumOf("float[2,3,4] a, float[5,2,4] b", "bij,kbj->kib", "5,3,2");
  expectDeclined(text, "einsum-to-matmul", "more layout nodes");
  Options options;
  options.forbiddenOps = {"Einsum"};
  EXPECT_EQ(slimSoundly(text, options).count("MatMul"), 1U);
}

TEST(EinsumToMatMul, LeavesDiagonalsSumsAndBroadcasts) {
  expectUnchanged(einsumOf("float[4,4] a, float[4,5] b", "ii,ik->ik", "4,5"));
  expectUnchanged(einsumOf("float[3,4] a, float[4,5] b", "ij,jk->k", "5"));
  expectUnchanged(einsumOf("float[3,4] a, float[1,5] b", "ij,jk->ik", "3,5"));
}

TEST(UnflattenBatch, DropsReshapesAroundABatchedProduct) {
  expectRewrite(atOpset(17, R"(g (float[2,3,4,5] a, float[2,3,5,6] b) => (float[2,3,4,6] y)
    <int64[3] s = {6,4,5}, int64[3] t = {6,5,6}, int64[4] u = {2,3,4,6}> {
    l = Reshape(a, s)  r = Reshape(b, t)  p = MatMul(l, r)  y = Reshape(p, u) })"),
                {"MatMul"});
}

TEST(UnflattenBatch, LeavesBatchesThatWouldPairOtherwise) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[3,1,4,5] a, float[1,3,5,6] b) => (float[3,2,2,6] y)
    <int64[3] s = {3,4,5}, int64[3] t = {3,5,6}, int64[4] u = {3,2,2,6}> {
    l = Reshape(a, s)  r = Reshape(b, t)  p = MatMul(l, r)  y = Reshape(p, u) })"));
  EXPECT_GE(slimmed.count("Reshape"), 2U);
}

TEST(MergeReductions, JoinsTwoOfAKindAndDropsOneOverASingleElement) {
  expectRewrite(atOpset(17, R"(g (float[N,3,4,5] x) => (float[N,4] y) {
    a = ReduceMean<axes = [1], keepdims = 0>(x)  y = ReduceMean<axes = [-1], keepdims = 0>(a) })"),
                {"ReduceMean"}, {}, kNothingEmpty);
  expectRewrite(atOpset(18, R"(g (float[N,3,4] x) => (float[N,1,1] y) <int64[1] one = {1}, int64[1] two = {2}> {
    a = ReduceMax(x, two)  y = ReduceMax(a, one) })"),
                {"ReduceMax"}, {}, kNothingEmpty);
  expectRewrite(atOpset(17, "g (float[N,1] x) => (float[N,1] y) { a = ReduceMin<axes = [1]>(x)  y = Sin(a) }"),
                {"Sin"});
}

TEST(MergeReductions, LeavesMixedKindsMeansOfIntegersAndNorms) {
  expectUnchanged(atOpset(17, R"(g (float[2,3,4] x) => (float[2,1,1] y) {
    a = ReduceMax<axes = [1]>(x)  y = ReduceMin<axes = [2]>(a) })"));
  expectUnchanged(atOpset(17, R"(g (int32[2,3,4] x) => (int32[2,1,1] y) {
    a = ReduceMean<axes = [1]>(x)  y = ReduceMean<axes = [2]>(a) })"));
  expectUnchanged(atOpset(17, "g (float[N,1] x) => (float[N,1] y) { y = ReduceL2<axes = [1]>(x) }"));
}

TEST(KeepReducedAxes, TakesOnlyTheAxisThatWasReduced) {
  const auto restored = [](const std::string& axis) {
    return atOpset(17, "g (float[2,3,4] x) => (int64[?,?,?] y) <int64[1] a = {" + axis +
                           "}> { m = ArgMax<axis = 1, keepdims = 0>(x)  y = Unsqueeze(m, a) }");
  };
  expectRewrite(restored("1"), {"ArgMax"});
  expectUnchanged(restored("2"));
}

std::string resizedTo(const std::string& op, const std::string& operand, const std::string& coordinates) {
  return atOpset(17, "g (float[N,3,H,W] x) => (float[?,?,?,?] y) <int64[4] k = {" + operand +
                         "}> { s = Shape(x)  t = " + op +
                         R"((s, k)  r = Resize<mode = "linear", coordinate_transformation_mode = ")" + coordinates +
                         R"(">(x, "", "", t)  y = Sin(r) })");
}

TEST(SimplifyResize, TurnsSizesIntoScalesOrIntoNothing) {
  expectRewrite(resizedTo("Mul", "1,1,2,3", "half_pixel"), {"Resize", "Sin"}, {}, kNothingEmpty);
  expectRewrite(resizedTo("Mul", "1,1,2,3", "align_corners"), {"Resize", "Sin"}, {}, kNothingEmpty);
  expectRewrite(resizedTo("Mul", "1,1,1,1", "asymmetric"), {"Sin"}, {}, kNothingEmpty);
}

TEST(SimplifyResize, LeavesSizesThatAreNoMultiple) {
  expectNoMatch(resizedTo("Add", "0,0,2,2", "half_pixel"), "simplify-resize", {}, kNothingEmpty);
}

TEST(ReadThroughConcat, TakesPartsThatLieInOneInput) {
  const auto sliced = [](const std::string& start) {
    return atOpset(17, "g (float[N,3] a, float[N,4] b) => (float[N,?] y, float[N] z) <int64[1] s = {" + start +
                           R"(}, int64[1] e = {7}, int64[1] one = {1}, int64 i = {-6}> {
      c = Concat<axis = 1>(a, b)  p = Slice(c, s, e, one)  y = Sin(p)  z = Gather<axis = 1>(c, i) })");
  };
  expectRewrite(sliced("3"), {"Sin", "Gather"});
  expectNoMatch(sliced("2"), "read-through-concat");
}

TEST(MergeGathers, JoinsRowsOfOneTensorAlongTheirAxis) {
  const auto joined = [](const std::string& axis) {
    return atOpset(17,
                   "g (float[5,N] x, int64[2] i, int64[2] j) => (float[?,?] y) { a = Gather(x, i)  "
                   "b = Gather(x, j)  y = Concat<axis = " +
                       axis + ">(a, b) }");
  };
  expectRewrite(joined("0"), {"Concat", "Gather"});
  expectUnchanged(joined("1"));
}

TEST(RemoveIndexGrid, WritesABoxWithAConcatWhereThatPays) {
  const auto written = [](const std::string& rows, const std::string& attributes) {
    return atOpset(17, "g (float[5,N] x) => (float[5,N] y) <int64[2,1] i = {" + rows +
                           "}, int64[1] s = {1}, int64[1] e = {3}> { p = Slice(x, s, e)  u = Sin(p)  y = ScatterND" +
                           attributes + "(x, i, u) }");
  };
  expectRewrite(written("1,2", ""), {"Split", "Sin", "Concat"});
  expectDeclined(written("2,3", ""), "remove-index-grid", "more nodes");
  expectUnchanged(written("1,3", ""));
  expectUnchanged(written("1,2", R"(<reduction = "add">)"));
}

}  // namespace
}  // namespace onnxslim::test
