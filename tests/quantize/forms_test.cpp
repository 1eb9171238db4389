#include <gmock/gmock.h>

#include "quantize/fixture.hpp"

namespace onnxslim::test {
namespace {

class LegalForms : public QuantizeTest {
 protected:
  static std::vector<int> bitsOf(const Report& outcome) {
    std::vector<int> bits;
    for (const QuantizedWeight& weight : outcome.quantization->quantized) bits.push_back(weight.bits);
    return bits;
  }

  /// The second product has a depth that no block size divides.
  static constexpr const char* kTableAndProducts =
      R"(g (int64[N] ids, float[64,64] Table, float[64,40] A, float[40,64] B)
      => (float[N,64] y) { x = Gather(Table, ids)  a = MatMul(x, A)  t = Tanh(a)  y = MatMul(t, B) })";
};

TEST_F(LegalForms, AConverterWithoutFourBitsGetsEightAndIsTold) {
  for (const Target target : {Target::Tract, Target::Mnn, Target::OpenCv}) {
    const Report outcome = quantized(kTableAndProducts, at(Quantization::Q4, target));
    EXPECT_THAT(bitsOf(outcome), testing::ElementsAre(8, 8, 8));
    EXPECT_THAT(outcome.notes, testing::Contains(testing::HasSubstr("3 weights got 8 bits")));
    EXPECT_THAT(outcome.obstacles.value().nodes, testing::IsEmpty());
    EXPECT_EQ(outcome.after.opsets, outcome.before.opsets);
    EXPECT_GT(cosineOf(outcome), 0.999);
  }
}

TEST_F(LegalForms, AnOldSoftmaxTakesTheOpsetOneFurther) {
  const Report outcome = quantized(atOpset(10, R"(g (float[N,T,64] x, float[64,64] A) => (float[N,T,64] y) {
      a = MatMul(x, A)  y = Softmax<axis = 1>(a) })"),
                                   at(Quantization::Q8));
  EXPECT_THAT(bitsOf(outcome), testing::ElementsAre(8));
  EXPECT_THAT(outcome.notes, testing::Contains("Raised the opset from 10 to 14 for the quantized weights."));
}

TEST_F(LegalForms, OpenVinoGetsNoShortBlock) {
  const Report outcome = quantized(kTableAndProducts, at(Quantization::Q4, Target::OpenVino));
  EXPECT_THAT(bitsOf(outcome), testing::ElementsAre(4, 4, 8));
  EXPECT_THAT(outcome.obstacles.value().nodes, testing::IsEmpty());
}

TEST_F(LegalForms, Opset28GetsNoDequantizeLinear) {
  for (const Quantization type : {Quantization::Q8, Quantization::Q4}) {
    Options options = at(type);
    options.opset = 28;
    const Report outcome = quantized(kTableAndProducts, options);
    EXPECT_THAT(bitsOf(outcome), testing::ElementsAre(8, 8, 8));
    EXPECT_EQ(count(outcome, "DequantizeLinear"), 0U);
    EXPECT_GT(cosineOf(outcome), 0.999);
  }
}

TEST_F(LegalForms, AnotherCarrierStandsInForAForbiddenOperator) {
  for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
    for (const std::string op : {"DequantizeLinear", "MatMulNBits", "Mul", "Cast", "Unsqueeze"}) {
      Options options = at(Quantization::Q8, target);
      options.forbiddenOps = {op};
      const Report outcome = quantized(kTableAndProducts, options);
      EXPECT_THAT(bitsOf(outcome), testing::ElementsAre(8, 8, 8)) << op;
      EXPECT_EQ(count(outcome, op), 0U) << op;
      EXPECT_GT(cosineOf(outcome), 0.999) << op;
    }
  }
}

TEST_F(LegalForms, AWeightWithoutACarrierStaysFloat) {
  Options options = at(Quantization::Q8);
  options.forbiddenOps = {"DequantizeLinear", "Mul"};
  const Report outcome = quantized(kTwoLayers, options);
  EXPECT_THAT(bitsOf(outcome), testing::IsEmpty());
  EXPECT_THAT(outcome.quantization->keptFloat.at(0).reason, testing::HasSubstr("lacked or forbidden"));
}

}  // namespace
}  // namespace onnxslim::test
