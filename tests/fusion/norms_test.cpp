#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string model(const std::string& nodes, const std::string& outputs = "float[B,S,8] y") {
  return atOpset(
      17,
      "g (float[B,S,8] x, float[B,S,8] z, float[8] Gain, float[8] Shift, "
      "float[8] Bias) => (" +
          outputs +
          ") <float two = {2}, float three = {3}, float one = {1}, float eps = {0.01}, float power = {-0.5}> {" +
          nodes + "}");
}

/// `x` and `z` are results of a MatMul, and so no raw data.
std::string afterLayers(const std::string& nodes, const std::string& outputs = "float[B,S,8] y") {
  return atOpset(
      17, "g (float[B,S,8] given, float[8,8] Wx, float[8,8] Wz, float[8] Gain, float[8] Shift, float[8] Bias) => (" +
              outputs + R"() <float two = {2}, float one = {1}, float eps = {0.01}> {
      x = MatMul(given, Wx)  z = MatMul(given, Wz) )" +
              nodes + "}");
}

std::string layerNorm(const std::string& meanAxis = "-1", const std::string& varianceAxis = "2",
                      const std::string& power = "two") {
  return "m = ReduceMean<axes=[" + meanAxis + "]>(x)  d = Sub(x, m)  p = Pow(d, " + power + ")  v = ReduceMean<axes=[" +
         varianceAxis + "]>(p)  e = Add(v, eps)  s = Sqrt(e)  n = Div(d, s) ";
}

std::string rmsNorm(const std::string& x) {
  return "p = Pow(" + x +
         ", two)  v = ReduceMean<axes=[-1]>(p)  e = Add(v, eps)  s = Sqrt(e)  r = Div(one, s)  n = Mul(" + x +
         ", r)  y = Mul(Gain, n)";
}

TEST(FuseLayerNorm, WithOrWithoutScaleAndShift) {
  expectRewrite(afterLayers(layerNorm() + "g = Mul(n, Gain)  y = Add(Shift, g)"), {"MatMul", "LayerNormalization"});
  expectRewrite(afterLayers(layerNorm() + "y = Relu(n)"), {"MatMul", "LayerNormalization", "Relu"});
  expectRewrite(afterLayers(layerNorm() + "g = Mul(n, z)  y = Add(g, Shift)"),
                {"MatMul", "MatMul", "LayerNormalization", "Mul", "Add"});
}

TEST(FuseLayerNorm, StillSubtractsTheMeanOfRawData) {
  const auto after = [](const std::string& nodes) {
    return atOpset(17, R"(g (float[B,S,8] given, float[8,8] W, float[8] Gain) => (float[B,S,8] y)
        <float two = {2}, float eps = {0.01}, float pressure = {1013}> { )" +
                           nodes + layerNorm() + "y = Mul(n, Gain) }");
  };
  expectRewrite(after("x = Add(given, pressure) "), {"Add", "ReduceMean", "Sub", "LayerNormalization"}, {},
                {.tolerance = 1e-3});
  expectRewrite(after("layer = MatMul(given, W)  x = Add(given, layer) "),
                {"MatMul", "Add", "ReduceMean", "Sub", "LayerNormalization"});
  expectRewrite(after("layer = MatMul(given, W)  mask = ReduceMax<axes=[2]>(given)  x = Mul(layer, mask) "),
                {"MatMul", "ReduceMax", "Mul", "LayerNormalization"});
}

TEST(FuseLayerNorm, AsTensorFlowSpellsIt) {
  const auto with = [](const std::string& scaled) {
    return afterLayers(
        R"(m = GlobalAveragePool(x)  d = Sub(x, m)  p = Mul(d, d)  v = GlobalAveragePool(p)  e = Add(v, eps)  s = Sqrt(e)
        r = Reciprocal(s)  g = Mul(r, Gain)  mg = Mul(m, g)  o = Sub(Shift, mg)  xg = Mul()" +
        scaled + ", g)  y = Add(xg, o)");
  };
  expectRewrite(with("x"), {"MatMul", "LayerNormalization"});
  expectUnchanged(with("z"));
}

TEST(FuseLayerNorm, DeclinesOtherAxesAndPowers) {
  for (const std::string& norm : {layerNorm("1", "1"), layerNorm("1", "2"), layerNorm("2", "2", "three")}) {
    expectUnchanged(model(norm + "y = Mul(n, Gain)"), {}, {.allowEmpty = false});
  }
}

TEST(FuseLayerNorm, DeclinesEpsilonOutsideTheRootAndANeededVariance) {
  expectUnchanged(
      model("m = ReduceMean<axes=[2]>(x)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean<axes=[2]>(p)  s = Sqrt(v)  e = "
            "Add(s, eps)  y = Div(d, e)"));
  expectUnchanged(model(layerNorm() + "y = Mul(n, Gain)", "float[B,S,8] y, float[B,S,1] v"));
}

