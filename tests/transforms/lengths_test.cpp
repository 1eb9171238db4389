// Changes to fixed dims that are no batch.
#include <fmt/format.h>

#include "fixture.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// A model whose input x has these dims, with further inputs, and one output y.
std::string exportAt(const std::string& dims, const std::string& inputs, const std::string& body) {
  return fmt::format(R"(<ir_version: 8, opset_import: ["" : 17, "custom" : 1]> g (float[{}] x{}) => (float[] y) {})",
                     dims, inputs.empty() ? "" : ", " + inputs, body);
}

Edits toShape(const std::string& dims) { return {.inputShapes = {parseInputShape("x:" + dims)}}; }

/// The result must give what a fresh export for `tried` gives. Returns the first note.
std::string expectResized(const std::string& from, const std::string& to, const std::string& tried,
                          const std::string& inputs, const std::string& body) {
  const TempDir folder;
  writeText(folder / "raw.onnx", exportAt(from, inputs, body));
  writeText(folder / "fresh.onnx", exportAt(tried, inputs, body));
  const Report report = slim(folder / "raw.onnx", folder / "new.onnx", {.edits = toShape(to)});
  EXPECT_EQ(report.warnings, std::vector<std::string>());
  std::mt19937 random(5);
  const auto feeds = randomInputs(dryRun(folder / "fresh.onnx", {}).before.inputs, {}, 2, random);
  const Tensor wanted = Session::ofFile(folder / "fresh.onnx").run(feeds, {"y"})[0][0];
  const Tensor got = Session::ofFile(folder / "new.onnx").run(feeds, {"y"})[0][0];
  EXPECT_EQ(got.dims(), wanted.dims());
  EXPECT_TRUE(std::ranges::equal(got.numbers(), wanted.numbers(), [](double a, double b) {
    return std::abs(a - b) < 1e-4;
  })) << body;
  return report.notes.at(0);
}

std::string refusalOf(const std::string& from, const std::string& to, const std::string& inputs,
                      const std::string& body) {
  const TempDir folder;
  writeText(folder / "raw.onnx", exportAt(from, inputs, body));
  try {
    slim(folder / "raw.onnx", folder / "new.onnx", {.edits = toShape(to)});
  } catch (const Error& error) {
    EXPECT_FALSE(std::filesystem::exists(folder / "new.onnx"));
    return error.what();
  }
  return "accepted " + body;
}

const std::string kPositions = R"(<int64 zero = {0}, int64 one = {1}, int64 axis = {AXIS}> {
    shape = Shape(x)  length = Gather(shape, axis)  positions = Range(zero, length, one)
    rows = Gather(Table, positions)  y = Add(x, rows) })";

std::string positionsAlong(const std::string& axis) {
  return std::string(kPositions).replace(kPositions.find("AXIS"), 4, axis);
}

TEST(Lengths, OfOneAreNotTakenForABatch) {
  EXPECT_TRUE(mentions(expectResized("B,1,3", "B,S,3", "2,5,3", "float[64,3] Table", positionsAlong("1")),
                       "Changed axis 1 of 'x' as a length"));
  expectResized("2,1,3", "2,5,3", "2,5,3", "float[64,3] Table", positionsAlong("1"));
  EXPECT_TRUE(mentions(expectResized("1,3", "S,3", "5,3", "float[64,3] Table", positionsAlong("0")),
                       "Changed axis 0 of 'x' as a length"));
  for (const std::string batch : {"1", "2"})
    expectResized(batch + ",1,3", batch + ",S,3", batch + ",4,3", "", "{ y = Softmax<axis=1>(x) }");
}

TEST(Lengths, AreTheStepsOfARecurrentLayer) {
  const std::string weights = "float[1,12,2] W, float[1,12,4] R";
  for (const char* from : {"1,1,2", "3,1,2"})
    expectResized(from, "T,1,2", "5,1,2", weights, "{ y = GRU<hidden_size=4>(x, W, R) }");
  expectResized("1,2", "T,2", "5,2", weights,
                "<int64[1] one = {1}> { u = Unsqueeze(x, one)  y = GRU<hidden_size=4>(u, W, R) }");
}

