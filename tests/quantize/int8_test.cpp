#include <onnx/onnx_pb.h>

#include <cstring>

#include "loss/fixture.hpp"
#include "tensor/spill.hpp"
#include "transforms/quantize/int8/convolutions.hpp"
#include "transforms/quantize/int8/pairs.hpp"

namespace onnxslim::test {
namespace {

using Numbers = std::vector<double>;
using Names = std::set<std::string>;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// A stem, a residual block, a pool, one more convolution and a head.
constexpr const char* kResidual = R"(g (float[N,3,8,8] x, float[48,3,1,1] Stem, float[48,48,3,3] A, float[48] BiasA,
    float[48,48,3,3] B, float[48,48,3,3] C, float[48,32] Head) => (float[N,32] y) {
      s = Conv(x, Stem)  r = Relu(s)
      a = Conv<pads = [1,1,1,1]>(r, A, BiasA)  ra = Relu(a)  b = Conv<pads = [1,1,1,1]>(ra, B)
      sum = Add(b, r)  rs = Relu(sum)  p = MaxPool<kernel_shape = [2,2], strides = [2,2]>(rs)
      c = Conv<pads = [1,1,1,1]>(p, C)  rc = Relu(c)  m = GlobalAveragePool(rc)  f = Flatten(m)  y = MatMul(f, Head) })";

class Int8 : public LossTest {
 protected:
  /// Quantizes the graph into out.onnx, on samples of these dims if there are any.
  Json quantized(const std::string& graph, const Ints& samples = {}, const std::string& flags = "") {
    put("raw.onnx", graph);
    if (!samples.empty()) putArray("x.npy", noise(samples));
    Json after = result("raw.onnx out.onnx --quantize int8 " + flags + (samples.empty() ? "" : " --data x.npy"));
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    EXPECT_THAT(after["loss"]["safer_layers"], testing::IsEmpty());
    return after;
  }

  static Names integerLayersOf(const Json& after) {
    Names names;
    for (const Json& weight : after["quantization"]["quantized"]) {
      if (weight["integer_arithmetic"]) names.insert(weight["name"]);
    }
    return names;
  }

  static double cosineOf(const Json& after) { return after["loss"]["outputs"][0]["cosine"]; }
  static int count(const Json& after, const std::string& op) { return after["ops"].value(op, 0); }

  /// The largest magnitude among the stored tensors of this type in out.onnx.
  template <typename Number>
  int64_t largestStored(onnx::TensorProto::DataType type) const {
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(read("out.onnx")));
    int64_t largest = 0;
    for (const onnx::TensorProto& tensor : model.graph().initializer()) {
      if (tensor.data_type() != type) continue;
      std::vector<Number> numbers(tensor.raw_data().size() / sizeof(Number));
      std::memcpy(numbers.data(), tensor.raw_data().data(), tensor.raw_data().size());
      for (const Number number : numbers) largest = std::max(largest, std::abs(int64_t{number}));
    }
    return largest;
  }
};

TEST_F(Int8, ConvolutionsBecomeOneRegionWithTheirSumAndPool) {
  const Json after = quantized(kResidual, {24, 3, 8, 8});
  EXPECT_EQ(integerLayersOf(after), (Names{"A", "B", "C"}));
  // The input of the region, and the results of three convolutions, the sum and the MaxPool.
  EXPECT_EQ(count(after, "QuantizeLinear"), 6);
  EXPECT_EQ(count(after, "Relu"), 1);
  EXPECT_GT(cosineOf(after), 0.999);
}

TEST_F(Int8, WithoutDataConvolutionsGetQ8AndTheReportSaysWhatDataWouldGain) {
  const Json after = quantized(kResidual);
  EXPECT_EQ(count(after, "QuantizeLinear"), 0);
  EXPECT_EQ(bitsIn(after).at("A"), 8);
  EXPECT_THAT(after["notes"].dump(), HasSubstr("With --data, 3 convolutions would compute in integers too"));
}

TEST_F(Int8, NoPairOfProductsCanOverflow16Bits) {
  const auto expectSafeCodes = [&] {
    const int64_t code = largestStored<int8_t>(onnx::TensorProto::INT8);
    EXPECT_GT(code, 48);
    EXPECT_LE(2 * 255 * code, INT16_MAX);
  };
  quantized(kResidual, {24, 3, 8, 8}, "--keep-float MatMul");
  expectSafeCodes();
  for (const char* flags : {"", "--target onnxruntime"}) {
    quantized("g (float[N,S,64] x, float[64,64] W) => (float[N,S,64] y) { y = MatMul(x, W) }", {}, flags);
    expectSafeCodes();
  }
  ASSERT_EQ(run("raw.onnx out.onnx --quantize int8 --no-run"), 0);
  expectSafeCodes();
}

