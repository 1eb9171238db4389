#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// Defines the lists b and s: the first two dims of x.
constexpr const char* kDims = R"(
  <int64 zero = {0}, int64 one = {1}, int64[1] axis = {0}, int64[1] c1 = {1}, int64[1] c2 = {2}, int64[1] c4 = {4},
   int64[1] c8 = {8}, int64[1] rest = {-1}>
  { shape = Shape(x)  b0 = Gather(shape, zero)  s0 = Gather(shape, one)  b = Unsqueeze(b0, axis)  s = Unsqueeze(s0, axis)
)";

std::string withDims(const std::string& signature, const std::string& nodes, int opset = 14) {
  return atOpset(opset, "g " + signature + kDims + nodes + "}");
}

TEST(ConstantTarget, CopiesDimsWithZero) {
  expectRewrite(
      withDims("(float[B,S,8] x) => (float[B,S,2,4] y)", "t = Concat<axis=0>(b, s, c2, c4)  y = Reshape(x, t)"),
      {"Reshape"});
}

TEST(ConstantTarget, SolvesOneDimWithMinusOne) {
  expectRewrite(withDims("(float[B,S,8] x) => (float[M,2,4] y)",
                         "m = Mul(b, s)  t = Concat<axis=0>(m, c2, c4)  y = Reshape(x, t)"),
                {"Reshape"});
}

TEST(ConstantTarget, DoesNotSolveBesideADimThatMayBeZero) {
  const std::string text =
      withDims("(float[B,S,8] x) => (float[B,8,S] y)", "t = Concat<axis=0>(b, c8, s)  y = Reshape<allowzero=1>(x, t)");
  EXPECT_EQ(expectNoMatch(text, "constant-target").count("Shape"), 1U);
}

TEST(ConstantTarget, DoesNotCopyFromAnotherAxis) {
  expectNoMatch(withDims("(float[B,S,8] x) => (float[S,B,8] y)", "t = Concat<axis=0>(s, b, c8)  y = Reshape(x, t)"),
                "constant-target");
}

TEST(ConstantTarget, DoesNotTrustANameAlone) {
  const std::string text =
      withDims("(float[B,S] x, float[B,T] z) => (float[B,U] y)", "t = Concat<axis=0>(b, rest)  y = Reshape(z, t)");
  expectNoMatch(text, "constant-target");
}

TEST(ConstantTarget, LeavesAnExpandOnlyItsNewDims) {
  expectRewrite(withDims("(float[B,S,1] x) => (float[B,S,4] y)", "t = Concat<axis=0>(b, s, c4)  y = Expand(x, t)"),
                {"Expand"});
}

TEST(DropAllowZero, OnlyWhereNoDimCanBeZero) {
  const std::string signature = "(float[B,S] x, float[N] z) => (float[U,V] y)";
  const auto with = [&](const std::string& first) {
    return withDims(signature,
                    "more = Add(s, c1)  t = Concat<axis=0>(" + first + ", rest)  y = Reshape<allowzero=1>(z, t)");
  };
  EXPECT_TRUE(slimSoundly(with("more")).report.rewrites.contains("drop-allowzero"));
  expectNoMatch(withDims(signature, "t = Concat<axis=0>(s, b)  y = Reshape<allowzero=1>(z, t)"), "drop-allowzero");
}

TEST(CollapseShapes, LayersShareOneExpression) {
  std::string nodes = "h0 = Relu(x)";
  for (int i = 0; i < 3; ++i) {
    std::string layer = R"(
      p# = Shape(h#)  q# = Gather(p#, one)  r# = Unsqueeze(q#, axis)  t# = Concat<axis=0>(r#, r#)
      m# = ConstantOfShape<value=float[1] {#}>(t#)  k# = Trilu(m#)  h@ = MatMul(h#, k#))";
    for (char& letter : layer)
      letter = letter == '#' || letter == '@' ? static_cast<char>('0' + i + (letter == '@' ? 1 : 0)) : letter;
    nodes += layer;
  }
  const Slimmed slimmed = slimSoundly(withDims("(float[B,S] x) => (float[B,S] h3)", nodes), {}, {.allowEmpty = false});
  EXPECT_EQ(slimmed.count("Shape"), 1U);
  EXPECT_EQ(slimmed.count("Gather"), 1U);
  EXPECT_EQ(slimmed.count("Concat") + slimmed.count("Unsqueeze"), 0U);
}

