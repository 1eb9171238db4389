#include "decoder/decoder.hpp"

namespace onnxslim::test {
namespace {

class GenAiConfig : public CommandTest {
 protected:
  static constexpr const char* kCommand = "in out --target onnxruntime-genai";

  GenAiConfig() {
    put("in/model.onnx", Decoder().text());
    writeFile(folder / "in/config.json", R"({"eos_token_id": 2, "n_positions": 64, "num_attention_heads": 99})");
  }

  Json written() const { return Json::parse(read("out/genai_config.json")); }
};

TEST_F(GenAiConfig, TakesTheSizesFromTheGraphAndTheTokensFromTheSettings) {
  writeFile(folder / "in/generation_config.json", R"({"eos_token_id": [5, 6]})");
  ASSERT_EQ(run(kCommand), 0) << printed;
  const Json model = written().at("model");
  EXPECT_EQ(model.at("eos_token_id"), Json({5, 6}));
  EXPECT_EQ(model.at("context_length"), 64);
  EXPECT_EQ(model.at("vocab_size"), 40);
  const Json& decoder = model.at("decoder");
  EXPECT_EQ(decoder.at("num_attention_heads"), 4);
  EXPECT_EQ(decoder.at("num_key_value_heads"), 2);
  EXPECT_EQ(decoder.at("head_size"), 16);
  EXPECT_EQ(decoder.at("inputs").at("past_key_names"), "past%dkey");
  EXPECT_EQ(decoder.at("outputs").at("present_value_names"), "present%dvalue");
  EXPECT_EQ(written().at("search").at("past_present_share_buffer"), true);
}

TEST_F(GenAiConfig, SharesNoBufferWithoutGroupQueryAttention) {
  put("in/model.onnx", Decoder{.visible = "visible = GreaterOrEqual(keyPlaces, i0)"}.text());
  ASSERT_EQ(run(kCommand), 0) << printed;
  EXPECT_EQ(written().at("search").at("past_present_share_buffer"), false);
}

TEST_F(GenAiConfig, NamesAModelInASubfolder) {
  fs::create_directory(folder / "in/onnx");
  fs::rename(folder / "in/model.onnx", folder / "in/onnx/model.onnx");
  ASSERT_EQ(run(kCommand), 0) << printed;
  EXPECT_EQ(written().at("model").at("decoder").at("filename"), "onnx/model.onnx");
}

TEST_F(GenAiConfig, KeepsTheUsersOwn) {
  writeFile(folder / "in/genai_config.json", "{}");
  ASSERT_EQ(run(kCommand), 0) << printed;
  EXPECT_EQ(read("out/genai_config.json"), "{}");
}

TEST_F(GenAiConfig, IsOnlyForADecoderUnderItsTarget) {
  ASSERT_EQ(run("in out --target onnxruntime"), 0) << printed;
  put("in/model.onnx", kLayer);
  ASSERT_EQ(run(kCommand), 0) << printed;
  EXPECT_FALSE(exists("out/genai_config.json"));
}

TEST_F(GenAiConfig, ALaterRunThatWritesNoneRemovesIt) {
  ASSERT_EQ(run(kCommand), 0) << printed;
  EXPECT_TRUE(fails("in out", 0, "genai_config.json', which described an earlier result"));
  EXPECT_FALSE(exists("out/genai_config.json"));
}

TEST_F(GenAiConfig, InPlaceItFollowsANewExportAndKeepsTheUsersChoices) {
  ASSERT_EQ(run("in in --target onnxruntime-genai"), 0) << printed;
  Json config = Json::parse(read("in/genai_config.json"));
  config["search"]["top_k"] = 7;
  writeFile(folder / "in/genai_config.json", config.dump());
  put("in/model.onnx", Decoder().text());
  ASSERT_EQ(run("in in"), 0) << printed;
  EXPECT_EQ(Json::parse(read("in/genai_config.json"))["search"],
            R"({"max_length": 64, "past_present_share_buffer": false, "top_k": 7})"_json);
}

TEST_F(GenAiConfig, OneFromElsewhereInTheOutputStays) {
  fs::create_directory(folder / "out");
  writeFile(folder / "out/genai_config.json", "{}");
  EXPECT_TRUE(fails(kCommand, 1, "genai_config.json': its folder holds no earlier results"));
  EXPECT_TRUE(fails("in out", 0, "is from elsewhere and stays"));
  EXPECT_EQ(read("out/genai_config.json"), "{}");
}

TEST_F(GenAiConfig, AFileThatCannotBeMadeIsAnErrorWithItsCause) {
  for (const auto& [settings, cause] :
       {std::pair("{", "config.json' is not a JSON object"), {"{}", "has no eos_token_id"}}) {
    writeFile(folder / "in/config.json", settings);
    EXPECT_TRUE(fails(kCommand, 1, cause));
    EXPECT_TRUE(exists("out/model.onnx"));
    EXPECT_FALSE(exists("out/genai_config.json"));
  }
}

TEST_F(GenAiConfig, TakesNumbersAsPythonWritesThemAndHowToSample) {
  writeFile(folder / "in/config.json",
            R"({"eos_token_id": 2.0, "bos_token_id": [7, 8], "max_position_embeddings": 131072.0,
      "limit": [-Infinity, Infinity, NaN], "text": "\" NaN"})");
  writeFile(folder / "in/generation_config.json",
            R"({"do_sample": true, "temperature": 0.6, "top_k": 20.0, "top_p": null, "max_length": 20})");
  ASSERT_EQ(run(kCommand), 0) << printed;
  const Json config = written();
  EXPECT_EQ(config["model"]["eos_token_id"].dump(), "2");
  EXPECT_EQ(config["model"]["bos_token_id"].dump(), "7");
  EXPECT_EQ(config["search"].dump(),
            R"({"do_sample":true,"max_length":131072,"past_present_share_buffer":true,"temperature":0.6,"top_k":20})");
}

TEST_F(GenAiConfig, IsAlsoMadeForCachesThatAreCast) {
  ASSERT_EQ(run(std::string(kCommand) + " --dtype fp16 --keep-io-types"), 0) << printed;
  EXPECT_EQ(written()["model"]["decoder"]["inputs"]["past_key_names"], "past%dkey");
  EXPECT_EQ(written()["search"]["past_present_share_buffer"], false);
}

}  // namespace
}  // namespace onnxslim::test