TEST_F(Int8, AHugeBiasLeavesRoomForTheProductsInAnInt32) {
  const Json after = quantized(R"(g (float[N,48,4,4] x, float[48,48,3,3] A, float[48] Bias, float[48,48,3,3] B,
      float[8,48,1,1] Last) => (float[N,8,4,4] y) <float huge = {1e9}> {
      bias = Mul(Bias, huge)  a = Conv<pads = [1,1,1,1]>(x, A, bias)  r = Relu(a)
      b = Conv<pads = [1,1,1,1]>(r, B)  y = Conv(b, Last) })",
                               {12, 48, 4, 4});
  EXPECT_THAT(integerLayersOf(after), Contains("A"));
  const int64_t bias = largestStored<int32_t>(onnx::TensorProto::INT32);
  EXPECT_GT(bias, 1 << 29);
  EXPECT_LT(bias + int64_t{48} * 9 * 255 * 64, INT32_MAX);
}

TEST_F(Int8, DepthwiseLayersAndThoseThatMakeTheOutputsKeepFloatActivations) {
  const Json depthwise =
      quantized(R"(g (float[N,128,6,6] x, float[128,1,3,3] A, float[128,1,3,3] B, float[8,128,1,1] Last)
      => (float[N,8,2,2] y) { a = Conv<group = 128>(x, A)  r = Relu(a)  b = Conv<group = 128>(r, B)  y = Conv(b, Last) })",
                {12, 128, 6, 6});
  EXPECT_EQ(count(depthwise, "QuantizeLinear"), 0);
  const Json detector = quantized(R"(g (float[N,48,4,4] x, float[48,48,3,3] A, float[4,48,3,3] Boxes,
      float[4,48,3,3] Scores) => (float[N,8,2,2] y) <float side = {640}> {
      a = Conv<pads = [1,1,1,1]>(x, A)  r = Relu(a)  b = Conv(r, Boxes)  boxes = Mul(b, side)
      s = Conv(r, Scores)  scores = Sigmoid(s)  y = Concat<axis = 1>(boxes, scores) })",
                                  {12, 48, 4, 4});
  EXPECT_EQ(integerLayersOf(detector), Names{"A"});
  EXPECT_EQ(count(detector, "QuantizeLinear"), 2);
}

TEST_F(Int8, NumbersThatAHardSwishDropsGetNoCodes) {
  // The first convolution gives numbers from about -800 to 20.
  const auto graphWith = [](const std::string& activation) {
    return R"(g (float[N,48,4,4] x, float[48,48,3,3] A, float[48] Bias, float[48,48,3,3] B, float[8,48,1,1] Last)
        => (float[N,8,4,4] y) <float far = {800}, float zero = {0}> {
        wide = Mul(Bias, far)  bias = Min(wide, zero)  a = Conv<pads = [1,1,1,1]>(x, A, bias) )" +
           activation + " b = Conv<pads = [1,1,1,1]>(h, B)  y = Conv(b, Last) }";
  };
  const double dropped = 1 - cosineOf(quantized(graphWith("h = HardSwish(a)"), {48, 48, 4, 4}));
  EXPECT_LT(dropped, 5e-4);
  EXPECT_GT(1 - cosineOf(quantized(graphWith("h = Softplus(a)"), {48, 48, 4, 4})), 4 * dropped);
}

TEST_F(Int8, EachConverterGetsItsOwnForm) {
  const Json openVino = quantized(kResidual, {24, 3, 8, 8}, "--target openvino");
  EXPECT_EQ(count(openVino, "QuantizeLinear"), 3);
  EXPECT_GT(cosineOf(openVino), 0.999);
  const Json tensorRt = quantized(kResidual, {24, 3, 8, 8}, "--target tensorrt");
  EXPECT_EQ(count(tensorRt, "QuantizeLinear"), 3);
  EXPECT_THAT(tensorRt["obstacles"]["nodes"], testing::IsEmpty());
  EXPECT_THAT(printModel(folder / "out.onnx"), testing::Not(HasSubstr("uint8")));
  EXPECT_GT(cosineOf(tensorRt), 0.999);
  const Json mnn = quantized(kResidual, {24, 3, 8, 8}, "--target mnn");
  EXPECT_EQ(integerLayersOf(mnn), Names());
  EXPECT_THAT(mnn["notes"].dump(), HasSubstr("stored as for q8"));
}

TEST_F(Int8, ProductsNeedNoDataAndUseWhatTheTargetHas) {
  const std::string graph = R"(g (float[N,64] x, float[64,96] A, float[48,96] B, float[48] Bias) => (float[N,48] y) {
      a = MatMul(x, A)  r = Relu(a)  y = Gemm<transB = 1>(r, B, Bias) })";
  const Json standard = quantized(graph);
  EXPECT_EQ(count(standard, "MatMulInteger"), 2);
  EXPECT_GT(cosineOf(standard), 0.9995);
  const Json fused = quantized(graph, {}, "--target onnxruntime");
  EXPECT_EQ(count(fused, "DynamicQuantizeMatMul"), 2);
  EXPECT_NEAR(cosineOf(fused), cosineOf(standard), 1e-5);
  const Json paired = quantized(graph, {200, 64}, "--target openvino");
  EXPECT_EQ(count(paired, "QuantizeLinear"), 2);
  EXPECT_GT(cosineOf(paired), 0.999);
}

