#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// Runs the result of a model with the one input `x` at the runtime's default level.
std::vector<double> slimAndRunOptimized(const std::string& text, const Tensor& x, const Options& options = {}) {
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  slim(folder / "raw.onnx", folder / "slim.onnx", options);
  return Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default).run({{"x", x}}, {"y"}).at(0).at(0).numbers();
}

/// `between` computes `moved` from the first pair's result `d`. The first pair has steps of 1/16.
std::string twoPairs(const std::string& between, double secondScale = 0.25) {
  return atOpset(17, fmt::format(R"(g (float[N,2] x) => (float[?,?] y)
      <float fine = {{0.0625}}, float second = {{{:f}}}, uint8 zero = {{128}}, float one = {{1}}, int64[1] last = {{1}}> {{
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)
      {}
      p = QuantizeLinear(moved, second, zero)  y = DequantizeLinear(p, second, zero) }})",
                                 secondScale, between));
}

const Tensor kOffTheCoarseSteps = Tensor::ofNumbers(DataType::Float, {1, 2}, std::vector{0.3125, -0.6875});

TEST(SeparateNodes, ASecondPairStillRoundsWhereTheRuntimeCancelsWhatStandsBeforeIt) {
  for (const char* between : {"moved = Mul(d, one)", "moved = Identity(d)", "t = Transpose(d)  moved = Transpose(t)",
                              "t = Transpose<perm = [0, 1]>(d)  dims = Shape(d)  moved = Reshape(t, dims)"}) {
    SCOPED_TRACE(between);
    EXPECT_EQ(slimSoundly(twoPairs(between)).count("Sum"), 1U);
    EXPECT_EQ(slimAndRunOptimized(twoPairs(between), kOffTheCoarseSteps), (std::vector{0.25, -0.75}));
  }
}

TEST(SeparateNodes, ASecondPairStillRoundsBehindATermThatTheRuntimeFoldsToZero) {
  const std::string text = twoPairs("nothing = Log(one)  moved = Add(d, nothing)");
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps, {.skip = {"fold-constant"}}), (std::vector{0.25, -0.75}));
  expectNoMatch(twoPairs("term = DequantizeLinear(zero, fine)  moved = Add(d, term)"), "separate-nodes");
}

TEST(SeparateNodes, PairsStayApartOnceTheShapeThatKeptThemApartIsFolded) {
  const std::string text = atOpset(17, R"(g (float[1,2] x) => (float[1,2] y, int64[2] dims)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)  dims = Shape(d)
      p = QuantizeLinear(d, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{0.25, -0.75}));
}

TEST(SeparateNodes, LeavesPairsThatCannotMeetOrThatAgree) {
  expectNoMatch(twoPairs("moved = Transpose(d)", 0.0625), "separate-nodes");
  EXPECT_EQ(expectNoMatch(twoPairs("moved = Mul(d, one)", 0.0625), "separate-nodes").count("Mul"), 0U);
  expectNoMatch(twoPairs("moved = Flatten<axis = 0>(d)"), "separate-nodes");
  expectNoMatch(twoPairs("moved = Slice(d, last, last, last)"), "separate-nodes");
}

TEST(SeparateNodes, LeavesARequantizationThatTheOriginalHas) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[N,2] y)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)
      p = QuantizeLinear(d, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })");
  expectNoMatch(text, "separate-nodes");
  expectNoMatch(text, "separate-nodes", kOpset23);
}

TEST(SeparateNodes, SeparatesARequantizationWhoseReadersChange) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[N,2] y, float[N,2] z)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)
      p = QuantizeLinear(d, coarse, zero)  e = DequantizeLinear(p, coarse, zero)
      f = Flatten(e)  y = Neg(f)  z = Abs(f) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{-0.25, 0.75}));
}

TEST(SeparateNodes, SeparatesARequantizationThatAnotherPairComesToFollow) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[N,2] y)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}, uint8 low = {100}> {
      q = QuantizeLinear(x, fine, low)  d = DequantizeLinear(q, fine, low)
      p = QuantizeLinear(d, fine, zero)  e = DequantizeLinear(p, fine, zero)  same = Transpose<perm = [0, 1]>(e)
      r = QuantizeLinear(same, coarse, zero)  y = DequantizeLinear(r, coarse, zero) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 2U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{0.25, -0.75}));
}

