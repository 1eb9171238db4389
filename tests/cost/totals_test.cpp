#include "cost/costs.hpp"
#include "onnxslim/error.hpp"

namespace onnxslim::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

const std::string kScores = R"(g (float[batch,seq,8] q, float[batch,8,seq] k) => (float y) { y = MatMul(q, k) })";

TEST(Totals, AreFormulasUntilDimsHaveSizes) {
  const CostReport open = costOf(kScores, {.localMemory = 1024});
  EXPECT_EQ(open.total.mac.formula, "8*batch*seq^2");
  EXPECT_EQ(open.trafficBytes.formula, "4*batch*seq^2 + 64*batch*seq");
  EXPECT_THAT(open.freeDims, ElementsAre("batch", "seq"));
  EXPECT_FALSE(open.localTraffic);
  EXPECT_THAT(open.notes, ElementsAre(HasSubstr("needs a size")));
  EXPECT_EQ(costOf(kScores, {.dims = {{"seq", 10}}}).total.mac.formula, "800*batch");
  EXPECT_EQ(costOf(kScores, {.dims = {{"seq", 10}, {"batch", 2}}}).total.mac, Count{1600});
  EXPECT_EQ(costOf(kScores, {.inputShapes = {{"q", {2, 10, 8}}}}).total.mac, Count{1600});
  EXPECT_THAT(costOf(kScores, {.dims = {{"sq", 1}}}).unusedNames, ElementsAre("sq"));
  EXPECT_THROW(costOf(kScores, {.inputShapes = {{"q", {2, 10}}}}), Error);
}

TEST(Totals, NameDimsThatHaveNone) {
  const std::string graph = "g (float[?] x) => (float y) { i = NonZero(x) y = Neg(i) }";
  EXPECT_EQ(costOf(graph).total.alu.formula, "i[1] + x[0]");
  EXPECT_EQ(costOf(graph, {.dims = {{"x[0]", 9}, {"i[1]", 4}}}).total.alu, Count{13});
}

TEST(Totals, FollowASizeThroughAFloatRange) {
  const std::string graph = R"(g (float[n] x) => (float y) <float zero = {0}, float two = {2}> {
      s = Size(x) f = Cast<to=1>(s) r = Range(zero, f, two) y = Exp(r) })";
  EXPECT_EQ(costOf(graph).total.expLog.formula, "floor((n + 1)/2)");
  EXPECT_EQ(costOf(graph, {.dims = {{"n", 9}}}).total.expLog, Count{5});
}

TEST(Totals, AddUpADimThatIsNamedAsASum) {
  const std::string graph = R"(g (float[past] p, float["past + 1"] x) => (float y) { y = Neg(x) })";
  EXPECT_EQ(costOf(graph, {.dims = {{"past", 9}}}).total.alu, Count{10});
}

TEST(Totals, SplitBytesAndLeaveViewsFree) {
  const CostReport cost =
      costOf("g (float[2,2,2] x, float[4,3] W) => (float y) { f = Flatten(x) m = MatMul(f, W) y = Mul(m, m) }");
  EXPECT_EQ(cost.nodes[0].cost.outputBytes, Count{0});
  EXPECT_EQ(cost.total.weightBytes, Count{48});
  EXPECT_EQ(cost.total.inputBytes, Count{32 + 24});
  EXPECT_EQ(cost.total.outputBytes, Count{24 + 24});
  EXPECT_EQ(cost.trafficBytes, Count{152});
  EXPECT_EQ(costOf("g (int4[5] x) => (int4 y) { y = Identity(x) }").trafficBytes, Count{3 + 3});
}

TEST(Totals, PeakHoldsWhatIsStillNeeded) {
  const std::string body = "{ a = Relu(x) b = Neg(a) c = Abs(b) y = Add(c, a) }";
  EXPECT_EQ(costOf("g (float[10] x) => (float y)" + body).peakActivationBytes, Count{120});
  EXPECT_EQ(costOf("g (float[n] x) => (float y)" + body).peakActivationBytes.formula, "12*n");
  const std::string either =
      "g (float[n] x, int64[1] i) => (float y) { s = ReduceSum(x) k = Constant<value_ints=[9]>() y = Tile(s, k) }";
  EXPECT_EQ(costOf(either).peakActivationBytes.formula, "max(4*n + 12, 40)");
}