TEST(Lengths, MayLeadAnInputThatHasNoBatch) {
  expectResized("5,3", "N,3", "9,3", "", "{ y = ReduceMax<axes=[0]>(x) }");
  expectResized("4,6,2", "8,10,2", "8,10,2", "float[3,2,3,3] W", R"(<int64[1] zero = {0}> {
      t = Transpose<perm=[2,0,1]>(x)  u = Unsqueeze(t, zero)  y = Conv(u, W) })");
}

TEST(Lengths, ChangeInAGraphThatHoldsNoSize) {
  const std::string weights = "float[4,2,2,2] W";
  for (const char* tail : {
           "sizes = Constant<value_ints=[1,2,2,-1]>()  y = Reshape(c, sizes)",
           "t = Transpose<perm=[0,2,3,1]>(c)  sizes = Constant<value_ints=[-1,2]>()  y = Reshape(t, sizes)",
           "scales = Constant<value_floats=[1.0,1.0,2.0,2.0]>()  r = Resize(c, , scales)  y = Concat<axis=1>(r, x)",
           "sizes = Constant<value_ints=[1,4,7,7]>()  y = Resize(c, , , sizes)",
           "g = GlobalAveragePool(c)  y = Mul(c, g)",
           "one = Constant<value_ints=[1]>()  last = Constant<value_ints=[-1]>()  y = Slice(c, one, last, last)",
       }) {
    const std::string body = fmt::format("{{ c = Conv<strides=[2,2]>(x, W)  {} }}", tail);
    expectResized("1,2,8,12", "1,2,12,8", "1,2,12,8", weights, body);
  }
  expectResized("1,2,8,12", "N,2,H,W", "3,2,10,6", weights, "{ c = Conv<strides=[2,2]>(x, W)  y = Relu(c) }");
  expectResized("1,12", "1,20", "1,20", "", "<int64[3] frames = {1,-1,4}> { y = Reshape(x, frames) }");
}

TEST(Lengths, ChangeUpToTheEndOfATableOfPositions) {
  expectResized("1,8", "1,5", "1,5", "float[1,8] Table", R"(<int64[1] zero = {0}, int64[1] one = {1}> {
      length = Shape<start=1>(x)  rows = Slice(Table, zero, length, one)  y = Add(x, rows) })");
}

TEST(Lengths, KeepAGridIfAStrideRoundsTheChangeAway) {
  expectResized("1,2,8,12", "1,2,9,13", "1,2,9,13", "float[1,2,4,4] W, float[1,1,2,3] Grid",
                "{ c = Conv<strides=[4,4]>(x, W)  y = Add(c, Grid) }");
}

TEST(Lengths, AreRefusedWhereAConstantOfTheOldSizeStillFits) {
  struct Case {
    std::string tail;
    std::string cause;
  };
  const std::string flat = "row = Constant<value_ints=[1,2,-1]>()  f = Reshape(c, row)  ";
  const std::vector<Case> cases{
      {flat + "y = Add(f, Grid)", "has an operand that was made for the old size"},
      {flat + "y = Concat<axis=1>(f, Grid)", "has an operand that was made for the old size"},
      {"f = Flatten(c)  y = Gemm(f, Dense)", "has an operand that was made for the old size"},
      {"sizes = Constant<value_ints=[1,2,24]>()  y = Reshape(c, sizes)", "Reshape"},
      {flat + "sizes = Constant<value_ints=[1,2,-1,6]>()  y = Reshape(f, sizes)", "the old size in its target shape"},
      {"sizes = Constant<value_ints=[1,-1,4,6]>()  y = Reshape(c, sizes)", "the old size in its target shape"},
      {"sizes = Constant<value_ints=[-1,48]>()  y = Reshape(c, sizes)", "the old size in its target shape"},
      {"sizes = Constant<value_ints=[1,2,32,48]>()  y = Resize(c, , , sizes)", "gives a result of the old size"},
      {"g = GlobalMaxPool(c)  sizes = Constant<value_ints=[1,2,4,6]>()  y = Expand(g, sizes)",
       "a result of the old size"},
      {"y = AveragePool<kernel_shape=[4,1], strides=[4,1]>(c)", "has a window of the old size"},
      {"s = Constant<value_ints=[0]>()  e = Constant<value_ints=[4]>()  a = Constant<value_ints=[2]>()"
       "  y = Slice(c, s, e, a)",
       "picks positions that were counted for the old size"},
      {"last = Constant<value_int=3>()  y = Gather<axis=2>(c, last)", "picks positions"},
      {"a = Constant<value_ints=[2]>()  s = ReduceSum(c, a)  n = Constant<value_float=4.0>()  y = Div(s, n)",
       "computes with the old size as a number"},
      {"width = Constant<value_float=48.0>()  y = Div(c, width)", "computes with the old size as a number"},
      {flat + "i = ArgMax<axis=2>(f)  w = Constant<value_int=6>()  r = Div(i, w)  y = Cast<to=1>(r)", "as a number"},
  };
  for (const auto& [tail, cause] : cases) {
    const std::string refusal =
        refusalOf("1,3,32,48", "1,3,48,32", "float[2,3,8,8] W, float[1,2,24] Grid, float[48,5] Dense",
                  "{ c = Conv<strides=[8,8]>(x, W)  " + tail + " }");
    EXPECT_TRUE(mentions(refusal, "axis 2 of 'x' and axis 3 of 'x' cannot change"));
    EXPECT_TRUE(mentions(refusal, cause));
  }
}

