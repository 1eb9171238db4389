#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fixture.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

constexpr int64_t kNewBatch = 6;

Options withShapes(const std::vector<std::string>& shapes) {
  Options options{.verifyPasses = true};
  for (const std::string& shape : shapes) options.edits.inputShapes.push_back(parseInputShape(shape));
  return options;
}

/// One of the parts with these dims that lie side by side in the tensor, or all of it if it has these dims itself.
Tensor partOf(const Tensor& whole, const Ints& dims, int64_t index) {
  if (whole.dims() == dims) return whole;
  const auto axis = std::ranges::mismatch(dims, whole.dims()).in1 - dims.begin();
  const int64_t run = elementCount(Ints(dims.begin() + axis, dims.end())).value();
  const int64_t stride = elementCount(Ints(whole.dims().begin() + axis, whole.dims().end())).value();
  const std::vector<double> all = whole.numbers();
  std::vector<double> numbers;
  for (int64_t start = index * run; start < std::ssize(all); start += stride)
    numbers.insert(numbers.end(), all.begin() + start, all.begin() + start + run);
  return Tensor::ofNumbers(whole.type(), dims, numbers);
}

Ints fixedDimsOf(const PortSummary& port) {
  Ints dims;
  for (const PortSummary::Axis& axis : port.shape.value()) dims.push_back(std::get<int64_t>(axis));
  return dims;
}

/// The result must give for each part of a larger batch what the original gives for that part alone.
void expectEachPartAlone(const Report& report, int64_t parts) {
  std::mt19937 random(3);
  const auto feeds = randomInputs(report.after.inputs, {{"N", kNewBatch}}, 2, random);
  std::vector<std::string> names;
  for (const PortSummary& output : report.before.outputs) names.push_back(output.name);
  const auto together = Session::ofFile(report.after.path).run(feeds, names);
  const Session original = Session::ofFile(report.before.path);
  for (int64_t index = 0; index < parts; ++index) {
    std::vector<NamedTensor> own = feeds;
    for (size_t i = 0; i < own.size(); ++i)
      own[i].tensor = partOf(own[i].tensor, fixedDimsOf(report.before.inputs[i]), index);
    const auto alone = original.run(own, names);
    for (size_t i = 0; i < names.size(); ++i) {
      ASSERT_EQ(together[i][0].count(), alone[i][0].count() * parts) << names[i];
      const std::vector<double> wanted = alone[i][0].numbers();
      const std::vector<double> got = partOf(together[i][0], alone[i][0].dims(), index).numbers();
      for (size_t k = 0; k < wanted.size(); ++k) ASSERT_NEAR(got.at(k), wanted[k], 1e-4) << names[i] << index;
    }
  }
}

/// Each shape has {} in place of the batch, which is tried as a name and as a number.
void expectRebatched(const std::string& text, const std::vector<std::string>& shapes, int64_t oldBatch = 1) {
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  for (const std::string& batch : {std::string("N"), std::to_string(kNewBatch)}) {
    std::vector<std::string> filled;
    for (const std::string& shape : shapes) filled.push_back(fmt::format(fmt::runtime(shape), batch));
    const Report report = slim(folder / "raw.onnx", folder / "new.onnx", withShapes(filled));
    SCOPED_TRACE(printModel(folder / "new.onnx"));
    EXPECT_EQ(report.warnings, std::vector<std::string>());
    EXPECT_EQ(checkerComplaint(folder / "new.onnx"), "");
    expectEachPartAlone(report, kNewBatch / oldBatch);
  }
}

/// The error, or else the notes.
std::string verdictOn(const std::string& graph, const std::string& shape) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(17, graph));
  try {
    const Report report = slim(folder / "raw.onnx", folder / "new.onnx", withShapes({shape}));
    EXPECT_EQ(report.warnings, std::vector<std::string>());
    return fmt::format("note: {}", fmt::join(report.notes, " "));
  } catch (const Error& error) {
    EXPECT_FALSE(std::filesystem::exists(folder / "new.onnx"));
    return std::string("error: ") + error.what();
  }
}

