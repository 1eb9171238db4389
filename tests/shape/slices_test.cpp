#include <fmt/format.h>

#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

constexpr int64_t kEnd = INT64_MAX;

std::string slice(const std::string& to, const std::string& from, int64_t axis, int64_t start, int64_t end,
                  int64_t step = 1) {
  return fmt::format(
      "{0}_s = Constant<value_ints=[{3}]>() {0}_e = Constant<value_ints=[{4}]>() {0}_a = Constant<value_ints=[{2}]>() "
      "{0}_t = Constant<value_ints=[{5}]>() {0} = Slice({1}, {0}_s, {0}_e, {0}_a, {0}_t)\n",
      to, from, axis, start, end, step);
}

std::string sliceModel(const std::string& nodes) {
  return atOpset(14, "g (float[N,6] x) => (float[A,B] y) {" + nodes + "}");
}

TEST(MergeSlices, OnDifferentAxes) {
  expectRewrite(sliceModel(slice("a", "x", 0, 1, kEnd) + slice("y", "a", -1, -4, -1)), {"Slice"});
}

TEST(MergeSlices, OnOneAxisThatIsSpelledTwoWays) {
  expectRewrite(sliceModel(slice("a", "x", 1, 1, 6, 2) + slice("y", "a", -1, -2, kEnd)), {"Slice"});
}

TEST(MergeSlices, DeclinesBoundsFromTheEndOfADynamicAxis) {
  expectDeclined(sliceModel(slice("a", "x", 0, 0, 3) + slice("y", "a", 0, -2, kEnd)), "merge-slices",
                 "cannot be combined");
}

TEST(MergeSlices, AnyTwoKeepTheirResultAtAnySize) {
  std::mt19937 random(4);
  const Ints bounds{0, 1, 2, 3, 5, 9, -1, -2, -9, kEnd};
  const Ints steps{1, 1, 2, 3, -1};
  const auto any = [&](const Ints& numbers) { return numbers[random() % numbers.size()]; };
  Trials trials;
  for (int64_t size = 0; size < 11; ++size) trials.sizes.push_back({{"N", size}});
  for (int round = 0; round < 150; ++round) {
    const int64_t axis = round % 2;
    std::string nodes;
    for (const auto& [to, from] : {std::pair("a", "x"), std::pair("b", "a")}) {
      const Ints drawn{any(bounds), any(bounds), any(steps)};
      nodes += slice(to, from, axis, drawn[0], drawn[1], drawn[2]);
    }
    SCOPED_TRACE(nodes);
    slimSoundly(sliceModel(nodes + "y = Relu(b)"), {}, trials);
  }
}

TEST(MergeIntoSplit, SlicesThatPartitionAnAxis) {
  expectRewrite(sliceModel(slice("b", "x", 1, 3, kEnd) + slice("a", "x", -1, 0, -3) + "y = Sub(a, b)"),
                {"Split", "Sub"});
}

TEST(MergeIntoSplit, DeclinesGapsOverlapsAndStrides) {
  for (const std::string& second : {slice("b", "x", 1, 4, 6), slice("b", "x", 1, 1, 3), slice("b", "x", 1, 2, 6, 2)}) {
    expectRewrite(sliceModel(slice("a", "x", 1, 0, 2) + second + "y = Sub(a, b)"), {"Slice", "Slice", "Sub"});
  }
}

TEST(MergeIntoSplit, GathersOnlyWhereNoSqueezeIsAdded) {
  const std::string gathers = R"(g (float[N,2] x) => (float[] y) <int64 i = {0}, int64 j = {-1}, int64[1] axis = {1}>
      { a = Gather<axis=1>(x, i)  b = Gather<axis=1>(x, j) )";
  expectRewrite(atOpset(14, gathers + "u = Unsqueeze(a, axis)  v = Unsqueeze(b, axis)  y = Sub(u, v) }"),
                {"Split", "Sub"});
  expectUnchanged(atOpset(14, gathers + "y = Sub(a, b) }"));
}

TEST(FlattenConcat, OnTheSameAxisOnly) {
  expectRewrite(sliceModel("r = Relu(x)  c = Concat<axis=1>(x, r)  y = Concat<axis=-1>(r, c)"), {"Relu", "Concat"});
  expectUnchanged(
      sliceModel("r = Relu(x)  c = Concat<axis=1>(x, r)  d = Concat<axis=1>(r, x)  y = Concat<axis=0>(c, d)"));
}

