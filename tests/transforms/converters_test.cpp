#include <onnx/defs/schema.h>

#include "fixture.hpp"
#include "target/profile.hpp"

namespace onnxslim::test {
namespace {

using Counts = std::map<std::string, uint64_t>;

const Options kNcnn{.target = Target::Ncnn};

Counts obstaclesOf(const Slimmed& slimmed) { return slimmed.report.obstacles.value().nodes; }

TEST(Converters, NameOnlyOperatorsAndRulesThatExist) {
  for (const Profile& profile : profiles()) {
    for (const std::string& rule : profile.onlyFusions)
      EXPECT_EQ(std::ranges::count(listRules(), rule, &RuleInfo::name), 1) << rule;
    for (const std::string& type : profile.takenOps) {
      if (type.find('.') != std::string::npos || type == "SimplifiedLayerNormalization") continue;
      EXPECT_NE(onnx::OpSchemaRegistry::Schema(type), nullptr) << profile.name << " " << type;
    }
  }
}

TEST(Converters, GetNoOperatorThatTheyLack) {
  for (const std::string body : {"s = Softplus(x)  t = Tanh(s)  y = Mul(x, t)", "y = Mish(x)"}) {
    const Slimmed slimmed = expectRewrite(atOpset(18, "g (float[N] x) => (float[N] y) { " + body + " }"),
                                          {"Softplus", "Tanh", "Mul"}, {.target = Target::Mnn});
    EXPECT_EQ(obstaclesOf(slimmed), Counts());
  }
}

TEST(Converters, AreToldWhatIsStillInTheWay) {
  const std::string text = atOpset(17, R"(g (float[1,3] x) => (int64[2,K] y)
      <int64[1] zero = {0}, int64[1] four = {4}, int64[1] one = {1}, int64[1] two = {2}> {
        even = Slice(x, zero, four, one, two)  y = NonZero(even) })");
  EXPECT_EQ(obstaclesOf(expectUnchanged(text, kNcnn)), (Counts{{"NonZero", 1}, {"Slice with a step above 1", 1}}));
  EXPECT_FALSE(expectUnchanged(text).report.obstacles);
}

TEST(Converters, NcnnGetsTransposesOfFourAxes) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[1,2,6,8] x) => (float[4,12,2] y)
      <int64[6] patches = {1,2,3,2,4,2}, int64[3] tokens = {4,12,2}> {
        p = Reshape(x, patches)  t = Transpose<perm=[0,3,5,2,4,1]>(p)  y = Reshape(t, tokens) })"),
                                      kNcnn);
  EXPECT_EQ(obstaclesOf(slimmed), Counts()) << slimmed.text;
  EXPECT_GT(slimmed.count("Transpose"), 1);
}

TEST(Converters, NcnnGetsSlicesWithoutSteps) {
  const Slimmed slimmed = slimSoundly(atOpset(13, R"(g (float[N,3,4,6] x) => (float[N,3,2,2] y)
      <int64[2] starts = {2,1}, int64[2] ends = {99,99}, int64[2] axes = {3,2}, int64[2] steps = {3,2}> {
        y = Slice(x, starts, ends, axes, steps) })"),
                                      kNcnn);
  EXPECT_EQ(obstaclesOf(slimmed), Counts()) << slimmed.text;
}

TEST(Converters, NcnnKeepsTheNodesThatPnnxFindsALayerBy) {
  const std::string recurrent = atOpset(14, R"(g (float[3,1,2] x, float[1,12,2] W, float[1,12,4] R) => (float[1,3,4] y)
      <int64[1] one = {1}> {
        all = GRU<hidden_size=4>(x, W, R)  steps = Squeeze(all, one)  y = Transpose<perm=[1,0,2]>(steps) })");
  EXPECT_EQ(slimSoundly(recurrent).count("Squeeze"), 0);
  expectUnchanged(recurrent, kNcnn);
  const Slimmed unshuffle = slimSoundly(atOpset(17, R"(g (float[1,3,4,6] x) => (float[1,12,2,3] y)
      <int64[6] blocks = {1,3,2,2,3,2}, int64[4] deep = {1,12,2,3}> {
        b = Reshape(x, blocks)  t = Transpose<perm=[0,1,3,5,2,4]>(b)  y = Reshape(t, deep) })"),
                                        kNcnn);
  EXPECT_EQ(unshuffle.count("Transpose"), 1);
  EXPECT_EQ(obstaclesOf(unshuffle), Counts());
}

TEST(Converters, OpenVinoGetsNoEmptyConstantAsALoopState) {
  const std::string text =
      atOpset(17, R"(g (float[1,2] x, int64 n) => (float[K,2] y) <int64[2] none = {0,2}, bool go = {1}> {
      empty = ConstantOfShape(none)
      y = Loop(n, go, empty) <body = b (int64 i, bool c, float[A,2] rows) => (bool d, float[B,2] more) {
        d = Identity(c)  more = Concat<axis=0>(rows, x) }> })");
  EXPECT_EQ(slimSoundly(text).count("ConstantOfShape"), 0);
  EXPECT_EQ(slimSoundly(text, {.target = Target::OpenVino}).count("ConstantOfShape"), 1);
}

TEST(Converters, OpenCvKeepsTheFirstStateOfAGru) {
  const std::string head = "g (float[3,1,2] x, float[1,3,2] W, float[1,3,1] R) => (float[3,1,1,1] y) ";
  const Options options{.target = Target::OpenCv};
  const std::string given = "<float[1,1,1] zero = {0}> { y = GRU<hidden_size=1>(x, W, R, , , zero) }";
  EXPECT_EQ(obstaclesOf(expectUnchanged(atOpset(14, head + given), options)), Counts());
  EXPECT_EQ(obstaclesOf(expectUnchanged(atOpset(14, head + "{ y = GRU<hidden_size=1>(x, W, R) }"), options)),
            (Counts{{"GRU without a first state", 1}}));
}

TEST(Converters, TractGetsNoDynamicValueInfo) {
  const std::string text = atOpset(17, "g (float[N] x) => (float[N] y) { inner = Relu(x)  y = Exp(inner) }");
  EXPECT_TRUE(mentions(slimSoundly(text).text, "] inner"));
  EXPECT_FALSE(mentions(slimSoundly(text, {.target = Target::Tract}).text, "] inner"));
}

}  // namespace
}  // namespace onnxslim::test