TEST(Rebatch, RewritesTheTargetsOfADetectionHead) {
  expectRebatched(atOpset(17, R"(g (float[1,3,2,2] x, float[4,3,1,1] W, float[1,4,16] Anchors) => (float[1,4,16] y)
      <int64[4] sizes = {1,4,4,4}, int64[3] flat = {1,4,-1}> {
        c = Conv(x, W)  r = Resize(c, , , sizes)  f = Reshape(r, flat)  y = Add(f, Anchors) })"),
                  {"x:{},3,2,2"});
}

TEST(Rebatch, RepeatsAClassTokenAndFollowsMergedHeads) {
  expectRebatched(atOpset(17, R"(g (float[1,2,4] x, float[1,1,4] Token) => (float[1,3,4] y)
      <int64[3] heads = {3,2,2}, int64[3] merged = {1,3,4}> {
        all = Concat<axis=1>(Token, x)  split = Reshape(all, heads)
        q = Transpose<perm=[1,0,2]>(split)  k = Transpose<perm=[1,2,0]>(split)
        scores = MatMul(q, k)  weights = Softmax(scores)  mixed = MatMul(weights, q)
        back = Transpose<perm=[1,0,2]>(mixed)  y = Reshape(back, merged) })"),
                  {"x:{},2,4"});
}

TEST(Rebatch, FollowsWindowsThatAreMergedWithTheBatch) {
  expectRebatched(atOpset(17, R"(g (float[1,6,2] x, float[3,2,2] Mask) => (float[1,12] y)
      <int64[3] windows = {3,2,2}, int64[2] flat = {1,12}> {
        w = Reshape(x, windows)  masked = Add(w, Mask)  s = Softmax<axis=1>(masked)  y = Reshape(s, flat) })"),
                  {"x:{},6,2"});
}

TEST(Rebatch, GrowsTheStateOfARecurrentLayer) {
  expectRebatched(atOpset(14, R"(g (float[3,1,2] x, float[1,12,2] W, float[1,12,4] R, float[1,1,4] H)
      => (float[3,1,4] y, float[1,1,4] last) <int64[1] one = {1}> {
        all, last = GRU<hidden_size=4>(x, W, R, , , H)  y = Squeeze(all, one) })"),
                  {"x:3,{},2"});
}

TEST(Rebatch, FollowsSeveralInputsAndAnExpandedMask) {
  expectRebatched(atOpset(17, R"(g (int64[1,3] ids, float[1,3] mask, float[2,3] Table) => (float[1,3,3] y)
      <int64[3] full = {1,3,3}, int64[1] one = {1}> {
        rows = Gather(Table, ids)  wide = Unsqueeze(mask, one)  square = Expand(wide, full)  y = Mul(rows, square) })"),
                  {"ids:{},3", "mask:{},3"});
}

TEST(Rebatch, FollowsSizesThatAreReadOffTheInput) {
  expectRebatched(atOpset(13, R"(g (float[1,2,3] x) => (float[1,6] y) <int64[1] zero = {0}, int64[1] rest = {-1}> {
        shape = Shape(x)  batch = Gather(shape, zero)  target = Concat<axis=0>(batch, rest)  y = Reshape(x, target) })"),
                  {"x:{},2,3"});
}

TEST(Rebatch, LetsEachSamplePickItsOwnRows) {
  expectRebatched(atOpset(17, R"(g (float[1,4,2] x, int64[1,3] picks) => (float[1,3,2] y) <int64[2] rows = {4,2}> {
        flat = Reshape(x, rows)  y = Gather(flat, picks) })"),
                  {"x:{},4,2", "picks:{},3"});
}

