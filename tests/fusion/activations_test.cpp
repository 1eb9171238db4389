#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

TEST(FuseMish, AcceptsEitherOperandOrder) {
  expectRewrite(atOpset(18, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"),
                {"Mish"});
  expectRewrite(atOpset(18, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(x, t) }"),
                {"Mish"});
}

TEST(FuseMish, NeedsOpset18) {
  expectUnchanged(atOpset(17, "g (float[N,8] x) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"));
}

TEST(FuseMish, DeclinesAnotherFactor) {
  expectUnchanged(
      atOpset(18, "g (float[N,8] x, float[N,8] z) => (float[N,8] y) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, z) }"));
}

TEST(FuseMish, DeclinesWhenAnIntermediateIsNeeded) {
  expectUnchanged(
      atOpset(18, "g (float[N,8] x) => (float[N,8] y, float[N,8] t) { s = Softplus(x)  t = Tanh(s)  y = Mul(t, x) }"));
}

std::string activation(const std::string& nodes, int opset = 20) {
  return atOpset(opset, R"(g (float[N,8] x, float[N,8] z, float[8] Bias, float[1] One) => (float[N,8] y)
      <float root2 = {1.4142135}, float half = {0.5}, float one = {1}, float three = {3}, float six = {6}, float zero = {0},
       float cubic = {0.044715}, float slope = {0.7978846}, float quick = {1.702}> {)" +
                            nodes + "}");
}

std::string exactGelu(const std::string& x) {
  return "d = Div(" + x + ", root2)  e = Erf(d)  a = Add(e, one)  m = Mul(" + x + ", a)  y = Mul(m, half)";
}

std::string tanhGelu(const std::string& x, const std::string& cubic = "cubic") {
  return "p = Pow(" + x + ", three)  c = Mul(p, " + cubic + ")  s = Add(" + x +
         ", c)  i = Mul(slope, s)  t = Tanh(i)  a = Add(one, t)  h = Mul(half, " + x + ")  y = Mul(h, a)";
}

TEST(FuseGelu, InAnyOrderOfItsFactors) {
  expectRewrite(activation(exactGelu("x")), {"Gelu"});
  expectRewrite(activation("d = Div(x, root2)  e = Erf(d)  h = Mul(e, half)  a = Add(half, h)  y = Mul(a, x)"),
                {"Gelu"});
  expectRewrite(
      activation("d = Div(x, root2)  e = Erf(d)  a = Add(e, one)  m = Mul(a, z)  n = Mul(m, x)  y = Mul(n, half)"),
      {"Gelu", "Mul"});
}

TEST(FuseGelu, WithItsCubicInAnyForm) {
  expectRewrite(activation(tanhGelu("x")), {"Gelu"});
  expectRewrite(
      activation(R"(c = Mul(x, cubic)  q = Mul(c, x)  r = Add(q, one)  s = Mul(x, slope)  i = Mul(s, r)  t = Tanh(i)
      a = Add(t, one)  h = Mul(x, half)  y = Mul(a, h))"),
      {"Gelu"});
}

TEST(FuseGelu, DeclinesOtherConstantsAndOtherOperands) {
  expectDeclined(activation(tanhGelu("x", "half")), "fuse-gelu", "its constants are not Gelu's");
  expectDeclined(activation("d = Div(x, quick)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  y = Mul(m, half)"),
                 "fuse-gelu", "its constants are not Gelu's");
  expectNoMatch(activation("d = Div(x, root2)  e = Erf(d)  a = Add(e, one)  m = Mul(z, a)  y = Mul(m, half)"),
                "fuse-gelu");
  expectNoMatch(activation("d = Div(x, root2)  e = Erf(d)  a = Sub(one, e)  m = Mul(x, a)  y = Mul(m, half)"),
                "fuse-gelu");
}

TEST(FuseGelu, UsesTheRuntimesOperatorsBeforeOpset20) {
  expectUnchanged(activation(exactGelu("x"), 17));
  expectRewrite(activation(exactGelu("x"), 17), {"Gelu"}, kRuntime);
  expectRewrite(activation(tanhGelu("x"), 17), {"FastGelu"}, kRuntime);
}

TEST(FuseBiasGelu, OnlyABiasAsLongAsTheLastAxis) {
  expectRewrite(activation("b = Add(Bias, x) " + exactGelu("b")), {"BiasGelu"}, kRuntime);
  expectRewrite(activation("b = Add(x, Bias) " + tanhGelu("b")), {"FastGelu"}, kRuntime);
  expectRewrite(activation("b = Add(x, One) " + exactGelu("b")), {"Add", "Gelu"}, kRuntime);
  expectRewrite(activation("b = Add(x, Bias) " + exactGelu("b")), {"Add", "Gelu"});
}

TEST(FuseQuickGelu, WithAnySlopeButNoShift) {
  expectRewrite(activation("m = Mul(x, quick)  s = Sigmoid(m)  y = Mul(x, s)"), {"QuickGelu"}, kRuntime);
  expectRewrite(activation("s = Sigmoid(x)  y = Mul(s, x)"), {"QuickGelu"}, kRuntime);
  expectUnchanged(activation("m = Add(x, one)  s = Sigmoid(m)  y = Mul(x, s)"), kRuntime);
}

TEST(FuseHardSwish, FromHardSigmoidOrClip) {
  expectRewrite(activation("s = HardSigmoid<alpha=0.16666667>(x)  y = Mul(x, s)"), {"HardSwish"});
  expectRewrite(activation("a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(x, c)  y = Div(m, six)"), {"HardSwish"});
  expectUnchanged(activation("s = HardSigmoid(x)  y = Mul(x, s)"));
  expectUnchanged(activation("a = Add(x, three)  c = Clip(a, one, six)  m = Mul(x, c)  y = Div(m, six)"));
}

TEST(FuseHardSwish, GivesOpenVinoTheClipThatItMergesBelowOpset14) {
  const Options options{.target = Target::OpenVino, .opset = 13};
  for (const char* nodes : {"y = HardSwish(x)", "s = HardSigmoid<alpha=0.16666667>(x)  y = Mul(x, s)",
                            "a = Add(x, three)  c = Clip(a, zero, six)  d = Div(c, six)  y = Mul(x, d)"}) {
    const Slimmed slimmed = slimSoundly(activation(nodes), options);
    EXPECT_EQ(slimmed.count("Clip"), 1U) << slimmed.text;
    EXPECT_EQ(slimmed.report.after.nodes, 4U);
  }
  expectRewrite(activation("y = HardSwish(x)"), {"HardSigmoid", "Mul"}, {.opset = 13});
}

TEST(FuseGelu, KeepsTheRoundingBeforeThePhaseOfASpectrum) {
  const Options withGelu{.opset = 20};
  const auto with = [](const std::string& last) {
    return activation(
        R"(axis = Constant<value_ints=[2]>()  d = Div(x, root2)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)  g = Mul(m, half)
        signal = Unsqueeze(g, axis)  spectrum = DFT<axis=1>(signal)  re, im = Split<axis=2, num_outputs=2>(spectrum)  q = Div(im, re)
        r = )" +
            last + "(q)  y = Squeeze(r, axis)",
        19);
  };
  expectDeclined(with("Atan"), "fuse-gelu", "magnify the change in rounding", withGelu,
                 {.allowEmpty = false, .tolerance = 0});
  EXPECT_EQ(slimSoundly(with("Atan"), kRuntime, {.allowEmpty = false, .tolerance = 4}).count("Gelu"), 1U);
  EXPECT_EQ(slimSoundly(with("Tanh"), withGelu, {.allowEmpty = false, .tolerance = 1e-2}).count("Gelu"), 1U);
}

TEST(Targets, TheRuntimeTargetRaisesTheOpsetOnlyForAFusionAndSaysSo) {
  const Report raised =
      expectRewrite(activation("s = Softplus(x)  t = Tanh(s)  y = Mul(t, x)", 12), {"Mish"}, kRuntime).report;
  EXPECT_EQ(raised.after.opsets.at("ai.onnx"), 18);
  EXPECT_EQ(raised.notes, std::vector<std::string>{"Raised the opset from 12 to 18 for the fusions."});
  EXPECT_EQ(slimSoundly(activation(exactGelu("x"), 12), kRuntime).report.after.opsets.at("ai.onnx"), 12);
}

TEST(Targets, MissedFusionsAreCountedAndExplained) {
  const Report report = expectUnchanged(activation(exactGelu("x"), 17)).report;
  EXPECT_EQ(report.notes,
            std::vector<std::string>{"More fusions are possible: 1 with --target onnxruntime, or 1 with --opset 20."});
  EXPECT_NE(formatNearMisses(report).find("fuse-gelu: the target has no Gelu operator"), std::string::npos);
  EXPECT_TRUE(slimSoundly(activation(exactGelu("x"))).report.notes.empty());
}

}  // namespace
}  // namespace onnxslim::test
