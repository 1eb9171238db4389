#include <fmt/format.h>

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

TEST(RuntimeFaults, NoArithmeticOnAnEmptyConstantRemainsInAFunction) {
  const TempDir folder;
  writeText(folder / "raw.onnx", R"(<opset_import: ["" : 17, "local" : 1]>
    g (float[P,2] x) => (float[P,2] y) { y = local.f(x) }
    <domain: "local", opset_import: ["" : 17]>
    f (a) => (b) { dims = Shape(a)  zeros = ConstantOfShape(dims)  sum = Add(a, zeros)  b = Tanh(sum) })");
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"P", 0}}}});
  EXPECT_FALSE(report.after.ops.contains("Add"));
  expectSameResults(report);
}

TEST(RuntimeFaults, AnEmptyConstantStillBroadcasts) {
  expectRewrite(atOpset(17, "g (float[1,T] x) => (float[?,?] y) <float[0,1] nothing = {}> { y = Div(x, nothing) }"),
                {"Sum"});
}

TEST(RuntimeFaults, AnExpandStillEmptiesAnAxis) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(17, R"(g (float[N,0] x) => (float[?,?,?] y) <int64[1] one = {1}> {
    last = Shape<start = 1>(x)  target = Concat<axis = 0>(one, last, last)
    thin = Unsqueeze(x, one)  wide = Expand(thin, target)  y = Concat<axis = 0>(wide, wide) })"));
  slim(folder / "raw.onnx", folder / "slim.onnx", {});
  const Tensor x = Tensor::ofNumbers(DataType::Float, {2, 0}, std::vector<double>());
  const auto outputs = Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default).run({{"x", x}}, {"y"});
  EXPECT_EQ(outputs.at(0).at(0).dims(), (Ints{4, 0, 0}));
}

TEST(RuntimeFaults, AnExpandInAFunctionStillEmptiesAnAxis) {
  const TempDir folder;
  writeText(folder / "raw.onnx", R"(<opset_import: ["" : 17, "local" : 1]>
    g (float[1,2] x) => (float[?,?] y) { t = Tanh(x)  e = local.f(t)  y = Concat<axis = 0>(e, x) }
    <domain: "local", opset_import: ["" : 17]>
    f (a) => (b) { to = Constant<value = int64[2] {0, 2}>()  none = Expand(a, to)  b = Neg(none) })");
  slim(folder / "raw.onnx", folder / "slim.onnx", {.skip = {"inline-function"}});
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 2}, std::vector{3.0, 4.0});
  const auto outputs = Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default).run({{"x", x}}, {"y"});
  EXPECT_EQ(outputs.at(0).at(0).numbers(), (std::vector{3.0, 4.0}));
}

TEST(RuntimeFaults, AFunctionIsInlinedIfItsSliceMisnamesAnAxis) {
  const auto slicesAt = [](int opset) {
    const std::string text = fmt::format(R"(<opset_import: ["" : {0}, "local" : 1]>
      g (float[N,2] x) => (float[?,2] y) {{ a = local.f(x)  t = Tanh(x)  b = local.f(t)  y = Add(a, b) }}
      <domain: "local", opset_import: ["" : {0}]>
      f (p) => (q) {{ zero = Constant<value = int64[1] {{0}}>()  one = Constant<value = int64[1] {{1}}>()
        top = Slice(p, zero, one, zero)  q = Concat<axis = 0>(top, p) }})",
                                         opset);
    return slimSoundly(text, {.skip = {"inline-function"}}).count("Slice");
  };
  EXPECT_EQ(slicesAt(10), 2U);
  EXPECT_EQ(slicesAt(11), 1U);
}

TEST(RuntimeFaults, AnExpandThatEmptiesNoAxisStays) {
  expectNoMatch(atOpset(17, "g (float[N,1,0] x) => (float[?,?,?] y) <int64[3] to = {1, 3, 0}> { y = Expand(x, to) }"),
                "avoid-runtime-fault");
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
  const auto keptOf = [&](const std::string& graph) {
    writeText(folder / "raw.onnx", atOpset(23, graph));
    const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.precision = {Precision::Fp16, true}});
    expectSameResults(report, {.tolerance = 1e-2});
    return report.keptFp32;
  };
  const auto kept = keptOf(R"(g (float[2,3,32] q, float[2,3,16] k, float[2,3,16] v) => (float[2,3,32] y) {
    y = Attention<q_num_heads = 4, kv_num_heads = 2>(q, k, v) })");
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_NE(kept[0].reason.find("grouped heads"), std::string::npos) << kept[0].reason;
  EXPECT_TRUE(keptOf(R"(g (float[2,3,16] q, float[2,3,16] k, float[2,3,16] v) => (float[2,3,16] y) {
    y = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, v) })")
                  .empty());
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