TEST(Rebatch, StartsFromALargerBatch) {
  expectRebatched(atOpset(17, R"(g (float[2,3,2] x, float[2,2] W) => (float[2,6] y)
      <int64[2] rows = {6,2}, int64[2] flat = {2,6}, float[2,6] bias = {1,2,3,4,5,6,1,2,3,4,5,6}> {
        r = Reshape(x, rows)  p = MatMul(r, W)  f = Reshape(p, flat)  y = Add(f, bias) })"),
                  {"x:{},3,2"}, 2);
}

TEST(Rebatch, RefusesAConstantThatDiffersFromSampleToSample) {
  const std::string graph = "g (float[2,3] x, float[2,3] Bias) => (float[2,3] y) { y = Add(x, Bias) }";
  EXPECT_TRUE(mentions(verdictOn(graph, "x:4,3"), "the new shapes do not fit Add"));
  EXPECT_TRUE(mentions(verdictOn(graph, "x:N,3"), "error: "));
}

/// Learned queries for a batch of 2 attend to each other, and then meet the input.
std::string withQueries(const std::string& queries) {
  return R"(g (float[2,4,3] x, float[1,2,4] Queries, float[2,1,4] Own, float[4,4] W) => (float[2,2,3] y)
      <int64[3] samples = {2,1,1}, int64[3] rows = {1,2,1}> { )" +
         queries + R"( q = MatMul(all, W)  k = Transpose<perm=[0,2,1]>(q)  scores = MatMul(q, k)
        weights = Softmax(scores)  mixed = Einsum<equation="...ij,...jk">(weights, q)  y = MatMul(mixed, x) })";
}

TEST(Rebatch, RepeatsAComputedConstantThatAllSamplesShare) {
  expectRebatched(atOpset(17, withQueries("all = Tile(Queries, samples)")), {"x:{},4,3"}, 2);
}

TEST(Rebatch, RefusesAComputedConstantThatDiffersFromSampleToSample) {
  for (const char* queries : {"all = Tile(Own, rows)", "t = Tile(Queries, samples)  all = RandomNormalLike(t)",
                              "t = Tile(Queries, samples)  axis = Constant<value_int=0>()  all = CumSum(t, axis)"})
    EXPECT_TRUE(mentions(verdictOn(withQueries(queries), "x:N,4,3"), "differs from sample to sample")) << queries;
}

TEST(Rebatch, FollowsARotaryEmbeddingThatWasSlimmedAtABatchOfOne) {
  const TempDir folder;
  for (const std::string positions : {"given = Cast<to=1>(ids)", "given = Constant<value=float[1,3] {0,1,2}>()"}) {
    writeText(folder / "raw.onnx",
              atOpset(17, R"(g (float[B,3,8] p, int64[B,3] ids, float[1,2,1] Frequencies) => (float[B,2,3,4] y)
        <int64[4] cut = {0,0,2,4}, int64[1] one = {1}> { )" +
                              positions + R"(
          row = Unsqueeze(given, one)  outer = MatMul(Frequencies, row)  angles = Transpose<perm=[0,2,1]>(outer)
          both = Concat<axis=-1>(angles, angles)  c = Cos(both)  s = Sin(both)
          cos = Unsqueeze(c, one)  sin = Unsqueeze(s, one)  r = Reshape(p, cut)  x = Transpose<perm=[0,2,1,3]>(r)
          low, high = Split<axis=3>(x)  n = Neg(high)  turned = Concat<axis=3>(n, low)
          a = Mul(x, cos)  b = Mul(sin, turned)  y = Add(b, a) })"));
    for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
      Options frozen = withShapes({"p:1,3,8", "ids:1,3"});
      frozen.target = target;
      const Report first = slim(folder / "raw.onnx", folder / "frozen.onnx", frozen);
      EXPECT_EQ(first.after.ops.contains("RotaryEmbedding"), target == Target::OnnxRuntime);
      expectEachPartAlone(slim(folder / "frozen.onnx", folder / "new.onnx", withShapes({"p:N,3,8", "ids:N,3"})),
                          kNewBatch);
    }
  }
}

