#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

// The linked runtime refuses some of these stamps, so the usual harness cannot judge such models.
namespace onnxslim::test {
namespace {

Report slimStamped(int ir, int opset, const std::string& graph, const Options& options = {}) {
  const TempDir folder;
  writeText(folder / "raw.onnx",
            "<ir_version: " + std::to_string(ir) + ", opset_import: [\"\" : " + std::to_string(opset) + "]>" + graph);
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", options);
  EXPECT_THAT(printModel(folder / "slim.onnx"), testing::HasSubstr("ir_version: " + std::to_string(ir)));
  EXPECT_EQ(report.after.opsets.at("ai.onnx"), opset);
  return report;
}

TEST(NewStamps, FoldCheckAndConvertWhenNothingElseIsNew) {
  const std::string graph = R"(g (float[N,4] x, float[4,4] W, float[4] B) => (float[N,4] y) {
      i = Identity(x)  w = Tanh(W)  m = MatMul(i, w)  y = Add(m, B) })";
  Options options;
  options.check.emplace();
  options.precision.type = Precision::Fp16;
  for (const auto& [ir, opset] : {std::pair(14, 17), {14, 27}, {14, 29}, {99, 21}}) {
    const Report report = slimStamped(ir, opset, graph, options);
    EXPECT_THAT(report.after.ops, testing::ElementsAre(testing::Pair("Gemm", 1))) << opset;
    EXPECT_EQ(report.after.outputs.at(0).type, "float16");
    EXPECT_THAT(report.warnings, testing::IsEmpty());
  }
}

TEST(NewStamps, LeaveOperatorsThatAreNewOrMeanSomethingElse) {
  const std::string window = "g () => (float[8] y) <int64 n = {8}> { y = HammingWindow(n) }";
  EXPECT_EQ(slimStamped(14, 28, window).after.nodes, 0);
  EXPECT_EQ(slimStamped(14, 29, window).after.nodes, 1);
  EXPECT_EQ(slimStamped(14, 29, "g (float[2] W) => (float[2] y) { i = Identity(W)  y = Log1p(i) }").after.nodes, 1);
  const std::string batched = R"(g (float[2,3,4] x, float[4,5] W) => (int64[3] y) { m = Gemm(x, W)  y = Shape(m) })";
  EXPECT_EQ(slimStamped(14, 29, batched).after.nodes, 0);
  EXPECT_EQ(slimStamped(14, 29, "g (float[4] V, float[4,5] W) => (float[5] y) { y = Gemm(V, W) }").after.nodes, 1);
}

TEST(NewStamps, FoldAScatterOnlyWithAReductionThatTheRuntimeKnows) {
  const auto scatter = [](const std::string& reduction) {
    return "g (float[3] D, float[1] U) => (float[3] y) <int64[1] i = {1}> { y = ScatterElements<reduction = \"" +
           reduction + "\">(D, i, U) }";
  };
  EXPECT_EQ(slimStamped(14, 29, scatter("add")).after.nodes, 0);
  EXPECT_EQ(slimStamped(14, 29, scatter("mean")).after.nodes, 1);
}

TEST(NewStamps, CopyAModelThatComputesInANewType) {
  const Report report = slimStamped(
      14, 28, "g (float[2] x) => (float[2] y) { i = Identity(x)  n = Cast<to = 27>(i)  y = Cast<to = 1>(n) }");
  EXPECT_EQ(report.after.nodes, 3);
  EXPECT_THAT(report.warnings, testing::ElementsAre(testing::HasSubstr("a tensor type that is newer")));
}

}  // namespace
}  // namespace onnxslim::test
