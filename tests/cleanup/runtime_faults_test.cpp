#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

// ONNX Runtime runs each of these originals correctly, and would get their obvious simplification wrong.
namespace onnxslim::test {
namespace {

TEST(RuntimeFaults, NoTargetHasOneComputedSizeBesideACopiedOne) {
  slimSoundly(atOpset(17, R"(g (float[N,M,4] x) => (float[?,?] y)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] four = {4}> {
    dims = Shape(x)  n = Gather(dims, zero)  m = Gather(dims, one)  width = Mul(m, four)
    target = Concat<axis = 0>(n, width)  y = Reshape(x, target) })"));
}

std::string pairsAroundAReshape(const std::string& secondZero) {
  return atOpset(17, R"(g (float[N,64] x) => (float[N,64] y)
    <float scale = {0.0625}, int8 first = {-3}, int8 second = {)" +
                         secondZero + R"(}> {
    a = QuantizeLinear(x, scale, first)  b = DequantizeLinear(a, scale, first)
    dims = Shape(x)  c = Reshape(b, dims)
    d = QuantizeLinear(c, scale, second)  y = DequantizeLinear(d, scale, second) })");
}

TEST(RuntimeFaults, QuantizePairsDoNotMeet) {
  EXPECT_EQ(slimSoundly(pairsAroundAReshape("0")).count("Reshape"), 1U);
  EXPECT_EQ(slimSoundly(pairsAroundAReshape("-3")).count("Reshape"), 1U);
}

TEST(RuntimeFaults, ANormCountsAnAxisThatMayBeEmptyFromTheFront) {
  const Slimmed slimmed = slimSoundly(atOpset(14, R"(g (float[N,S,4] x) => (float[?,?,?] y) <float epsilon = {0.5}> {
    dims = Shape(x)  same = Reshape<allowzero = 1>(x, dims)  t = Tanh(same)
    mean = ReduceMean<axes = [-2]>(t)  centered = Sub(t, mean)  square = Mul(centered, centered)
    variance = ReduceMean<axes = [1]>(square)  padded = Add(variance, epsilon)  spread = Sqrt(padded)
    y = Div(centered, spread) })"));
  EXPECT_EQ(slimmed.report.rewrites.at("avoid-runtime-fault"), 1U);
}

TEST(RuntimeFaults, OtherReductionsKeepTheirAxes) {
  expectNoMatch(atOpset(14, "g (float[N,4] x) => (float[N,4] y) { m = ReduceMean<axes = [-1]>(x)  y = Sub(x, m) }"),
                "avoid-runtime-fault");
  expectNoMatch(atOpset(14, "g (float[N,S] x) => (float[N,1] y) { y = ReduceMean<axes = [-1]>(x) }"),
                "avoid-runtime-fault");
}

TEST(RuntimeFaults, NoArithmeticOnAnEmptyConstantRemains) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(17, R"(g (float[P,2] x) => (float[P,2] y) {
    dims = Shape(x)  twos = ConstantOfShape<value = float[1] {2}>(dims)  y = Mul(twos, x) })"));
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"P", 0}}}});
  EXPECT_FALSE(report.after.ops.contains("Mul"));
  expectSameResults(report);
}

TEST(RuntimeFaults, AnEmptyConstantStillBroadcasts) {
  expectRewrite(atOpset(17, "g (float[1,T] x) => (float[?,?] y) <float[0,1] nothing = {}> { y = Div(x, nothing) }"),
                {"Sum"});
}

TEST(RuntimeFaults, ABranchInAFunctionLosesItsStaleDims) {
  const TempDir folder;
  writeText(folder / "raw.onnx", R"(<opset_import: ["" : 18, "local" : 1]>
    g (float[N] x, bool flag) => (float[N] y) { y = local.f(x, flag) }
    <domain: "local", opset_import: ["" : 18]>
    f (a, test) => (b) {
      b = If(test) <then_branch = yes () => (float[1] c) { c = Neg(a) }, else_branch = no () => (float[?] d) { d = Abs(a) }> })");
  expectSameResults(slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"N", 2}}}}));
}

TEST(RuntimeFaults, BranchesOfAnOldIfNeverShowDifferentShapes) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(10, R"(g (float[N] x, bool flag, float[3] W) => (float[?] y) {
    y = If(flag) <then_branch = yes () => (float[?] c) { c = Add(x, W) }, else_branch = no () => (float[?] d) { d = Abs(x) }> })"));
  expectSameResults(slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"N", 1}}}}));
}

