#include "loss/fixture.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;
using Bits = std::map<std::string, int>;

class LossVerdicts : public LossTest {};

TEST_F(LossVerdicts, EveryLossyRunReportsItsLossAndLatencyUnasked) {
  put("raw.onnx", kFaintAndLoud);
  for (const std::string flags : {"--quantize q8", "--quantize q4", "--dtype fp16", "--fit-size 12kB"}) {
    const Json after = result("raw.onnx out.onnx " + flags);
    EXPECT_EQ(after["check"], nullptr);
    EXPECT_EQ(after["loss"]["samples"], "generated");
    EXPECT_GT(after["loss"]["outputs"][0]["cosine"], 0.99);
    EXPECT_LT(after["loss"]["outputs"][0]["cosine"], 1);
    EXPECT_GT(after["latency"]["before_ms"], 0);
    EXPECT_GT(after["latency"]["after_ms"], 0);
  }
  EXPECT_EQ(run("raw.onnx out.onnx --quantize q8"), 0);
  EXPECT_TRUE(says("Latency"));
  EXPECT_TRUE(says("16 generated samples; --data gives real ones"));
}

TEST_F(LossVerdicts, LargeOutputsGetFewerGeneratedSamples) {
  put("raw.onnx", atOpset(18, R"(g (float[1,64] x, float[64,64] W) => (float[60000,64] y)
      <int64[2] repeats = {60000,1}> { p = MatMul(x, W)  y = Tile(p, repeats) })"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8", 0, "the mean over 4 generated samples"));
}

TEST_F(LossVerdicts, WeightsThatWereTrainedForFourBitsLoseNothing) {
  std::string weights = "-8";
  for (int i = 1; i < 64 * 64; ++i) weights += "," + std::to_string(i / 64 % 32 == 0 ? -8 : i * i / 7 % 16 - 8);
  put("raw.onnx", atOpset(21, "g (float[N,64] x, float[64] Gain) => (float[N,64] y) <float[64,64] w = {" + weights +
                                  "}> { n = LayerNormalization(x, Gain)  y = MatMul(n, w) }"));
  const Json after = result("raw.onnx out.onnx --quantize q4");
  EXPECT_EQ(bitsIn(after), (Bits{{"w", 4}}));
  EXPECT_GT(after["loss"]["outputs"][0]["cosine"], 0.9999);  // the runtime rounds the input to 8 bits
}

// The runtime's optimizer ends the process when it moves the Transpose, whose result the branches read.
constexpr const char* kCrashesTheOptimizer =
    R"(g (float[N,8] x) => (float y) <float scale = {0.0625}, uint8 zero = {0}> {
    q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero)  t = Transpose<perm = [1,0]>(d)
    top = ReduceMax<keepdims = 0>(x)  isLoud = Greater(top, scale)
    y = If(isLoud) <then_branch = a () => (float sum) { sum = ReduceSum<keepdims = 0>(t) },
                    else_branch = b () => (float most) { most = ReduceMax<keepdims = 0>(t) }> })";

TEST_F(LossVerdicts, AnOriginalThatCrashesTheOptimizerIsTimedInItsSlimmedForm) {
  put("raw.onnx", atOpset(18, kCrashesTheOptimizer));
  EXPECT_GT(result("raw.onnx out.onnx --quantize q8")["latency"]["before_ms"], 0);
}

TEST_F(LossVerdicts, AConvertersFileThatCrashesTheOptimizerIsWrittenUntimed) {
  put("raw.onnx", atOpset(18, kCrashesTheOptimizer));
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8 --target openvino", 0, "ONNX Runtime fails at its default level"));
  EXPECT_TRUE(exists("out.onnx"));
}

TEST_F(LossVerdicts, AConvertersFileKeepsInFp32WhatTheJudgingRuntimeCannotRun) {
  put("raw.onnx", atOpset(18, R"(g (float[2] x, float[2,2] W) => (float[2] y) <int64[2] at = {1, 1}> {
      m = MatMul(x, W)  s = ScatterElements<reduction = "add">(m, at, m)  y = MatMul(s, W) })"));
  EXPECT_GT(result("raw.onnx out.onnx --dtype fp16 --target openvino")["loss"]["outputs"][0]["cosine"], 0.9999);
}

