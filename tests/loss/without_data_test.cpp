#include "loss/fixture.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;

class WithoutData : public LossTest {
 protected:
  static std::string spectrumThen(const std::string& rest) {
    return R"(g (float[N,1,T] x, float[40,1,64] Basis, float[40,40] VarBank, float[40,40] Learned) => (float[N,?,40] y) {
        c = Conv<strides = [32]>(x, Basis)  power = Mul(c, c)  frames = Transpose<perm = [0, 2, 1]>(power)
        bands = MatMul(frames, VarBank) )" +
           rest + " y = MatMul(l, Learned) }";
  }

  /// What stays in fp32.
  std::string keptIn(const std::string& graph) {
    put("raw.onnx", graph);
    return result("raw.onnx out.onnx --dtype fp16")["kept_fp32"].dump();
  }
};

TEST_F(WithoutData, AFrontEndBeforeALogStaysExact) {
  EXPECT_THAT(keptIn(spectrumThen("l = Log(bands)")), HasSubstr("Conv"));
  EXPECT_EQ(bitsIn(result("raw.onnx out.onnx --quantize q8 --no-run")), (std::map<std::string, int>{{"Learned", 8}}));
  put("raw.onnx", spectrumThen("p = Sigmoid(bands)  l = Log(p)"));
  EXPECT_EQ(bitsIn(result("raw.onnx out.onnx --quantize q8 --no-run")).size(), 3U);
}

TEST_F(WithoutData, ATableOfIdsOrMasksStaysExact) {
  const auto reasonFor = [&](const std::string& type, const std::string& nodes) {
    put("raw.onnx", "g (int64[N] keys, float[64,32] T) => (" + type + "[N,32] y) <float k = {9}> {" + nodes + "}");
    return result("raw.onnx out.onnx --quantize q8 --no-run")["quantization"]["kept_float"].dump();
  };
  EXPECT_THAT(reasonFor("int64", "r = Gather(T, keys)  s = Mul(r, k)  y = Cast<to = 7>(s)"), HasSubstr("ids or masks"));
  EXPECT_THAT(reasonFor("float", "whole = Round(T)  y = Gather(whole, keys)"), HasSubstr("ids or masks"));
  EXPECT_EQ(reasonFor("float", "r = Gather(T, keys)  y = Mul(r, k)"), "[]");
}

TEST_F(WithoutData, AHugeActivationFlattensNoOther) {
  put("raw.onnx", R"(g (float[N,128] x, float[127,64] W) => (float[N,64] y) <int64[4] pads = {1, 0, 0, 0}> {
      deaf = Pad(W, pads)  y = MatMul(x, deaf) })");
  std::vector<double> numbers = noise({1, 128}).numbers();
  numbers[0] = 3000;
  putArray("x.npy", Tensor::ofNumbers(DataType::Float, {1, 128}, numbers));
  for (const std::string target : {"onnx", "onnxruntime"}) {
    EXPECT_EQ(bitsIn(result("raw.onnx out.onnx --quantize q8 --no-run --target " + target)).size(), 1U);
    EXPECT_EQ(run("--compare raw.onnx out.onnx --data x.npy --min-cosine 0.9999"), 0) << printed;
  }
}

TEST_F(WithoutData, Fp16HoldsLoudInputsIfTheModelBringsThemDown) {
  const std::string start = "g (float[N,64] x, float[64,64] W) => (float[N,64] y) { p = MatMul(x, W) ";
  EXPECT_THAT(keptIn(start + "a = Abs(p)  y = Sqrt(a) }"), HasSubstr("MatMul"));
  putArray("x.npy", noise({4, 64}, 9000));
  EXPECT_EQ(run("--compare raw.onnx out.onnx --dtype fp16 --data x.npy --min-cosine 0.999"), 0) << printed;
  EXPECT_EQ(keptIn(start + "y = Relu(p) }"), "[]");
  EXPECT_EQ(keptIn(start + "y = Tanh(p) }"), "[]");
}

TEST_F(WithoutData, Fp16HoldsThePixelsOfAPictureThroughoutUnlessRealSamplesSayOtherwise) {
  const std::string graph = R"(g (float[N,3,8,8] x, float[3,3,3,3] VarK) => (float[N,3,8,8] y)
      <int64[8] edges = {0, 0, 1, 1, 0, 0, 1, 1}> {
      a = Conv<pads = [1, 1, 1, 1]>(x, VarK)  b = Conv<pads = [1, 1, 1, 1]>(a, VarK)  r = Relu(b)
      c = Conv(r, VarK)  h = Abs(c)  s = Sqrt(h)  y = Pad(s, edges) })";
  EXPECT_THAT(keptIn(graph), HasSubstr("reaches"));
  putArray("x.npy", noise({4, 3, 8, 8}));
  EXPECT_EQ(result("raw.onnx out.onnx --dtype fp16 --data x.npy")["kept_fp32"].dump(), "[]");
}

/// On a picture of the usual size, the scores would take 10 GB.
TEST_F(WithoutData, AModelThatComparesAllPixelsIsJudgedOnSmallerPictures) {
  const auto printedFor = [&](const std::string& makesQueries) {
    put("raw.onnx",
        R"(g (float[1,1,H,W] x, float[1,1,3,3] K) => (float[?,1] y) <int64[2] column = {-1, 1}, int64[1] flat = {-1}> {
        c = Conv(x, K) )" +
            makesQueries + " k = Transpose(q)  s = MatMul(q, k)  y = ReduceMax<axes = [1]>(s) }");
    EXPECT_EQ(run("raw.onnx out.onnx --dtype fp16 --keep-io-types"), 0) << printed;
    return printed;
  };
  EXPECT_THAT(printedFor("q = Reshape(c, column)"), HasSubstr("x 1x1x70x70"));
  // Only a run shows how many there are here.
  EXPECT_THAT(printedFor("f = Reshape(c, flat)  all = Equal(f, f)  some = Compress(f, all)  q = Reshape(some, column)"),
              HasSubstr("x 1x1x64x64"));
}

}  // namespace
}  // namespace onnxslim::test
