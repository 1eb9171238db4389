#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string model(const std::string& nodes, const std::string& outputs = "float[] y") {
  return atOpset(
      17, "g (float[N,2,4] x, float[N,2,4] z, float[4,4] W, float[4] C) => (" + outputs +
              ") <float three = {3}, float half = {0.5}, float minus = {-2}, float huge = {3e38}, float one = {1}> {" +
              nodes + "}");
}

TEST(AbsorbScale, MergesFactorsAcrossLayoutNodes) {
  expectRewrite(model("a = Mul(half, x)  t = Transpose(a)  y = Div(t, three)"), {"Mul", "Transpose"});
}

TEST(AbsorbScale, MergesTheFactorsOfBothSidesOfAProduct) {
  expectRewrite(model("a = Mul(x, half)  t = Transpose<perm=[0,2,1]>(z)  b = Mul(t, three)  y = MatMul(a, b)"),
                {"Transpose", "Mul", "MatMul"});
}

TEST(AbsorbScale, MovesIntoAWeightAndItsBias) {
  expectRewrite(model("m = MatMul(x, W)  a = Add(m, C)  y = Div(a, three)"), {"MatMul", "Add"});
  expectRewrite(model("a = Mul(x, three)  m = MatMul(a, W)  y = Add(m, C)"), {"MatMul", "Add"});
}

TEST(AbsorbScale, MovesIntoTheColumnsOfOnePart) {
  expectRewrite(model("m = MatMul(x, W)  a = Add(m, C)  p, q = Split<axis=2>(a)  s = Mul(q, three)  y = Max(p, s)"),
                {"MatMul", "Add", "Split", "Max"});
}

TEST(AbsorbScale, PassesReluOnlyIfPositive) {
  expectRewrite(model("m = MatMul(x, W)  r = Relu(m)  y = Mul(r, three)"), {"MatMul", "Relu"});
  expectUnchanged(model("m = MatMul(x, W)  r = Relu(m)  y = Mul(r, minus)"));
}

TEST(AbsorbScale, DeclinesWhatElseIsRead) {
  expectUnchanged(model("m = MatMul(x, W)  y = Mul(m, three)", "float[] y, float[] m"));
  expectUnchanged(model("m = MatMul(x, W)  a = Add(m, z)  y = Mul(a, three)"));
}

TEST(AbsorbScale, DeclinesADivisionOfTheNumberAndAnExtremeFactor) {
  expectUnchanged(model("m = MatMul(x, W)  y = Div(three, m)"));
  expectUnchanged(model("t = Tanh(x)  a = Mul(t, huge)  y = Mul(a, half)"));
}

