// Input axes that share a name, but not a size.
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

Tensor counting(DataType type, const Ints& dims) {
  std::vector<double> numbers(static_cast<size_t>(elementCount(dims).value()));
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<double>(i % 5 != 3) + (isFloat(type) ? 0.1 * static_cast<double>(i % 7) : 0);
  return Tensor::ofNumbers(type, dims, numbers);
}

class Namesakes : public testing::Test {
 protected:
  Report slimText(const std::string& text, const Options& options = {}) {
    writeText(folder / "raw.onnx", atOpset(17, text));
    return slim(folder / "raw.onnx", folder / "slim.onnx", options);
  }

  Tensor resultOf(const std::string& file, const std::vector<NamedTensor>& feeds, RuntimeLevel level) const {
    return Session::ofFile(folder / file, level).run(feeds, {"y"}).at(0).at(0);
  }

  void expectSameOn(const std::vector<NamedTensor>& feeds) const {
    const Tensor wanted = resultOf("raw.onnx", feeds, RuntimeLevel::Unoptimized);
    for (const RuntimeLevel level : {RuntimeLevel::Unoptimized, RuntimeLevel::Default}) {
      const Tensor got = resultOf("slim.onnx", feeds, level);
      ASSERT_EQ(got.dims(), wanted.dims());
      for (size_t i = 0; i < got.numbers().size(); ++i) EXPECT_NEAR(got.numbers()[i], wanted.numbers()[i], 1e-4);
    }
  }

  void expectRefusalOf(const std::vector<NamedTensor>& feeds) const {
    EXPECT_NO_THROW(resultOf("raw.onnx", feeds, RuntimeLevel::Unoptimized));
    for (const RuntimeLevel level : {RuntimeLevel::Unoptimized, RuntimeLevel::Default})
      EXPECT_THROW(resultOf("slim.onnx", feeds, level), RuntimeFailure);
  }

  TempDir folder;
};

const std::string kMeanOverDocuments =
    R"(g (float[batch,4] query, float[batch,4] docs) => (float[4] y) <int64[1] first = {0}> {
    p = Mul(query, docs)  t = ReduceSum<keepdims = 0>(p, first)  s = Shape<end = 1>(docs)  n = Cast<to = 1>(s)  y = Div(t, n) })";

TEST_F(Namesakes, AConvolutionIsStillBroadcastAgainstAnInput) {
  slimText(R"(g (float[2,4,3,S] x, float[2,4,3,S] skip, float[4,4,1,1] W, float[4] Bias) => (float[2,4,3,?] y) {
      c = Conv(x, W, Bias)  s = Add(c, skip)  y = Erf(s) })");
  expectSameOn({{"x", counting(DataType::Float, {2, 4, 3, 5})}, {"skip", counting(DataType::Float, {2, 4, 3, 1})}});
}

TEST_F(Namesakes, OneQueryMeetsFiveDocumentsUnderEachTarget) {
  for (const Options& options : {Options(), kRuntime}) {
    EXPECT_TRUE(slimText(kMeanOverDocuments, options).notes.empty());
    expectSameOn({{"query", counting(DataType::Float, {1, 4})}, {"docs", counting(DataType::Float, {5, 4})}});
  }
}

// The runtime would give `wide` the buffer of `first`, which has one row.
TEST_F(Namesakes, ValueInfoKeepsTheRuntimeFromSharingTheirBuffers) {
  slimText(R"(g (float[batch,4] a, float[batch,4] b) => (float[batch,4] y) {
      first = Sin(a)  small = Cos(first)  wide = Add(small, b)  second = Sin(wide)  third = Cos(second)  y = Sin(third) })");
  const std::vector<NamedTensor> feeds{{"a", counting(DataType::Float, {1, 4})},
                                       {"b", counting(DataType::Float, {5, 4})}};
  EXPECT_EQ(resultOf("slim.onnx", feeds, RuntimeLevel::Default).dims(), (Ints{5, 4}));
  const std::string text = printModel(folder / "slim.onnx");
  EXPECT_NE(text.find("float[batch,4] first"), std::string::npos) << text;
  EXPECT_NE(text.find("float[unk__0,4] second"), std::string::npos) << text;
}

