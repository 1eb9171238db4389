#include "fixture.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

Slimmed expectSpelledOut(const std::string& text, const std::vector<std::string>& types, const Trials& trials = {}) {
  SCOPED_TRACE(text);
  Slimmed slimmed = slimSoundly(text, {.forbiddenOps = types}, trials);
  for (const auto& [op, count] : slimmed.report.after.ops)
    EXPECT_EQ(std::ranges::count(types, op.substr(op.rfind('.') + 1)), 0) << op << "\n" << slimmed.text;
  return slimmed;
}

TEST(SpellOut, Activations) {
  for (const std::string type : {"Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "LogSoftmax", "Mish", "Neg",
                                 "Reciprocal", "Relu", "Selu", "Sign", "Softmax", "Softplus", "Softsign"}) {
    expectSpelledOut(atOpset(20, "g (float[N,3] x) => (float[N,3] y) { y = " + type + "(x) }"), {type});
  }
}

TEST(SpellOut, SoftplusDoesNotOverflow) {
  expectSpelledOut(
      atOpset(13, "g (float[8] x) => (float[8] y) <float k = {500}> { big = Mul(x, k)  y = Softplus(big) }"),
      {"Softplus"});
}

TEST(SpellOut, Norms) {
  for (const std::string type : {"LayerNormalization", "RMSNormalization"})
    expectSpelledOut(atOpset(23, "g (float[N,3] x, float[3] G) => (float[N,3] y) { y = " + type + "(x, G) }"), {type});
  const std::string head = "g (float[N,4,M] x, float[4] G, float[4] B, float[4] Var) => (float[N,4,M] y) { y = ";
  for (const std::string call : {"GroupNormalization<num_groups=2>(x, G, B)", "InstanceNormalization(x, G, B)",
                                 "BatchNormalization(x, G, B, B, Var)"}) {
    expectSpelledOut(atOpset(21, head + call + " }"), {call.substr(0, call.find_first_of("<("))},
                     {.allowEmpty = false, .tolerance = 2e-4});
  }
}

TEST(SpellOut, Arithmetic) {
  expectSpelledOut(atOpset(13, R"(g (float[N,3] x, float[3] z, float[2,3] W, float[2] B) => (float[N,2] y, bool[N,3] b)
      <float three = {3}> {
        high = Max(x, z)  low = Min(x, z)  mean = Mean(high, low, x)  cube = Pow(mean, three)
        y = Gemm<transB=1, alpha=2.0, beta=0.5>(cube, W, B)
        ratio = Log(x)  nan = IsNaN(ratio)  huge = Exp(cube)  inf = IsInf(huge)  b = Xor(nan, inf) })"),
                   {"Max", "Min", "Mean", "Pow", "Gemm", "IsNaN", "IsInf", "Xor"});
}

TEST(SpellOut, Layouts) {
  expectSpelledOut(atOpset(18, R"(g (float[N,4,2,3] x) => (float[N,24] flat, float[N,4,1,1] pooled, float[N,4,2,2] a,
                                                           float[N,4,2,1] b) {
        wide = DepthToSpace<blocksize=2, mode="CRD">(x)  upper = Trilu(wide)  deep = SpaceToDepth<blocksize=2>(upper)
        flat = Flatten(deep)  pooled = GlobalMaxPool(deep)  a, b = Split<axis=-1, num_outputs=2>(deep) })"),
                   {"DepthToSpace", "Trilu", "SpaceToDepth", "Flatten", "GlobalMaxPool", "Split"},
                   {.allowEmpty = false});
}

TEST(SpellOut, Attention) {
  const Trials trials{.allowEmpty = false};
  expectSpelledOut(
      atOpset(23, R"(g (float[N,S,8] q, float[N,T,4] k, float[N,T,4] v, float[S,T] mask) => (float[N,S,8] y) {
      y = Attention<q_num_heads=4, kv_num_heads=2>(q, k, v, mask) })"),
      {"Attention"}, trials);
  expectSpelledOut(atOpset(23, R"(g (float[N,2,S,4] q, float[N,2,S,4] k, float[N,2,P,4] past)
      => (float[N,2,S,4] y, float[N,2,T,4] keys, float[N,2,T,4] values) {
        y, keys, values = Attention<is_causal=1>(q, k, k, , past, past) })"),
                   {"Attention"}, trials);
}

