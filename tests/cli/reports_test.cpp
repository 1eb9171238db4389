#include <onnx/onnx_pb.h>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Reports = CommandTest;

/// Whether `now` still has each key of `stored`, with a value of the same kind. Maps of counts have free keys.
void expectKeys(const Json& stored, const Json& now, const std::string& place) {
  ASSERT_TRUE(stored.type() == now.type() || (stored.is_number() && now.is_number())) << place;
  if (stored.is_array()) {
    for (size_t i = 0; i < std::min(stored.size(), now.size()); ++i) expectKeys(stored[i], now[i], place);
  }
  if (!stored.is_object() || place.ends_with("rewrites")) return;
  for (const auto& [key, value] : stored.items()) {
    ASSERT_TRUE(now.contains(key)) << place << "." << key;
    expectKeys(value, now[key], place + "." + key);
  }
}

TEST_F(Reports, JsonOfARunHasBeforeAndAfter) {
  const Json json = report("raw.onnx slim.onnx --verbose --explain --save-as-external-data");
  EXPECT_EQ(json["schema"], 1);
  ASSERT_EQ(json["models"].size(), 2);
  const Json& before = json["models"][0];
  const Json& after = json["models"][1];
  EXPECT_EQ(before["path"], "raw.onnx");
  EXPECT_EQ(before["nodes"], 4);
  EXPECT_EQ(before["bytes"], read("raw.onnx").size());
  EXPECT_EQ(after["role"], "after");
  EXPECT_EQ(after["bytes"], read("slim.onnx").size() + read("slim.onnx.data").size());
  EXPECT_EQ(after["opsets"], R"({"ai.onnx": 17})"_json);
  EXPECT_EQ(after["outputs"], R"([{"name": "y", "type": "float32", "shape": ["batch", 32]}])"_json);
  EXPECT_EQ(after["rewrites"]["fuse-matmul-add"], 1);
  EXPECT_TRUE(after["check"].is_null());
  EXPECT_GT(after["seconds"], 0);
}

// The stored report stands for those that users keep, so it is never made again.
TEST_F(Reports, AStoredReportKeepsItsKeysAndServesAsABaseline) {
  const fs::path stored = fs::path(ONNXSLIM_SOURCE_DIR) / "tests/cli/schema1.json";
  expectKeys(Json::parse(readFile(stored)), report("raw.onnx slim.onnx --model-check --analyze --max-nodes 2"), "");
  const std::string gate = " --max-growth 5% --baseline '" + stored.string() + "'";
  EXPECT_EQ(run("--inspect slim.onnx" + gate), 0) << printed;
  EXPECT_TRUE(fails("--inspect raw.onnx" + gate, 4, "the node count grew by 2 from 2 to 4"));
}

TEST_F(Reports, JsonCarriesErrorsAndWarnings) {
  EXPECT_EQ(report("missing.onnx slim.onnx", 1)["errors"][0]["path"], "missing.onnx");
  EXPECT_EQ(report("raw.onnx --no-such-flag", 2)["errors"][0]["kind"], "usage");
  put("nan.onnx", "g (float[2] x) => (float[2] y) { z = Sub(x, x)  y = Div(z, z) }");
  EXPECT_EQ(report("nan.onnx slim.onnx --model-check", 3)["errors"][0]["kind"], "check");
  put("new.onnx", R"(<opset_import: ["" : 99]> g (float x) => (float y) { y = Sin(x) })");
  EXPECT_THAT(result("new.onnx")["warnings"].dump(), HasSubstr("copied without slimming"));
}