/// `attend` may stand in a branch.
std::string attention(const std::string& around = "@", const std::string& moreInputs = "") {
  const std::string attend =
      R"(r = Reshape(x, cut)  q = Transpose<perm = [0,2,1,3]>(r)  kt = Transpose<perm = [0,2,3,1]>(r)
      raw = MatMul(q, kt)  m4 = Unsqueeze(m, middle)  keep = Cast<to = 9>(m4)  bias = Where(keep, zero, low)
      masked = Add(raw, bias)  p = Softmax<axis = -1>(masked)  c = MatMul(p, q)  t = Transpose<perm = [0,2,1,3]>(c)
      joined = Reshape(t, join)  rows = Shape<end = 1>(m)  count = Cast<to = 1>(rows)  z = Div(joined, count))";
  std::string body = around == "@" ? attend + "  y = Identity(z)" : around;
  if (const size_t place = body.find('@'); place != std::string::npos) body.replace(place, 1, attend);
  return "g (float[B,S,8] x, int64[B,S] m" + moreInputs + R"() => (float[B,S,8] y) <int64[4] cut = {0,0,2,4},
      int64[3] join = {0,0,8}, int64[2] middle = {1,2}, float zero = {0}, float low = {-10000}> { )" +
         body + " }";
}

std::vector<NamedTensor> withBatches(int64_t ofTokens, int64_t ofMask) {
  return {{"x", counting(DataType::Float, {ofTokens, 3, 8})}, {"m", counting(DataType::Int64, {ofMask, 3})}};
}

TEST_F(Namesakes, TheStandardAttentionTakesEitherBatchOfOne) {
  EXPECT_EQ(slimText(attention(), kOpset23).after.ops.count("Softmax"), 0U);
  for (const auto& [tokens, mask] : {std::pair(2, 2), std::pair(2, 1), std::pair(1, 2)})
    expectSameOn(withBatches(tokens, mask));
}

TEST_F(Namesakes, TheRuntimesAttentionRefusesThemInPlaceOfGivingOtherNumbers) {
  const Report report = slimText(attention(), kRuntime);
  EXPECT_EQ(report.after.ops.count("Softmax"), 0U);
  EXPECT_NE(report.notes.at(0).find("That holds for 'B'"), std::string::npos);
  expectSameOn(withBatches(2, 2));
  expectRefusalOf(withBatches(2, 1));
  expectRefusalOf(withBatches(1, 2));

  for (const Options& options : {Options(), kRuntime}) {
    slim(folder / "slim.onnx", folder / "slim.onnx", options);
    expectRefusalOf(withBatches(2, 1));
  }
}

TEST_F(Namesakes, OnlyTheBranchWithTheAttentionRefusesThem) {
  slimText(attention("y = If(wanted) <then_branch = t () => (float[B,S,8] z) { @ }, else_branch = e () => "
                     "(float[B,S,8] w) { w = Sin(x) }>",
                     ", bool wanted"),
           kRuntime);
  std::vector<NamedTensor> feeds = withBatches(2, 1);
  feeds.push_back({"wanted", Tensor::scalar(DataType::Bool, 0)});
  expectSameOn(feeds);
  feeds.back().tensor = Tensor::scalar(DataType::Bool, 1);
  expectRefusalOf(feeds);
}

TEST_F(Namesakes, WhatMeetsOnlyAfterTheAttentionMayDiffer) {
  slimText(attention("@  y = Mul(z, query)", ", float[B,1,8] query"), kRuntime);
  std::vector<NamedTensor> feeds = withBatches(2, 2);
  feeds.push_back({"query", counting(DataType::Float, {1, 1, 8})});
  expectSameOn(feeds);
}

