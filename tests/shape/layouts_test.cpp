#include <algorithm>
#include <numeric>

#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string listed(const Ints& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ",") + std::to_string(number);
  return text;
}

TEST(ShortenLayout, MergesUnsqueezes) {
  expectRewrite(atOpset(11,
                        "g (float[N] x) => (float[1,N,1,1] y) { a = Unsqueeze<axes=[0]>(x)  b = Unsqueeze<axes=[2]>(a) "
                        " y = Unsqueeze<axes=[-1]>(b) }"),
                {"Unsqueeze"});
}

TEST(ShortenLayout, KeepsASqueezeAndUnsqueezeOfDifferentAxesRight) {
  expectRewrite(
      atOpset(11, "g (float[1,N,3] x) => (float[N,1,3] y) { a = Squeeze<axes=[0]>(x)  y = Unsqueeze<axes=[1]>(a) }"),
      {"Reshape"});
}

TEST(ShortenLayout, ComposesTransposes) {
  const auto with = [](const std::string& second) {
    return atOpset(13, "g (float[A,B,C] x) => (float[U,V,W] y) { t = Transpose<perm=[1,2,0]>(x)  u = Transpose<perm=[" +
                           second + "]>(t)  y = Relu(u) }");
  };
  expectRewrite(with("2,0,1"), {"Relu"});
  expectRewrite(with("1,2,0"), {"Transpose", "Relu"});
}

TEST(ShortenLayout, SeesATransposeThroughMergedBatchAxes) {
  expectRewrite(
      atOpset(14, R"(g (float[B,2,3,4] x) => (float[B,2,4,3] y) <int64[3] flat = {-1,3,4}, int64[4] back = {-1,2,4,3}>
      { a = Reshape(x, flat)  t = Transpose<perm=[0,2,1]>(a)  y = Reshape(t, back) })"),
      {"Transpose"});
}

TEST(ShortenLayout, DoesNotTakeEqualShapesForEqualLayouts) {
  expectRewrite(atOpset(14, R"(g (float[N,4] x) => (float[N,4] y) <int64[3] cut = {0,2,2}, int64[2] back = {0,4}>
      { a = Reshape(x, cut)  t = Transpose<perm=[0,2,1]>(a)  y = Reshape(t, back) })"),
                {"Reshape", "Transpose", "Reshape"});
}