TEST(SpellOut, LeavesAnAttentionWithAWindow) {
  const Slimmed slimmed = expectUnchanged(
      atOpset(25, "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Attention<left_window_size=1>(x, x, x) }"),
      {.forbiddenOps = {"Attention"}});
  EXPECT_TRUE(mentions(slimmed.report.notes.at(0), "it has a sliding window"));
}

TEST(SpellOut, RotaryEmbedding) {
  expectSpelledOut(atOpset(23, R"(g (float[N,S,12] x, float[N,3,S,4] z, float[2,2] Cos, float[2,2] Sin, int64[N,S] at,
                                    float[N,S,2] cos, float[N,S,2] sin) => (float[N,S,12] y, float[N,3,S,4] w) {
        y = RotaryEmbedding<num_heads=2, interleaved=1, rotary_embedding_dim=4>(x, Cos, Sin, at)
        w = RotaryEmbedding(z, cos, sin) })"),
                   {"RotaryEmbedding"}, {.allowEmpty = false});
}

TEST(SpellOut, OperatorsOfOnnxRuntime) {
  expectSpelledOut(R"(<opset_import: ["" : 13, "com.microsoft" : 1]>
      g (float[N,2,4] x, float[4] G, float[4] B) => (float[N,2,4] y) {
        a = com.microsoft.BiasGelu(x, B)  b = com.microsoft.FastGelu(a)  c = com.microsoft.QuickGelu(b)
        y = com.microsoft.SkipLayerNormalization(c, x, G, B) })",
                   {"BiasGelu", "FastGelu", "QuickGelu", "SkipLayerNormalization"}, {.allowEmpty = false});
}

TEST(SpellOut, GoesOnUntilNoForbiddenOperatorIsLeft) {
  expectSpelledOut(atOpset(18, "g (float[N] x) => (float[N] y) { y = Mish(x) }"), {"Mish", "Softplus", "Neg"});
}

TEST(SpellOut, AForbiddenOperatorIsNotFused) {
  expectUnchanged(atOpset(18, "g (float[N] x) => (float[N] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(x, t) }"),
                  {.forbiddenOps = {"mish"}});
}

TEST(SpellOut, LeavesANodeThatNeedsAnotherForbiddenOne) {
  const Slimmed slimmed = expectUnchanged(atOpset(18, "g (float[N] x) => (float[N] y) { y = Mish(x) }"),
                                          {.forbiddenOps = {"Mish", "Tanh"}});
  EXPECT_TRUE(mentions(slimmed.report.notes.at(0), "has to stay: it would need Tanh"));
}

TEST(SpellOut, StepsOfAScikitLearnPipeline) {
  expectSpelledOut(R"(<opset_import: ["" : 13, "ai.onnx.ml" : 1]>
      g (float[N,3] x, int64[N] picks) => (float[N,N] y, int64[1,N] labels) <int64[2] classes = {7,9}> {
        sparse = Relu(x)
        filled = ai.onnx.ml.Imputer<imputed_value_floats=[1.0,2.0,3.0], replaced_value_float=0.0>(sparse)
        scaled = ai.onnx.ml.Scaler<offset=[0.5,1.0,2.0], scale=[2.0,3.0,4.0]>(filled)
        y = ai.onnx.ml.ArrayFeatureExtractor(scaled, picks)
        labels = ai.onnx.ml.ArrayFeatureExtractor(classes, picks) })",
                   {"Imputer", "Scaler", "ArrayFeatureExtractor"});
}

