#include <fmt/format.h>

#include <random>

#include "cost/costs.hpp"

namespace onnxslim::test {
namespace {

uint64_t trafficOf(const std::string& graph, uint64_t localMemory) {
  return costOf(graph, {.localMemory = localMemory}).localTraffic.value().bytes;
}

TEST(Traffic, FollowsTheExampleInTheManual) {
  const std::string graph = R"(g (float[1,8,32,32] x, float[8,8,3,3] W1, float[8,8,3,3] W2) => (float y) {
      a = Conv<pads=[1,1,1,1]>(x, W1)  b = Relu(a)  y = Conv<pads=[1,1,1,1]>(b, W2) })";
  EXPECT_EQ(costOf(graph).trafficBytes, Count{201'216});
  EXPECT_EQ(trafficOf(graph, 1023), 201'216);
  EXPECT_EQ(trafficOf(graph, 1024), 135'680);
  EXPECT_EQ(trafficOf(graph, 6399), 135'680);
  EXPECT_EQ(trafficOf(graph, 6400), 70'144);
  const CostReport cost = costOf(graph, {.localMemory = 1024});
  EXPECT_EQ(cost.nodes[0].chain, 1);
  EXPECT_EQ(cost.nodes[1].chain, 1);
  EXPECT_EQ(cost.nodes[2].chain, 0);
}

TEST(Traffic, NeighboursThatShareNothingSaveNothing) {
  EXPECT_EQ(trafficOf("g (float[8,8] a, float[8,8] b) => (float y, float z) { y = Relu(a) z = Relu(b) }", 1 << 20),
            4 * 256);
}

TEST(Traffic, AnOutputIsWrittenEvenInsideAChain) {
  EXPECT_EQ(trafficOf("g (float[8,8] x) => (float a, float y) { a = Relu(x) y = Neg(a) }", 32), 3 * 256);
}

TEST(Traffic, ATransposeNeedsAllThatItMoves) {
  const std::string graph = "g (float[2,8,8] x) => (float y) { a = Relu(x) y = Transpose<perm=[0,2,1]>(a) }";
  EXPECT_EQ(trafficOf(graph, 255), 4 * 512);
  EXPECT_EQ(trafficOf(graph, 256), 2 * 512);
}

TEST(Traffic, LargeWeightsStreamPastWholeActivations) {
  const std::string graph = "g (float[2,64] x, float[64,64] W) => (float y) { a = Relu(x) y = MatMul(a, W) }";
  EXPECT_EQ(trafficOf(graph, 511), 16'384 + 4 * 512);
  EXPECT_EQ(trafficOf(graph, 512), 16'384 + 2 * 512);
}

TEST(Traffic, ASkipConnectionWaitsForTheLongWay) {
  // Lines of 64 bytes: 3 of b, 1 of c, and 5 of a, which waits 2 lines for each pool.
  const std::string pooled = R"(g (float[1,1,16,16] x) => (float y) {
      a = Relu(x)  b = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)
      c = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(b)  y = Add(c, a) })";
  EXPECT_GT(trafficOf(pooled, 9 * 64 - 1), 2 * 1024);
  EXPECT_EQ(trafficOf(pooled, 9 * 64), 2 * 1024);
}

/// Layers on tensors of one shape, each of which reads any of the earlier ones.
std::string randomGraph(std::mt19937& random) {
  const std::array kLayers{
      "Relu(v{0})",         "Add(v{0}, v{1})",       "Conv<pads=[1,1,1,1]>(v{0}, W)",   "MatMul(v{0}, M)",
      "MatMul(v{0}, v{1})", "Softmax<axis=1>(v{0})", "Transpose<perm=[0,1,3,2]>(v{0})", "Identity(v{0})"};
  const size_t count = 1 + random() % 20;
  std::string body = "w = Conv(v0, W) m = MatMul(v0, M) ";
  for (size_t i = 1; i <= count; ++i) {
    const size_t near = i - 1 - random() % std::min<size_t>(i, 3);
    const size_t far = random() % i;
    body +=
        fmt::format("v{} = ", i) + fmt::format(fmt::runtime(kLayers.at(random() % kLayers.size())), near, far) + "\n";
  }
  return fmt::format("g (float[1,4,8,8] v0, float[4,4,3,3] W, float[8,8] M) => (float v{}, float w, float m) {{ {} }}",
                     count, body);
}

TEST(Traffic, NeverRisesWithMemoryOrFallsBelowTheInterface) {
  constexpr uint64_t kInterface = (576 + 256) + 1024 + (1024 + 576 + 1024);
  std::mt19937 random(8);
  for (int round = 0; round < 25; ++round) {
    const std::string graph = randomGraph(random);
    const CostReport cost = costOf(graph);
    ASSERT_EQ(cost.modelWeightBytes.value + cost.modelInputBytes.value + cost.modelOutputBytes.value, kInterface);
    uint64_t previous = cost.trafficBytes.value;
    EXPECT_EQ(trafficOf(graph, 0), previous);
    for (uint64_t memory = 16; memory < 20'000; memory += 1 + random() % memory) {
      const uint64_t traffic = trafficOf(graph, memory);
      ASSERT_LE(traffic, previous) << memory << " bytes for " << graph;
      ASSERT_GE(traffic, kInterface) << memory << " bytes for " << graph;
      previous = traffic;
    }
    EXPECT_LT(previous, cost.trafficBytes.value);
    for (const TrafficPoint& point : cost.trafficCurve) EXPECT_EQ(point.bytes, trafficOf(graph, point.localMemory));
  }
}

}  // namespace
}  // namespace onnxslim::test