TEST_F(LossVerdicts, OnlyTheWorstLayerGetsMoreBitsAndIsNamed) {
  put("raw.onnx", kFaintAndLoud);
  const Json after = result("raw.onnx out.onnx --quantize q4 --min-cosine 0.9995");
  EXPECT_EQ(bitsIn(after), (Bits{{"Faint", 4}, {"Loud", 8}}));
  EXPECT_EQ(after["loss"]["safer_layers"], Json::parse(R"([{"name": "'Loud'", "form": "8 bits"}])"));
  EXPECT_EQ(run("--compare raw.onnx out.onnx --min-cosine 0.9995"), 0) << printed;
}

TEST_F(LossVerdicts, TheDefaultLimitsCatchWhatCancellationMagnifies) {
  // The two products nearly cancel, and what rounding adds to them does not.
  put("raw.onnx", R"(g (float[N,64] x, float[64,64] A, float[64,64] B, float[64,64] C) => (float[N,64] y)
      <float small = {0.03}> {
      tiny = Mul(B, small)  near = Add(A, tiny)  p = MatMul(x, A)  q = MatMul(x, near)  d = Sub(p, q)
      t = Tanh(d)  y = MatMul(t, C) })");
  ASSERT_EQ(run("raw.onnx blind.onnx --quantize q4 --no-run"), 0) << printed;
  EXPECT_TRUE(fails("--compare raw.onnx blind.onnx --min-cosine 0.9", 3, "has a cosine of 0."));
  EXPECT_EQ(bitsIn(result("raw.onnx out.onnx --quantize q4")).at("C"), 4);
  EXPECT_EQ(run("--compare raw.onnx out.onnx --min-cosine 0.9 --max-kl 0.5"), 0) << printed;
}

TEST_F(LossVerdicts, TheKlAndTheTopClassAreLimitsToo) {
  put("raw.onnx", R"(g (float[N,9,64] x, float[64,64] A, float[64,64] B) => (float[N,9,64] y) <float k = {0.01}> {
      a = MatMul(x, A)  s = Sin(a)  faint = Mul(s, k)  h = Add(x, faint)  y = MatMul(h, B) })");
  const Json plain = result("raw.onnx out.onnx --quantize q4")["loss"]["outputs"][0];
  ASSERT_GT(plain["kl_divergence"], 0.01);
  ASSERT_LT(plain["top1_agreement"], 0.95);
  for (const std::string limit : {"--max-kl 0.01", "--min-top1 0.95"}) {
    const Json after = result("raw.onnx out.onnx --quantize q4 " + limit);
    EXPECT_EQ(bitsIn(after), (Bits{{"A", 4}, {"B", 8}})) << limit;
    EXPECT_EQ(after["check"], nullptr);
  }
}

TEST_F(LossVerdicts, NothingIsWrittenIfTheLimitsCannotBeMet) {
  put("raw.onnx", kFaintAndLoud);
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8 --min-cosine 1", 3, "only if every layer stays as it is"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --fit-size 7kB --min-cosine 0.9995", 3, "within --fit-size, output 'y' has"));
  EXPECT_TRUE(wroteNothing());
}

TEST_F(LossVerdicts, AModelThatCannotRunIsWrittenOnlyUnmeasured) {
  put("raw.onnx", R"(<opset_import: ["" : 17, "other" : 1]>
      g (float[N,64] x, float[64,64] W) => (float[N,64] y) { p = MatMul(x, W)  y = other.Unknown(p) })");
  for (const std::string flags : {"--quantize q8", "--dtype fp16", "--variants q4", "--fit-size 9kB"}) {
    EXPECT_TRUE(fails("raw.onnx out.onnx " + flags, 3, "--no-run writes it"));
    EXPECT_TRUE(wroteNothing());
    EXPECT_EQ(result("raw.onnx out.onnx --no-run " + flags)["loss"], nullptr);
    fs::remove(folder / "out.onnx");
  }
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8 --no-run --calibrate", 2, "--no-run excludes"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --max-kl 1", 2, "need --quantize"));
}

