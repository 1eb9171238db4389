#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;

class GateFlags : public CommandTest {
 protected:
  /// A baseline that is raw.onnx's own report, with one value of its entry changed.
  void saveBaseline(const std::string& pointer, const Json& value) {
    Json json = report("--inspect raw.onnx");
    json["models"][0][Json::json_pointer(pointer)] = value;
    writeFile(folder / "base.json", json.dump());
  }

  const std::string against = "--inspect raw.onnx --baseline base.json ";
};

TEST_F(GateFlags, AFailedGateExitsWithFourAfterAllIsWritten) {
  EXPECT_TRUE(fails("raw.onnx slim.onnx --max-nodes 1 --json r.json --markdown r.md", 4,
                    "'slim.onnx' fails --max-nodes: the node count is 2, 1 over the limit of 1"));
  EXPECT_TRUE(exists("slim.onnx"));
  EXPECT_EQ(Json::parse(read("r.json"))["gates"][0]["passed"], false);
  EXPECT_THAT(read("r.md"), HasSubstr("| **failed** | max-nodes |"));
  EXPECT_TRUE(fails("raw.onnx slim.onnx --max-nodes 2", 0, "All gates passed"));
  EXPECT_EQ(run("--inspect raw.onnx missing.onnx --max-nodes 1"), 1);
}

TEST_F(GateFlags, MaxSizeIsExactAndTakesUnits) {
  const size_t size = read("raw.onnx").size();  // between 8 KiB and 9 kB
  EXPECT_TRUE(fails("--inspect raw.onnx --max-size " + std::to_string(size - 1), 4, "1 B over"));
  EXPECT_EQ(run("--inspect raw.onnx --max-size " + std::to_string(size)), 0);
  for (const auto& [limit, code] :
       {std::pair("9kB", 0), std::pair("'9 KB'", 0), std::pair("9 kb", 0), std::pair("8KiB", 4),
        std::pair("'0.008 mib'", 4), std::pair("1gB", 0), std::pair("9kilo", 2)}) {
    EXPECT_EQ(run("--inspect --max-size " + std::string(limit) + " raw.onnx"), code) << limit;
  }
}

TEST_F(GateFlags, ForbidOpJudgesTheResult) {
  EXPECT_EQ(run("raw.onnx --forbid-op Identity Loop -q"), 0);
  EXPECT_EQ(printed, "");
  EXPECT_TRUE(fails("--forbid-op Loop,identity Relu --inspect raw.onnx", 4, "it has 1 Identity node, 1 Relu node"));
  for (const std::string name : {"onnx::Relu", "onnx.Relu", "ai.onnx::Relu"})
    EXPECT_TRUE(fails("--inspect raw.onnx --forbid-op " + name, 4, "it has 1 ")) << name;
}

TEST_F(GateFlags, AMisspeltForbiddenOpFails) {
  EXPECT_TRUE(fails("raw.onnx --forbid-op Rellu", 4, "'Rellu' is no known operator"));
  EXPECT_TRUE(says("did you mean 'Relu'"));
  EXPECT_TRUE(fails("--inspect raw.onnx --forbid-op Warp", 4, "with its domain"));
  for (const std::string name : {"ai.onnx.Rellu", "Loop.", "ai.onnx.ml.Loop"})
    EXPECT_EQ(run("--inspect raw.onnx --forbid-op " + name), 4) << name;
  EXPECT_EQ(run("--inspect raw.onnx --forbid-op stringnormalizer Upsample ZipMap BiasGelu my.Warp ai.onnx.Loop"), 0);
}

TEST_F(GateFlags, AForbiddenOpMayHaveADomain) {
  put("custom.onnx", R"(<opset_import: ["" : 17, "my.ops" : 1]> g (float[2] x) => (float[2] y) {
      r = Relu(x)  y = my.ops.Warp(r) })");
  for (const std::string name : {"Warp", "my.ops.Warp", "my.ops::warp"})
    EXPECT_TRUE(fails("--inspect custom.onnx --forbid-op " + name, 4, "Warp node"));
  EXPECT_EQ(run("--inspect custom.onnx --forbid-op my.ops.Relu other.Warp"), 0) << printed;
}

