#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using Names = std::set<std::string>;

constexpr const char* kTied =
    R"(g (int64[B,S] ids, float[B,1,P,64] past_key_values_0, float[300,64] Table, float[64,64] W)
    => (float[B,S,300] logits, float[B,1,?,64] present) <int64[1] one = {1}> {
      rows = Gather(Table, ids)  fresh = Unsqueeze(rows, one)  present = Concat<axis = 2>(past_key_values_0, fresh)
      mean = ReduceMean<axes = [2], keepdims = 0>(present)  sum = Add(rows, mean)  h = MatMul(sum, W)  t = Tanh(h)
      head = Transpose(Table)  logits = MatMul(t, head) })";

class WebFolder : public CommandTest {
 protected:
  static inline const std::string kCommand = "in out --target transformers.js ";

  WebFolder() {
    put("in/model.onnx", kTied);
    writeFile(folder / "in/config.json", R"({"model_type": "llama", "limit": Infinity, "transformers.js_config":
        {"kv_cache_dtype": "float16", "use_external_data_format": true, "device": "wasm"}})");
  }

  Names written() const {
    Names names;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "out")) {
      if (entry.is_regular_file()) names.insert(entry.path().lexically_relative(folder / "out").generic_string());
    }
    return names;
  }

  Json section() const { return Json::parse(read("out/config.json"))["transformers.js_config"]; }
};

TEST_F(WebFolder, OneFlagGivesEveryVariantInOperatorsThatBothVersionsRun) {
  const Json after = result(kCommand);
  EXPECT_EQ(written(), (Names{"config.json", "onnx/model.onnx", "onnx/model_fp16.onnx", "onnx/model_quantized.onnx",
                              "onnx/model_q4.onnx", "onnx/model_q4f16.onnx"}));
  EXPECT_EQ(section(), R"({"device": "wasm"})"_json);
  EXPECT_EQ(after["variants"][1]["ops"]["MatMulInteger"], 2);
  EXPECT_EQ(after["variants"][2]["ops"]["MatMulNBits"], 2);
  for (const Json& variant : after["variants"]) {
    EXPECT_LE(variant["oldest_onnxruntime"]["version"].get<std::string>(), "1.21");
    EXPECT_FALSE(variant["ops"].contains("DequantizeLinear"));
    EXPECT_EQ(variant["inputs"], after["inputs"]);
  }
  EXPECT_EQ(run(kCommand), 0) << printed;
  EXPECT_EQ(run("out out --target transformers.js"), 0) << printed;
  EXPECT_EQ(written().size(), 6U);
}

TEST_F(WebFolder, TheConfigDeclaresTheDataFilesAndADtypeThatIsThere) {
  ASSERT_EQ(run(kCommand + "--variants q4 --save-as-external-data"), 0) << printed;
  EXPECT_EQ(written(), (Names{"config.json", "onnx/model.onnx", "onnx/model.onnx_data", "onnx/model_q4.onnx",
                              "onnx/model_q4.onnx_data"}));
  EXPECT_EQ(section()["use_external_data_format"], R"({"model.onnx": true, "model_q4.onnx": true})"_json);
  EXPECT_EQ(section()["dtype"], "fp32");
  ASSERT_EQ(run(kCommand + "--variants q8"), 0) << printed;
  EXPECT_EQ(section(), R"({"device": "wasm", "use_external_data_format": {"model_q4.onnx": true}})"_json);
}

TEST_F(WebFolder, HalfCachesAreDeclaredAndVariantsGetNoVariants) {
  ASSERT_EQ(run("in/model.onnx in/other_fp16.onnx --dtype fp16"), 0);
  ASSERT_EQ(run("in/model.onnx in/small.onnx --quantize int8"), 0);
  ASSERT_EQ(run(kCommand + "--variants q8"), 0) << printed;
  EXPECT_EQ(written(), (Names{"config.json", "onnx/model.onnx", "onnx/model_quantized.onnx", "onnx/other_fp16.onnx",
                              "onnx/small.onnx"}));
  EXPECT_EQ(section()["kv_cache_dtype"], R"({"fp16": "float16"})"_json);
}

TEST_F(WebFolder, TheHalvesOfAMergedDecoderAreLeftOut) {
  fs::rename(folder / "in/model.onnx", folder / "in/decoder_model.onnx");
  ASSERT_EQ(run("raw.onnx in/decoder_with_past_model.onnx --save-as-external-data"), 0);
  put("in/decoder_model_merged.onnx", kLayer);
  ASSERT_EQ(run(kCommand + "--quantize q8"), 0) << printed;
  EXPECT_EQ(written(), (Names{"config.json", "onnx/decoder_model_merged.onnx"}));
  EXPECT_TRUE(says("Left out 'decoder_model.onnx' and 'decoder_with_past_model.onnx'"));
}

TEST_F(WebFolder, ANewOpsetIsLoweredWithItsIrVersion) {
  put("raw.onnx", atOpset(24, kLayer));
  EXPECT_EQ(result("raw.onnx out.onnx --target transformers.js")["oldest_onnxruntime"]["version"], "1.21");
  EXPECT_TRUE(fails("raw.onnx out.onnx --target transformers.js --opset 23", 1, "takes no opset above 22"));
}

TEST_F(WebFolder, WhatCannotBeLaidOutIsRefusedBeforeAnythingIsWritten) {
  EXPECT_TRUE(fails("in in --target transformers.js", 1, "give another output folder"));
  EXPECT_FALSE(exists("in/onnx"));
  put("in/onnx/model.onnx", kLayer);
  EXPECT_TRUE(fails(kCommand, 1, "would become 'onnx/model.onnx'"));
  EXPECT_FALSE(exists("out"));
}

}  // namespace
}  // namespace onnxslim::test
