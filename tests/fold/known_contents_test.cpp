#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

TEST(FoldFill, CastsTheNumberIfTheTypeHoldsIt) {
  const auto cast = [](const std::string& number) {
    return atOpset(17, "g (float[N] x) => (int32[N] y) { s = Shape(x)  f = ConstantOfShape<value = float[1] {" +
                           number + "}>(s)  y = Cast<to = 6>(f) }");
  };
  expectRewrite(cast("-3"), {"Shape", "ConstantOfShape"});
  expectUnchanged(cast("2.5"));
}

TEST(FoldFill, ReducesALargeFillIfTheSumIsExact) {
  const auto summed = [](const std::string& number) {
    return atOpset(17,
                   "g (float[N] x) => (float[N] y) <int64[2] s = {300,200}> { f = ConstantOfShape<value = float[1] {" +
                       number + "}>(s)  r = ReduceSum<keepdims = 0>(f)  y = Add(x, r) }");
  };
  expectRewrite(summed("2"), {"Add"});
  expectDeclined(summed("0.1"), "fold-fill", "rounding");
}

TEST(FoldOptional, ReadsWhatWasWrapped) {
  expectRewrite(atOpset(18, R"(g (float[N] x) => (float[N] y) {
    o = Optional(x)  has = OptionalHasElement(o)  f = Cast<to = 1>(has)  v = OptionalGetElement(o)  y = Add(v, f) })"),
                {"Add"});
  expectRewrite(atOpset(18, R"(g (float[N] x) => (float[N] y) {
    o = Optional<type = float[1]>()  has = OptionalHasElement(o)  f = Cast<to = 1>(has)  y = Max(x, f) })"),
                {"Max"});
}

TEST(FoldSequence, SplitsByLengthsThatAreComputed) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N] a, float[M] b) => (float[M] y) <int64 one = {1}> {
    n = Shape(a)  m = Shape(b)  lengths = Concat<axis = 0>(n, m)  c = Concat<axis = 0>(a, b)  x = Sin(c)
    items = SplitToSequence(x, lengths)  y = SequenceAt(items, one) })"),
                                      {}, {.allowEmpty = false});
  EXPECT_EQ(slimmed.count("Split"), 1U);
  EXPECT_EQ(slimmed.count("SequenceAt"), 0U);
}

}  // namespace
}  // namespace onnxslim::test