TEST(Lengths, KeepUnevenPaddingOnlyIfTheStrideLeavesTheSameRest) {
  const std::string same = "{ y = Conv<strides=[2], pads=[0,1]>(x, W) }";
  expectResized("1,2,8", "1,2,12", "1,2,12", "float[2,2,3] W", same);
  EXPECT_TRUE(
      mentions(refusalOf("1,2,8", "1,2,9", "float[2,2,3] W", same), "has padding that was made for the old size"));
}

TEST(Lengths, AreRefusedForAnAdaptivePool) {
  expectResized("1,2,12", "1,2,20", "1,2,20", "", "{ y = AveragePool<kernel_shape=[2], strides=[2]>(x) }");
  EXPECT_TRUE(mentions(refusalOf("1,2,12", "1,2,24", "", "{ y = AveragePool<kernel_shape=[6], strides=[6]>(x) }"),
                       "has a window of the old size"));
}

TEST(Lengths, AreRefusedWhereAMaskOrAPositionWouldBroadcast) {
  EXPECT_TRUE(mentions(refusalOf("1,4,2", "1,1,2", "float[1,4,2] Positions", "{ y = Add(x, Positions) }"),
                       "made for the old size"));
  EXPECT_TRUE(mentions(refusalOf("B,1,2", "B,S,2", "", "<float[1,1,2] first = {1,2}> { y = Add(x, first) }"),
                       "the one position"));
  EXPECT_TRUE(mentions(refusalOf("1,1,2", "1,4,2", "", R"(<float[1,1] mask = {0}> {
      k = Transpose<perm=[0,2,1]>(x)  scores = MatMul(x, k)  masked = Add(scores, mask)  y = Softmax(masked) })"),
                       "the one position"));
  EXPECT_TRUE(mentions(refusalOf("B,1,4", "B,S,4", "", "<int64[4] heads = {-1,1,2,2}> { y = Reshape(x, heads) }"),
                       "its target shape"));
}

TEST(Lengths, AreRefusedForAnOutputOrALoopOfTheOldSize) {
  Subject anchors(atOpset(17, R"(g (float[1,3] x) => (float[1,3] y, float[3] anchors) {
      y = Relu(x)  anchors = Constant<value_floats=[0.5,1.5,2.5]>() })"));
  try {
    anchors.edit(toShape("1,6"));
    ADD_FAILURE() << "accepted";
  } catch (const Error& error) {
    EXPECT_TRUE(mentions(error.what(), "the output 'anchors' is a constant of the old size"));
  }
  EXPECT_TRUE(mentions(refusalOf("1,3", "1,6", "", R"(<int64 trips = {3}, bool go = {1}> {
      y = Loop(trips, go) <body = b (int64 i, bool c) => (bool d, float[1] step) {
        d = Identity(c)  step = Gather<axis=1>(x, i) }> })"),
                       "takes as many steps as the old size"));
}

TEST(Lengths, AreRefusedWhereNeitherShapesNorARunTell) {
  EXPECT_TRUE(mentions(refusalOf("1,3", "1,6", "", "{ y = custom.Op(x) }"), "may rely on the old size"));
}

}  // namespace
}  // namespace onnxslim::test