TEST(SpellOut, AQueryThatSeesNothingGetsZeros) {
  // The second layer would spread a NaN from the first. With the causal mask, queries are blind that see a later key.
  const std::string flags = "mask = Greater(noise, half)";
  const auto numbers = [](const std::string& hidden) {
    return "seen = Greater(noise, half)  fill = " + hidden + "  mask = Where(seen, noise, fill)";
  };
  for (const std::string& mask : {flags, numbers("Log(zero)"), numbers("Identity(lowest)")}) {
    for (const std::string causal : {"0", "1"}) {
      expectSpelledOut(atOpset(23, R"(g (float[8,2,3,4] x, float[8,1,3,3] noise) => (float[8,2,3,4] y)
          <float zero = {0}, float half = {0.5}, float lowest = {-3.4028234e38}> { )" +
                                       mask + "  h = Attention<is_causal = " + causal +
                                       ">(x, x, x, mask)  y = Attention(h, h, h, mask) }"),
                       {"Attention"});
    }
  }
}

TEST(SpellOut, AQueryThatSeesNothingGetsZerosInHalfPrecision) {
  const TempDir folder;
  for (const std::string mask : {"mask = Identity(seen)", "never = Log(zero)  mask = Where(seen, noise, never)"}) {
    writeText(folder / "raw.onnx", atOpset(23, R"(g (float[8,2,3,8] x, float[8,1,3,3] noise) => (float[8,2,3,8] y)
        <float zero = {0}, float half = {0.5}> { seen = Greater(noise, half) )" +
                                                   mask + "  y = Attention<is_causal = 1>(x, x, x, mask) }"));
    const Options halving{.precision = {Precision::Fp16, true}};
    Options both = halving;
    both.opset = 17;
    slim(folder / "raw.onnx", folder / "both.onnx", both);
    slim(folder / "raw.onnx", folder / "half.onnx", halving);
    slim(folder / "half.onnx", folder / "late.onnx", {.opset = 17});
    for (const char* result : {"both.onnx", "late.onnx"})
      EXPECT_EQ(compare(folder / "raw.onnx", folder / result, {.emulatesFp16 = true}).mismatch, "") << mask << result;
  }
}

TEST(SpellOut, ThresholdsAreNotRoundedToTheTypeOfTheInput) {
  for (const std::string type : {"int32", "uint8", "float"}) {
    expectSpelledOut(
        atOpset(17, "g (" + type + "[64] x) => (" + type + "[64] y) { y = Shrink<lambd = 1.5, bias = 0.5>(x) }"),
        {"Shrink"}, {.integerLimit = 9});
  }
  // The fp16 number that is nearest to 0.3 lies above it.
  expectSpelledOut(atOpset(17, R"(g (float16[8] x) => (float16[8] y) <float limit = {0.3}> {
      near = Cast<to = 10>(limit)  capped = Min(x, near)  y = Shrink<lambd = 0.3>(capped) })"),
                   {"Shrink"});
}

TEST(SpellOut, NormsKeepTheirDigitsAndTheirRange) {
  expectSpelledOut(atOpset(17, R"(g (float[3,8] x) => (float[3,8] y) <float far = {1000}> {
      raw = Add(x, far)  y = MeanVarianceNormalization<axes = [1]>(raw) })"),
                   {"MeanVarianceNormalization"}, {.tolerance = 1e-3});
  expectSpelledOut(atOpset(18, R"(g (double[3,8] x) => (double[3] y) <double huge = {1e30}, int64[1] last = {1}> {
      big = Mul(x, huge)  y = ReduceL2<keepdims = 0>(big, last) })"),
                   {"ReduceL2"});
}

TEST(SpellOut, OperatorsOfOnnxRuntimeWhoseDomainIsNotImported) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(13, R"(g (float[2,3,4] x, float[4] G, float[4] B) => (float[2,3,4] y) {
      a = com.microsoft.SkipLayerNormalization(x, x, G, B)  b = Add(a, x)  y = com.microsoft.FastGelu(b) })"));
  const Report report =
      slim(folder / "raw.onnx", folder / "slim.onnx", {.forbiddenOps = {"SkipLayerNormalization", "FastGelu"}});
  EXPECT_EQ(checkerComplaint(folder / "slim.onnx"), "");
  expectSameResults(report);
}

}  // namespace
}  // namespace onnxslim::test