TEST_F(GateFlags, ForbidOpFailsOnlyIfSpellingOutDoes) {
  EXPECT_FALSE(result("raw.onnx --forbid-op Relu Gemm")["ops"].contains("Relu"));
  EXPECT_TRUE(fails("raw.onnx --forbid-op MatMul Gemm", 4, "has to stay"));
}

TEST_F(GateFlags, MaxMacsNeedsANumber) {
  EXPECT_EQ(run("raw.onnx --dim batch=1 --max-macs 2048"), 0);
  EXPECT_TRUE(fails("--inspect raw.onnx --dim batch=1 --max-macs 2.047k", 4, "the MAC count is 2048, 1 over"));
  EXPECT_TRUE(fails("raw.onnx --max-macs 4G", 4, "give --dim NAME=SIZE for batch"));
  put("custom.onnx", R"(<opset_import: ["" : 17, "my" : 1]> g (float[2] x) => (float[2] y) { y = my.Op(x) })");
  EXPECT_TRUE(fails("--inspect custom.onnx --max-macs 1e9", 4, "the MACs of my.Op cannot be counted"));
  EXPECT_TRUE(says("use --max-nodes or --max-size"));
  put("found.onnx", "g (float[9] x) => (int64[1,?] y) { places = NonZero(x)  y = Neg(places) }");
  EXPECT_EQ(run("--inspect found.onnx --max-macs 1"), 0) << "an unknown shape without MACs is no gap" << printed;
}

TEST_F(GateFlags, GrowthOverABaseline) {
  saveBaseline("/bytes", read("raw.onnx").size() - 200);
  EXPECT_TRUE(fails(against, 4, "the size grew by 200 B"));
  EXPECT_EQ(run(against + "--max-growth 2%"), 4);
  EXPECT_EQ(run(against + "--max-growth '2.5 %'"), 0);
  EXPECT_TRUE(fails(against + "--max-growth 0.02", 2, "not a percentage"));
  ASSERT_EQ(run("raw.onnx slim.onnx --json base.json"), 0);
  EXPECT_TRUE(fails(against + "--max-growth 99%", 4, "100.00% where 99% is allowed: Add +1, Identity +1, MatMul +1"));
  EXPECT_EQ(run(against + "--max-growth 100%"), 0);
}

TEST_F(GateFlags, AChangedInterfaceFailsAtAnyGrowth) {
  const std::string lax = against + "--max-growth 1000%";
  saveBaseline("/inputs/0/shape/0", 1);
  EXPECT_TRUE(fails(lax, 4, "the input 'x' changed from float32[1, 64] to float32[batch, 64]"));
  saveBaseline("/outputs/0/type", "float16");
  EXPECT_TRUE(fails(lax, 4, "the output 'y' changed from float16"));
  saveBaseline("/outputs/0/name", "z");
  EXPECT_TRUE(fails(lax, 4, "the output 'z' is gone; the output 'y' is new"));
  const Json inputs = result("--inspect raw.onnx")["inputs"];
  saveBaseline("/inputs", Json::array({inputs[1], inputs[0]}));
  EXPECT_TRUE(fails(lax, 4, "the order of the inputs changed"));
}

TEST_F(GateFlags, AModelAsBaselineIsReadBeforeItIsReplaced) {
  EXPECT_TRUE(fails("raw.onnx raw.onnx --dim batch=1 --baseline raw.onnx", 4, "the input 'x' changed"));
  EXPECT_EQ(run("raw.onnx raw.onnx --baseline raw.onnx"), 0);
}

TEST_F(GateFlags, AFailureDoesNotBecomeTheNextBaseline) {
  saveBaseline("/nodes", 3);
  EXPECT_EQ(run(against + "--json base.json"), 4);
  EXPECT_EQ(run(against + "--json base.json"), 4);
  EXPECT_EQ(run("raw.onnx --baseline base.json --max-growth 1% --json base.json"), 0);
  EXPECT_EQ(Json::parse(read("base.json"))["models"].back()["nodes"], 2);
}

