#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "onnxslim/onnxslim.hpp"
#include "support/files.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// As "version: cause", for a model with these stamps and nodes.
std::string oldestRuntimeFor(int irVersion, const std::string& opsets, const std::string& nodes = "y = Relu(x)") {
  const TempDir folder;
  writeText(folder / "model.onnx", "<ir_version: " + std::to_string(irVersion) + ", opset_import: [" + opsets +
                                       "]> g (float[1,2,8] x, bool c) => (float[1,2,8] y) {" + nodes + "}");
  const auto need = inspect(folder / "model.onnx").oldestOnnxRuntime;
  return need ? need->version + ": " + need->cause : "unknown";
}

TEST(OldestRuntime, FollowsTheNewestStamp) {
  EXPECT_EQ(oldestRuntimeFor(7, R"("" : 13)"), "1.16.3: ");
  EXPECT_EQ(oldestRuntimeFor(9, R"("" : 20)"), "1.17: opset 20");
  EXPECT_EQ(oldestRuntimeFor(10, R"("" : 20)"), "1.18: IR version 10");
  EXPECT_EQ(oldestRuntimeFor(8, R"("" : 13, "ai.onnx.ml" : 4)"), "1.17: ai.onnx.ml opset 4");
  EXPECT_EQ(oldestRuntimeFor(8, R"("" : 13, "other" : 99)"), "1.16.3: ");
  EXPECT_EQ(oldestRuntimeFor(8, R"("" : 99)"), "unknown");
}

TEST(OldestRuntime, FollowsTheFormOfAFusedOperator) {
  const std::string opsets = R"("" : 17, "com.microsoft" : 1, "other" : 1)";
  const std::string biased = "MultiHeadAttention<num_heads=2>(x, x, x, , , x)";
  const std::string need = "1.21.1: an attention with a mask or a bias that its heads or its batch may share";
  EXPECT_EQ(oldestRuntimeFor(8, opsets, "y = com.microsoft." + biased), need);
  EXPECT_EQ(oldestRuntimeFor(11, R"("" : 23)", "y = Attention(x, x, x)"), "1.24: the standard Attention");
  EXPECT_EQ(oldestRuntimeFor(8, opsets, "y = other." + biased), "1.16.3: ");
  EXPECT_EQ(oldestRuntimeFor(8, opsets, "y = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, , , , x, x)"),
            "1.16.3: ");
  EXPECT_EQ(oldestRuntimeFor(8, opsets,
                             "y = If(c) <then_branch = t () => (float[1,2,8] a) { a = com.microsoft." + biased +
                                 " }, else_branch = e () => (float[1,2,8] b) { b = Relu(x) }>"),
            need);
}

TEST(OldestRuntime, FollowsTheSettingsOfAnOperator) {
  const std::string opsets = R"("" : 21, "com.microsoft" : 1)";
  EXPECT_EQ(oldestRuntimeFor(10, opsets, "y = com.microsoft.MatMulNBits<bits=4>(x, x, x)"), "1.19.2: MatMulNBits");
  EXPECT_EQ(oldestRuntimeFor(10, opsets, "y = com.microsoft.MatMulNBits<bits=8>(x, x, x)"),
            "1.22.1: MatMulNBits with 8 bits");
  EXPECT_EQ(oldestRuntimeFor(10, opsets, "y = DequantizeLinear<block_size=0>(x, x)"), "1.18: opset 21");
  EXPECT_EQ(oldestRuntimeFor(10, opsets, "y = DequantizeLinear<block_size=32>(x, x)"),
            "1.19.2: DequantizeLinear in blocks");
  EXPECT_EQ(oldestRuntimeFor(11, R"("" : 23)", "y = Attention<softcap=0.5>(x, x, x)"), "1.24: the standard Attention");
  EXPECT_EQ(oldestRuntimeFor(11, R"("" : 23)", "y = Attention<softcap=0.5>(x, x, x, x)"),
            "1.27: the standard Attention with a softcap and a mask");
}

TEST(OldestRuntime, StandsInEveryReport) {
  Report report;
  report.after.oldestOnnxRuntime = RuntimeNeed{"1.18", "opset 21"};
  const Outcome outcome{.runs = {report}};
  for (const std::string& text : {formatTable(report), formatRuns(outcome.runs), formatMarkdown(outcome)})
    EXPECT_NE(text.find("The result needs ONNX Runtime 1.18 or newer, for opset 21."), std::string::npos) << text;
  const auto models = nlohmann::json::parse(formatJson(outcome))["models"];
  EXPECT_TRUE(models[0].at("oldest_onnxruntime").is_null());
  EXPECT_EQ(models[1].at("oldest_onnxruntime"), R"({"version": "1.18", "cause": "opset 21"})"_json);
}

}  // namespace
}  // namespace onnxslim::test
