#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// Two pairs with nodes from `a` to `b` between them. The second pair has these parameters.
std::string twoPairs(const std::string& between, const std::string& parameters, const std::string& after) {
  return atOpset(17, R"(g (float[2,3,4] x) => (float[?,?,?] y)
    <float s = {0.02}, float coarse = {0.05}, uint8 z = {128}, uint8 shifted = {20}> {
    q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  b = )" +
                         between + "(a)  r = QuantizeLinear(b, " + parameters + ")  c = DequantizeLinear(r, " +
                         parameters + ")  y = " + after + "(c) }");
}

TEST(RemoveRequantization, DropsARepeatedPair) {
  expectRewrite(twoPairs("Identity", "s, z", "Sin"), {"QuantizeLinear", "DequantizeLinear", "Sin"});
}

TEST(RemoveRequantization, LeavesAPairWithOtherParameters) {
  expectDeclined(twoPairs("Identity", "coarse, z", "Sin"), "remove-requantization", "may change");
  expectDeclined(twoPairs("Identity", "s, shifted", "Sin"), "remove-requantization", "may change");
}

TEST(RemoveRequantization, JoinsLayoutNodesAcrossAPairThatChangesNothing) {
  const std::string swap = "Transpose<perm = [0,2,1]>";
  const std::string turn = "Transpose<perm = [1,2,0]>";
  expectRewrite(twoPairs(swap, "s, z", turn), {"QuantizeLinear", "DequantizeLinear", "Transpose"});
  expectDeclined(twoPairs(swap, "coarse, z", turn), "remove-requantization", "may change");
}

TEST(QuantizedGroups, GetNoReaderOfAShapeInside) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[1,2,H,4] x, float[2,2,3,3] W) => (float[?,?,?,?] y)
    <float s = {0.02}, uint8 z = {128}, float half = {0.5}> {
    c = Conv<strides = [2,2]>(x, W)  r = Relu(c)  q = QuantizeLinear(r, s, z)  d = DequantizeLinear(q, s, z)
    n = Sin(d)  dims = Shape(n)  same = Abs(dims)  e = Expand(half, same)  y = Concat<axis = 1>(e, n) })"),
                                      {}, {.sizes = {{{"H", 5}}}});
  EXPECT_NE(slimmed.text.find("Shape (d)"), std::string::npos) << slimmed.text;
}

}  // namespace
}  // namespace onnxslim::test
