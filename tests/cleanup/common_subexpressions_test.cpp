#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

constexpr const char* kRule = "merge-common-subexpression";

/// `nodes` make a and b from x and z.
std::string pairOf(const std::string& nodes) {
  return atOpset(17, "g (float[3,3] x, float[3,3] z, bool c) => (float[3,3] y) { " + nodes + "  y = PRelu(a, b) }");
}

std::string choice(const std::string& name, const std::string& op) {
  return name + " = If(c) <then_branch = t () => (float[3,3] p) { p = " + op +
         " }, else_branch = e () => (float[3,3] q) { q = Cos(x) }> ";
}

TEST(CommonSubexpressions, MergeChainsAndSwappedOperands) {
  expectRewrite(pairOf("p = Add(x, z)  q = Add(z, x)  a = Elu<alpha = 2.0>(p)  b = Elu<alpha = 2.0>(q)"),
                {"Add", "Elu", "PRelu"});
}

TEST(CommonSubexpressions, MergeReadersOfEqualConstants) {
  expectRewrite(
      pairOf("p = Constant<value = float {2}>()  q = Constant<value_float = 2.0>()  a = Add(x, p)  b = Add(x, q)"),
      {"Add", "PRelu"});
}

TEST(CommonSubexpressions, KeepOtherOrdersAndAttributes) {
  expectUnchanged(pairOf("a = Sub(x, z)  b = Sub(z, x)"));
  expectUnchanged(pairOf("a = MatMul(x, z)  b = MatMul(z, x)"));
  expectUnchanged(pairOf("a = Softmax<axis = 0>(x)  b = Softmax<axis = 1>(x)"));
  expectUnchanged(pairOf("a = Elu<alpha = 2.0>(x)  b = Elu(x)"));
}

TEST(CommonSubexpressions, KeepConstantsOfOtherTypesOrDims) {
  expectUnchanged(atOpset(17, R"(g (float[2,2] x, int32[2] n) => (float[2,2] a, float[2,2] b, float[2,2] c, int32[2] d)
      <float[2,1] column = {1, 2}, float[1,2] row = {1, 2}, float one = {1}, int32 bits = {1065353216}> {
      a = Add(x, column)  b = Add(x, row)  c = Add(x, one)  d = Add(n, bits) })"));
}

TEST(CommonSubexpressions, KeepAnotherNumberOfOutputs) {
  expectNoMatch(atOpset(13, R"(g (float[6] x) => (float[3] a, float[3] b, float[2] p, float[2] q, float[2] r) {
      a, b = Split(x)  p, q, r = Split(x) })"),
                kRule);
}

TEST(CommonSubexpressions, KeepRandomOperators) {
  expectUnchanged(pairOf("a = RandomNormalLike<seed = 1.0>(x)  b = RandomNormalLike<seed = 1.0>(x)"));
  expectNoMatch(
      pairOf(choice("a", "RandomUniformLike<seed = 1.0>(x)") + choice("b", "RandomUniformLike<seed = 1.0>(x)")), kRule);
}

TEST(CommonSubexpressions, KeepAQuantizePairForEachReader) {
  expectUnchanged(atOpset(17, R"(g (float[3] x) => (float[3] y) <float s = {0.5}> {
      p = QuantizeLinear(x, s)  q = QuantizeLinear(x, s)  a = DequantizeLinear(p, s)  b = DequantizeLinear(q, s)
      y = PRelu(a, b) })"));
}

TEST(CommonSubexpressions, CompareSubgraphsAndWhatTheyCapture) {
  expectRewrite(pairOf(choice("a", "Sin(x)") + choice("b", "Sin(x)")), {"If", "Sin", "Cos", "PRelu"});
  expectUnchanged(pairOf(choice("a", "Sin(x)") + choice("b", "Sin(z)")));
  expectUnchanged(pairOf(choice("a", "Sin(x)") + choice("b", "Exp(x)")));
}

TEST(CommonSubexpressions, NeverReachIntoABranch) {
  const Slimmed slimmed = slimSoundly(pairOf(choice("a", "Sin(x)") + "b = Sin(x)"));
  EXPECT_EQ(slimmed.count("If"), 1U);
  EXPECT_GE(slimmed.count("Sin"), 1U);
}

TEST(CommonSubexpressions, TellsManyFillsOfOneShapeApartByTheirValue) {
  std::string nodes;
  std::string fills;
  for (int i = 0; i < 24; ++i) {
    const std::string name = "f" + std::to_string(i);
    nodes += name + " = ConstantOfShape<value = float[1] {" + std::to_string(i % 12) + "}>(s)\n";
    fills += (i > 0 ? "," : "") + name;
  }
  const Slimmed slimmed = slimSoundly(atOpset(
      17, "g (float[N,2] x) => (float[?,2] y) { s = Shape(x) " + nodes + " y = Concat<axis = 0>(" + fills + ") }"));
  EXPECT_EQ(slimmed.count("ConstantOfShape"), 12U);
}

}  // namespace
}  // namespace onnxslim::test