TEST_F(Namesakes, AMaskIsNotTakenForTheTokensOrTheCacheThatItIsNamedAfter) {
  for (const std::string name : {"S", "P"}) {
    slimText("g (float[B,2,S,4] q, float[B,2,P,4] past, bool[B," + name + R"(] m) => (float[B,2,S,4] y)
        <int64[2] middle = {1,2}, int64[1] one = {1}, float zero = {0}, float low = {-10000}> {
        k = Concat<axis = 2>(past, q)  kt = Transpose<perm = [0,1,3,2]>(k)  raw = MatMul(q, kt)  m4 = Unsqueeze(m, middle)
        s = Shape<start = 2, end = 3>(q)  rows = Concat<axis = 0>(s, one)  wide = Expand(m4, rows)
        bias = Where(wide, zero, low)  masked = Add(raw, bias)  p = Softmax(masked)  y = MatMul(p, k) })",
             kRuntime);
    expectSameOn({{"q", counting(DataType::Float, {2, 2, 3, 4})},
                  {"past", counting(DataType::Float, {2, 2, 4, 4})},
                  {"m", counting(DataType::Bool, {2, 7})}});
  }
}

TEST_F(Namesakes, AnOldSliceDoesNotLendItsBufferToTheWhole) {
  writeText(folder / "raw.onnx",
            atOpset(10, R"(g (float[S] x) => (float[S] y) <int64[1] from = {0}, int64[1] to = {2}> {
      head = Slice(x, from, to)  total = ReduceSum(head)  sum = Add(x, total)  y = Neg(sum) })"));
  slim(folder / "raw.onnx", folder / "slim.onnx");
  const std::vector<NamedTensor> feeds{{"x", Tensor::ofNumbers(DataType::Float, {3}, std::vector<double>{1, 2, 4})}};
  EXPECT_THROW(resultOf("raw.onnx", feeds, RuntimeLevel::Unoptimized), RuntimeFailure);
  EXPECT_EQ(resultOf("slim.onnx", feeds, RuntimeLevel::Unoptimized).numbers(), (std::vector<double>{-4, -5, -7}));
}

TEST_F(Namesakes, TheCheckTriesThemApart) {
  slimText(kMeanOverDocuments);
  std::string wrong = kMeanOverDocuments;
  wrong.replace(wrong.find("(docs)"), 6, "(query)");
  writeText(folder / "wrong.onnx", atOpset(17, wrong));
  EXPECT_NE(compare(folder / "raw.onnx", folder / "wrong.onnx").mismatch.find("query 1x4, docs 2x4"),
            std::string::npos);
  EXPECT_EQ(compare(folder / "raw.onnx", folder / "slim.onnx").mismatch, "");

  const Report checked = slimText(attention(), {.target = Target::OnnxRuntime, .check = CheckOptions()});
  EXPECT_TRUE(checked.check.value().leftOut.empty());
  EXPECT_EQ(checked.after.ops.count("Softmax"), 0U);
}

TEST_F(Namesakes, AnEinsumThatMayBroadcastStillBecomesAMatMul) {
  const Report report = slimText(R"(g (float[B,2,K] a, float[B,K,3] b) => (float[B,2,3] y) {
      y = Einsum<equation = "bik,bkj->bij">(a, b) })",
                                 {.forbiddenOps = {"Einsum"}});
  EXPECT_EQ(report.after.ops.count("Einsum"), 0U);
  expectSameOn({{"a", counting(DataType::Float, {1, 2, 4})}, {"b", counting(DataType::Float, {3, 4, 3})}});
  expectSameOn({{"a", counting(DataType::Float, {3, 2, 1})}, {"b", counting(DataType::Float, {1, 4, 3})}});
}

}  // namespace
}  // namespace onnxslim::test