TEST_F(Int8, ProductsInBranchesAndInAPackedAttentionAreTaken) {
  const Json branches = quantized(R"(g (float[N,64] x, bool c, float[64,64] A, float[64,64] B) => (float[N,64] y) {
      y = If(c) <then_branch = t () => (float[N,64] a) { a = MatMul(x, A) },
                 else_branch = e () => (float[N,64] b) { b = MatMul(x, B) }> })");
  EXPECT_EQ(count(branches, "MatMulInteger"), 2);
  EXPECT_GT(cosineOf(branches), 0.9995);
  const Json attention = quantized(R"(<opset_import: ["" : 17, "com.microsoft" : 1]>
      g (float[N,S,32] x, float[32,96] W, float[96] B) => (float[N,S,32] y) {
        y = com.microsoft.Attention<num_heads = 4>(x, W, B) })",
                                   {}, "--target onnxruntime");
  EXPECT_EQ(count(attention, "DynamicQuantizeMatMul"), 1);
  EXPECT_GT(cosineOf(attention), 0.995);
}

TEST_F(Int8, ATiedTableStaysOneTensor) {
  const Json after = quantized(R"(g (int64[N,S] ids, float[2000,64] Table) => (float[N,S,2000] y) {
      rows = Gather(Table, ids)  h = Tanh(rows)  head = Transpose(Table)  y = MatMul(h, head) })");
  EXPECT_EQ(count(after, "MatMulInteger"), 1);
  EXPECT_LT(after["bytes"], 2000 * 64 * 3 / 2);
  EXPECT_GT(cosineOf(after), 0.999);
}

TEST_F(Int8, SmoothingSavesQuietColumnsAndFoldsIntoTheNorm) {
  // One column of the norm's result is 300 times as loud as the others, and the weight all but ignores it.
  Numbers gains(64, 1);
  Numbers inverses(64, 1);
  gains[5] = 300;
  inverses[5] = 1.0 / 300;
  const auto graphWith = [&](const std::string& outputs) {
    return fmt::format(R"(g (float[N,S,64] x, float[64,64] W) => ({})
        <float[64] gains = {{{}}}, float[64,1] inverses = {{{:f}}}> {{
        n = LayerNormalization(x, gains)  w = Mul(W, inverses)  y = MatMul(n, w) }})",
                       outputs, fmt::join(gains, ","), fmt::join(inverses, ","));
  };
  const Json folded = quantized(graphWith("float[N,S,64] y"), {24, 8, 64}, "--target onnxruntime");
  EXPECT_GT(cosineOf(folded), 0.999);
  const Json shared = quantized(graphWith("float[N,S,64] y, float[N,S,64] n"), {24, 8, 64}, "--target onnxruntime");
  EXPECT_EQ(count(shared, "Mul"), count(folded, "Mul") + 1);
  EXPECT_EQ(shared["loss"]["outputs"][1]["absolute_error"], 0);
  ASSERT_EQ(run("raw.onnx plain.onnx --quantize int8 --no-run"), 0);
  EXPECT_EQ(run("--compare raw.onnx plain.onnx --data x.npy --min-cosine 0.99"), 3);
}

TEST_F(Int8, ItIsAVariantAndExcludesFp16) {
  put("raw.onnx", kFaintAndLoud);
  ASSERT_EQ(run("raw.onnx m.onnx --variants int8"), 0) << printed;
  ASSERT_EQ(run("raw.onnx single.onnx --quantize int8"), 0);
  EXPECT_EQ(read("m_int8.onnx"), read("single.onnx"));
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize int8 --dtype fp16", 2, "int8"));
}

TEST(Int8Numbers, ARangeBecomesAScaleAndAZeroPoint) {
  using quantize::Grading;
  const Grading unsignedCodes = Grading::of({-1, 4.1F}, Int8Style::Groups);
  EXPECT_FLOAT_EQ(unsignedCodes.scale, 0.02F);
  EXPECT_EQ(unsignedCodes.zeroPoint, 50);
  const Grading symmetric = Grading::of({-2.54F, 1}, Int8Style::SymmetricInputs);
  EXPECT_FLOAT_EQ(symmetric.scale, 0.02F);
  EXPECT_EQ(symmetric.zeroPoint, 0);
  EXPECT_GT(Grading::of({0, 0}, Int8Style::Groups).scale, 0);
}

TEST(Int8Numbers, ABiasThatWouldOverflowWidensTheScaleOfItsFilterAlone) {
  const quantize::Rounded rounded{Tensor::ofIntegers(DataType::Int8, {2, 2}, Ints{64, -32, 64, -32}),
                                  Tensor::ofNumbers(DataType::Float, {2, 1}, Numbers{0.5, 0.5})};
  constexpr double kLargest = 0x1p30 - 0x1p10;
  const quantize::IntegerFilters filters = quantize::withIntegerBias(rounded, {3, -kLargest / 2}, 0.25F);
  EXPECT_THAT(filters.scales, ElementsAre(0.5, 2));
  EXPECT_THAT(filters.bias, ElementsAre(24, -kLargest));
  EXPECT_THAT(filters.codes.numbers(), ElementsAre(64, -32, 16, -8));
}

}  // namespace
}  // namespace onnxslim::test
