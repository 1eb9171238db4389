#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

TEST(InlineIf, TakesTheBranchOfAConstantCondition) {
  for (const auto& [condition, op] : {std::pair("1", "Sin"), std::pair("0", "Cos")}) {
    expectRewrite(atOpset(17, std::string("g (float[N] x) => (float[N] y) <bool c = {") + condition + R"(}> {
        y = If(c) <then_branch = t () => (float[N] a) { a = Sin(x) },
                   else_branch = e () => (float[N] b) { b = Cos(x) }> })"),
                  {op});
  }
}

TEST(InlineIf, TakesAConditionOnAStaticDim) {
  expectRewrite(atOpset(17, R"(g (float[N,3] x) => (float[N,3] y) <int64[1] three = {3}> {
      s = Shape<start = 1>(x)  c = Equal(s, three)
      y = If(c) <then_branch = t () => (float[N,3] a) { a = Sin(x) },
                 else_branch = e () => (float[N,3] b) { b = Cos(x) }> })"),
                {"Sin"});
}

TEST(InlineIf, RemovesABranchThatWouldNotLoadEvenWithoutFolding) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,3] x) => (float[N,3] y) <int64[1] one = {1}> {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)  w = Shape<start = 1>(r)  c = Equal(w, one)
      y = If(c) <then_branch = t () => (float[] a) { a = Squeeze(r, one) },
                 else_branch = e () => (float[] b) { b = Cos(r) }> })"),
                                      {.skip = {"constant_folding"}});
  EXPECT_EQ(slimmed.count("If"), 0U);
}

TEST(InlineIf, KeepsClashingNamesApart) {
  expectRewrite(atOpset(17, R"(g (float[N] x) => (float[N] y) <bool c = {1}> {
      p = If(c) <then_branch = t () => (float[N] a) <float k = {2}> { m = Add(x, k)  a = Sin(m) },
                 else_branch = e () => (float[N] a) { a = Cos(x) }>
      y = If(c) <then_branch = t () => (float[N] a) <float k = {3}> { m = Mul(p, k)  a = Exp(m) },
                 else_branch = e () => (float[N] a) { a = Cos(p) }> })"),
                {"Add", "Sin", "Mul", "Exp"});
}

TEST(InlineIf, TakesABranchWithoutWork) {
  expectRewrite(atOpset(17, R"(g (float[2] x) => (float[2] y, float[2] z) <bool c = {1}> {
      y, z = If(c) <then_branch = t () => (float[2] a, float[2] k) <float[2] k = {1, 2}> { a = Identity(x) },
                    else_branch = e () => (float[2] b, float[2] d) { b = Cos(x)  d = Sin(x) }> })"),
                {"Identity"});
}

TEST(Subgraphs, AreFoldedInsideWithOuterConstants) {
  expectRewrite(atOpset(17, R"(g (float[N,2] x, bool c, float[2] W) => (float[N,2] y) {
      y = If(c) <then_branch = t () => (float[N,2] a) { k = Exp(W)  a = Add(x, k) },
                 else_branch = e () => (float[N,2] b) { b = Mul(x, W) }> })"),
                {"If", "Add", "Mul"});
}

TEST(Subgraphs, AnUntypedOutputThatBecomesAConstantGetsItsType) {
  expectRewrite(atOpset(17, R"(g (float[2] x, bool c, float[2] W) => (float[2] y) {
      y = If(c) <then_branch = t () => (a) { a = Exp(W) }, else_branch = e () => (b) { b = Sin(x) }> })"),
                {"If", "Sin"});
}

TEST(Loops, AStateThatShadowsAWeightIsNoConstant) {
  expectUnchanged(atOpset(17, R"(g (float[2] x, int64 n) => (float[2] y) <float[2] s = {1, 1}> {
      z = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s) => (bool again, float[2] next) {
        again = Identity(go)  next = Sin(s) }>
      y = PRelu(z, s) })"),
                  {}, {.sizes = std::vector<Sizes>(6), .integerLimit = 4});
}

TEST(Loops, AStateThatGrowsHasNoConstantShape) {
  expectNoMatch(atOpset(17, R"(g (float[2] x) => (float[?] y, int64[?,1] sizes) <int64 n = {3}> {
      y, sizes = Loop(n, "", x) <body = b (int64 i, bool go, float[?] s) => (bool again, float[?] next, int64[1] size) {
        again = Identity(go)  next = Concat<axis = 0>(s, x)  size = Shape(s) }> })"),
                "fold-known-value", {.skip = {"unroll-loop"}});
}

TEST(Loops, FoldWhenConstantAndShort) {
  const auto loop = [](const std::string& trips) {
    return atOpset(17, "g (float[2] W, float[2] Step) => (float[2] y) <int64 n = {" + trips + R"(}> {
        y = Loop(n, "", W) <body = b (int64 i, bool go, float[2] s) => (bool again, float[2] next) {
          again = Not(go)  next = Add(s, Step) }> })");
  };
  expectRewrite(loop("5"), {});
  EXPECT_EQ(slimSoundly(loop("40000"), {}, {.sizes = {{}}}).count("Loop"), 1U);
}

TEST(Sequences, AreReadThrough) {
  expectRewrite(
      atOpset(17, R"(g (float[N] x, float[N] z) => (float[N] y, int64 n) <int64 first = {0}, int64 last = {-1}> {
      a = SequenceConstruct(x, x)  b = SequenceInsert(a, z)  c = SequenceErase(b, first)
      t = SequenceAt(c, last)  y = Sin(t)  n = SequenceLength(c) })"),
      {"Sin"});
  expectRewrite(atOpset(17, R"(g (float[N] x, float[N] z) => (float[?] y) {
      s = SequenceConstruct(x, z)  y = ConcatFromSequence<axis = 0>(s) })"),
                {"Concat"});
}

TEST(Sequences, ASplitKeepsItsShortLastPiece) {
  const Slimmed slimmed =
      slimSoundly(atOpset(17, R"(g (float[8,N] x) => (float[2,N] y) <int64 size = {3}, int64 last = {-1}> {
      s = SplitToSequence(x, size)  y = SequenceAt(s, last) })"));
  EXPECT_EQ(slimmed.report.after.nodes, 1U);
}

TEST(Sequences, AreReadThroughEditsThatPutAnItemBack) {
  expectRewrite(atOpset(17, R"(g (float[3,N] x) => (float[1,N] y) <int64 first = {0}, int64 last = {-1}> {
      s = SplitToSequence(x)  t = SequenceErase(s, first)
      a = SequenceAt(t, first)  u = SequenceInsert(t, a)  v = SequenceErase(u, first)
      b = SequenceAt(v, first)  c = SequenceAt(v, last)  w = SequenceErase(t, first)  d = SequenceAt(w, first)
      e = Sub(b, c)  y = Mul(e, d) })"),
                {"Split", "Sub", "Mul"});
}

TEST(Sequences, StayForAPositionThatIsComputed) {
  expectUnchanged(atOpset(17, R"(g (float[2] x, float[2] z, int64 i) => (float[2] y) {
      s = SequenceConstruct(x, z)  y = SequenceAt(s, i) })"));
}

}  // namespace
}  // namespace onnxslim::test