TEST(SeparateNodes, SeparatesARequantizationBehindAPairThatItHasSeparated) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[N,2] y)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}, uint8 low = {16}> {
      q = QuantizeLinear(x, coarse, zero)  d = DequantizeLinear(q, coarse, zero)  same = Identity(d)
      p = QuantizeLinear(same, fine, zero)  e = DequantizeLinear(p, fine, zero)
      r = QuantizeLinear(e, fine, low)  y = DequantizeLinear(r, fine, low) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 2U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{0.25, -0.75}));
}

TEST(SeparateNodes, SeparatesARequantizationFurtherBehindAPairThatItHasSeparated) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[N,2] y)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}, uint8 low = {16}> {
      q = QuantizeLinear(x, coarse, zero)  d = DequantizeLinear(q, coarse, zero)  same = Identity(d)
      p = QuantizeLinear(same, fine, zero)  e = DequantizeLinear(p, fine, zero)  other = Neg(e)
      r = QuantizeLinear(other, fine, zero)  f = DequantizeLinear(r, fine, zero)
      s = QuantizeLinear(f, fine, low)  y = DequantizeLinear(s, fine, low) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 2U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{-0.25, 0.75}));
}

TEST(SeparateNodes, APairIsNotCarriedPastASliceThatMisnamesItsAxis) {
  const std::string graph = R"(g (float[N,2] x) => (float[?,2] y)
      <float fine = {0.0625}, uint8 zero = {128}, int64[1] first = {0}, int64[1] one = {1}, int64[1] two = {2}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)
      top = Slice(d, first, one, first)  next = Slice(d, one, two, first)  y = Sub(next, top) })";
  const Tensor x = Tensor::ofNumbers(DataType::Float, {3, 2}, std::vector{1.0, 2.0, 3.0, 5.0, 6.0, 7.0});
  EXPECT_EQ(slimSoundly(atOpset(10, graph)).count("Sum"), 2U);
  EXPECT_EQ(slimAndRunOptimized(atOpset(10, graph), x), (std::vector{2.0, 3.0}));
  expectNoMatch(atOpset(11, graph), "separate-nodes");
}

TEST(SeparateNodes, AProductStaysInFloatsIfItsReluWasBehindATranspose) {
  const std::string text = atOpset(17, R"(g (float[1,2] x) => (float[1,2] y)
      <int8[2,2] c = {100, 3, -7, -120}, float s = {0.5}, int8 z = {0}> {
      w = DequantizeLinear(c, s, z)  m = MatMul(x, w)  t = Transpose(m)  r = Relu(t)  y = Transpose(r) })");
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{18.03125, 41.71875}));
}

TEST(SeparateNodes, LeavesADequantizedWeightThatTheRuntimeFusesInTheOriginalToo) {
  for (const char* end : {"y = Relu(m)", "r = Relu(m)  y = Identity(r)", "r = Tanh(m)  y = Neg(r)"}) {
    expectNoMatch(atOpset(17, fmt::format(R"(g (float[1,2] x) => (float[1,2] y)
        <int8[2,2] c = {{100, 3, -7, -120}}, float s = {{0.5}}, int8 z = {{0}}> {{
        w = DequantizeLinear(c, s, z)  m = MatMul(x, w)  {} }})",
                                          end)),
                  "separate-nodes");
  }
}

/// A spelled-out layer norm of two numbers, with a scale of 2, in fp32 from `wide` on.
std::string normAfter(const std::string& makesWide, int opset,
                      const std::string& makesUnit = "unit = Div(centered, spread)") {
  return atOpset(opset, R"(g (float[N,2] x) => (float[N,2] y)
      <float two = {2}, float epsilon = {1e-9}, float[2] scale = {2, 2}, float[2] bias = {0, 0.5}> { )" +
                            makesWide + R"(
      mean = ReduceMean<axes = [-1]>(wide)  centered = Sub(wide, mean)  square = Pow(centered, two)
      variance = ReduceMean<axes = [-1]>(square)  padded = Add(variance, epsilon)  spread = Sqrt(padded) )" +
                            makesUnit + R"(
      [scaled] scaled = Mul(unit, scale)  y = Add(scaled, bias) })");
}

