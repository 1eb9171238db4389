#include <gmock/gmock.h>

#include "check/program.hpp"
#include "onnxslim/onnxslim.hpp"
#include "runtime/runtime.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The text syntax gives bf16 numbers by their bits: 16256 is 1, 16384 is 2, 16448 is 3, 16128 is 0.5, 18816 is 2^20
// and 13696 is 2^-20.
class FromBfloat16 : public ProgramTest, public testing::WithParamInterface<Precision> {
 protected:
  FromBfloat16() {
    options.precision.type = GetParam();
    options.check.emplace();
  }

  static bool halves() { return GetParam() == Precision::Fp16; }
  static std::string wanted() { return halves() ? "float16" : "float32"; }

  void convert(const std::string& graph) {
    writeText(folder / "in.onnx", R"(<opset_import: ["" : 21, "other" : 1]>)" + graph);
    report = slim(folder / "in.onnx", folder / "out.onnx", options);
    EXPECT_EQ(checkerComplaint(folder / "out.onnx"), "");
    EXPECT_EQ(report.check.has_value(), options.check.has_value());
  }

  std::string text() const { return printModel(folder / "out.onnx"); }
  std::string notes() const { return testing::PrintToString(report.notes); }

  void expectNoBfloat16() const {
    EXPECT_THAT(text(), Not(HasSubstr("bfloat16")));
    EXPECT_THAT(text(), Not(HasSubstr("= 16>")));
    EXPECT_THAT(notes(), Not(HasSubstr("stayed bf16")));
  }

  /// The output `y` for the input `x`, which is a row of these numbers.
  std::vector<double> resultFor(const std::vector<double>& numbers) const {
    const Session session = Session::ofFile(folder / "out.onnx");
    const Tensor x = Tensor::ofNumbers(session.inputTypes().at("x"), {1, std::ssize(numbers)}, numbers);
    return session.run({{"x", x}}, {"y"})[0][0].numbers();
  }

  Options options;
  Report report;
};

INSTANTIATE_TEST_SUITE_P(To, FromBfloat16, testing::Values(Precision::Fp32, Precision::Fp16),
                         [](const auto& run) { return run.param == Precision::Fp16 ? "Fp16" : "Fp32"; });

constexpr const char* kBfloat16Layer = R"(g (bfloat16[N,2] x) => (bfloat16[N,2] y)
    <bfloat16[2,2] w = {16256, 16384, 16448, 16128}> { m = MatMul(x, w)  [square] y = Mul(m, m) })";

TEST_P(FromBfloat16, ConvertsWeightsAndPortsAndSaysWhatWasChecked) {
  convert(kBfloat16Layer);
  expectNoBfloat16();
  EXPECT_EQ(report.after.inputs.at(0).type, wanted());
  EXPECT_EQ(report.after.outputs.at(0).type, wanted());
  EXPECT_EQ(report.after.nodes, 2);
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(49, 9));
  EXPECT_THAT(notes(), HasSubstr("Converted 2 nodes from bf16 to fp32"));
  EXPECT_THAT(notes(), HasSubstr("The check compares with the original converted to fp32"));
  EXPECT_THAT(notes(), Not(HasSubstr("Converted 0")));
}

TEST_P(FromBfloat16, ReportsTheErrorThatTheCheckFound) {
  convert(R"(g (bfloat16[N,8,4,4] x, bfloat16[8,8,1,1] W, bfloat16[8] Gain, bfloat16[8] Bias, bfloat16[8] Mean,
      bfloat16[8] Var) => (bfloat16[N,8,4,4] y) { c = Conv(x, W)  y = BatchNormalization(c, Gain, Bias, Mean, Var) })");
  EXPECT_EQ(report.after.nodes, 1);
  EXPECT_GT(report.check->outputs.at(0).relativeError, 0);
  EXPECT_LT(report.check->outputs.at(0).relativeError, halves() ? 1e-2 : 1e-5);
}

TEST_P(FromBfloat16, KeepsPortsOnRequest) {
  options.precision.keepIoTypes = true;
  convert(kBfloat16Layer);
  EXPECT_EQ(report.after.inputs.at(0).type, "bfloat16");
  EXPECT_EQ(report.after.outputs.at(0).type, "bfloat16");
  EXPECT_EQ(report.after.ops["Cast"], 2);
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(49, 9));
  EXPECT_THAT(report.warnings, ElementsAre());
}

TEST_P(FromBfloat16, KeepsAPortWithAStatedType) {
  options.edits.outputs = {{"y", "bf16"}};
  convert(kBfloat16Layer);
  EXPECT_EQ(report.after.inputs.at(0).type, wanted());
  EXPECT_EQ(report.after.outputs.at(0).type, "bfloat16");
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(49, 9));
}

TEST_P(FromBfloat16, KeepsNamedNodesInFp32) {
  if (halves()) options.precision.keepFp32 = {"square", "back"};
  convert(R"(g (bfloat16[N,2] x) => (bfloat16[N,2] y) { f = Cast<to = 1>(x)  a = Abs(f)  [back] b = Cast<to = 16>(a)
      [reader] n = Neg(b)  r = Floor(n)  [square] y = Mul(r, r) })");
  expectNoBfloat16();
  EXPECT_THAT(resultFor({1.5, -3}), ElementsAre(4, 9));
  std::vector<std::string> named;
  for (const KeptNode& kept : report.keptFp32) {
    if (kept.reason.starts_with("--keep-fp32")) named.push_back(kept.node);
  }
  EXPECT_EQ(named, (halves() ? std::vector<std::string>{"Neg 'reader'", "Mul 'square'"} : std::vector<std::string>{}));
}