TEST(FlattenConcat, DropsEmptyInputs) {
  expectRewrite(sliceModel(slice("e", "x", 1, 2, 2) + "c = Concat<axis=1>(e, x)  y = Relu(c)"), {"Relu"});
}

TEST(FlattenConcat, RejoinsPartsOnlyInOrder) {
  expectRewrite(sliceModel("a, b = Split<axis=1>(x)  c = Concat<axis=1>(a, b)  y = Relu(c)"), {"Relu"});
  expectUnchanged(sliceModel("a, b = Split<axis=1>(x)  y = Concat<axis=1>(b, a)"));
}

/// Defines the ranges `rows` and `columns` over the dims of x, and `grid`: all pairs of `first` and `second`.
std::string withGrid(const std::string& ports, const std::string& first, const std::string& second,
                     const std::string& nodes) {
  return atOpset(16, "g (float[B,T] x, " + ports + R"( <int64 zero = {0}, int64 one = {1}, int64[1] last = {-1}>
      { s = Shape(x)  b = Gather(s, zero)  t = Gather(s, one)  r = Range(zero, b, one)  rows = Unsqueeze(r, last)
        columns = Range(zero, t, one)  f = Expand()" +
                         first + ", s)  g = Expand(" + second + R"(, s)
        fu = Unsqueeze(f, last)  gu = Unsqueeze(g, last)  grid = Concat<axis=-1>(fu, gu) )" +
                         nodes + "}");
}

TEST(RemoveIndexGrid, AScatterOverEverythingIsItsUpdates) {
  const std::string ports = "float[B,T] z) => (float[B,T] y)";
  expectRewrite(withGrid(ports, "rows", "columns", "u = Neg(x)  y = ScatterND(x, grid, u)"), {"Neg"});
  expectNoMatch(withGrid(ports, "rows", "columns", "u = Add(x, z)  y = ScatterND<reduction=\"add\">(x, grid, u)"),
                "remove-index-grid");
  expectNoMatch(withGrid(ports, "columns", "rows", "u = Add(x, z)  y = ScatterND(x, grid, u)"), "remove-index-grid");
}

TEST(RemoveIndexGrid, AGatherOfABoxIsASlice) {
  const std::string ports = "float[B,9] z) => (float[B,T] y, float[B,U] proof)";
  const std::string proof =
      "target = Constant<value_ints=[0,-1]>()  n = Neg(x)  both = Concat<axis=1>(n, z)  proof = Reshape(both, target) ";
  const Slimmed slimmed = slimSoundly(withGrid(ports, "rows", "columns", proof + "y = GatherND(z, grid)"));
  EXPECT_EQ(slimmed.count("GatherND"), 0U);
  EXPECT_EQ(slimmed.count("Slice"), 1U);
}

TEST(RemoveIndexGrid, AFlatGatherOnlyWithTheRightRowLength) {
  const auto with = [](int width) {
    return withGrid("float[B,9] z) => (float[B,T] y, float[B,U] proof)", "rows", "columns",
                    fmt::format(R"(
        target = Constant<value_ints=[0,-1]>()  both = Concat<axis=1>(x, z)  proof = Reshape(both, target)
        width = Constant<value_int={}>()  flat = Reshape(z, last)  starts = Mul(rows, width)  at = Add(starts, columns)
        y = Gather(flat, at))",
                                width));
  };
  EXPECT_EQ(slimSoundly(with(9)).count("Range"), 0U);
  expectNoMatch(with(8), "remove-index-grid");
}

TEST(RemoveIndexGrid, PositionsReadTheFirstRowsOfATable) {
  const auto with = [](const std::string& positions) {
    return atOpset(15,
                   "g (float[S] x, float[4,3] Table) => (float[1,U,3] y) <int64[1,4] positions = {" + positions + R"(},
        int64[1] zero = {0}, int64[1] one = {1}> { s = Shape(x)  p = Slice(positions, zero, s, one)  y = Gather(Table, p)
        })");
  };
  const Trials trials{.sizes = {{{"S", 0}}, {{"S", 2}}, {{"S", 4}}, {{"S", 6}}}};
  slimSoundly(with("0,1,2,3"), {}, trials);
  expectUnchanged(with("0,1,3,2"), {}, trials);
}

}  // namespace
}  // namespace onnxslim::test