TEST(SeparateNodes, ANormWhoseInputHasAnotherTypeThanItsScaleLoads) {
  const std::string fromHalf = "half = Cast<to = 10>(x)  size = Abs(half)  wide = Cast<to = 1>(size)";
  const Options unfused{.skip = {"fuse-norm"}};
  EXPECT_EQ(slimAndRunOptimized(normAfter(fromHalf, 17), kOffTheCoarseSteps, unfused), (std::vector{-2.0, 2.5}));
  const std::string byReciprocal =
      "one = Constant<value = float {1}>()  part = Div(one, spread)  unit = Mul(part, centered)";
  EXPECT_EQ(slimSoundly(normAfter(fromHalf, 17, byReciprocal), unfused).count("Sum"), 1U);
  expectNoMatch(normAfter(fromHalf, 16), "separate-nodes", unfused);
  expectNoMatch(normAfter("wide = Abs(x)", 17), "separate-nodes", unfused);
}

TEST(SeparateNodes, ANormThatIsConvertedToHalfInPartLoads) {
  const Options half{.skip = {"fuse-norm"}, .precision = {Precision::Fp16, true, {"scaled"}}};
  const std::string swapped = "weight = Constant<value = float[2,2] {0, 1, 1, 0}>()  wide = MatMul(x, weight)";
  for (const char* unit :
       {"unit = Div(centered, spread)",
        "one = Constant<value = float {1}>()  part = Div(one, spread)  unit = Mul(centered, part)"}) {
    EXPECT_THAT(slimAndRunOptimized(normAfter(swapped, 17, unit), kOffTheCoarseSteps, half),
                testing::Pointwise(testing::DoubleNear(0.01), {-2.0, 2.5}));
  }
}

/// The first Conv gives 2x + 1, and the second 3x.
std::string sumOfConvs(const std::string& otherOutput) {
  return atOpset(17, "g (float[1,4,1,1] x) => (float[1,4,1,1] y, float[1,4,1,1] " + otherOutput + R"()
      <float[4,2,1,1] v = {2,0,0,2,2,0,0,2}, float[4,2,1,1] w = {3,0,0,3,3,0,0,3}, float[4] b = {1,1,1,1}> {
      y = Conv<group = 2>(x, v, b)  n = Abs(x)  other = Conv<group = 2>(n, w)  sum = Add(y, other)  z = Neg(y) })");
}

TEST(SeparateNodes, AConvThatIsAnOutputAndIsAddedToAnotherStaysAnOutput) {
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 4, 1, 1}, std::vector{1.0, 2.0, 3.0, 4.0});
  EXPECT_EQ(slimAndRunOptimized(sumOfConvs("sum"), x), (std::vector{3.0, 5.0, 7.0, 9.0}));
  expectNoMatch(sumOfConvs("z"), "separate-nodes");
}

/// `reader` computes `y` from the int8 pair's result `d`.
std::string afterInt8Pair(const std::string& reader) {
  return R"(<opset_import: ["" : 18, "own" : 1]> g (float[1,1,2] x) => (float[?,?,?] y)
      <float scale = {0.0625}, int8 zero = {0}, float[2,2] w = {1, 0, 0, 2}, float[2] b = {1, 1}, int64 no = {0}> {
      q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero) )" +
         reader + R"( }
      <domain: "own", opset_import: ["" : 18]>
      Turn (v) => (r) { t = Transpose(v)  r = Neg(t) })";
}

TEST(SeparateNodes, AnInt8ValueThatTheRuntimeWouldReshapeLoadsAtOpset21) {
  const auto resultOf = [](const std::string& reader) {
    const Options options{.opset = 21, .skip = {"inline-function", "inline-if", "fold-constant", "fold-known-value"}};
    return slimAndRunOptimized(afterInt8Pair(reader),
                               Tensor::ofNumbers(DataType::Float, {1, 1, 2}, std::vector{1.0, 2.0}), options);
  };
  EXPECT_EQ(resultOf("m = MatMul(d, w)  y = Add(m, b)"), (std::vector{2.0, 5.0}));
  EXPECT_EQ(resultOf("y = own.Turn(d)"), (std::vector{-1.0, -2.0}));
  EXPECT_EQ(resultOf(R"(c = Cast<to = 9>(no)
      same = If(c) <then_branch = t () => (float[?,?,?] u) { u = Abs(d) }, else_branch = e () => (float[?,?,?] v) { v = Identity(d) }>
      turned = Transpose(same)  y = Neg(turned))"),
            (std::vector{-1.0, -2.0}));
}