TEST(AbsorbScale, DeclinesToStoreASharedWeightTwice) {
  expectUnchanged(atOpset(
      17,
      R"(g (float[N,1,80] x, float[N,1,80] z, float[80,80] W) => (float[N,1,80] y, float[N,1,80] v) <float three = {3}>
      { m = MatMul(x, W)  y = Mul(m, three)  v = MatMul(z, W) })"));
}

TEST(AbsorbScale, KeepsTheRoundingBeforeAStep) {
  // 1 / 41 * 41 is just below 1 in float32.
  expectUnchanged(atOpset(17, R"(g (int64[N] n) => (int64[M] y) <float c = {41}, int64[1] once = {2}>
      { f = Cast<to=1>(n)  d = Div(f, c)  m = Mul(d, c)  s = Concat<axis=0>(m, m)  t = Tile(s, once)  y = Cast<to=7>(t) })"),
                  {}, {.sizes = {{{"N", 500}}}, .integerLimit = 200});
}

TEST(AbsorbScale, KeepsTheRoundingBeforeADynamicQuantization) {
  expectUnchanged(model("m = MatMul(x, W)  d = Div(m, three)  p = Softmax(d)  q, y, zero = DynamicQuantizeLinear(p)"),
                  {}, {.allowEmpty = false});
}

TEST(AbsorbScale, LeavesGeluAsRuntimesKnowIt) {
  expectNoMatch(
      model(
          R"(root = Constant<value_float=1.4142135>()  d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  h = Mul(m, half)
      y = MatMul(h, W))"),
      "absorb-scale");
}

TEST(AbsorbScale, LeavesHardSwishAsConvertersKnowIt) {
  expectNoMatch(atOpset(11, R"(g (float[N,4] x, float[4,4] W) => (float[N,4] y)
      <float zero = {0}, float three = {3}, float six = {6}> {
      a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(x, c)  h = Div(m, six)  y = MatMul(h, W) })"),
                "absorb-scale");
}

std::string casts(const std::string& from, int via, int to, const std::string& result) {
  return atOpset(15, "g (" + from + "[N] x) => (" + result + "[N] y) { a = Cast<to=" + std::to_string(via) +
                         ">(x)  b = Cast<to=" + std::to_string(to) + ">(a)  y = Abs(b) }");
}

TEST(MergeCasts, OnlyThroughATypeThatLosesNothing) {
  expectRewrite(casts("float", 11, 1, "float"), {"Abs"});
  expectRewrite(casts("int32", 7, 1, "float"), {"Cast", "Abs"});
  expectUnchanged(casts("float", 7, 1, "float"));
  expectUnchanged(casts("float", 10, 1, "float"));
  expectUnchanged(casts("int64", 9, 7, "int64"), {}, {.integerLimit = 5});
}

TEST(MergeCasts, NoRuleBringsATruncationNextToATestForZero) {
  for (const char* between : {"f = Cast<to=11>(i)  j = Cast<to=3>(f)", "j = Cast<to=3>(s)", "j = Identity(i)"}) {
    const std::string nodes = std::string("i = Cast<to=3>(x)  s = Identity(i)  ") + between;
    EXPECT_GE(slimSoundly(atOpset(17, "g (float[N,16] x) => (bool[N,16] y) { " + nodes + "  y = Cast<to=9>(j) }"))
                  .report.after.nodes,
              3U);
  }
}

TEST(MergeCasts, KeepsATruncationApartFromATestForZero) {
  expectUnchanged(
      atOpset(15, "g (float[N,8] x) => (bool[N,8] y) { a = Cast<to=6>(x)  b = Cast<to=7>(a)  y = Cast<to=9>(b) }"));
}

TEST(ResolveCastLike, NoLongerNeedsTheOtherValue) {
  expectRewrite(atOpset(15, "g (int64[N] x, float[N] z) => (float[N] y) { e = Exp(z)  y = CastLike(x, e) }"), {"Cast"});
}

TEST(SimplifyWhere, SwapsBranchesInPlaceOfNot) {
  expectRewrite(atOpset(16, "g (bool[N] c, float[N] a, float[N] b) => (float[N] y) { n = Not(c)  y = Where(n, a, b) }"),
                {"Where"});
}

TEST(SimplifyWhere, SkipsABranchThatTheSameConditionRulesOut) {
  const auto with = [](const std::string& shape) {
    return atOpset(16, "g (bool[" + shape + R"(] c, float[3] a) => (float[3] y) <float p = {5}, float q = {7}>
        { w = Where(c, p, a)  y = Where(c, w, q) })");
  };
  EXPECT_EQ(slimSoundly(with("3")).count("Where"), 1U);
  expectUnchanged(with("1"));
}

TEST(SimplifyWhere, ReadsAnIntegerMaskDirectly) {
  const auto with = [](const std::string& type, const std::string& cast) {
    return atOpset(16, "g (" + type + R"([N,8] m) => (float[N,8] y) <float one = {1}, float fill = {-9}>
        { f = )" + cast + "(m)  d = Sub(one, f)  c = Cast<to=9>(d)  y = Where(c, fill, d) }");
  };
  expectRewrite(with("int64", "Cast<to=1>"), {"Equal", "Where"}, {}, {.integerLimit = 3});
  expectUnchanged(with("double", "Cast<to=1>"));
}

}  // namespace
}  // namespace onnxslim::test