TEST_F(Reports, InspectShowsEachModelAndGoesOnAfterABadOne) {
  put("branch.onnx", R"(g (bool c, float[2] x) => (float[2] y) { y = If(c) <
      then_branch = t () => (float[2] a) { k = Constant<value = float[2] {1, 2}>()  a = Add(x, k) },
      else_branch = e () => (float[2] b) { b = Add(x, x) }> })");
  const Json json = report("--inspect raw.onnx missing.onnx branch.onnx", 1);
  ASSERT_EQ(json["models"].size(), 2);
  EXPECT_EQ(json["models"][0]["largest_tensors"][0],
            R"({"name": "W", "type": "float32", "shape": [64, 32], "bytes": 8192})"_json);
  EXPECT_EQ(json["models"][1]["ops"], R"({"Add": 2, "Constant": 1, "If": 1})"_json);
  EXPECT_EQ(json["models"][1]["largest_tensors"][0]["name"], "k");
  EXPECT_TRUE(fails("--inspect raw.onnx branch.onnx", 0, "raw.onnx  branch.onnx"));
  EXPECT_TRUE(says("float32[64, 32]  8.19 kB"));
}

TEST_F(Reports, DumpToDiskListsEachOutput) {
  put("in/m.onnx", "g (float[n,4] x) => (float[n,2] a, float[n,2] b) { a, b = Split<axis = 1>(x) }");
  EXPECT_EQ(run("--inspect in/m.onnx --dump_to_disk"), 0);
  EXPECT_EQ(read("m.onnx_model_info.csv"),
            "NodeName,OpType,OutputDtype,OutputShape\r\n"
            "\"a\",\"Split\",\"float32\",\"('n', 2)\"\r\n,,\"float32\",\"('n', 2)\"\r\n");
}

TEST_F(Reports, MarkdownReplacesAFileButAddsToAJobSummary) {
  writeFile(folder / "summary", "Earlier\n");
  EXPECT_EQ(shell("GITHUB_STEP_SUMMARY=$PWD/summary \"$SLIM\" raw.onnx --markdown summary"), 0);
  EXPECT_THAT(read("summary"), StartsWith("Earlier\n### `raw.onnx`"));
  EXPECT_THAT(read("summary"), HasSubstr("| Nodes | 4 | 2 | -2 (-50.0%) |\n"));
  EXPECT_EQ(run("--inspect raw.onnx --markdown summary --force"), 0);
  EXPECT_THAT(read("summary"), StartsWith("### `raw.onnx`"));
  EXPECT_EQ(run("--inspect raw.onnx --markdown -"), 0);
  EXPECT_EQ(printed, read("summary"));
}

TEST_F(Reports, AJobSummaryIsKnownByItsNameWithoutTheVariable) {
  fs::create_directory(folder / "_runner_file_commands");
  writeFile(folder / "_runner_file_commands/step_summary_12ab", "Earlier\n");
  EXPECT_EQ(shell("env -u GITHUB_STEP_SUMMARY \"$SLIM\" raw.onnx --markdown _runner_file_commands/step_summary_12ab"),
            0);
  EXPECT_THAT(read("_runner_file_commands/step_summary_12ab"), StartsWith("Earlier\n### `raw.onnx`"));
}

TEST_F(Reports, NamesStayText) {
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(read("raw.onnx")));
  model.mutable_graph()->mutable_input(1)->set_name("`<b>|@me\n\033[2J\xFF");
  writeFile(folder / "raw.onnx", model.SerializeAsString());
  EXPECT_EQ(run("--inspect raw.onnx --markdown r.md --json r.json"), 0);
  EXPECT_THAT(printed, Not(HasSubstr("\033")));
  EXPECT_THAT(read("r.md"), HasSubstr(R"(| `` `<b>\x7c@me\x0a\x1b[2J\xff `` |)"));
  EXPECT_EQ(Json::parse(read("r.json"))["models"][0]["inputs"][1]["name"], "`<b>|@me\n\033[2J\uFFFD");
  EXPECT_EQ(run("--inspect raw.onnx --baseline r.json"), 0) << printed;
}

TEST_F(Reports, AReportNeverReplacesAModelOrItsData) {
  const std::string model = read("raw.onnx");
  writeFile(folder / "weights.bin", model);
  for (const char* line : {"--inspect --json raw.onnx other.onnx", "raw.onnx out --markdown ./out",
                           "raw.onnx slim.onnx --json weights.bin", "raw.onnx slim.onnx --json - --markdown -"}) {
    EXPECT_EQ(run(line), 2) << line;
  }
  EXPECT_TRUE(fails("raw.onnx slim.onnx --json no/folder.json", 1, "cannot write 'no/folder.json'"));
  EXPECT_TRUE(read("raw.onnx") == model && read("weights.bin") == model && !exists("slim.onnx"));
}