TEST_P(FromBfloat16, KeepsTheRangeThatFp16Lacks) {
  options.check.reset();  // it would hide a miss
  convert(R"(g (bfloat16[N,2] x) => (bfloat16[N,2] y) <bfloat16[2,2] up = {18816, 0, 0, 18816},
      bfloat16[2,2] down = {0, 13696, 13696, 0}> { a = MatMul(x, up)  b = Abs(a)  y = MatMul(b, down) })");
  expectNoBfloat16();
  EXPECT_THAT(resultFor({-3, 5}), ElementsAre(5, 3));
  EXPECT_THAT(notes(), Not(HasSubstr("The check")));
}

TEST_P(FromBfloat16, ConvertsAttributesAndSubgraphs) {
  convert(R"(g (bfloat16[N,M] x) => (bfloat16[N,M] y) <int64 trips = {2}, bool go = {1}, int64 one = {1}> {
      dims = Shape(x)  twos = ConstantOfShape<value = bfloat16[1] {16384}>(dims)
      count = Size(x)  many = Greater(count, one)
      y = Loop(trips, go, x) <body = step (int64 i, bool c, bfloat16[N,M] s) => (bool d, bfloat16[N,M] t) {
        d = Identity(c)  k = Cast<to = 16>(i)  a = Add(s, k)
        t = If(many) <then_branch = yes () => (bfloat16[N,M] p) { p = Mul(a, twos) },
                      else_branch = no () => (bfloat16[N,M] q) {
                        three = Constant<value = bfloat16 {16448}>()  q = Mul(a, three) }> }> })");
  expectNoBfloat16();
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(6, 10));
  EXPECT_THAT(resultFor({1}), ElementsAre(12));
}

TEST_P(FromBfloat16, ConvertsTheTypeOfANormsStatistics) {
  convert(R"(g (bfloat16[N,2] x) => (bfloat16[N,2] z, bfloat16[N,1] y) <bfloat16[2] gain = {16256, 16384}> {
      z, y = LayerNormalization<stash_type = 16>(x, gain) })");
  expectNoBfloat16();
  EXPECT_THAT(resultFor({1, 4}), ElementsAre(2.5));
}

TEST_P(FromBfloat16, ConvertsWhatOnlyAFunctionComputesInBfloat16) {
  convert(R"(g (float[N,2] x) => (float[N,2] y) { y = other.Triple(x) }
      <domain: "other", opset_import: ["" : 21]> Triple (a) => (b) {
        three = Constant<value = bfloat16 {16448}>()  n = Cast<to = 16>(a)  m = Mul(n, three)  b = Cast<to = 1>(m) })");
  expectNoBfloat16();
  EXPECT_EQ(report.after.nodes, 1);
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(3, 6));
}

TEST_P(FromBfloat16, ConvertsAModelThatAlsoHasFp16) {
  convert(R"(g (float16[N,2] x) => (bfloat16[N,2] y) <bfloat16 three = {16448}> {
      s = Mul(x, x)  b = Cast<to = 16>(s)  m = Mul(b, three)  h = Cast<to = 10>(m)  a = Add(h, x)
      y = Cast<to = 16>(a) })");
  expectNoBfloat16();
  EXPECT_EQ(report.after.outputs.at(0).type, wanted());
  EXPECT_EQ(report.after.ops["Cast"], 0);
  EXPECT_THAT(resultFor({1, 2}), ElementsAre(4, 14));
}

TEST_P(FromBfloat16, KeepsACastThatOnlyRounds) {
  convert("g (float[N,2] x) => (float[N,2] y) { b = Cast<to = 16>(x)  c = Cast<to = 16>(b)  y = Cast<to = 1>(c) }");
  EXPECT_THAT(resultFor({257, 259}), ElementsAre(256, 260));
  EXPECT_THAT(notes(), HasSubstr("stayed bf16 (Cast giving 'b': it is there to round)"));
}

TEST_P(FromBfloat16, TakesARepeatedCastForNoRounding) {
  convert("g (float[N,2] x) => (bfloat16[N,2] y) { b = Cast<to = 16>(x)  c = Cast<to = 16>(b)  y = Neg(c) }");
  expectNoBfloat16();
  EXPECT_THAT(resultFor({257, 259}), ElementsAre(-257, -259));
}

TEST_P(FromBfloat16, SaysThatAnUnknownOperatorStays) {
  options.check.reset();
  options.noRun = true;
  convert("g (bfloat16[N,2] x) => (bfloat16[N,2] y) { a = Neg(x)  y = other.Thing(a) }");
  EXPECT_EQ(report.after.ops["Cast"], 2);
  EXPECT_THAT(notes(), HasSubstr("1 stayed bf16 (Thing giving 'y': nothing is known of the operator)"));
}

}  // namespace
}  // namespace onnxslim::test
