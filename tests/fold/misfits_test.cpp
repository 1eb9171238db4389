#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// The shape of `r` is hidden from a runtime until the Reshape goes, and the branch is taken only if `x` is empty.
std::string withRareBranch(const std::string& branch, const std::string& constants = "") {
  return atOpset(17, "g (float[N,4] x) => (float[?,?] y) <int64 zero = {0}, float[3,1] w = {1,2,3}" + constants + R"(> {
      s = Shape(x)  r = Reshape(x, s)  n = Size(x)  c = Equal(n, zero)
      y = If(c) <then_branch = t () => (float[?,?] a) { )" +
                         branch + R"( },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }> })");
}

uint64_t concealments(const Slimmed& slimmed) {
  const auto& rewrites = slimmed.report.rewrites;
  return rewrites.contains("conceal-misfit") ? rewrites.at("conceal-misfit") : 0;
}

TEST(ConcealMisfit, LetsABranchWithWrongDimsLoad) {
  EXPECT_EQ(concealments(slimSoundly(withRareBranch("a = MatMul(r, w)"))), 1U);
}

TEST(ConcealMisfit, LetsABranchWithAWrongRankLoad) {
  const std::string branch = R"(d = Shape<start = 1>(r)  narrow = Equal(d, one)
      u = If(narrow) <then_branch = p () => (float[] more) { more = Unsqueeze(r, one) },
                      else_branch = q () => (float[] same) { same = Identity(r) }>
      v = Transpose<perm = [0, 2, 1]>(u)  a = Flatten(v))";
  EXPECT_EQ(concealments(slimSoundly(withRareBranch(branch, ", int64[1] one = {1}"))), 1U);
}

TEST(ConcealMisfit, FindsEachMisfitOfABranch) {
  const Slimmed slimmed =
      slimSoundly(withRareBranch("p = MatMul(r, w)  u = Sin(r)  q = Gemm(u, w)  v = Add(r, k)"
                                 "a = Sum(p, q, v)",
                                 ", float[3] k = {1,2,3}"));
  EXPECT_EQ(slimmed.count("Equal"), 2U) << "the branch shares one unknown number";
}

TEST(ConcealMisfit, LetsAnIndexPastAKnownShapeLoad) {
  const Slimmed slimmed = slimSoundly(withRareBranch(
      "d = Shape<start = 1>(r)  i = Gather(d, two)  f = Cast<to = 1>(i)  a = Add(r, f)", ", int64 two = {2}"));
  EXPECT_EQ(concealments(slimmed), 1U);
}

TEST(ConcealMisfit, KeepsTheResultOfADivisionOfNothingByZero) {
  // The original takes this branch on an empty input, and gets through it.
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (int64[N] x, float[0] e) => (int64[?] y) <int64 zero = {0}> {
      n = Size(e)  m = Size(x)  c = Equal(m, zero)
      y = If(c) <then_branch = t () => (int64[?] a) { a = Div(x, n) },
                 else_branch = e () => (int64[?] b) { b = Concat<axis = 0>(x, x) }> })"));
  EXPECT_EQ(concealments(slimmed), 1U);
  EXPECT_EQ(slimmed.count("Div"), 1U);
}

TEST(ConcealMisfit, StillFailsOnAnInputThatTakesTheBranch) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(17, R"(g (float[N,4] x, bool c) => (float[?,?] y) <float[3,1] w = {1,2,3}> {
      s = Shape(x)  r = Reshape(x, s)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(r, w) },
                 else_branch = e () => (float[?,?] b) { b = Neg(r) }> })"));
  slim(folder / "raw.onnx", folder / "slim.onnx", {});
  const Session session = Session::ofFile(folder / "slim.onnx");
  const auto run = [&](double takes) {
    const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 4}, std::vector<double>{1, 2, 3, 4});
    return session.run({{"x", x}, {"c", Tensor::scalar(DataType::Bool, takes)}}, {"y"})[0][0].numbers();
  };
  EXPECT_EQ(run(0), (std::vector<double>{-1, -2, -3, -4}));
  EXPECT_THROW(run(1), RuntimeFailure);
}

TEST(ConcealMisfit, LetsALoopThatNeverRunsLoad) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x, int64 trips) => (float[?,?] y)
      <float[3,1] w = {1,2,3}, bool go = {1}> {
      s = Shape(x)  r = Reshape(x, s)
      y = Loop(trips, go, x) <body = b (int64 i, bool on, float[?,?] h) => (bool again, float[?,?] next) {
          again = Identity(on)  m = MatMul(r, w)  next = Add(h, m) }> })"),
                                      {}, {.integerLimit = 1});
  EXPECT_EQ(concealments(slimmed), 1U);
}

TEST(ConcealMisfit, DropsABranchThatIsKnownNotToRunEvenIfItsRuleIsSkipped) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[N,4] x) => (float[?,?] y)
      <float[3,1] w = {1,2,3}, int64[1] three = {3}> {
      s = Shape(x)  r = Reshape(x, s)  d = Shape<start = 1>(r)  c = Equal(d, three)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(r, w) },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }> })"),
                                      {.skip = {"inline-if"}});
  EXPECT_EQ(slimmed.count("MatMul"), 0U);
}

