#include <fmt/format.h>

#include "quantize/fixture.hpp"

namespace onnxslim::test {
namespace {

using enum Quantization;
using testing::HasSubstr;

class FourBits : public QuantizeTest {
 protected:
  static std::map<std::string, int> bitsOf(const Report& outcome) {
    std::map<std::string, int> bits;
    for (const QuantizedWeight& weight : outcome.quantization->quantized) bits[weight.name] = weight.bits;
    return bits;
  }

  /// A plain run on out.onnx leaves its bytes, and passes the check, which runs with the optimizer off.
  void expectSecondRunKeepsIt(Target target, uint64_t growth = 256) {
    Options options{.target = target, .force = true};
    options.check.emplace();
    const Report again = slim(folder / "out.onnx", folder / "again.onnx", options);
    EXPECT_LT(again.after.bytes, again.before.bytes + growth);
    EXPECT_THAT(again.check->leftOut, testing::IsEmpty());
  }
};

/// Two small weights of one size, of which the output hardly depends on the first, beside a large one.
constexpr const char* kThreeWeights =
    R"(g (float[N,512] x, float[512,32] Faint, float[512,32] Loud, float[512,320] Large)
    => (float[N,32] y, float[N,320] z) <float little = {0.01}> {
      a = MatMul(x, Faint)  s = Sigmoid(a)  b = MatMul(x, Loud)  y = Add(s, b)  z = MatMul(x, Large) })";

TEST_F(FourBits, WhatByteScalesSaveGoesWhereTheRunShowsMostLoss) {
  for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
    const Report outcome = quantized(kThreeWeights, at(Q4, target));
    EXPECT_EQ(bitsOf(outcome), (std::map<std::string, int>{{"Faint", 4}, {"Loud", 8}, {"Large", 4}}));
    EXPECT_LE(outcome.after.bytes, 512 * 384 * 5 / 8);
    expectSecondRunKeepsIt(target);
  }
}

TEST_F(FourBits, WithoutARunNarrowProjectionsGetThem) {
  put("raw.onnx", R"(g (float[N,512] x, float[512,256] Query, float[512,32] Key, float[256,64] Other)
      => (float[N,32] k, float[N,64] y) { q = MatMul(x, Query)  k = MatMul(x, Key)  t = Tanh(q)  y = MatMul(t, Other) })");
  Options options = at(Q4, Target::OnnxRuntime);
  options.noRun = true;
  EXPECT_EQ(bitsOf(slim(folder / "raw.onnx", folder / "out.onnx", options)),
            (std::map<std::string, int>{{"Key", 8}, {"Other", 4}, {"Query", 4}}));
}

TEST_F(FourBits, AHeadWhoseRowsShareALargeMeanIsWhitened) {
  const auto graphOf = [](int rows) {
    return fmt::format(
        R"(g (int64[N] ids, float[{0},64] Noise, float[64] Mean) => (float[N,{0}] y) <float loud = {{30}}> {{
        mean = Mul(Mean, loud)  table = Add(Noise, mean)  rows = Gather(table, ids)  h = Sub(rows, mean)
        head = Transpose(table)  y = MatMul(h, head) }})",
        rows);
  };
  for (const Quantization type : {Q4, Q8, Int8}) {
    for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
      const Report outcome = quantized(graphOf(4096), at(type, target));
      EXPECT_THAT(outcome.loss->saferLayers, testing::IsEmpty());
      EXPECT_LT(outcome.loss->outputs[0].klDivergence.value(), type == Q4 ? 0.05 : 0.002);
      expectSecondRunKeepsIt(target, 20000);  // it may fold the zero points and the turned axes
    }
  }
  // For so few rows, the axes would cost too much.
  EXPECT_EQ(quantized(graphOf(1024), at(Q4)).loss->saferLayers.size(), 1U);
}

