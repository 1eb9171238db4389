#include <algorithm>
#include <set>

#include "check/reference.hpp"
#include "io/reader.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// The tensors of each input, one for each set that the model ran.
using Feeds = std::map<std::string, std::vector<Tensor>>;

Feeds feedsFor(const std::string& graph, const std::vector<std::string>& given = {}) {
  const TempDir folder;
  writeText(folder / "model.onnx", atOpset(17, graph));
  Watch watch;
  const Reference reference(readModel(folder / "model.onnx").skeleton, {}, {given}, watch);
  Feeds feeds;
  for (const Sample& sample : reference.samples()) {
    if (sample.splitsNamesakes) continue;  // namesakes_test.cpp covers those
    for (const auto& [name, tensor] : sample.inputs) feeds[name].push_back(tensor);
  }
  return feeds;
}

std::set<double> numbersIn(const std::vector<Tensor>& tensors) {
  std::set<double> numbers;
  for (const Tensor& tensor : tensors) std::ranges::copy(tensor.numbers(), std::inserter(numbers, numbers.end()));
  return numbers;
}

std::set<int64_t> sizesOf(const std::vector<Tensor>& tensors, size_t axis) {
  std::set<int64_t> sizes;
  for (const Tensor& tensor : tensors) sizes.insert(tensor.dims()[axis]);
  return sizes;
}

TEST(Samples, IdsCoverTheSmallestTableThatTheyIndex) {
  Feeds feeds = feedsFor(R"(g (int32[B,S] a, float[50,4] Big, float[4,5] Small) => (float[B,S,4] y, float[4,B,S] z) {
      i = Cast<to = 7>(a)  y = Gather(Big, i)  z = Gather<axis = 1>(Small, i) })");
  EXPECT_EQ(numbersIn(feeds["a"]), (std::set<double>{0, 1, 2, 3, 4}));
  EXPECT_EQ(sizesOf(feeds["a"], 0), (std::set<int64_t>{1, 2, 3}));
  EXPECT_EQ(sizesOf(feeds["a"], 1), (std::set<int64_t>{1, 7, 12, 19}));
}

TEST(Samples, ADecoderGetsASingleTokenAndAMemoryOfAnotherLength) {
  Feeds feeds = feedsFor(R"(g (float[B,T,4] m, int64[B,S] a, float[9,4] Table) => (float[B,S,T] y) {
      e = Gather(Table, a)  t = Transpose<perm = [0, 2, 1]>(m)  y = MatMul(e, t) })");
  EXPECT_EQ(sizesOf(feeds["a"], 1), (std::set<int64_t>{1, 7, 12, 19}));
  EXPECT_EQ(sizesOf(feeds["m"], 1), (std::set<int64_t>{3, 9, 14, 21}));
}

TEST(Samples, MasksArePaddedOnEitherSide) {
  Feeds feeds =
      feedsFor("g (int64[B,S] a) => (float[B,S] y) <float one = {1}> { f = Cast<to = 1>(a)  y = Sub(one, f) }");
  EXPECT_EQ(numbersIn(feeds["a"]), (std::set<double>{0, 1}));
  EXPECT_TRUE(std::ranges::any_of(feeds["a"], [](const Tensor& mask) { return mask.numbers().front() == 0; }));
  EXPECT_TRUE(std::ranges::any_of(feeds["a"], [](const Tensor& mask) { return mask.numbers().back() == 0; }));
}

TEST(Samples, AMaskSpansTheCacheAndTheNewTokensHoweverItsDimsAreNamed) {
  for (const std::string inputs :
       {"bool[B,\"P + S\"] m, float[B,P] p, float[B,S] x", "bool[B,T] m, float[B,P] p, float[B,S] x",
        "bool[?,?] m, float[?,?] p, float[?,?] x", "bool[B,\"P + 1\"] m, float[B,P] p, float[B,S] x"}) {
    Feeds feeds = feedsFor("g (" + inputs +
                           ") => (float[?,?] y) <float z = {0}> { c = Concat<axis = 1>(p, x)  y = Where(m, c, z) }");
    ASSERT_EQ(feeds["m"].size(), 5U) << inputs;
    for (size_t i = 0; i < 5; ++i)
      EXPECT_EQ(feeds["m"][i].dims()[1], feeds["p"][i].dims()[1] + feeds["x"][i].dims()[1]) << inputs;
    EXPECT_TRUE(sizesOf(feeds["p"], 1).contains(0)) << inputs;
    EXPECT_GE(sizesOf(feeds["x"], 1).size(), 3U) << inputs;
  }
}

