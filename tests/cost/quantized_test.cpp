#include "costs.hpp"

namespace onnxslim::test {
namespace {

Cost costOfOperator(const CostReport& report, const std::string& op) {
  return std::ranges::find(report.operators, op, &OperatorCost::op)->cost;
}

std::string quantizedConv(const std::string& weight, const std::string& ending) {
  return R"(g (int8[1,2,4,4] x, float[2,2,1,1] W) => (int8[1,2,4,4] y)
      <float s = {0.5}, int8 z = {0}, int8[2,2,1,1] stored = {1, 2, 3, 4}> {
      a = DequantizeLinear(x, s, z) )" +
         weight + " c = Conv(a, w) " + ending + " }";
}

TEST(QuantizedCost, AConvBetweenPairsMovesIntegers) {
  for (const char* weight :
       {"w = DequantizeLinear(stored, s, z)", "q = QuantizeLinear(W, s, z)  w = DequantizeLinear(q, s, z)"}) {
    for (const char* ending : {"y = QuantizeLinear(c, s, z)", "r = Relu(c)  y = QuantizeLinear(r, s, z)"}) {
      const CostReport report = costOf(quantizedConv(weight, ending));
      const Cost conv = costOfOperator(report, "Conv");
      EXPECT_EQ(conv.mac.value, 64U);
      EXPECT_EQ(conv.weightBytes.value, 4U);
      EXPECT_EQ(conv.inputBytes.value, 32U);
      EXPECT_EQ(conv.outputBytes.value, 32U);
      EXPECT_EQ(costOfOperator(report, "DequantizeLinear").alu.value, 0U);
      EXPECT_EQ(costOfOperator(report, "DequantizeLinear").outputBytes.value, 0U);
      EXPECT_EQ(costOfOperator(report, "QuantizeLinear").inputBytes.value, 0U);
    }
  }
}

TEST(QuantizedCost, AFloatOperatorReadsIntegerWeightsAndWritesFloats) {
  const CostReport report =
      costOf(quantizedConv("w = DequantizeLinear(stored, s, z)", "e = Exp(c)  y = QuantizeLinear(e, s, z)"));
  EXPECT_EQ(costOfOperator(report, "Conv").weightBytes.value, 4U);
  EXPECT_EQ(costOfOperator(report, "Conv").outputBytes.value, 128U);
  EXPECT_GT(costOfOperator(report, "DequantizeLinear").alu.value, 0U);
  EXPECT_EQ(costOfOperator(report, "QuantizeLinear").inputBytes.value, 128U);
}

TEST(CostTable, StartsWithTheAdviceOnFreeDims) {
  EXPECT_THAT(formatCostTable(costOf("g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }")),
              testing::StartsWith("For numbers, give --dim NAME=SIZE for N."));
}

}  // namespace
}  // namespace onnxslim::test