TEST(Rebatch, NamesTheAxesThatItFollowed) {
  const std::string graph = R"(g (float[3,1,2] x, float[1,12,2] W, float[1,12,4] R) => (float[3,1,1,4] y) {
      y = GRU<hidden_size=4>(x, W, R) })";
  EXPECT_TRUE(mentions(verdictOn(graph, "x:3,N,2"), "note: Followed the batch on axis 1 of 'x'"));
  const std::string both = verdictOn(graph, "x:T,N,2");
  EXPECT_TRUE(mentions(both, "note: Followed the batch on axis 1 of 'x'"));
  EXPECT_TRUE(mentions(both, "Changed axis 0 of 'x' as a length"));
}

TEST(Rebatch, RefusesAReshapeThatWouldHideTheBatch) {
  const std::string graph = R"(g (float[B,2,3] x) => (float[B,6] y) <int64[2] flat = {B,-1}> {
      s = Softmax<axis=0>(x)  y = Reshape(s, flat) })";
  const auto withBatch = [&](char size) {
    std::string text = graph;
    std::ranges::replace(text, 'B', size);
    return text;
  };
  EXPECT_TRUE(mentions(verdictOn(withBatch('1'), "x:4,2,3"), "cannot be followed through Softmax"));
  EXPECT_TRUE(mentions(verdictOn(withBatch('2'), "x:4,2,3"), "has the old size in its target shape"));
}

TEST(Rebatch, RefusesANodeThatMixesSamples) {
  const std::string start = "error: cannot edit";
  for (const auto& [body, cause] : std::map<std::string, std::string>{
           {"y = Softmax<axis=0>(x)", "through Softmax"},
           {"m = ReduceMax<keepdims=0>(x)  y = Div(x, m)", "it reduces all axes"},
           // Ordinary inputs stay below the limit, so no run would show that this mixes.
           {"m = ReduceMax<axes=[0]>(x)  limit = Constant<value_float=1e6>()  k = Max(m, limit)  y = Div(x, k)",
            "through ReduceMax"}}) {
    for (const char* shape : {"x:N,3", "x:4,3"}) {
      const std::string verdict = verdictOn("g (float[1,3] x) => (float[1,3] y) { " + body + " }", shape);
      EXPECT_TRUE(verdict.starts_with(start)) << verdict;
      EXPECT_TRUE(mentions(verdict, "the batch on axis 0 of 'x' cannot be followed"));
      EXPECT_TRUE(mentions(verdict, cause));
    }
  }
  const std::string pairs = "g (float[2,3] x) => (float[2,3] y) { m = ReduceMax<keepdims=0>(x)  y = Div(x, m) }";
  EXPECT_TRUE(mentions(verdictOn(pairs, "x:N,3"), "it reduces all axes"));
}

TEST(Rebatch, LeavesAGraphThatKeepsSamplesSeparateByItself) {
  const std::string loop = R"(g (float[1,3] x) => (float[1,3] y) <int64 trips = {2}, bool go = {1}> {
      y = Loop(trips, go, x) <body = b (int64 i, bool c, float[?,3] s) => (bool d, float[?,3] t) {
        d = Identity(c)  t = Softmax<axis=AXIS>(s) }> })";
  const auto along = [&](const char* axis) { return std::string(loop).replace(loop.find("AXIS"), 4, axis); };
  expectRebatched(atOpset(17, along("1")), {"x:{},3"});
  EXPECT_TRUE(mentions(verdictOn(along("0"), "x:N,3"), "cannot be followed through Loop"));
}

