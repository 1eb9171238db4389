// Attention with a cap, in mixed types or around an operator that is there already, and what --explain says of the
// rest.
#include <fmt/format.h>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

const Trials kSomeTokens{.allowEmpty = false, .tolerance = 1e-4};
const Options kRuntimeAt23{.target = Target::OnnxRuntime, .opset = 23};

/// `weights` makes `p` of the product `raw`.
std::string between(const std::string& weights, const std::string& type = "float", int size = 4) {
  return atOpset(17, fmt::format(R"(
      g ({0}[B,2,S,4] q, {0}[B,2,5,4] k, {0}[B,2,5,{2}] v, {0}[B,1,1,5] bias) => ({0}[B,2,S,{2}] y)
      <float cap = {{1.5}}, float half = {{0.5}}, int64[1] last = {{-1}}>
      {{ kt = Transpose<perm=[0,1,3,2]>(k)  raw = MatMul(q, kt)  {1}  y = MatMul(p, v) }})",
                                 type, weights, size));
}

constexpr const char* kCapped = "d = Div(raw, cap)  t = Tanh(d)  capped = Mul(t, cap) ";

TEST(FuseAttentionForms, TakesACapButBesideAMaskOnlyForOnnxRuntime) {
  const std::string masked = between(std::string(kCapped) + "m = Add(capped, bias)  p = Softmax(m)");
  EXPECT_EQ(slimSoundly(between(std::string(kCapped) + "p = Softmax(capped)"), kOpset23, kSomeTokens).count("Tanh"),
            0U);
  expectDeclined(masked, "fuse-attention", "runtimes disagree", kOpset23, kSomeTokens);
}

TEST(FuseAttentionForms, DeclinesACapAfterTheMask) {
  expectDeclined(between("m = Add(raw, bias)  t = Tanh(m)  p = Softmax(t)"), "fuse-attention",
                 "a Tanh caps the scores after", kRuntimeAt23, kSomeTokens);
}

TEST(FuseAttentionForms, TakesHalfPrecisionWithASoftmaxInFloat) {
  const std::string weights = "m = Add(raw, bias)  wide = Cast<to=1>(m)  w = Softmax(wide)  p = Cast<to=10>(w)";
  const Trials trials{.allowEmpty = false, .tolerance = 1e-2};
  EXPECT_EQ(slimSoundly(between(weights, "float16"), kRuntime, trials).count("Softmax"), 0U);
  for (const Options& options : {kRuntime, kOpset23})
    EXPECT_EQ(slimSoundly(between(weights, "float16", 8), options, trials).count("Softmax"), 0U);
}

TEST(FuseAttentionForms, MakesNoHalfPrecisionNodeThatIsWrongOnArm) {
  for (const int size : {4, 12}) {
    expectDeclined(between("p = Softmax(raw)", "float16", size), "fuse-attention", "on Arm", kOpset23,
                   {.allowEmpty = false, .tolerance = 1e-2});
  }
  for (const int size : {4, 8, 12}) {
    const TempDir folder;
    writeText(folder / "raw.onnx", between("p = Softmax(raw)", "float", size));
    const Report report =
        slim(folder / "raw.onnx", folder / "slim.onnx", {.opset = 23, .precision = {Precision::Fp16}});
    EXPECT_EQ(report.after.ops.at("Attention"), 1U);
    EXPECT_EQ(report.after.ops.contains("Cast"), size != 8) << size;
  }
}