TEST(ShortenLayout, KeepsWhatAZeroCopies) {
  slimSoundly(atOpset(14, R"(g (float[A,B,6] x) => (float[U,V,W] y) <int64[2] first = {-1,6}, int64[3] second = {0,3,2}>
      { a = Reshape(x, first)  y = Reshape(a, second) })"));
}

TEST(ShortenLayout, GivesFloat8NothingButAReshape) {
  const Slimmed slimmed =
      slimSoundly(atOpset(21, R"(g (float[N,3] x) => (float[N,1,3] y) <int64[3] a = {0,3,1}, int64[3] b = {0,1,3}>
      { f = Cast<to=17>(x)  r = Reshape(f, a)  s = Reshape(r, b)  y = Cast<to=1>(s) })"));
  EXPECT_EQ(slimmed.count("Reshape"), 1U);
}

TEST(ShortenLayout, AnyChainOfReshapesAndTransposesKeepsItsResult) {
  std::mt19937 random(3);
  for (int round = 0; round < 60; ++round) {
    Ints dims{2, 3, 4};
    std::string nodes;
    for (int i = 0; i < 5; ++i) {
      const std::string link = "v" + std::to_string(i + 1) + " = ";
      const std::string last = "v" + std::to_string(i);
      if (random() % 2 == 0) {
        Ints permutation(dims.size());
        std::iota(permutation.begin(), permutation.end(), 0);
        std::ranges::shuffle(permutation, random);
        nodes += link + "Transpose<perm=[" + listed(permutation) + "]>(" + last + ") ";
        continue;
      }
      dims.assign(1 + random() % 4, 1);
      for (const int64_t prime : {2, 2, 2, 3}) dims[random() % dims.size()] *= prime;
      nodes += "t" + last + " = Constant<value_ints=[" + listed(dims) + "]>() " + link + "Reshape(" + last + ", t" +
               last + ") ";
    }
    EXPECT_LE(
        slimSoundly(atOpset(14, "g (float[2,3,4] v0) => (float[] y) {" + nodes + "y = Relu(v5) }")).report.after.nodes,
        6U);
  }
}

TEST(CancelTransposes, AcrossElementwiseNodesAndTheirConstants) {
  expectRewrite(atOpset(14, R"(g (float[N,3,H,W] x, float[3] Bias) => (float[N,3,H,W] y)
      { t = Transpose<perm=[0,2,3,1]>(x)  a = Add(t, Bias)  s = Tanh(a)  m = Mul(a, s)  y = Transpose<perm=[0,3,1,2]>(m) })"),
                {"Add", "Tanh", "Mul"});
}

TEST(CancelTransposes, AcrossSoftmaxAndConcatWithTheirAxesMoved) {
  expectRewrite(atOpset(14, R"(g (float[N,3,4] x, float[N,2,4] z) => (float[N,5,4] y)
      { t = Transpose<perm=[2,0,1]>(x)  u = Transpose<perm=[2,0,1]>(z)  c = Concat<axis=2>(t, u)  s = Softmax<axis=0>(c)
        y = Transpose<perm=[1,2,0]>(s) })"),
                {"Concat", "Softmax"});
}

TEST(CancelTransposes, AcrossALinearLayerOnlyIfTheLastAxisStays) {
  const auto with = [](const std::string& permutation) {
    return atOpset(14, "g (float[A,4,4] x, float[4,4] W, float[4] C) => (float[A,4,4] y) { t = Transpose<perm=[" +
                           permutation + "]>(x)  m = MatMul(t, W)  a = Add(m, C)  y = Transpose<perm=[" + permutation +
                           "]>(a) }");
  };
  expectRewrite(with("1,0,2"), {"MatMul", "Add"});
  expectUnchanged(with("0,2,1"));
}

TEST(CancelTransposes, NotAcrossASoftmaxThatFlattens) {
  expectUnchanged(atOpset(11, R"(g (float[2,3,4] x) => (float[2,3,4] y)
      { t = Transpose<perm=[1,0,2]>(x)  s = Softmax<axis=1>(t)  y = Transpose<perm=[1,0,2]>(s) })"));
}

TEST(CancelTransposes, NotWhereThatAddsNodes) {
  expectUnchanged(atOpset(14, R"(g (float[A,B] x, float[B,A] z) => (float[B,A] a, float[A,B] y)
      { t = Transpose(x)  a = Add(t, z)  y = Transpose(a) })"));
}

constexpr const char* kMask = R"(g (float[B,S,T] x, int64[B,1,T] m) => (float[B,S,T] y) <float one = {1}>
    { s = Shape(x)  e = Expand(m, s)  f = Cast<to=1>(e)  d = Sub(one, f) )";

TEST(LeaveToBroadcasting, DropsAnExpandThatALaterNodeRepeats) {
  expectRewrite(atOpset(14, std::string(kMask) + "y = Add(x, d) }"), {"Cast", "Sub", "Add"});
}

TEST(LeaveToBroadcasting, KeepsAnExpandThatGivesTheShape) {
  EXPECT_EQ(slimSoundly(atOpset(14, std::string(kMask) + "y = Neg(d) }")).count("Expand"), 1U);
  EXPECT_EQ(slimSoundly(atOpset(14, std::string(kMask) + "p = Softmax<axis=1>(d)  y = Add(x, p) }")).count("Expand"),
            1U);
}

TEST(LeaveToBroadcasting, TurnsAFilledTensorIntoAScalar) {
  expectRewrite(atOpset(14,
                        "g (float[A,B] x) => (float[A,B] y) { s = Shape(x)  f = ConstantOfShape<value=float[1] "
                        "{0.5}>(s)  y = Min(x, f) }"),
                {"Min"});
}

TEST(LeaveToBroadcasting, DropsLeadingOnesButNoOthers) {
  expectRewrite(
      atOpset(11, "g (float[A,A] x, float[A] z) => (float[A,A] y) { u = Unsqueeze<axes=[0]>(z)  y = Add(x, u) }"),
      {"Add"});
  expectUnchanged(
      atOpset(11, "g (float[A,A] x, float[A] z) => (float[A,A] y) { u = Unsqueeze<axes=[1]>(z)  y = Add(x, u) }"));
}

TEST(LeaveToBroadcasting, KeepsAnExpandToABatchThatMayBeEmptyBeforeAMatMul) {
  expectNoMatch(atOpset(15, R"(g (float[B,4,5] x, float[1,3,4] z) => (float[B,3,5] y) <int64[2] ones = {1,1}>
      { b = Shape<end=1>(x)  s = Concat<axis=0>(b, ones)  e = Expand(z, s)  y = MatMul(e, x) })"),
                "leave-to-broadcasting");
}

TEST(LeaveToBroadcasting, KeepsAnExpandOfTheAxisThatAMatMulSums) {
  expectUnchanged(atOpset(14,
                          "g (float[2,3,4] x, float[1,5] z) => (float[2,3,5] y) <int64[2] s = {4,5}> { e = Expand(z, "
                          "s)  y = MatMul(x, e) }"));
}

TEST(LeaveToBroadcasting, KeepsAnIntegerDivisorEmptyUnlessItIsPositive) {
  const auto by = [](const std::string& divisor) {
    return atOpset(14, "g (int64[N] x) => (int64[N] y) <int64 two = {2}> { s = Shape(x)  e = Expand(" + divisor +
                           ", s)  y = Div(x, e) }");
  };
  expectUnchanged(by("s"));
  expectRewrite(by("two"), {"Div"});
}

std::string flattenedLinear(const std::string& weights, const std::string& product) {
  return atOpset(14, "g (float[B,S,4] x, " + weights +
                         R"() => (float[B,S,6] y) <int64[2] flat = {-1,4}, int64[2] lead = {0,1}, int64[1] n = {6}>
      { s = Shape(x)  l = Gather(s, lead)  t = Concat<axis=0>(l, n)  r = Reshape(x, flat) )" +
                         product + " y = Reshape<allowzero=1>(p, t) }");
}

TEST(UnflattenLinear, TakesGemmAndMatMul) {
  expectRewrite(flattenedLinear("float[4,6] W, float[6] C", "p = Gemm(r, W, C)"), {"MatMul", "Add"});
  expectRewrite(flattenedLinear("float[6,4] W, float[1,6] C", "p = Gemm<transB=1>(r, W, C)"), {"MatMul", "Add"});
  expectRewrite(flattenedLinear("float[4,6] W", "p = MatMul(r, W)"), {"MatMul"});
}

TEST(UnflattenLinear, DoesNotCountEmptyRowsByTheirSource) {
  slimSoundly(atOpset(15, R"(g (float[2,3,K] x, float[K,4] w, float[R] z) => (float[1,R,4] y) <int64[3] back = {1,-1,4}>
      { k = Shape<start=2>(x)  n = Shape(z)  t = Concat<axis=0>(n, k)  r = Reshape<allowzero=1>(x, t)  m = MatMul(r, w)
        y = Reshape(m, back) })"),
              {}, {.sizes = {{{"K", 0}, {"R", 5}}, {{"K", 2}, {"R", 6}}}});
}

TEST(UnflattenLinear, DeclinesAScaledGemmAndABiasForEachRow) {
  expectNoMatch(flattenedLinear("float[4,6] W, float[6] C", "p = Gemm<beta=2.0>(r, W, C)"), "unflatten-linear");
  expectNoMatch(flattenedLinear("float[4,6] W, float[6,6] C", "p = Gemm(r, W, C)"), "unflatten-linear");
}

}  // namespace
}  // namespace onnxslim::test