TEST(RuntimeFaults, AttentionWithGroupedHeadsInThreeAxesStaysInFp32) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(23, R"(g (float[2,3,8] q, float[2,3,4] k, float[2,3,4] v) => (float[2,3,8] y) {
    y = Attention<q_num_heads = 4, kv_num_heads = 2>(q, k, v) })"));
  expectSameResults(slim(folder / "raw.onnx", folder / "slim.onnx", {.precision = {Precision::Fp16, true}}),
                    {.tolerance = 1e-2});
}

TEST(RuntimeFaults, GroupedHeadsInFp16AreFusedInFourAxes) {
  const Slimmed slimmed = slimSoundly(atOpset(23, R"(
    g (float16[2,3,8] q, float16[2,3,4] k, float16[2,3,4] v) => (float16[2,3,8] y)
    <int64[4] four = {2, 3, 4, 2}, int64[5] two = {2, 3, 2, 1, 2}, int64[5] wide = {2, 3, 2, 2, 2}, int64[3] back = {2, 3, 8}> {
    q4 = Reshape(q, four)  qt = Transpose<perm = [0, 2, 1, 3]>(q4)
    k5 = Reshape(k, two)  ke = Expand(k5, wide)  k4 = Reshape(ke, four)  kt = Transpose<perm = [0, 2, 3, 1]>(k4)
    v5 = Reshape(v, two)  ve = Expand(v5, wide)  v4 = Reshape(ve, four)  vt = Transpose<perm = [0, 2, 1, 3]>(v4)
    scores = MatMul(qt, kt)  weights = Softmax<axis = -1>(scores)  mixed = MatMul(weights, vt)
    rows = Transpose<perm = [0, 2, 1, 3]>(mixed)  y = Reshape(rows, back) })"),
                                      {}, {.tolerance = 1e-2});
  EXPECT_EQ(slimmed.count("Attention"), 1U);
}

// Without the Reshape, the runtime cancels the Transpose nodes and merges the pairs into one with another scale.
TEST(RuntimeFaults, TheMovesBetweenQuantizePairsStay) {
  expectDeclined(atOpset(20, R"(g (float[7,7,2] x) => (float[7,7,2] y)
      <float coarse = {0.25}, float fine = {0.0625}, int8 zero = {0}, int64[3] same = {7,7,2}> {
      a = Transpose<perm = [1, 0, 2]>(x)  q = QuantizeLinear(a, fine, zero)  d = DequantizeLinear(q, fine, zero)
      b = Transpose<perm = [1, 0, 2]>(d)  r = Reshape(b, same)
      p = QuantizeLinear(r, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })"),
                 "remove-no-op", "move a dequantized value");
}

// Once the 4 is folded, the runtime would put -1 in the place of the computed size, beside a batch that may be empty.
TEST(RuntimeFaults, ATargetWithOneComputedSizeIsHiddenFromTheOptimizer) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,S,4] x) => (float[?,?,?] y)
      <int64[1] copy = {0}, int64[1] one = {1}> {
      s = Shape<start = 1, end = 2>(x)  length = Max(s, one)  width = Shape<start = 2>(x)
      target = Concat<axis = 0>(copy, width, length)  y = Reshape(x, target) })"),
                                      {.skip = {"constant-target", "collapse-shape-arithmetic"}});
  EXPECT_EQ(slimmed.count("Abs"), 1U) << slimmed.text;
}

TEST(RuntimeFaults, AnOldIfWithAKnownConditionGoesIfItsBranchesClash) {
  const Slimmed slimmed = slimSoundly(atOpset(10, R"(g (float[2,4] x) => (float[?,?] y) <int32 nine = {9}> {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)  n = Size(r)  m = Cast<to = 6>(n)  c = Equal(m, nine)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = Concat<axis = 0>(r, r) },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }> })"),
                                      {.skip = {"inline-if"}});
  EXPECT_EQ(slimmed.count("If"), 0U);
}

// With only one branch concealed, the runtime would fold the Shape to that of the other.
TEST(RuntimeFaults, NeitherBranchOfAnOldIfLendsItsShapeToTheOther) {
  const Slimmed slimmed = slimSoundly(atOpset(10, R"(g (float[2,4] x, bool c) => (int64[?] dims) {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = Concat<axis = 0>(r, r) },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }>
      dims = Shape(y) })"),
                                      {}, {.sizes = std::vector<Sizes>(8)});
  EXPECT_EQ(slimmed.count("Tile"), 2U);
}

}  // namespace
}  // namespace onnxslim::test