TEST(FuseRmsNorm, ForEachTarget) {
  expectUnchanged(model(rmsNorm("x")));
  expectRewrite(model(rmsNorm("x")), {"RMSNormalization"}, kOpset23);
  expectRewrite(model(rmsNorm("x")), {"SkipSimplifiedLayerNormalization"}, kRuntime);
  expectRewrite(model("p = Mul(x, x)  v = ReduceMean<axes=[2]>(p)  e = Add(eps, v)  r = Pow(e, power)  g = Mul(r, "
                      "Gain)  y = Mul(x, g)"),
                {"RMSNormalization"}, kOpset23);
}

TEST(FuseSkipNorm, WithBiasAndSum) {
  const std::string sum = "b = Add(z, Bias)  a = Add(x, b) ";
  const Ops fused{"MatMul", "MatMul", "SkipLayerNormalization"};
  expectRewrite(afterLayers(sum + "y = LayerNormalization(a, Gain, Shift)"), fused, kRuntime);
  expectRewrite(afterLayers(sum + "y = LayerNormalization(a, Gain)", "float[B,S,8] y, float[B,S,8] a"), fused,
                kRuntime);
}

TEST(FuseSkipNorm, GivesNoSumThatOnlyTheNormRead) {
  const auto slimmed =
      expectRewrite(afterLayers(R"(a = Add(x, z)  p = Mul(a, a)  v = ReduceMean<axes=[2]>(p)  e = Add(v, eps)
      s = Sqrt(e)  n = Div(a, s)  y = Mul(n, Gain))"),
                    {"MatMul", "MatMul", "SkipSimplifiedLayerNormalization"}, kRuntime);
  EXPECT_NE(slimmed.text.find(" y = com.microsoft.SkipSimplified"), std::string::npos) << slimmed.text;
}

// Old releases of ONNX Runtime, and WebGPU, misread that bias.
TEST(FuseSkipNorm, LeavesTheBiasOutsideAnRmsNorm) {
  for (const std::string sum : {"b = Add(z, Bias)  a = Add(x, b) ", "b = Add(z, Bias)  a = Add(b, x) "}) {
    expectRewrite(afterLayers(sum + rmsNorm("a"), "float[B,S,8] y, float[B,S,8] a"),
                  {"MatMul", "MatMul", "Add", "SkipSimplifiedLayerNormalization"}, kRuntime);
  }
}

TEST(FuseSkipNorm, PutsTheAddendWithoutBatchSecond) {
  expectRewrite(afterLayers("row = ReduceMax<axes=[0]>(z)  a = Add(row, x)  y = LayerNormalization(a, Gain, Shift)"),
                {"MatMul", "MatMul", "ReduceMax", "SkipLayerNormalization"}, kRuntime, {.allowEmpty = false});
}

TEST(FuseSkipNorm, DeclinesRawData) {
  expectDeclined(model("a = Add(x, z)  y = LayerNormalization(a, Gain, Shift)"), "fuse-skip-norm", "raw data",
                 kRuntime);
}

// ONNX Runtime's own fusion of the two, which it makes if both addends have the same dims, is slow.
TEST(FuseSkipNorm, IsKeptFromTheRuntimeUnderTheDefaultTarget) {
  const std::string text = slimSoundly(afterLayers("a = Add(x, z)  y = LayerNormalization(a, Gain, Shift)")).text;
  EXPECT_NE(text.find("float[unk__0,S,8] x, float[unk__1,S,8] z, float[B,S,8] a"), std::string::npos) << text;
}

TEST(FuseSkipNorm, DeclinesOtherBroadcastsAndOtherAxes) {
  for (const std::string other : {"x", "row"}) {
    expectDeclined(afterLayers("column = ReduceMax<axes=[1]>(z)  row = ReduceMax<axes=[0]>(x)  a = Add(column, " +
                               other + ")  y = LayerNormalization(a, Gain, Shift)"),
                   "fuse-skip-norm", "may broadcast", kRuntime, {.allowEmpty = false});
  }
  expectUnchanged(atOpset(17, R"(g (float[A,2,8] x, float[8,8] W, float[2,8] Gain) => (float[A,2,8] y) {
      z = MatMul(x, W)  a = Add(x, z)  y = LayerNormalization<axis=1>(a, Gain) })"),
                  kRuntime);
}

TEST(FuseSkipNorm, DeclinesAddendsThatMayDiffer) {
  expectDeclined(
      atOpset(17, R"(g (float[A,2,8] x, float[A,2,8] other, float[8,8] W, float[8] Gain) => (float[C,2,8] y) {
      z = MatMul(other, W)  p = MatMul(x, W)  a = Add(p, z)  y = LayerNormalization(a, Gain) })"),
      "fuse-skip-norm", "may broadcast", kRuntime);
}

std::string groupNorm(const std::string& groupScale, const std::string& gain = "4,1,1",
                      const std::string& layer = "Conv(given, W)") {
  return atOpset(
      21,
      "g (float[N,4,4,4] given, float[4,4,1,1] W, float[" + gain + R"(] Gain, float[4,1,1] Shift) => (float[N,4,4,4] y)
      <int64[3] groups = {0,2,-1}, float[2] scale = {)" +
          groupScale + R"(}, float[2] zeros = {0,0}>
      { x = )" +
          layer +
          R"(  g = Reshape(x, groups)  n = InstanceNormalization<epsilon=0.01>(g, scale, zeros)  s = Shape(x)  r = Reshape(n, s)
        m = Mul(r, Gain)  y = Add(m, Shift) })");
}