TEST(ConcealMisfit, DropsABranchWhoseConditionOnlyTheRuntimeWouldFold) {
  const std::string text = atOpset(17, R"(g (float[2,4] x) => (float[?,?] y) <float[3,1] w = {1,2,3}, float far = {9}> {
      s = Shape(x)  r = Reshape(x, s)  n = Size(x)  f = Cast<to = 1>(n)  root = Sqrt(f)  c = Greater(root, far)
      y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(r, w) },
                 else_branch = e () => (float[?,?] b) { b = Tanh(r) }> })");
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.skip = {"fold-constant", "inline-if"}});
  EXPECT_FALSE(report.after.ops.contains("MatMul"));
  EXPECT_NO_THROW(Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default));
}

TEST(ConcealMisfit, ReachesABranchInAFunction) {
  const Slimmed slimmed = slimSoundly(R"(<opset_import: ["" : 17, "own" : 1]>
      g (float[N,4] x, bool c) => (float[?,?] y) <float[3,1] w = {1,2,3}> {
        s = Shape(x)  r = Reshape(x, s)  y = own.Choose(c, r, w) }
      <domain: "own", opset_import: ["" : 17]>
      Choose (c, v, w) => (y) {
        y = If(c) <then_branch = t () => (float[?,?] a) { a = MatMul(v, w) },
                   else_branch = e () => (float[?,?] b) { b = Tanh(v) }> })");
  EXPECT_EQ(concealments(slimmed), 1U);
}

TEST(ConcealMisfit, ReachesOldBranchesOfDifferentShapesInAFunction) {
  const TempDir folder;
  writeText(folder / "raw.onnx", R"(<opset_import: ["" : 10, "own" : 1]>
      g (float[N] x, bool c) => (float[?] y) { once = own.Choose(c, x)  again = own.Choose(c, once)  y = Neg(again) }
      <domain: "own", opset_import: ["" : 10]>
      Choose (c, v) => (y) {
        y = If(c) <then_branch = t () => (float[?] a) { a = Concat<axis = 0>(v, v) },
                   else_branch = e () => (float[?] b) { b = Abs(v) }> })");
  slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"N", 1}}}});
  const std::vector<NamedTensor> inputs{{"x", Tensor::ofNumbers(DataType::Float, {1}, std::vector{3.0})},
                                        {"c", Tensor::ofNumbers(DataType::Bool, {}, std::vector{1.0})}};
  EXPECT_EQ(Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default).run(inputs, {"y"}).at(0).at(0).numbers(),
            std::vector(4, -3.0));
}

// The runtime fuses the concealing Reshape with the Squeeze, and then fails on the computed target.
TEST(ConcealMisfit, LetsAMisfitThatReshapesLoad) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(17, R"(g (float[2,3,4] x) => (float[?,?,?] y)
      <int64[1] axis = {1}, float zero = {0}> {
      s = Shape(x)  hidden = Abs(s)  r = Reshape(x, hidden)  a = Abs(x)  sum = ReduceSum<keepdims = 0>(a)  c = Less(sum, zero)
      y = If(c) <then_branch = t () => (float[?,?,?] u) { flat = Squeeze(r, axis)  n = Neg(flat)  u = Unsqueeze(n, axis) },
                 else_branch = e () => (float[?,?,?] b) { b = Tanh(r) }> })"));
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.skip = {"choose-layout"}});
  EXPECT_EQ(report.rewrites.at("conceal-misfit"), 1U);
  expectSameResults(report);
}

TEST(ConcealMisfit, ReachesADivisorInAFunctionThatOnlyTheRuntimeWouldFold) {
  const TempDir folder;
  writeText(folder / "raw.onnx", R"(<opset_import: ["" : 17, "own" : 1]>
      g (float[N] x) => (int64 y) { y = own.Remainder(x) }
      <domain: "own", opset_import: ["" : 17]>
      Remainder (v) => (y) {
        two = Constant<value_int = 2>()  six = Constant<value_int = 6>()  zero = Constant<value_float = 0.0>()
        a = Abs(v)  sum = ReduceSum<keepdims = 0>(a)  c = Less(sum, zero)
        y = If(c) <then_branch = t () => (int64 r) {
              n = Size(v)  real = Cast<to = 1>(n)  whole = Cast<to = 7>(real)  d = Sub(whole, two)  r = Mod(six, d) },
            else_branch = e () => (int64 s) { s = Identity(six) }> })");
  slim(folder / "raw.onnx", folder / "slim.onnx", {.edits = {.dims = {{"N", 2}}}});
  const Tensor x = Tensor::ofNumbers(DataType::Float, {2}, std::vector{1.0, 2.0});
  EXPECT_EQ(Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default).run({{"x", x}}, {"y"}).at(0).at(0).numbers(),
            std::vector{6.0});
}

TEST(ConcealMisfit, LeavesABranchThatFits) {
  const Slimmed slimmed = slimSoundly(withRareBranch("a = Gemm<transB = 1>(r, r)"));
  EXPECT_EQ(concealments(slimmed), 0U);
  EXPECT_EQ(slimmed.count("Reshape"), 0U);
}

}  // namespace
}  // namespace onnxslim::test
