#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

constexpr const char* kComputed =
    "both = Concat<axis=-1>(angles, angles)  c = Cos(both)  s = Sin(both)  cos = Unsqueeze(c, heads)  sin = "
    "Unsqueeze(s, heads)";
constexpr const char* kHalfTurn = "low, high = Split<axis=3>(x)  n = Neg(high)  turned = Concat<axis=3>(n, low)";

std::string rotation(const std::string& batch, const std::string& tables = kComputed,
                     const std::string& turn = kHalfTurn) {
  const std::string angles =
      batch == "B" ? "angles = MatMul(p, W) " : "all = MatMul(p, W)  angles = ReduceMax<axes=[0]>(all) ";
  return atOpset(17, R"(g (float[B,S,8] p, float[8,2] W) => (float[B,2,S,4] y)
      <int64[4] cut = {0,0,-1,4}, int64[1] heads = {1}, float[2,4] even = {1,2,1,2,3,4,3,4}, float[2,4] odd = {1,2,1,2,3,4,3,5}>
      { r = Reshape(p, cut)  x = Transpose<perm=[0,2,1,3]>(r) )" +
                         angles + tables + "\n" + turn + " a = Mul(x, cos)  b = Mul(sin, turned)  y = Add(b, a) }");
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
    return rotation("B", "places = ArgMax<axis=2, keepdims=0>(angles)  c = Gather(even, places)  g = Gather(" + table +
                             ", places)  s = Sin(g)  cos = Unsqueeze(c, heads)  sin = Unsqueeze(s, heads)");
  };
  EXPECT_EQ(slimSoundly(with("even"), kRuntime).count("RotaryEmbedding"), 1U);
  expectDeclined(with("odd"), "fuse-rotary", "the two halves of a table may differ", kRuntime);
}

TEST(FuseRotary, ExpandsTablesThatMayHaveOneRow) {
  const std::string text = atOpset(17, R"(g (float[B,2,3,4] x, float[1,T,2] angles) => (float[B,2,3,4] y)
      <int64[1] heads = {1}> { )" + std::string(kComputed) +
                                           "  " + kHalfTurn +
                                           "  a = Mul(x, cos)  b = Mul(sin, turned)  y = Add(b, a) }");
  const Trials trials{.sizes = {{{"B", 2}, {"T", 1}}, {{"B", 2}, {"T", 3}}}};
  EXPECT_EQ(slimSoundly(text, kOpset23, trials).count("RotaryEmbedding"), 1U);
  expectDeclined(text, "fuse-rotary", "differ from that of the tables", kRuntime, trials);
}

TEST(FuseRotary, DeclinesATurnTheOtherWay) {
  expectNoMatch(
      rotation("B", kComputed, "low, high = Split<axis=3>(x)  n = Neg(low)  turned = Concat<axis=3>(n, high)"),
      "fuse-rotary", kRuntime);
  expectNoMatch(
      rotation("B", kComputed, "low, high = Split<axis=3>(x)  n = Neg(low)  turned = Concat<axis=3>(high, n)"),
      "fuse-rotary", kOpset23);
}

/// Heads of 6, of which `turn` rotates the first 4 into `z`. The tables `c` and `s` have one number for each pair.
std::string partialRotation(const std::string& turn) {
  return atOpset(17, R"(g (float[B,S,12] p, float[12,2] W) => (float[B,2,S,6] y)
      <int64[4] cut = {0,0,-1,6}, int64[4] four = {0,0,0,4}, int64[1] c0 = {0}, int64[1] c1 = {1}, int64[1] c2 = {2},
       int64[1] c3 = {3}, int64[1] c4 = {4}, int64[1] c6 = {6}, int64[5] twice = {1,1,1,1,2},
       int64[5] wholeTwice = {1,1,1,2,1}>
      { r = Reshape(p, cut)  whole = Transpose<perm=[0,2,1,3]>(r)  x = Slice(whole, c0, c4, c3)
        rest = Slice(whole, c4, c6, c3)  angles = MatMul(p, W)  a4 = Unsqueeze(angles, c1)  c = Cos(a4)  s = Sin(a4) )" +
                         turn + " y = Concat<axis=3>(z, rest) }");
}

std::string interleavedTurn(const std::string& sines) {
  return R"(even = Slice(x, c0, c4, c3, c2)  odd = Slice(x, c1, c4, c3, c2)  n = Neg(odd)
      n5 = Unsqueeze(n, c4)  e5 = Unsqueeze(even, c4)  pairs = Concat<axis=4>(n5, e5)  turned = Reshape(pairs, four)
      c5 = Unsqueeze(c, c4)  cc = Concat<axis=4>(c5, c5)  cos = Reshape(cc, four)  s5 = Unsqueeze(s, c4) )" +
         sines + " sin = Reshape(ss, four)  a = Mul(x, cos)  b = Mul(turned, sin)  z = Add(a, b)";
}

TEST(FuseRotary, OnAPartOfEachHeadWithHalvesOrNeighborsAsPairs) {
  const std::string halves = "low = Slice(x, c0, c2, c3)  high = Slice(x, c2, c4, c3) ";
  for (const std::string& turn :
       {halves + R"(n = Neg(high)  turned = Concat<axis=3>(n, low)  cos = Concat<axis=3>(c, c)
            sin = Concat<axis=3>(s, s)  a = Mul(x, cos)  b = Mul(turned, sin)  z = Add(a, b))",
        halves + R"(lc = Mul(low, c)  hs = Mul(high, s)  hc = Mul(high, c)  ls = Mul(low, s)  first = Sub(lc, hs)
            second = Add(hc, ls)  z = Concat<axis=3>(first, second))",
        interleavedTurn("ss = Concat<axis=4>(s5, s5)"), interleavedTurn("ss = Tile(s5, twice)")}) {
    for (const Options& options : {kRuntime, kOpset23}) {
      const Slimmed slimmed = slimSoundly(partialRotation(turn), options);
      EXPECT_EQ(slimmed.count("RotaryEmbedding"), 1U) << formatNearMisses(slimmed.report) << slimmed.text;
      EXPECT_EQ(slimmed.count("Neg") + slimmed.count("Sub"), 0U);
    }
  }
}

TEST(FuseRotary, DeclinesNeighborsWithDifferentAngles) {
  for (const char* sines : {"ss = Concat<axis=4>(s5, c5)", "ss = Tile(s5, wholeTwice)"}) {
    expectDeclined(partialRotation(interleavedTurn(sines)), "fuse-rotary", "two neighbors in a table may differ",
                   {.target = Target::OnnxRuntime, .skip = {"choose-layout"}});
  }
}

}  // namespace
}  // namespace onnxslim::test