TEST_F(GateFlags, ModelsOfAFolderMeetTheirOwnBaselines) {
  put("in/a/model.onnx", kLayer);
  put("in/b/model.onnx", "g (float[2] v) => (float[2] w) { w = Sin(v) }");
  ASSERT_EQ(run("in out --json base.json"), 0);
  EXPECT_EQ(run("in elsewhere --baseline base.json") + run("--inspect out/ --baseline base.json") +
                run("--inspect out/b/model.onnx --baseline base.json") + run("in --baseline out"),
            0);
  put("in/new.onnx", kLayer);
  EXPECT_TRUE(fails("in --baseline base.json", 4, "'new.onnx' fails --baseline: the baseline has no"));
}

TEST_F(GateFlags, AModelThatHasVanishedFromAFolderFails) {
  for (const char* name : {"in/a/model.onnx", "in/b/model.onnx", "in/b/gone.onnx"}) put(name, kLayer);
  ASSERT_EQ(run("in out --json base.json") + run("--inspect in/a in/b --json parts.json"), 0);
  writeFile(folder / "in/b/gone.onnx", "damaged");
  EXPECT_THAT(report("in --baseline base.json", 1)["gates"].dump(), testing::Not(testing::HasSubstr("gone.onnx")));
  fs::remove(folder / "in/b/gone.onnx");
  for (const std::string command : {"in out --baseline base.json", "in --baseline base.json", "in --baseline out",
                                    "in/b out/b --baseline base.json", "--inspect in/b/ --baseline parts.json"})
    EXPECT_TRUE(fails(command, 4, "gone.onnx' fails --baseline: it is in the baseline, but no longer in the folder"));
  EXPECT_EQ(run("--inspect in/a --baseline parts.json"), 0) << printed;
  EXPECT_EQ(run("--inspect in/b/model.onnx --baseline parts.json"), 0) << printed;
}

TEST_F(GateFlags, BaselinesFromWindowsReadTheSame) {
  put("raw.onnx", R"(g (float[2] "größe😀") => (float[2] y) { y = Sin("größe😀") })");
  saveBaseline("/nodes", 1.0);
  const std::string text = Json::parse(read("base.json")).dump(2);
  writeFile(folder / "plain.json", text);
  for (const char* save :
       {R"(printf '\xef\xbb\xbf'; cat)", R"(sed 's/$/\r/')", "iconv -f UTF-8 -t UTF-16LE", "iconv -f UTF-8 -t UTF-16BE",
        R"(printf '\xff\xfe'; sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16LE)",
        R"(printf '\xfe\xff'; iconv -f UTF-8 -t UTF-16BE)"}) {
    EXPECT_EQ(shell("\"$SLIM\" --inspect raw.onnx --baseline <({ " + std::string(save) + "; } <plain.json)"), 0)
        << save << printed;
  }
}

TEST_F(GateFlags, ABadBaselineStopsTheRunAndSaysWhy) {
  for (const auto& [text, cause] :
       {std::pair(R"({"schema": 2, "anything": []})", "it has schema 2, and this release reads only up to 1"),
        std::pair(R"({"schema": 1, "models": [{"nodes": 1}]})", "'models[0].bytes' is missing"),
        std::pair(R"({"schema": 1, "models": [{"bytes": -1}]})", "'models[0].bytes' is not a whole number"),
        std::pair(R"({"schema": 1, "models": []})", "it lists no models"), std::pair("[]", "'schema' is missing"),
        std::pair(R"({"schema": 1,)", "it is not valid JSON"),
        std::pair("{\"gr\xF6\xDF\": 1}", "neither UTF-8 nor UTF-16"), std::pair("", "it is empty")}) {
    writeFile(folder / "base.json", text);
    EXPECT_TRUE(fails("raw.onnx slim.onnx --baseline base.json", 1, cause));
    EXPECT_TRUE(says("cannot read the baseline 'base.json'"));
  }
  EXPECT_TRUE(fails("raw.onnx slim.onnx --baseline missing.json", 1, "No such file"));
  EXPECT_FALSE(exists("slim.onnx"));
}

}  // namespace
}  // namespace onnxslim::test