TEST(Samples, ImagesFitTheStrides) {
  Feeds feeds = feedsFor(R"(g (float[N,C,H,W] x, float[1,5,1,1] K) => (float[N,6,H,W] y) <float[4] s = {1, 1, 32, 32}> {
      d = Conv<strides = [32, 32]>(x, K)  u = Resize(d, , s)  y = Concat<axis = 1>(x, u) })");
  EXPECT_EQ(feeds["x"].size(), 5U);
  EXPECT_EQ(sizesOf(feeds["x"], 1), std::set<int64_t>{5});
  EXPECT_GE(sizesOf(feeds["x"], 2).size(), 3U);
}

TEST(Samples, ImagesFitATableOfPositions) {
  Feeds feeds = feedsFor(R"(g (float[N,3,H,W] x, float[2,3,10,10] K, float[1,2,50] Table) => (float[N,2,50] y)
      <int64[3] s = {0, 2, -1}> { c = Conv<strides = [10, 10]>(x, K)  r = Reshape(c, s)
      m = ReduceMean<axes = [2]>(r)  t = Concat<axis = 2>(m, r)  y = Add(t, Table) })");
  EXPECT_EQ(feeds["x"].size(), 6U);
  EXPECT_EQ(sizesOf(feeds["x"], 2), (std::set<int64_t>{70, 71}));
}

TEST(Samples, FlagsTakeBothValues) {
  Feeds feeds = feedsFor(R"(g (bool[1] f, float[N] x) => (float[N] y) {
      y = If(f) <then_branch = t () => (float[N] a) { a = Sin(x) }, else_branch = e () => (float[N] b) { b = Cos(x) }> })");
  EXPECT_EQ(numbersIn(feeds["f"]), (std::set<double>{0, 1}));
}

TEST(Samples, FloatsArePositiveWhereOthersGiveNan) {
  EXPECT_GT(*numbersIn(feedsFor("g (float[N,8] x) => (float[N,8] y) { y = Sqrt(x) }")["x"]).begin(), 0);
  EXPECT_LT(*numbersIn(feedsFor("g (float[N,8] x) => (float[N,8] y) { y = Relu(x) }")["x"]).begin(), 0);
}

TEST(Samples, AGivenShapeCarriesOverToTheOtherInputs) {
  for (const std::string dims : {"[B,S]", "[?,?]"}) {
    Feeds feeds =
        feedsFor("g (float" + dims + " a, float" + dims + " b) => (float[?,?] y) { y = Add(a, b) }", {"a:6,33"});
    for (const Tensor& tensor : feeds.at("b")) EXPECT_EQ(tensor.dims(), (Ints{6, 33})) << dims;
  }
}

TEST(Samples, AnInputTakesTheConstantsThatItIsComparedWith) {
  Feeds feeds = feedsFor(R"(g (int64 rate, int64 steps) => (bool y) <int64 wide = {16000}, int64 most = {500}> {
      a = Equal(rate, wide)  b = Greater(steps, most)  y = And(a, b) })");
  EXPECT_TRUE(numbersIn(feeds["rate"]).contains(16000));
  EXPECT_LT(*numbersIn(feeds["rate"]).begin(), 16000);
  EXPECT_TRUE(numbersIn(feeds["steps"]).contains(500));
  EXPECT_TRUE(numbersIn(feeds["steps"]).contains(501));
}

TEST(Samples, AWaveformIsLongerThanItsWindows) {
  Feeds feeds = feedsFor(R"(g (float[B,1,T] x, float[2,1,400] A, float[2,2,5] C) => (float[B,2,?] y) {
      frames = Conv<strides = [160]>(x, A)  y = Conv(frames, C) })");
  ASSERT_EQ(feeds["x"].size(), 5U);
  EXPECT_GE(*sizesOf(feeds["x"], 2).begin(), 400 + (4 * 160));
}

TEST(Samples, ManyDynamicAxesStayWithinTheBudgetAndStillVary) {
  Feeds feeds = feedsFor("g (float[A,B,C,D,E,F,G,H,I] x) => (float y) { y = ReduceMax<keepdims = 0>(x) }");
  for (const Tensor& tensor : feeds["x"]) EXPECT_LE(tensor.count(), 1 << 22);
  for (size_t axis = 0; axis < 9; ++axis) EXPECT_GE(sizesOf(feeds["x"], axis).size(), 2U) << axis;
}

TEST(Samples, AreTheSameEveryTime) {
  const std::string graph = "g (float[N,8] x) => (float[N,8] y) { y = Relu(x) }";
  EXPECT_TRUE(std::ranges::equal(feedsFor(graph).at("x"), feedsFor(graph).at("x"), identical));
}

}  // namespace
}  // namespace onnxslim::test
