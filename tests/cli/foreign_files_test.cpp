#include <onnx/onnx_pb.h>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class ForeignFiles : public CommandTest {
 protected:
  static constexpr const char* kOther = "g (float[2] v) => (float[2] w) { w = Sin(v) }";

  /// Expects a refusal that leaves the file as it is, and then that --force replaces it.
  void expectOnlyForceReplaces(const std::string& name, const std::string& line) {
    SCOPED_TRACE(line);
    const std::string before = read(name);
    EXPECT_TRUE(fails(line, 1, "will not replace '" + name + "'"));
    EXPECT_TRUE(says("--force"));
    EXPECT_TRUE(read(name) == before);
    EXPECT_EQ(run(line + " --force"), 0) << printed;
    EXPECT_FALSE(read(name) == before);
  }

  onnx::ModelProto modelIn(const std::string& name) const {
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(read(name)));
    return model;
  }

  void putExport(const std::string& graph, const std::string& settings) {
    put("export/onnx/model.onnx", graph);
    writeFile(folder / "export/config.json", settings);
  }
};

TEST_F(ForeignFiles, AnotherModelOrAnyOtherFileIsKept) {
  put("other.onnx", kOther);
  put("twin.onnx", kLayer);
  put("narrow.onnx", "g (float[batch,8] x, float[batch] spare) => (float[batch,8] y) { y = Relu(x) }");
  writeFile(folder / "model.py", "import torch");
  writeFile(folder / "cut.onnx", read("raw.onnx").substr(0, 100));
  for (const std::string name : {"other.onnx", "twin.onnx", "narrow.onnx", "model.py", "cut.onnx"})
    expectOnlyForceReplaces(name, "raw.onnx " + name);
}

TEST_F(ForeignFiles, AModelThatWasSlimmedInPlaceIsStillTheOnlyCopy) {
  put("other.onnx", kOther);
  ASSERT_EQ(run("raw.onnx raw.onnx") + run("other.onnx other.onnx"), 0);
  expectOnlyForceReplaces("other.onnx", "raw.onnx other.onnx");
}

TEST_F(ForeignFiles, AnEmptyFileAndAnotherSlimmersResultAreReplaced) {
  writeFile(folder / "empty.onnx", "");
  put("peer.onnx", R"(g (float[?,64] x, float[batch] spare, float[64,32] W, float[32] B) => (float[n,32] y) {
      product = MatMul(x, W)  sum = Add(product, B)  y = Relu(sum) })");
  EXPECT_EQ(run("raw.onnx empty.onnx") + run("raw.onnx peer.onnx"), 0) << printed;
  EXPECT_TRUE(read("peer.onnx") == read("empty.onnx"));
}

TEST_F(ForeignFiles, ARunOnANewExportNeedsNoFlag) {
  put("new.onnx", R"(<opset_import: ["" : 99]> g (float x) => (float y) { y = Sin(x) })");
  put("other.onnx", kOther);
  for (const char* input : {"raw.onnx", "new.onnx", "other.onnx", "raw.onnx"})
    EXPECT_EQ(run(input + std::string(" slim.onnx")) + run(input + std::string(" slim.textproto")), 0) << printed;
  const std::string line = " slim.onnx --variants fp16,q8,q4,q4f16 --save-as-external-data";
  for (const char* input : {"raw.onnx", "raw.onnx", "other.onnx", "raw.onnx", "slim.onnx"})
    EXPECT_EQ(run(input + line), 0) << printed;
  for (const char* lost : {"slim.onnx.data", "slim.onnx", "slim_fp16.onnx"}) {
    ASSERT_TRUE(fs::remove(folder / lost));
    EXPECT_EQ(run("raw.onnx" + line), 0) << lost << printed;
  }
}

TEST_F(ForeignFiles, TheStampIsOneEntryHoweverOftenAModelIsSlimmed) {
  ASSERT_EQ(run("raw.onnx once.onnx") + run("once.onnx twice.onnx --strip-metadata") + run("twice.onnx twice.onnx"), 0);
  const onnx::ModelProto model = modelIn("twice.onnx");
  ASSERT_EQ(model.metadata_props_size(), 1);
  EXPECT_EQ(model.metadata_props(0).key() + "=" + model.metadata_props(0).value(), "onnxslim-cpp=slim");
}

TEST_F(ForeignFiles, AVariantKeepsWhatAnotherToolMadeOfOurResult) {
  ASSERT_EQ(run("raw.onnx slim.onnx"), 0);
  fs::copy(folder / "slim.onnx", folder / "slim_quantized.onnx");
  expectOnlyForceReplaces("slim_quantized.onnx", "raw.onnx slim.onnx --variants q8");
  put("in/a.onnx", kLayer);
  put("in/a_q4.onnx", kOther);
  expectOnlyForceReplaces("in/a_q4.onnx", "in in --variants q4");
}

TEST_F(ForeignFiles, AFileWithTheNameOfTheDataIsKept) {
  writeFile(folder / "slim.onnx.data", "measurements");
  EXPECT_EQ(run("raw.onnx slim.onnx"), 0);
  expectOnlyForceReplaces("slim.onnx.data", "raw.onnx slim.onnx --save-as-external-data");
  writeFile(folder / "slim_fp16.onnx_data", "measurements");
  expectOnlyForceReplaces("slim_fp16.onnx_data", "raw.onnx slim.onnx --save-as-external-data --variants fp16");
}