TEST_F(Reports, NeitherAModelNorATableReplacesABaseline) {
  ASSERT_EQ(run("raw.onnx --json a.json") + run("raw.onnx --json b.json"), 0);
  const std::string stored = read("b.json");
  EXPECT_TRUE(fails("raw.onnx --baseline *.json", 2, "a model cannot go to 'b.json'"));
  EXPECT_TRUE(fails("raw.onnx --baseline b.json --markdown b.json", 2, "only --json can replace the baseline"));
  EXPECT_EQ(read("b.json"), stored);
}

TEST_F(Reports, ATableThatCannotBeWrittenIsAFailure) {
  EXPECT_TRUE(fails("--inspect raw.onnx >/dev/full", 1, "cannot write to stdout"));
}

TEST_F(Reports, AnalyzeCountsBeforeAndAfter) {
  EXPECT_FALSE(result("raw.onnx").contains("cost"));
  EXPECT_EQ(result("--inspect raw.onnx --analyze")["cost"]["mac"], "2048*batch");
  for (const char* line : {"--inspect raw.onnx --dim batch=3", "--inspect raw.onnx --input-shapes x:3,64",
                           "raw.onnx --dim batch=3", "raw.onnx --input-shapes x:3,64"}) {
    const Json json = report(std::string(line) + " --analyze");
    for (const Json& entry : json["models"]) {
      EXPECT_EQ(entry["cost"]["mac"], 3 * 64 * 32) << line;
      EXPECT_TRUE(entry["cost"]["traffic_bytes"].is_number()) << line;
    }
  }
  EXPECT_TRUE(fails("raw.onnx --analyze", 0, "Peak activations"));
  EXPECT_TRUE(fails("--inspect raw.onnx --analyze --dim batsh=1", 1, "did you mean 'batch'"));
}

TEST_F(Reports, AnalyzeSizesDimsThatHaveNoName) {
  put("raw.onnx", "g (float[?,4] x, float[4,2] W) => (float[?,2] y) { y = MatMul(x, W) }");
  EXPECT_EQ(result("raw.onnx --analyze --dim 'x[0]=5'")["cost"]["mac"], 40);
}

TEST_F(Reports, LocalMemoryLowersTraffic) {
  const Json cost = result("--inspect raw.onnx --dim batch=1 --local-memory 512KiB")["cost"];
  EXPECT_EQ(cost["local_memory_bytes"], 512 * 1024);
  EXPECT_EQ(cost["traffic_bytes"], 4 * (64 + 1 + (64 * 32) + 32 + 32));
  EXPECT_GT(cost["traffic_bytes_without_local_memory"], cost["traffic_bytes"]);
}

TEST_F(Reports, CostsAsCsvAndHtml) {
  EXPECT_EQ(run("raw.onnx slim.onnx --dim batch=1 --report c.csv --report c.html"), 0);
  EXPECT_THAT(read("c.csv"), HasSubstr("\"Gemm\",,\"float32[1, 32]\",1,2048,"));
  EXPECT_THAT(read("c.html"), HasSubstr("slim.onnx"));
  EXPECT_EQ(run("raw.onnx --report dry.html"), 0);
  EXPECT_THAT(read("dry.html"), HasSubstr("<title>raw.onnx - "));
  EXPECT_EQ(run("--inspect raw.onnx slim.onnx --report both.html"), 0);
  EXPECT_THAT(read("both.html"), HasSubstr("raw.onnx"));
  EXPECT_TRUE(fails("--inspect raw.onnx slim.onnx --report c.csv", 2, "--report takes one model"));
  EXPECT_TRUE(fails("raw.onnx --report c.txt", 2, "neither .csv nor .html"));
}

}  // namespace
}  // namespace onnxslim::test