TEST(FuseGroupNorm, OnlyWithOneScaleAndShiftForEachChannel) {
  expectRewrite(groupNorm("1,1"), {"Conv", "GroupNormalization"});
  expectRewrite(groupNorm("1,1", "4"), {"Conv", "GroupNormalization", "Mul", "Add"});
  expectDeclined(groupNorm("1,1", "4,1,1", "Abs(given)"), "fuse-group-norm", "raw data");
  expectDeclined(groupNorm("1,2"), "fuse-group-norm", "whole groups");
}

std::string embedding(const std::string& ids) {
  return atOpset(
      17,
      R"(g (int64[B,S] given, float[5,8] Words, float[9,8] Places, float[8] Gain, float[8] Shift) => (float[B,S,8] y)
      <int64[1] zero = {0}, int64 two = {2}> { ids = )" +
          ids + R"(  w = Gather(Words, ids)  s = Shape<start=1>(given)  p = Slice(Places, zero, s, zero)
        a = Add(w, p)  y = LayerNormalization(a, Gain, Shift) })");
}

TEST(FuseEmbedNorm, OnlyWhereNoIdIsNegative) {
  expectRewrite(embedding("Abs(given)"), {"Abs", "Cast", "EmbedLayerNormalization"}, kRuntime, {.integerLimit = 5});
  expectDeclined(embedding("Sub(given, two)"), "fuse-embed-norm", "an id may be negative", kRuntime,
                 {.integerLimit = 5});
}

TEST(FuseRmsNorm, OfEachHeadGoesBeforeTheHeadsAreMoved) {
  const std::string text = atOpset(17, R"(g (float[B,S,16] x, float[8] Gain) => (float[B,S,2,8] z)
      <float two = {2}, float one = {1}, float eps = {0.01}, int64[4] cut = {0,0,-1,8}>
      { split = Reshape(x, cut)  h = Transpose<perm=[0,2,1,3]>(split) )" +
                                           rmsNorm("h") + " z = Transpose<perm=[0,2,1,3]>(y) }");
  expectRewrite(text, {"Reshape", "RMSNormalization"}, kOpset23);
  const Slimmed slimmed = slimSoundly(text, kRuntime);
  EXPECT_EQ(slimmed.count("SkipSimplifiedLayerNormalization"), 1U) << slimmed.text;
  EXPECT_EQ(slimmed.count("Transpose"), 0U);
}

TEST(FuseRmsNorm, TakesTheCastsAroundItUnlessTheWideResultIsNeeded) {
  const auto with = [](const std::string& outputs) {
    return atOpset(17, "g (float16[B,S,8] x, float16[8] gain) => (float16[B,S,8] y" + outputs + R"()
        <float two = {2}, float eps = {0.01}> { w = Cast<to=1>(x)  p = Pow(w, two)  v = ReduceMean<axes=[-1]>(p)
        e = Add(v, eps)  s = Sqrt(e)  n = Div(w, s)  h = Cast<to=10>(n)  y = Mul(gain, h) })");
  };
  const Trials halves{.tolerance = 2e-3};
  EXPECT_EQ(slimSoundly(with(""), kOpset23, halves).count("Cast"), 0U);
  EXPECT_EQ(slimSoundly(with(", float[B,S,8] n"), kOpset23, halves).count("Cast"), 2U);
}

std::string imageModel(const std::string& nodes, const std::string& height = "5") {
  return atOpset(17, "g (float[B,3," + height +
                         R"(,4] x, float[3,1,1] Gain, float[3,1,1] Shift, float[4] Row) => (float[B,3,?,4] y)
      <float two = {2}, float eps = {0.01}, float[3] ones = {1,1,1}, float[3] zeros = {0,0,0}> {)" +
                         nodes + "}");
}

TEST(FuseInstanceNorm, TakesOneFactorAndOffsetForEachChannel) {
  const Trials filled{.allowEmpty = false};
  for (const std::string& norm : {layerNorm("2,3", "2,3"), std::string("n = InstanceNormalization(x, ones, zeros) ")}) {
    expectRewrite(imageModel(norm + "g = Mul(n, Gain)  y = Add(g, Shift)"), {"InstanceNormalization"}, {}, filled);
    EXPECT_EQ(slimSoundly(imageModel(norm + "y = Mul(n, Row)"), {}, filled).count("Mul"), 1U);
  }
}

TEST(FuseInstanceNorm, LeavesChannelsThatMayBeEmpty) {
  EXPECT_EQ(slimSoundly(imageModel(layerNorm("2,3", "2,3") + "y = Mul(n, Gain)", "H")).count("InstanceNormalization"),
            0U);
}

}  // namespace
}  // namespace onnxslim::test