TEST(Totals, ListOperatorsWithNoCostModel) {
  const CostReport cost = costOf("g (float[10] x) => (float y) { a = Relu(x) b = my.Relu(a) y = Neg(b) }");
  EXPECT_THAT(cost.unmodelled, ElementsAre(Pair("my.Relu", 1)));
  EXPECT_THAT(cost.unshaped, ElementsAre(Pair("Neg", 1)));
  EXPECT_EQ(cost.total.alu, (Count{10, "", true}));
  EXPECT_TRUE(cost.total.mac.partial);
  EXPECT_THAT(formatCostTable(cost), HasSubstr("No cost model, so their operations are missing: my.Relu (1)."));
}

TEST(Totals, SurviveFusedNodesThatLackOperands) {
  for (const std::string type : {"Attention", "MultiHeadAttention", "GroupQueryAttention", "EmbedLayerNormalization",
                                 "FusedConv", "FusedMatMul", "DynamicQuantizeLSTM"}) {
    const CostReport cost = costOf("g (float[3] x) => (float y) { y = com.microsoft." + type + "(x) }");
    EXPECT_TRUE(cost.trafficBytes.partial || !cost.trafficBytes.isNumber()) << type;
  }
}

TEST(ControlFlow, IfCountsTheTakenOrTheCostlierBranch) {
  const std::string branches = R"(y = If(c) <then_branch = t () => (float a) { a = Relu(x) },
                                             else_branch = e () => (float b) { b = MatMul(x, x) }> })";
  const CostReport open = costOf("g (float[4,4] x, bool c) => (float y) {" + branches);
  EXPECT_EQ(open.total.mac, Count{64});
  EXPECT_EQ(open.total.alu, Count{0});
  EXPECT_THAT(open.notes, ElementsAre(HasSubstr("'else'")));
  const CostReport known = costOf("g (float[4,4] x) => (float y) <bool c = {1}> {" + branches);
  EXPECT_EQ(known.total.mac, Count{0});
  EXPECT_EQ(known.total.alu, Count{16});
}

TEST(ControlFlow, ShapesAfterAnIfAreThoseOfTheCountedBranch) {
  const CostReport cost = costOf(R"(g (float[4,2] x, float[2,3] W, bool c) => (float y) {
      i = If(c) <then_branch = t () => (float a) { a = Relu(x) }, else_branch = e () => (float b) { b = MatMul(x, W) }>
      y = Exp(i) })");
  EXPECT_EQ(cost.total.expLog, Count{12});
}

TEST(ControlFlow, LoopCountsEachTrip) {
  const std::string loop = R"(y = Loop(n, , x) <body = b (int64 i, bool c, float[4,4] s) => (bool d, float[4,4] t) {
                                d = Identity(c) t = MatMul(s, x) }> })";
  const CostReport five = costOf("g (float[4,4] x) => (float y) <int64 n = {5}> {" + loop);
  EXPECT_EQ(five.total.mac, Count{320});
  EXPECT_FALSE(five.trafficBytes.partial);
  EXPECT_EQ(costOf("g (float[4,4] x, float[k] v) => (float y) { n = Size(v)" + loop).total.mac.formula, "64*k");
  const CostReport open = costOf("g (float[4,4] x, int64 n) => (float y) {" + loop);
  EXPECT_EQ(open.total.mac, (Count{64, "", true}));
  EXPECT_THAT(open.notes, ElementsAre(HasSubstr("one trip")));
}

TEST(ControlFlow, AListGrowsWithEachTrip) {
  const CostReport cost = costOf(R"(g (float[2,4] x) => (float y) <int64 n = {5}> {
      e = SequenceEmpty()
      l = Loop(n, , e) <body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
          d = Identity(c) t = SequenceInsert(s, x) }>
      a = ConcatFromSequence<axis=1, new_axis=1>(l) y = Exp(a) })");
  EXPECT_EQ(cost.total.expLog, Count{40});
}

TEST(ControlFlow, ScanAndCallsCountTheirBodies) {
  EXPECT_EQ(operationsOf(R"(g (float[6,4] x) => (float y) {
      y = Scan(x) <num_scan_inputs = 1, body = b (float[4] r) => (float[4] t) { t = Exp(r) }> })"),
            (Operations{0, 0, 24}));
  const CostReport called = costOf(R"(g (float[2,4] x, float[4,4] W) => (float y) { a = my.F(x, W) y = my.F(a, W) }
      <domain: "my", opset_import: ["" : 23]> F (p, q) => (r) { r = MatMul(p, q) })");
  EXPECT_EQ(called.total.mac, Count{64});
  EXPECT_EQ(called.total.weightBytes, Count{128});
  EXPECT_EQ(called.modelWeightBytes, Count{64});
}

}  // namespace
}  // namespace onnxslim::test