TEST(CollapseShapes, DropsATensorThatIsOnlyMeasured) {
  expectRewrite(withDims("(float[B,S] x) => (int64[1] y)",
                         "wide = Concat<axis=1>(x, x)  e = Exp(wide)  p = Shape(e)  y = Gather(p, c1)", 15),
                {"Shape", "Mul"});
}

TEST(CollapseShapes, KeepsTruncatingDivisionOfNegativeNumbers) {
  slimSoundly(
      withDims("(float[B,S] x) => (int64[1] y)", "d = Sub(b, s)  h = Div(d, c2)  m = Mod(d, c4)  y = Add(h, m)"));
}

TEST(CollapseShapes, KeepsTheTypeOfInt32Dims) {
  expectRewrite(withDims("(float[B,S] x) => (int32[2] y)",
                         "b32 = Cast<to=6>(b)  s32 = Cast<to=6>(s)  y = Concat<axis=0>(s32, b32)"),
                {"Shape", "Gather", "Cast"});
}

TEST(CollapseShapes, ReadsADataDependentSizeFromItsTensor) {
  const Slimmed slimmed = slimSoundly(withDims("(int64[B,S] x) => (int64[2,K] n, int64[2] y)", R"(
      n = NonZero(x)  p = Shape(n)  k0 = Gather(p, one)  k = Unsqueeze(k0, axis)  y = Concat<axis=0>(k, k))"));
  EXPECT_EQ(slimmed.report.after.nodes, 3U);
}

TEST(CollapseShapes, RebuildsWhatASubgraphReads) {
  const Slimmed slimmed = slimSoundly(withDims("(float[B,S] x, bool c) => (int64[1] y)", R"(
      y = If(c) <then_branch = t () => (int64[1] u) { u = Add(s, c1) }, else_branch = e () => (int64[1] v) { v = Neg(s) }>)"));
  EXPECT_EQ(slimmed.count("Unsqueeze"), 0U);
}

TEST(KnownShapes, FoldAScaleFromAStaticDim) {
  expectRewrite(withDims("(float[B,S,16] x) => (float[B,S,16] y)",
                         "d = Gather(shape, rest)  f = Cast<to=1>(d)  r = Sqrt(f)  y = Div(x, r)"),
                {"Div"});
}

TEST(KnownShapes, InlineAnIfOnlyOnProof) {
  const auto with = [](const std::string& condition) {
    return withDims("(float[B,S] x) => (float[B,S] y)", "c = " + condition + R"(
        y = If(c) <then_branch = t () => (float[B,S] u) { u = Relu(x) }, else_branch = e () => (float[B,S] v) { v = Neg(x) }>)");
  };
  expectRewrite(with("Less(s0, zero)"), {"Neg"});
  EXPECT_EQ(slimSoundly(with("Greater(s0, zero)")).count("If"), 1U);
}

TEST(KnownShapes, AreNotReadOffAReductionThatTheRuntimeGetsWrong) {
  const std::string model = atOpset(17, R"(g (float[B,S,4] x, float[4,1] W) => (float[?,?,?] y) <int64[1] one = {1}> {
      m = ReduceMean<axes=[-1]>(x)  r = Cos(m)  d = Mul(x, r)  p = MatMul(d, W)  flat = Flatten<axis=2>(p)  e = Sin(flat)
      lead = Shape<end=2>(x)  target = Concat<axis=0>(lead, one)  y = Reshape<allowzero=1>(e, target) })");
  EXPECT_EQ(slimSoundly(model, {}, {.sizes = {{{"B", 0}, {"S", 2}}, {{"B", 2}, {"S", 3}}}}).count("ReduceMean"), 1U);
}

TEST(KnownShapes, SeeThroughTheTestForMinusOneBeforeExpand) {
  expectRewrite(withDims("(float[B,S] x, float[1,4] w) => (float[B,4] y)", R"(
      t = Concat<axis=0>(b, rest)  e = Equal(t, rest)  u = Where(e, c1, t)  y = Expand(w, u))"),
                {"Shape", "Gather", "Concat", "Expand"});
}

}  // namespace
}  // namespace onnxslim::test
