#include "quantize/fixture.hpp"

namespace onnxslim::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Calibration : public QuantizeTest {
 protected:
  static Options calibrated(Target target = Target::Onnx) {
    Options options = at(Quantization::Q4, target);
    options.quantize.calibrate = true;
    return options;
  }

  /// One less the cosine, with calibration and with each number rounded to the nearest step.
  double ratioOfLosses(const std::string& graph) {
    const double loss = 1 - cosineOf(quantized(graph, calibrated()));
    EXPECT_EQ(run("raw.onnx out.onnx --quantize q4 --no-run"), 0);
    return loss /
           (1 - result("--compare raw.onnx out.onnx --min-cosine 0.5")["loss"]["outputs"][0]["cosine"].get<double>());
  }
};

/// The product's inputs lie in a space of 4 dims, so nearly all of the rounding error can be moved out of it.
std::string narrowInputs(const std::string& weight, const std::string& product) {
  return "g (float[N,S,4] x, bool c, float[4,64] Spread, " + weight +
         R"( W) => (float[?,48] y) <int64[2] rows = {-1, 64}> {
      wide = MatMul(x, Spread)  h = Reshape(wide, rows) )" +
         product + "}";
}

TEST_F(Calibration, LowersTheLossWhicheverWayTheWeightIsStored) {
  EXPECT_LT(ratioOfLosses(narrowInputs("float[64,48]", "y = MatMul(h, W)")), 0.4);
  EXPECT_LT(ratioOfLosses(narrowInputs("float[48,64]", "y = Gemm<transB = 1>(h, W)")), 0.4);
}

TEST_F(Calibration, ReachesAProductInABranch) {
  EXPECT_LT(ratioOfLosses(narrowInputs("float[64,48]", R"(y = If(c) <
      then_branch = t () => (float[?,48] a) { n = Neg(h)  a = MatMul(n, W) },
      else_branch = e () => (float[?,48] b) { twice = Add(h, h)  b = MatMul(twice, W) }>)")),
            0.4);
}

TEST_F(Calibration, ReachesAConvolution) {
  EXPECT_LT(ratioOfLosses(R"(g (float[N,1,12,12] x, float[32,1,1,1] Spread, float[16,32,3,3] W) => (float[N,16,6,6] y) {
      wide = Conv(x, Spread)  h = Abs(wide)  y = Conv<pads = [1,1,1,1], strides = [2,2]>(h, W) })"),
            0.4);
}

TEST_F(Calibration, KeepsTheSmallTapsOfALoudChannel) {
  EXPECT_LT(ratioOfLosses(R"(g (float[N,4,12,12] x, float[64,4,3,3] W) => (float[N,64,10,10] y)
      <float[4,1,1] gains = {300, 1, 1, 1}> {
      loud = Mul(x, gains)  h = Abs(loud)  w = Div(W, gains)  y = Conv(h, w) })"),
            0.01);
}

TEST_F(Calibration, ADecoderWritesItsOwnTextAndTheSameEachTime) {
  const std::string decoder = R"(g (int64[B,S] ids, float[B,1,P,32] past, float[50,32] Table, float[32,50] Head)
      => (float[B,S,50] logits, float[B,1,?,32] present) <int64[1] one = {1}> {
      rows = Gather(Table, ids)  fresh = Unsqueeze(rows, one)  present = Concat<axis = 2>(past, fresh)
      mean = ReduceMean<axes = [2], keepdims = 0>(present)  h = Add(rows, mean)  logits = MatMul(h, Head) })";
  EXPECT_THAT(quantized(decoder, calibrated(Target::OnnxRuntime)).notes,
              Contains("Calibrated 1 weight on text that the model wrote itself."));
  const std::string first = read("out.onnx");
  quantized(decoder, calibrated(Target::OnnxRuntime));
  EXPECT_EQ(read("out.onnx"), first);
}

/// The weights are of one size, but the output hardly depends on the first.
constexpr const char* kUnequal = R"(g (float[N,64] x, float[64,64] Faint, float[64,64] Loud) => (float[N,64] y) {
    a = MatMul(x, Faint)  s = Sigmoid(a)  t = Sigmoid(s)  u = Sigmoid(t)  b = MatMul(x, Loud)  y = Add(u, b) })";

TEST_F(Calibration, FittingSpendsTheBytesWhereTheOutputCares) {
  Options options{.target = Target::OnnxRuntime};
  options.quantize.fitSize = 8500;
  const Report outcome = quantized(kUnequal, options);
  EXPECT_LE(fs::file_size(folder / "out.onnx"), 8500U);
  std::map<std::string, int> bits;
  for (const QuantizedWeight& weight : outcome.quantization->quantized) bits[weight.name] = weight.bits;
  EXPECT_EQ(bits, (std::map<std::string, int>{{"Faint", 4}, {"Loud", 8}}));
}

TEST_F(Calibration, ARandomModelIsJudgedOnTheSameDraws) {
  put("raw.onnx", R"(g (float[N,64] x, float[64,64] A, float[64,64] B) => (float[N,64] y) {
      a = MatMul(x, A)  noise = RandomNormalLike(a)  s = Add(a, noise)  y = MatMul(s, B) })");
  EXPECT_GT(result("raw.onnx out.onnx --target onnxruntime --fit-size 8500")["loss"]["outputs"][0]["cosine"], 0.995);
}

TEST_F(Calibration, FittingNeverPassesTheSizeAndLeavesFloatsWhereThereIsRoom) {
  put("raw.onnx", kUnequal);
  for (const int size : {6500, 9000, 12000, 21000, 30000}) {
    EXPECT_EQ(run("raw.onnx out.onnx --fit-size " + std::to_string(size)), 0) << printed;
    EXPECT_LE(fs::file_size(folder / "out.onnx"), size);
  }
  EXPECT_TRUE(says("1 stayed float"));
  EXPECT_EQ(run("raw.onnx out.onnx --fit-size 1MB"), 0);
  EXPECT_TRUE(says("The model fits without quantizing."));
}

TEST_F(Calibration, IfNothingFitsTheGateGivesTheSmallestSize) {
  put("raw.onnx", kUnequal);
  EXPECT_TRUE(fails("raw.onnx out.onnx --fit-size 1kB", 4, "fails --fit-size: the smallest size is"));
  EXPECT_THAT(printed, HasSubstr("(" + std::to_string(fs::file_size(folder / "out.onnx")) + " bytes)"));
}

}  // namespace
}  // namespace onnxslim::test