TEST_F(LossVerdicts, ALayerThatGivesNanStaysFloat) {
  // Without rounding, the root is that of a sum of squares.
  put("raw.onnx", R"(g (float[N,64] x, float[64,2] U, float[64,64] B) => (float[N,64] y) <float e = {1e-3}> {
      turned = Transpose(U)  gram = MatMul(U, turned)  p = MatMul(x, gram)  q = Mul(p, x)
      sum = ReduceSum(q)  lifted = Add(sum, e)  root = Sqrt(lifted)  b = MatMul(x, B)  y = Add(b, root) })");
  putArray("x.npy", noise({200, 64}));
  ASSERT_EQ(run("raw.onnx blind.onnx --quantize q4 --no-run --size-threshold 1MB"), 0) << printed;
  EXPECT_TRUE(fails("--compare raw.onnx blind.onnx --data x.npy --min-cosine 0", 3, "nan in place of"));
  EXPECT_EQ(run("raw.onnx out.onnx --quantize q4 --data x.npy --size-threshold 1MB"), 0) << printed;
  EXPECT_EQ(run("--compare raw.onnx out.onnx --data x.npy --min-cosine 0.9"), 0) << printed;
}

TEST_F(LossVerdicts, LabelsAreJudgedByTheScoresThatTheyAreChosenFrom) {
  put("raw.onnx", R"(g (float[N,30,64] x, float[64,64] W) => (int64[N,30,1] label) {
      scores = MatMul(x, W)  label = ArgMax<axis = 2>(scores) })");
  const Json after = result("raw.onnx out.onnx --quantize q4");
  EXPECT_EQ(bitsIn(after), (Bits{{"W", 4}}));
  EXPECT_LT(after["loss"]["outputs"][0]["top1_agreement"], 0.95);
  EXPECT_EQ(after["loss"]["outputs"][1]["name"], "scores");
  EXPECT_EQ(bitsIn(result("raw.onnx out.onnx --quantize q4 --max-kl 0.001")), (Bits{{"W", 8}}));
}

TEST_F(LossVerdicts, ARunnerThatDiesIsAnErrorAndAKillLeavesNoScratch) {
  put("raw.onnx", R"(g (float[N,64] x, float[64,64] W) => (float[N,64] y) <int64 rounds = {9000000000}> {
      p = MatMul(x, W)  y = Loop(rounds, , p) <body = b (int64 i, bool c, float[N,64] v) => (bool d, float[N,64] w) {
      d = Identity(c)  w = Sin(v) }> })");
  const std::string start = "mkdir -p tmp; TMPDIR=tmp $SLIM raw.onnx out.onnx --quantize q8 & ";
  const std::string untilRunning = "until pgrep -P $! -f onnxslim-runner >/dev/null; do sleep 0.05; done; ";
  EXPECT_EQ(shell(start + untilRunning + "pkill -9 -P $!; wait $!"), 3);
  EXPECT_TRUE(says("its process crashed (Killed)"));
  EXPECT_TRUE(wroteNothing());

  // A model with a data file needs names in the temporary folder.
  put("raw.onnx", R"(g (float[N,64] x, float[64,64] W) => (float[N,64] y) { y = MatMul(x, W) })");
  EXPECT_EQ(shell(R"sh(for try in $(seq 50); do
        TMPDIR=tmp $SLIM raw.onnx out.onnx --model-check --save-as-external-data -q &
        while kill -0 $! && [ -z "$(ls -A tmp)" ]; do :; done
        kill -STOP $!; seen=$(ls -A tmp); kill -9 $!; wait $!
        [ -n "$seen" ] && break
      done
      for try in $(seq 200); do [ -n "$seen" ] && rmdir tmp && exit 0; sleep 0.05; done; exit 1)sh"),
            0)
      << printed;
}

