#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

constexpr const char* kComputed =
    "both = Concat<axis=-1>(angles, angles)  c = Cos(both)  s = Sin(both)  cos = Unsqueeze(c, heads)  sin = "
    "Unsqueeze(s, heads)";
constexpr const char* kHalfTurn = "low, high = Split<axis=3>(x)  n = Neg(high)  turned = Concat<axis=3>(n, low)";

std::string rotation(const std::string& batch, const std::string& tables = kComputed,
                     const std::string& turn = kHalfTurn) {
  return atOpset(17, "g (float[B,S,8] p, float[" + batch + R"(,S,2] angles, int64[B,S] places) => (float[B,2,S,4] y)
      <int64[4] cut = {0,0,-1,4}, int64[1] heads = {1}, float[2,4] even = {1,2,1,2,3,4,3,4}, float[2,4] odd = {1,2,1,2,3,4,3,5}>
      { r = Reshape(p, cut)  x = Transpose<perm=[0,2,1,3]>(r) )" +
                         tables + "\n" + turn + " a = Mul(x, cos)  b = Mul(sin, turned)  y = Add(b, a) }");
}

TEST(FuseRotary, WithTablesForEachSequenceOrForAll) {
  for (const Options& options : {kRuntime, kOpset23}) {
    for (const char* batch : {"B", "1"}) {
      const Slimmed slimmed = slimSoundly(rotation(batch), options);
      EXPECT_EQ(slimmed.count("RotaryEmbedding"), 1U);
      EXPECT_EQ(slimmed.count("Neg"), 0U);
    }
  }
}

TEST(FuseRotary, WithStoredTablesOnlyIfTheirHalvesAgree) {
  const auto with = [](const std::string& table) {
    return rotation("B", "c = Gather(even, places)  g = Gather(" + table +
                             ", places)  s = Sin(g)  cos = Unsqueeze(c, heads)  sin = Unsqueeze(s, heads)");
  };
  EXPECT_EQ(slimSoundly(with("even"), kRuntime).count("RotaryEmbedding"), 1U);
  expectDeclined(with("odd"), "fuse-rotary", "the two halves of a table may differ", kRuntime);
}

TEST(FuseRotary, DeclinesATurnTheOtherWay) {
  expectNoMatch(
      rotation("B", kComputed, "low, high = Split<axis=3>(x)  n = Neg(low)  turned = Concat<axis=3>(n, high)"),
      "fuse-rotary", kRuntime);
  expectNoMatch(
      rotation("B", kComputed, "low, high = Split<axis=3>(x)  n = Neg(low)  turned = Concat<axis=3>(high, n)"),
      "fuse-rotary", kOpset23);
}

}  // namespace
}  // namespace onnxslim::test