TEST_F(FourBits, AQuantizedGatherHasZeroPoints) {
  quantized("g (int64[N] ids, float[200,96] Table) => (float[N,96] y) { y = Gather(Table, ids) }",
            at(Q4, Target::OnnxRuntime));
  EXPECT_THAT(printModel(folder / "out.onnx"), testing::ContainsRegex(R"(GatherBlockQuantized[^(]*\(([^,)]+,){3})"));
}

TEST_F(FourBits, WeightsWithoutAFormOfTheirOwnGet8Bits) {
  for (const char* graph :
       {"g (float[T,N,32] x, float[1,128,32] W, float[1,128,32] R) => (float[T,1,N,32] y) { y = LSTM<hidden_size = "
        "32>(x, W, R) }",
        "g (float[T,N,32] x, float[1,96,32] W, float[1,96,32] R) => (float[T,1,N,32] y) { y = GRU<hidden_size = 32>(x, "
        "W, R) }",
        "g (float[N,32,T] x, float[32,16,8] W) => (float[N,16,U] y) { y = ConvTranspose<strides = [4]>(x, W) }",
        R"(g (float[N,64] x, float[64,4,16] W) => (float[N,4,16] y) { y = Einsum<equation = "ac,cde->ade">(x, W) })",
        "g (float[N,64,T] x, float[48,64] W) => (float[N,48,T] y) { y = MatMul(W, x) }",
        "g (float[T,1,64] x, int64[T] ids, float[4,64,32] W) => (float[T,1,32] y) { w = Gather(W, ids)  y = MatMul(x, "
        "w) }",
        "g (float[N,64] x, float[64,48] W) => (float[N,64] y) { h = MatMul(x, W)  y = Gemm<transB = 1>(h, W) }",
        R"(g (float[N,64] x, float[64,64] W) => (float[N,64] y) <int64 trips = {20}, bool always = {1}> {
           y, last = Loop(trips, always, x, W) <body = b (int64 i, bool go, float[N,64] s, float[64,64] w)
             => (bool go, float[N,64] t, float[64,64] w) { m = MatMul(x, w)  t = Add(m, s) }> })"}) {
    SCOPED_TRACE(graph);
    const Report outcome = quantized(graph, at(Q4));
    EXPECT_THAT(bitsOf(outcome), testing::Contains(testing::Pair("W", 8)));
    EXPECT_LT(outcome.after.bytes, outcome.before.bytes * 2 / 5);
    EXPECT_GT(cosineOf(outcome), 0.995);
    expectSecondRunKeepsIt(Target::Onnx);
  }
}

TEST_F(FourBits, WhatOnlyLooksLikeSuchAWeightStays) {
  const auto whyKept = [&](const std::string& graph, Target target = Target::Onnx) {
    return quantized(graph, at(Q8, target)).quantization->keptFloat.at(0).reason;
  };
  EXPECT_THAT(whyKept("g (int64[T] ids, float[4,64,32] W) => (float[T,64,32] y) { y = Gather(W, ids) }"),
              HasSubstr("does not take rows of a matrix"));
  EXPECT_THAT(whyKept("g (float[64,T] x, float[48,64] W) => (float[48,T] y) { w = Round(W)  y = MatMul(w, x) }"),
              HasSubstr("ids or masks"));
  EXPECT_THAT(whyKept(R"(g (float[N,64] x, float[64,64] W) => (float[N,64] y) <int64 trips = {20}, bool always = {1}> {
      y, last = Loop(trips, always, x, W) <body = b (int64 i, bool go, float[N,64] s, float[64,64] w)
        => (bool go, float[N,64] t, float[64,64] v) { t = MatMul(x, w)  v = Sin(w) }> })"),
              HasSubstr("needs it as floats"));
  EXPECT_THAT(whyKept("g (float[64,T] x, float[48,64] W) => (float[48,T] y) { y = MatMul(W, x) }", Target::OpenCv),
              HasSubstr("only as floats"));
}

}  // namespace
}  // namespace onnxslim::test