TEST_F(LossVerdicts, CompareGivesTheSameReportAndTakesGates) {
  put("raw.onnx", kFaintAndLoud);
  const Json made = result("raw.onnx out.onnx --quantize q4");
  const Json compared = result("--compare raw.onnx out.onnx --min-cosine 0.9 --max-size 10kB");
  EXPECT_EQ(compared["loss"]["outputs"], made["loss"]["outputs"]);
  EXPECT_EQ(compared["bytes"], made["bytes"]);
  EXPECT_GT(compared["latency"]["ratio"], 0);
  EXPECT_TRUE(fails("--compare raw.onnx out.onnx --min-cosine 0.9 --max-size 1kB", 4, "'out.onnx' fails --max-size"));
  const Json strict = report("--compare raw.onnx out.onnx", 3);
  EXPECT_EQ(strict["models"][1]["check"]["passed"], false);
  EXPECT_EQ(strict["models"][1]["loss"]["outputs"], made["loss"]["outputs"]);
  EXPECT_THAT(strict["errors"][0]["message"].get<std::string>(), HasSubstr("differs from"));
}

TEST_F(LossVerdicts, GatesApplyToEachVariant) {
  put("in/a.onnx", kFaintAndLoud);
  for (const std::string paths : {"in/a.onnx b.onnx", "in out"}) {
    ASSERT_EQ(run(paths + " --variants q8,q4 --json base.json"), 0) << printed;
    EXPECT_EQ(report(paths + " --variants q8,q4 --baseline base.json")["gates"].size(), 9U);
    EXPECT_TRUE(
        fails(paths + " --variants q8,q4 --baseline base.json --block-size 16", 4, "_q4.onnx' fails --baseline"));
    EXPECT_TRUE(fails(paths + " --variants q8 --max-nodes 6", 4, "_quantized.onnx' fails --max-nodes"));
  }
  ASSERT_EQ(run("in out --variants q8,q4"), 0);
  EXPECT_EQ(run("--inspect out --baseline base.json"), 0) << printed;
}

TEST_F(LossVerdicts, KeptNamesTakeGlobs) {
  put("raw.onnx", R"(g (float[N,64] x, float[64,64] A, float[64,64] B, float[64,64] C) => (float[N,64] y) {
      ["/layer.1/up"] a = MatMul(x, A)  s = Sin(a)  ["/layer.12/up"] b = MatMul(s, B)  t = Sin(b)
      ["/head[0]"] y = MatMul(t, C) })");
  const std::string start = "raw.onnx out.onnx --no-run --quantize q8 --keep-float ";
  EXPECT_EQ(bitsIn(result(start + "'*/up'")), (Bits{{"C", 8}}));
  EXPECT_EQ(bitsIn(result(start + "'/layer.?/*' '/head[0]'")), (Bits{{"B", 8}}));
  EXPECT_TRUE(fails(start + "'*/down'", 1, "no node has '*/down'"));
  EXPECT_THAT(result("raw.onnx out.onnx --dtype fp16 --keep-fp32 '*he*d*'")["kept_fp32"].dump(), HasSubstr("/head[0]"));
}

TEST_F(LossVerdicts, AnAttentionWhoseWidthOnlyWeCanInferIsJudgedInHalf) {
  put("raw.onnx", atOpset(23, R"(g (float[N,S,16] q, float[N,T,16] k, float[16,4] W) => (float[N,S,4] y)
      <int64[1] zero = {0}, int64[1] one = {1}> { length = Shape<start = 1, end = 2>(q)  v = Slice(k, zero, length, one)
      a = Attention<q_num_heads = 2, kv_num_heads = 2>(q, v, v)  y = MatMul(a, W) })"));
  EXPECT_GT(result("raw.onnx out.onnx --dtype fp16")["loss"]["outputs"][0]["cosine"], 0.999);
}

}  // namespace
}  // namespace onnxslim::test
