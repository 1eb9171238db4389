#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

bool states(const Slimmed& slimmed, const std::string& declaration) {
  return slimmed.text.find(declaration) != std::string::npos;
}

/// The mean over the batch of `t`, which an output with this declaration passes on unchanged.
std::string meanBesideOutput(const std::string& declaration, const std::string& source = "t = Tanh(x)") {
  return atOpset(17,
                 "g (float[N,4] x) => (" + declaration + " y, float[?] mean) <int64[1] first = {0}> {" + source + R"(
      y = Identity(t)  n = Shape<end = 1>(t)  count = Cast<to = 1>(n)
      sum = ReduceSum<keepdims = 0>(t, first)  mean = Div(sum, count) })");
}

TEST(StatedTypes, AStaleSizeOfAnOutputBecomesTheInputsName) {
  const Slimmed slimmed = expectRewrite(meanBesideOutput("float[1,4]"), {"Tanh", "Shape", "Cast", "ReduceSum", "Div"});
  EXPECT_TRUE(states(slimmed, "float[N,4] y")) << slimmed.text;
}

TEST(StatedTypes, ASizeThatDependsOnDataIsLeftOutWhereNodesReadIt) {
  const std::string rows =
      "m = ReduceMax<axes = [1], keepdims = 0>(x)  k = Greater(m, m)  t = Compress<axis = 0>(x, k)";
  const Slimmed slimmed = slimSoundly(meanBesideOutput("float[1,4]", rows));
  EXPECT_TRUE(states(slimmed, "float[?,4] y")) << slimmed.text;
}

TEST(StatedTypes, ASizeThatDependsOnDataStaysWhereNoNodeReadsIt) {
  const Slimmed slimmed = slimSoundly(atOpset(17, "g (float[N] x) => (int64[1,5] y) { y = NonZero(x) }"));
  EXPECT_TRUE(states(slimmed, "int64[1,5] y")) << slimmed.text;
}

TEST(StatedTypes, AnInputsNameIsNotLeftOnAnotherSize) {
  const Slimmed slimmed = slimSoundly(meanBesideOutput("float[N,4]", "t = Concat<axis = 0>(x, x)"));
  EXPECT_TRUE(states(slimmed, "float[unk__0,4] y")) << slimmed.text;
}

TEST(StatedTypes, OutputsOfEqualSizeKeepTheirName) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(
      g (float[P] a, float[P] b, float[S] x) => (float[total] c, float[total] d, float[?] y, float[?] z) {
      c = Concat<axis = 0>(a, x)  d = Concat<axis = 0>(b, x)  y = Sin(c)  z = Cos(d) })"),
                                      {}, {.sizes = {{{"P", 2}, {"S", 3}}}});
  EXPECT_TRUE(states(slimmed, "float[total] c, float[total] d")) << slimmed.text;
}

TEST(StatedTypes, ARankThatIsNotProvenStaysBehindAnIdentity) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x) => (float[4] y, int64[?] dims) {
      t = Squeeze(x)  y = Identity(t)  dims = Shape(t) })"));
  EXPECT_EQ(slimmed.count("Identity"), 1U);
}

TEST(StatedTypes, MinusOneOnAnOutputIsNoNumber) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,3,4] x) => (float[-1,-1] y) <int64[1] k = {12}> {
      n = Shape<end = 1>(x)  target = Concat<axis = 0>(n, k)  y = Reshape(x, target) })"));
  EXPECT_TRUE(states(slimmed, "float[?,?] y")) << slimmed.text;
}

TEST(StatedTypes, StalePortsOfSubgraphsAreCorrected) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x, bool c) => (float[?,4] y) {
      y = If(c) <then_branch = t () => (float[1,4] a) { a = Sin(x) },
                 else_branch = e () => (float[1,4] b) { b = Cos(x) }> })"));
  EXPECT_TRUE(states(slimmed, "float[N,4] a")) << slimmed.text;
}

TEST(StatedTypes, NoDimGetsAnInventedName) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x) => (float[rows,4] y) {
      a = Sin(x)  b = Concat<axis = 0>(a, x)  y = Cos(b) })"));
  EXPECT_TRUE(states(slimmed, "float[N,4] a")) << slimmed.text;
  EXPECT_TRUE(states(slimmed, "float[?,4] b")) << slimmed.text;
}

}  // namespace
}  // namespace onnxslim::test