// A single query would broadcast to the rows of the mask. Only the weight behind the Reshape rules that out.
TEST(FuseAttentionForms, LearnsFromALaterWeightThatTheMaskAddsNoQueries) {
  const auto endingIn = [](const std::string& last) {
    return atOpset(18, R"(g (float[B,2,S,2] q, float[B,2,T,2] k, float[B,1,R,T] mask) => (float[B,S,?] y)
        <int64[1] rest = {-1}, float[4,1] W = {1,2,3,4}> {
        kt = Transpose<perm=[0,1,3,2]>(k)  raw = MatMul(q, kt)  m = Add(raw, mask)  p = Softmax(m)  c = MatMul(p, k)
        t = Transpose<perm=[0,2,1,3]>(c)  batch = Shape<end=1>(q)  tokens = Shape<start=2, end=3>(q)
        target = Concat<axis=0>(batch, tokens, rest)  r = Reshape(t, target)  y = )" +
                           last + " }");
  };
  const Trials trials{.sizes = {{{"B", 2}, {"S", 3}, {"T", 4}, {"R", 3}},
                                {{"B", 2}, {"S", 3}, {"T", 4}, {"R", 1}},
                                {{"B", 2}, {"S", 1}, {"T", 4}, {"R", 3}}},
                      .tolerance = 1e-4};
  EXPECT_EQ(slimSoundly(endingIn("MatMul(r, W)"), kRuntime, trials).count("Softmax"), 0U);
  expectDeclined(endingIn("Relu(r)"), "fuse-attention", "may change the shape of the scores", kRuntime, trials);
}

TEST(FuseAttentionForms, NamesTheNodeInTheWay) {
  expectDeclined(between("r = Relu(raw)  p = Softmax(r)"), "fuse-attention",
                 "stands between the product of the scores and the Softmax", kRuntime, kSomeTokens);
  expectDeclined(between("w = Softmax(raw)  p = Mul(w, bias)"), "fuse-attention",
                 "stands between the Softmax and the product with the values", kRuntime, kSomeTokens);
}

TEST(FuseAttentionForms, CountsHeadsThatAReshapeWorksOut) {
  const Slimmed slimmed = slimSoundly(atOpset(17, R"(g (float[B,S,8] x) => (float[B,S,8] y)
      <int64[4] cut = {0,0,-1,4}, int64[3] join = {0,0,-1}>
      { r = Reshape(x, cut)  q = Transpose<perm=[0,2,1,3]>(r)  kt = Transpose<perm=[0,2,3,1]>(r)  raw = MatMul(q, kt)
        p = Softmax(raw)  c = MatMul(p, q)  t = Transpose<perm=[0,2,1,3]>(c)  y = Reshape(t, join) })"),
                                      kRuntime, kSomeTokens);
  EXPECT_EQ(slimmed.count("MultiHeadAttention"), 1U) << formatNearMisses(slimmed.report);
}

std::string cacheBefore(const std::string& attention, int opset = 23) {
  return atOpset(opset,
                 R"(g (float[B,4,3,4] q, float[B,2,3,4] k, float[B,2,3,4] v, float[B,2,P,4] pk, float[B,2,P,4] pv)
      => (float[B,4,3,4] y, float[B,2,L,4] keys, float[B,2,L,4] values)
      <int64[1] c2 = {2}, int64[5] twice = {1,1,2,1,1}, int64[4] all = {0,4,-1,4}>
      { keys = Concat<axis=2>(pk, k)  ku = Unsqueeze(keys, c2)  ke = Expand(ku, twice)  k4 = Reshape(ke, all)
        values = Concat<axis=2>(pv, v)  vu = Unsqueeze(values, c2)  ve = Expand(vu, twice)  v4 = Reshape(ve, all)
        y = )" + attention +
                     "(q, k4, v4) }");
}

TEST(FuseAttentionCache, TakesTheCacheAndTheRepeatedHeads) {
  expectRewrite(cacheBefore("Attention"), {"Attention"}, {}, kSomeTokens);
}

TEST(FuseAttentionCache, LeavesTheCacheOfAnOperatorWithAWindow) {
  expectRewrite(cacheBefore("Attention<left_window_size=1>", 25), {"Concat", "Concat", "Attention"}, {}, kSomeTokens);
}

TEST(FuseAttentionCache, LeavesTheCacheOfACausalOperator) {
  expectRewrite(cacheBefore("Attention<is_causal=1>"), {"Concat", "Concat", "Attention"}, {}, kSomeTokens);
}

}  // namespace
}  // namespace onnxslim::test