TEST(SeparateNodes, LeavesAnInt8ProductAloneBeforeOpset21) {
  expectNoMatch(afterInt8Pair("m = MatMul(d, w)  y = Add(m, b)"), "separate-nodes");
}

TEST(SeparateNodes, ABranchMayReadAMovedDequantizedValue) {
  const std::string text = atOpset(17, R"(g (float[N,2] x) => (float[?,?,?] y)
      <float scale = {0.0625}, uint8 zero = {128}, int64[1] axis = {1}, float nothing = {0}> {
      q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero)  u = Unsqueeze(d, axis)
      dims = Shape(u)  zeros = ConstantOfShape(dims)  same = Sub(u, zeros)
      sum = ReduceSum<keepdims = 0>(x)  test = Less(sum, nothing)
      y = If(test) <then_branch = t () => (float[?,?,?] a) { a = Neg(same) },
                    else_branch = e () => (float[?,?,?] b) { b = Abs(same) }> })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps), (std::vector{-0.3125, 0.6875}));
}

TEST(SeparateNodes, AComputedReshapeStaysApartFromAFixedOne) {
  for (const char* type : {"float", "int64", "bool"}) {
    const Slimmed slimmed = slimSoundly(atOpset(17, fmt::format(R"(g ({0}[2,3] x, bool[1] c) => ({0}[?,?,?] y)
        <int64[1] axis = {{1}}> {{
        dims = Shape(x)  same = Equal(c, c)  once = Cast<to = 7>(same)  target = Tile(dims, once)
        r = Reshape(x, target)  first = Slice(dims, axis, axis)  rest = Concat<axis = 0>(first, dims, axis)
        y = Reshape(r, rest) }})",
                                                                type)),
                                        {.skip = {"shorten-layout"}});
    EXPECT_EQ(slimmed.report.rewrites.at("separate-nodes"), 1U) << slimmed.text;
  }
}

TEST(SeparateNodes, AnInputStaysApartFromCastsThatABranchReads) {
  const std::string text = R"(<opset_import: ["" : 17, "local" : 1]>
    g (float[N,2] x) => (float[N,2] y) <float zero = {0}> { same = Add(x, zero)  y = local.f(same) }
    <domain: "local", opset_import: ["" : 17]>
    f (a) => (b) {
      wide = Cast<to = 11>(a)  back = Cast<to = 1>(wide)  sum = ReduceSum<keepdims = 0>(a)  test = Cast<to = 9>(sum)
      b = If(test) <then_branch = t () => (float[?,?] c) { c = Neg(back) },
                    else_branch = e () => (float[?,?] d) { d = Abs(back) }> })";
  const Options keepsTheCall{.skip = {"inline-function"}};
  EXPECT_EQ(slimSoundly(text, keepsTheCall).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps, keepsTheCall), (std::vector{-0.3125, 0.6875}));
}

TEST(SeparateNodes, AnInputStaysApartFromCastsThatABranchOfACallReads) {
  const std::string text = R"(<opset_import: ["" : 17, "local" : 1]>
    g (float[N,2] x) => (float[N,2] y) <float zero = {0}> {
      same = Add(x, zero)  wide = Cast<to = 11>(same)  back = Cast<to = 1>(wide)  y = local.f(back) }
    <domain: "local", opset_import: ["" : 17]>
    f (a) => (b) {
      sum = ReduceSum<keepdims = 0>(a)  test = Cast<to = 9>(sum)
      b = If(test) <then_branch = t () => (float[?,?] c) { c = Neg(a) },
                    else_branch = e () => (float[?,?] d) { d = Abs(a) }> })";
  const Options keepsTheCasts{.skip = {"inline-function", "merge-casts"}};
  EXPECT_EQ(slimSoundly(text, keepsTheCasts).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, kOffTheCoarseSteps, keepsTheCasts), (std::vector{-0.3125, 0.6875}));
}

/// The mean equals the bias, and the variance equals the scale.
std::string normInMode(int training, const std::string& mean) {
  return atOpset(17, fmt::format(R"(g (float[2,1] x) => (float[2,1] y)
      <float[1] scale = {{1}}, float[1] bias = {{0}}, float[1] zero = {{0}}, float[1] variance = {{1}}, int64[1] one = {{1}}> {{
      {}  y{} = BatchNormalization<training_mode = {}, epsilon = 0.0>(x, scale, bias, mean, variance) }})",
                                 mean, training != 0 ? ", m, v" : "", training));
}