TEST(Rebatch, PutsSamplesOneAfterTheOtherInAnOutputWithoutABatchAxis) {
  for (const char* row : {"4", "1"}) {
    expectRebatched(atOpset(17, fmt::format(R"(g (float[1,4,2,3] x) => (float[K,{0}] y) <int64[2] rows = {{-1,{0}}}> {{
        t = Transpose<perm=[2,3,0,1]>(x)  y = Reshape(t, rows) }})",
                                            row)),
                    {"x:{},4,2,3"});
  }
  expectRebatched(atOpset(17, R"(g (float[1,1,2,3] x) => (float[6,1] y) <int64[2] column = {-1,1}> {
      t = Transpose<perm=[2,3,0,1]>(x)  y = Reshape(t, column) })"),
                  {"x:{},1,2,3"});
  expectRebatched(atOpset(17, "g (float[1,3] x) => (float[2,3] y) { n = Neg(x)  y = Concat<axis=0>(x, n) }"),
                  {"x:{},3"});
}

TEST(Rebatch, LetsPositionsIndexTheSamples) {
  expectRebatched(atOpset(17, R"(g (float[1,4,2] x, int64[1] pick) => (float[1,2] y)
      <int64 zero = {0}, int64 one = {1}, int64 four = {4}, int64[2] rows = {4,2}> {
        shape = Shape(x)  batch = Gather(shape, zero)  samples = Range(zero, batch, one)  starts = Mul(samples, four)
        at = Add(starts, pick)  flat = Reshape(x, rows)  y = Gather(flat, at) })"),
                  {"x:{},4,2", "pick:{}"});
}

TEST(Rebatch, TellsTheBatchFromAnotherDimOfOne) {
  expectRebatched(atOpset(17, R"(g (float[1,1,2] x, float[4,2] Table) => (float[1,2] y)
      <int64 zero = {0}, int64 one = {1}, int64[2] flat = {1,2}> {
        shape = Shape(x)  length = Gather(shape, one)  positions = Range(zero, length, one)
        rows = Gather(Table, positions)  sum = Add(x, rows)  y = Reshape(sum, flat) })"),
                  {"x:{},1,2"});
}

TEST(Rebatch, JoinsABatchThatIsDynamicAlready) {
  const std::string graph = "g (float[1,3] x, float[B,3] other) => (float[B,3] y) { y = Add(x, other) }";
  Subject subject(atOpset(17, graph));
  subject.edit({.inputShapes = {{"x", {"B", 3}}}});
  EXPECT_EQ(subject.inputs(), "x float32[B,3]; other float32[B,3]");
  const Tensor rows = Tensor::ofNumbers(DataType::Float, {2, 3}, std::vector<double>{1, 2, 3, 4, 5, 6});
  EXPECT_EQ(Session::ofFile(subject.write()).run({{"x", rows}, {"other", rows}}, {"y"})[0][0].numbers(),
            (std::vector<double>{2, 4, 6, 8, 10, 12}));
  const std::string fixed = "g (float[1,3] x, float[4,3] other) => (float[4,3] y) { y = Add(x, other) }";
  EXPECT_TRUE(mentions(verdictOn(fixed, "x:4,3"), "it meets the first axis of 'other'"));
}

TEST(ShapeFit, NamesTheNodeThatCannotTakeAShape) {
  const std::string conv = "g (float[N,C,H,H] x, float[4,3,1,1] W) => (float[N,4,H,H] y) { y = Conv(x, W) }";
  EXPECT_TRUE(mentions(verdictOn(conv, "x:1,64,8,8"), "the new shapes do not fit Conv"));
  const std::string reshape = "g (float[1,4,4] x) => (float[1,16] y) <int64[2] flat = {1,16}> { y = Reshape(x, flat) }";
  EXPECT_TRUE(mentions(verdictOn(reshape, "x:1,4,8"), "the new shapes do not fit Reshape"));
}

TEST(ShapeFit, RunsTheModelWhereNothingIsProven) {
  const std::string pick = "g (float[1,2,8] x) => (float[1,2] y) <int64 i = {5}> { y = Gather<axis=2>(x, i) }";
  EXPECT_TRUE(mentions(verdictOn(pick, "x:1,2,6"), "still runs"));
  EXPECT_TRUE(mentions(verdictOn(pick, "x:1,2,4"), "no longer runs"));
}

}  // namespace
}  // namespace onnxslim::test