// Once the 4 is folded, the runtime would put -1 in the place of the computed size, beside a batch that may be empty.
TEST(RuntimeFaults, ATargetWithOneComputedSizeIsHiddenFromTheOptimizer) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,S,4] x) => (float[?,?,?] y)
      <int64[1] copy = {0}, int64[1] one = {1}> {
      s = Shape<start = 1, end = 2>(x)  length = Max(s, one)  width = Shape<start = 2>(x)
      target = Concat<axis = 0>(copy, width, length)  y = Reshape(x, target) })"),
                                      {.skip = {"constant-target", "collapse-shape-arithmetic"}});
  EXPECT_EQ(slimmed.count("Concat"), 2U) << slimmed.text;
}

TEST(RuntimeFaults, ATargetIsHiddenEvenIfNothingIsKnownOfItsComputedSize) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,S,4] x) => (float[?,?,?] y) <int64[1] copy = {0}> {
      s = Shape<start = 1, end = 2>(x)  real = Cast<to = 1>(s)  length = Cast<to = 7>(real)
      width = Shape<start = 2>(x)  target = Concat<axis = 0>(copy, width, length)  y = Reshape(x, target) })"));
  EXPECT_EQ(slimmed.count("Concat"), 2U) << slimmed.text;
}

TEST(RuntimeFaults, ATargetIsHiddenIfTheRuntimeCanFoldAllButOneOfItsSizes) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,S,4] x) => (float[?,?,?] y)
      <int64[1] copy = {0}, float[1] sixteen = {16}> {
      s = Shape<start = 1, end = 2>(x)  real = Cast<to = 1>(s)  length = Cast<to = 7>(real)
      root = Sqrt(sixteen)  width = Cast<to = 7>(root)  target = Concat<axis = 0>(copy, width, length)
      y = Reshape(x, target) })"),
                                      {.skip = {"fold-constant"}});
  EXPECT_EQ(slimmed.count("Concat"), 2U) << slimmed.text;
}

TEST(RuntimeFaults, AVectorThatMayBeEmptyIsNoBiasOfAGelu) {
  const std::string text = atOpset(20, R"(g (float[N,T] x) => (float[?,?] y) <int64 zero = {0}, int64 one = {1}> {
      dims = Shape(x)  length = Gather(dims, one)  places = Range(zero, length, one)  real = Cast<to = 1>(places)
      sum = Add(x, real)  y = Gelu<approximate = "tanh">(sum) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  expectNoMatch(atOpset(20, "g (float[N,4] x, float[4] b) => (float[N,4] y) { s = Add(x, b)  y = Gelu(s) }"),
                "avoid-runtime-fault");
  expectNoMatch(atOpset(20, "g (float[N,T] x, float[T] b) => (float[N,T] y) { s = Add(x, b)  y = Softmax(s) }"),
                "avoid-runtime-fault");
}

TEST(RuntimeFaults, AnIfWithAKnownConditionGoesIfItHoldsAnother) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x, bool c) => (float[?,?] y) <int64[1] four = {4}> {
      width = Shape<start = 1>(x)  isFour = Equal(width, four)
      y = If(isFour) <then_branch = t () => (float[?,?] a) {
            a = If(c) <then_branch = tt () => (float[?,?] n) { n = Neg(x) },
                       else_branch = te () => (float[?,?] m) { m = Abs(x) }> },
          else_branch = e () => (float[?,?] b) { b = Tanh(x) }> })"),
                                      {.skip = {"inline-if"}});
  EXPECT_EQ(slimmed.count("If"), 1U);
}

TEST(RuntimeFaults, AnOldIfWithAKnownConditionGoesIfItsBranchesClash) {
  const Slimmed slimmed = slimSoundly(atOpset(10, R"(g (float[2,4] x) => (float[?,?] y) <int32 nine = {9}> {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)  n = Size(r)  m = Cast<to = 6>(n)  c = Equal(m, nine)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = Concat<axis = 0>(r, r) },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }> })"),
                                      {.skip = {"inline-if"}});
  EXPECT_EQ(slimmed.count("If"), 0U);
}

TEST(RuntimeFaults, TheConcealedBranchesOfAnOldIfLoseTheirStaleDims) {
  const Slimmed slimmed = slimSoundly(atOpset(10, R"(g (float[1,2] x, bool c) => (float[?,?] y) <float[2,1] W = {1,2}> {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)
      y = If(c) <then_branch = t () => (float[?,3] a) { a = Add(r, W) },
                 else_branch = e () => (float[?,3] b) { b = Tanh(r) }> })"));
  EXPECT_EQ(slimmed.count("Tile"), 2U);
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

TEST(RuntimeFaults, ABackwardSliceToTheLargestIntegerStillReachesTheStart) {
  const auto slice = [](const std::string& step) {
    return atOpset(17, R"(g (float[2,5] x, float[N,3] w) => (int64[2] dims, float[2,?] y)
        <int64[1] end = {9223372036854775807}, int64[1] axis = {1}, int64[1] step = {)" +
                           step + R"(}> {
        start = Shape<start = 1>(w)  y = Slice(x, start, end, axis, step)  dims = Shape(y) })");
  };
  expectRewrite(slice("-1"), {"Slice"});
  expectNoMatch(slice("1"), "end-backward-slice");
}

}  // namespace
}  // namespace onnxslim::test