TEST_F(ForeignFiles, AReportReplacesOnlyAReport) {
  for (const auto& [flag, name] : {std::pair("--json", "config.json"), std::pair("--markdown", "README.md"),
                                   std::pair("--report", "labels.csv"), std::pair("--report", "index.html")}) {
    writeFile(folder / name, R"({"schema": "mine", "models": []})");
    const std::string destination = std::string(" ") + flag + " " + name;
    expectOnlyForceReplaces(name, "raw.onnx" + destination);
    for (const auto& [line, code] : {std::pair("--inspect raw.onnx", 0), std::pair("raw.onnx --max-nodes 1", 4),
                                     std::pair("missing.onnx", 1), std::pair("raw.onnx", 0)})
      EXPECT_EQ(run(line + destination), code) << line << printed;
  }
  writeFile(folder / "sorted.json", report("--inspect raw.onnx").dump());
  EXPECT_EQ(run("--inspect raw.onnx --json sorted.json"), 0) << printed;
  writeFile(folder / "raw.onnx_model_info.csv", "mine");
  expectOnlyForceReplaces("raw.onnx_model_info.csv", "--inspect raw.onnx --dump-to-disk");
  EXPECT_EQ(run("--inspect raw.onnx --dump-to-disk"), 0);
}

TEST_F(ForeignFiles, AFolderFromElsewhereGetsNothingIfAFileIsInTheWay) {
  putExport(kLayer, "theirs");
  fs::create_directory(folder / "app");
  writeFile(folder / "app/config.json", "mine");
  EXPECT_EQ(run("export app"), 1);
  EXPECT_FALSE(exists("app/onnx"));
  expectOnlyForceReplaces("app/config.json", "export app");
  put("v2/onnx/model.onnx", kLayer);
  EXPECT_EQ(run("export v2"), 1);
  EXPECT_FALSE(exists("v2/config.json"));
  expectOnlyForceReplaces("v2/onnx/model.onnx", "export v2");
}

TEST_F(ForeignFiles, AFolderOfOurResultsIsOurs) {
  putExport(kLayer, "damaged");
  writeFile(folder / "export/onnx/model.onnx", "rubbish");
  EXPECT_EQ(run("export dist"), 1);
  for (const char* graph : {kLayer, kOther}) {
    putExport(graph, graph);
    EXPECT_EQ(run("export dist"), 0) << printed;
    EXPECT_EQ(read("dist/config.json"), graph);
  }
  fs::remove(folder / "dist/onnx/model.onnx");
  EXPECT_EQ(run("export dist"), 0) << "an equal copy loses nothing";
}

TEST_F(ForeignFiles, HiddenEntriesStayBehindAndCopiesAreNamed) {
  putExport(kLayer, "{}");
  put("export/.cache/old.onnx", kOther);
  writeFile(folder / "export/onnx/.env", "TOKEN=made-up");
  const Json json = report("export dist --markdown r.md");
  EXPECT_EQ(json["copied"], Json({"config.json"}));
  EXPECT_EQ(json["left_behind"], Json({".cache", "onnx/.env"}));
  EXPECT_FALSE(exists("dist/.cache") || exists("dist/onnx/.env"));
  EXPECT_THAT(read("r.md"), HasSubstr("- `config.json`"));
  EXPECT_TRUE(fails("export dist", 0, "Copied 'config.json'."));
  EXPECT_TRUE(says("left behind: '.cache', 'onnx/.env'"));
}

TEST_F(ForeignFiles, AMissedSizeLeavesTheOnlyFloats) {
  const std::string before = read("raw.onnx");
  EXPECT_TRUE(fails("raw.onnx raw.onnx --fit-size 100", 4, "'raw.onnx' is left as it is"));
  EXPECT_THAT(printed, Not(HasSubstr("Wrote")));
  EXPECT_TRUE(report("raw.onnx raw.onnx --fit-size 100", 4)["models"][1]["path"].is_null());
  EXPECT_TRUE(fails(". . --fit-size 100", 4, "Wrote 0 models"));
  EXPECT_TRUE(read("raw.onnx") == before);
  EXPECT_EQ(run("raw.onnx raw.onnx --fit-size 5000"), 0) << printed;
  EXPECT_LE(read("raw.onnx").size(), 5000);
}

TEST_F(ForeignFiles, AFullDiskLeavesAllOldVariants) {
  put("other.onnx", kOther);
  ASSERT_EQ(run("other.onnx slim.onnx --variants fp16"), 0);
  const std::string before = read("slim.onnx") + read("slim_fp16.onnx");
  // The variant fits in 6 KiB, and the result does not.
  shell("(ulimit -f 6; \"$SLIM\" raw.onnx slim.onnx -q --variants fp16) 2>&1 | cat");
  EXPECT_TRUE(says("cannot write 'slim.onnx'"));
  EXPECT_TRUE(read("slim.onnx") + read("slim_fp16.onnx") == before);
}

}  // namespace
}  // namespace onnxslim::test
