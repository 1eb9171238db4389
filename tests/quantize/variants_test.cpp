#include <set>

#include "quantize/fixture.hpp"

namespace onnxslim::test {
namespace {

class Variants : public QuantizeTest {
 protected:
  std::set<std::string> filesIn(const std::string& name) const {
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / name))
      names.insert(entry.path().filename().string());
    return names;
  }
};

TEST_F(Variants, EachIsWhatItsOwnRunWouldWrite) {
  put("raw.onnx", kTwoLayers);
  const Json after = result("raw.onnx m.onnx --variants fp16,q8,q4,q4f16 --model-check");
  ASSERT_EQ(after["variants"].size(), 4U);
  EXPECT_EQ(after["variants"][3]["name"], "m_q4f16.onnx");
  EXPECT_EQ(after["variants"][3]["inputs"], after["inputs"]);
  EXPECT_GT(after["variants"][3]["loss"]["outputs"][0]["cosine"], 0.97);
  for (const auto& [name, flags] :
       {std::pair("m.onnx", ""), std::pair("m_fp16.onnx", "--dtype fp16 --keep-io-types"),
        std::pair("m_quantized.onnx", "--quantize q8"), std::pair("m_q4.onnx", "--quantize q4"),
        std::pair("m_q4f16.onnx", "--quantize q4 --dtype fp16 --keep-io-types")}) {
    ASSERT_EQ(run(std::string("raw.onnx single.onnx ") + flags), 0);
    EXPECT_EQ(read(name), read("single.onnx")) << name;
  }
}

TEST_F(Variants, AFolderGetsThemOnceHoweverOftenItIsRun) {
  put("in/a.onnx", kTwoLayers);
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(run("in in --variants q8,q4 --save-as-external-data"), 0) << printed;
    EXPECT_TRUE(says("  a_q4.onnx "));
  }
  EXPECT_EQ(filesIn("in"), (std::set<std::string>{"a.onnx", "a.onnx.data", "a_q4.onnx", "a_q4.onnx_data",
                                                  "a_quantized.onnx", "a_quantized.onnx_data"}));
  EXPECT_EQ(run("in out --variants q8"), 0) << printed;
  EXPECT_EQ(filesIn("out"),
            (std::set<std::string>{"a.onnx", "a.onnx.data", "a_q4.onnx", "a_q4.onnx_data", "a_quantized.onnx"}));
}

TEST_F(Variants, NoneReplacesTheInput) {
  put("m_q4.onnx", kTwoLayers);
  const std::string before = read("m_q4.onnx");
  EXPECT_TRUE(fails("m_q4.onnx m.onnx --variants q4", 1, "it would replace the input"));
  EXPECT_EQ(read("m_q4.onnx"), before);
}

TEST_F(Variants, NothingIsWrittenIfOneFailsTheCheck) {
  put("raw.onnx", kTwoLayers);
  EXPECT_EQ(run("raw.onnx m.onnx --variants fp16,q8 --min-cosine 0.9999999"), 3);
  EXPECT_EQ(filesIn(""), std::set<std::string>{"raw.onnx"});
}

}  // namespace
}  // namespace onnxslim::test