TEST(SeparateNodes, ANormInTrainingModeSharesItsStatisticsWithNothing) {
  const Tensor x = Tensor::ofNumbers(DataType::Float, {2, 1}, std::vector{2.0, 6.0});
  for (const char* mean : {"mean = Identity(zero)", "mean = ConstantOfShape(one)"}) {
    const TempDir folder;
    writeText(folder / "raw.onnx", normInMode(1, mean));
    slim(folder / "raw.onnx", folder / "slim.onnx");
    Session session = Session::ofFile(folder / "slim.onnx", RuntimeLevel::Unoptimized);
    EXPECT_EQ(session.run({{"x", x}}, {"y"}).at(0).at(0).numbers(), (std::vector{-1.0, 1.0})) << mean;
  }
  expectNoMatch(normInMode(0, "mean = Identity(zero)"), "separate-nodes");
}

std::string productOfMovedBatch(const std::string& weight) {
  return atOpset(17, R"(g (float[2,1,T] x) => (float[?,?,?] y) <)" + weight + R"( W = {1, 2}> {
      c = Concat<axis = 1>(x, x)  t = Transpose<perm = [1, 2, 0]>(c)  y = MatMul(t, W) })");
}

TEST(SeparateNodes, AProductInFp16StaysApartFromATransposeOfItsBatch) {
  const Tensor x = Tensor::ofNumbers(DataType::Float, {2, 1, 1}, std::vector{3.0, 4.0});
  EXPECT_EQ(slimAndRunOptimized(productOfMovedBatch("float[2,1]"), x, {.precision = {Precision::Fp16, true}}),
            (std::vector{11.0, 11.0}));
  expectNoMatch(productOfMovedBatch("float[2,1]"), "separate-nodes");
}

TEST(SeparateNodes, AProductStaysApartFromACastTransposeOfItsBatch) {
  const std::string text = atOpset(17, R"(g (int32[2,1,T] x) => (float[?,?,?] y) <float[2,1] W = {1, 2}> {
      t = Transpose<perm = [1, 2, 0]>(x)  f = Cast<to = 1>(t)  dims = Shape(f)  same = Expand(f, dims)
      y = MatMul(same, W) })");
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  EXPECT_EQ(slimAndRunOptimized(text, Tensor::ofIntegers(DataType::Int32, {2, 1, 1}, Ints{3, 4})), std::vector{11.0});
}

TEST(SeparateNodes, KeepsTwoPairsApartOnceALaterPairIsGone) {
  const Slimmed slimmed = slimSoundly(atOpset(18, R"(g (float[N,6] x) => (float[1,1,N,6] y)
      <float fine = {0.0625}, float coarse = {0.25}, int8 z = {0}, int64[1] front = {0}> {
      q1 = QuantizeLinear(x, fine, z)  d1 = DequantizeLinear(q1, fine, z)
      q2 = QuantizeLinear(d1, coarse, z)  d2 = DequantizeLinear(q2, coarse, z)  u2 = Unsqueeze(d2, front)
      q3 = QuantizeLinear(u2, coarse, z)  d3 = DequantizeLinear(q3, coarse, z)  u3 = Unsqueeze(d3, front)
      q4 = QuantizeLinear(u3, fine, z)  y = DequantizeLinear(q4, fine, z) })"));
  EXPECT_EQ(slimmed.count("QuantizeLinear"), 3U);
  EXPECT_EQ(slimmed.count("Sum"), 1U);
}

TEST(SeparateNodes, KeepsTwoPairsApartOnceThePairBetweenThemIsGone) {
  const Slimmed slimmed = slimSoundly(atOpset(18, R"(g (float[N,6] x) => (float[N,6] y)
      <float fine = {0.0625}, float coarse = {0.25}, int8 z = {0}> {
      q1 = QuantizeLinear(x, coarse, z)  d1 = DequantizeLinear(q1, coarse, z)  same = Transpose<perm = [0, 1]>(d1)
      q2 = QuantizeLinear(same, coarse, z)  d2 = DequantizeLinear(q2, coarse, z)
      q3 = QuantizeLinear(d2, fine, z)  y = DequantizeLinear(q3, fine, z) })"));
  EXPECT_EQ(slimmed.count("QuantizeLinear"), 2U);
  EXPECT_EQ(slimmed.count("Sum"), 1U);
}

}  // namespace
}  // namespace onnxslim::test
