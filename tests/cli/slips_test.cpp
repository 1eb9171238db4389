#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

class Slips : public CommandTest {
 protected:
  auto entryCount() const { return std::distance(fs::directory_iterator(folder.path()), {}); }
};

TEST_F(Slips, AUnitAfterASpaceIsNoOutput) {
  for (const auto& [words, code] :
       {std::pair("--max-size 200 M", 0), std::pair("--max-size 8 K", 4), std::pair("--max-size 200 bytes", 4),
        std::pair("--max-size 1 TB", 2), std::pair("--max-size 2 megabytes", 2), std::pair("--max-nodes 10 000", 2),
        std::pair("--dim batch=1 --max-macs 4 G", 0), std::pair("--dim batch=1 --max-macs 2 k", 4),
        std::pair("--baseline raw.onnx --max-growth 2 %", 0), std::pair("--size-threshold 1 M", 0),
        std::pair("--local-memory 512 K", 0), std::pair("\u2013quiet", 2), std::pair("-", 2), std::pair("o.ort", 2)}) {
    EXPECT_EQ(run(std::string("raw.onnx ") + words), code) << words << printed;
    EXPECT_EQ(entryCount(), 1) << words;
  }
  put("m/raw.onnx", kLayer);
  EXPECT_EQ(run("--max-size 20000 m out"), 0) << printed;
  EXPECT_TRUE(exists("out/raw.onnx"));
}

TEST_F(Slips, PastedShapesAreReadAsTyped) {
  const auto shapeAfter = [&](const std::string& flags) { return result("raw.onnx " + flags)["inputs"][0]["shape"]; };
  for (const char* shape : {"2,\u00a064", "2,\t64", "\uff12\uff0c64", "\u200b2,64\r"})
    EXPECT_EQ(shapeAfter(std::string("--input-shapes 'x:") + shape + "'"), Json::array({2, 64})) << shape;
  EXPECT_TRUE(fails("raw.onnx --input-shapes x:\u22121,64", 2, "has a typographic dash"));
  EXPECT_EQ(shapeAfter("--dim batch=\u00a0\uff13"), Json::array({3, 64}));
  EXPECT_EQ(shapeAfter("--input-shapes x:n\u6279,64"), Json::array({"n\u6279", 64}));
  for (const char* shape : {"\u0662,64", "\u1042,64", "\u4e8c,64", "\u00b2,64", "1\u202f000,64"})
    EXPECT_TRUE(fails(std::string("raw.onnx --input-shapes x:") + shape, 2, "is not a size, a name or -1"));
}

TEST_F(Slips, PastedNumbersAreReadAsTyped) {
  EXPECT_TRUE(fails("raw.onnx --max-size 8\u00a0KiB", 4, "(8192 bytes)"));
  EXPECT_TRUE(fails("raw.onnx --max-nodes \uff11", 4, "the limit of 1"));
  EXPECT_TRUE(fails("raw.onnx --dim batch=1 --max-macs \uff12\u202fk", 4, "the limit of 2000"));
  EXPECT_EQ(run("raw.onnx --baseline raw.onnx --max-growth 2\u00a0\uff05 --opset \uff11\uff18"), 0) << printed;
  EXPECT_EQ(run("raw.onnx --check-atol 1e\u22125 --model-check-inputs spare:2 x:\uff12,\u00a064"), 0) << printed;
  EXPECT_EQ(entryCount(), 1);
}

TEST_F(Slips, ALinkToAStreamTakesAReportButNoModel) {
  fs::create_symlink("/proc/self/fd/1", folder / "stream");
  EXPECT_TRUE(fails("raw.onnx stream >caught", 1, "it leads to a stream"));
  EXPECT_EQ(shell("echo first >caught; \"$SLIM\" raw.onnx -q --markdown stream --json /dev/null >>caught"), 0);
  EXPECT_TRUE(fs::is_symlink(folder / "stream"));
  EXPECT_THAT(read("caught"), testing::AllOf(testing::StartsWith("first\n"), testing::HasSubstr("Gemm")));
}

TEST_F(Slips, AFullDiskLeavesEachOldReport) {
  const std::vector<std::string> names{"r.json", "r.md", "r.csv", "r.html"};
  for (const std::string& name : names) writeFile(folder / name, "old");
  // The limit would also cut the messages short, unless they go through a pipe.
  shell(
      "(ulimit -f 0; \"$SLIM\" raw.onnx -q --force --json r.json --markdown r.md --report r.csv --report r.html) 2>&1 "
      "| cat");
  for (const std::string& name : names) {
    EXPECT_TRUE(says("cannot write '" + name + "'"));
    EXPECT_EQ(read(name), "old");
  }
  EXPECT_EQ(entryCount(), 5);
}

TEST_F(Slips, AReportGoesThroughALinkButNotOntoData) {
  fs::create_symlink("real.json", folder / "link.json");
  EXPECT_EQ(run("raw.onnx --json link.json"), 0);
  EXPECT_EQ(Json::parse(read("real.json"))["schema"], 1);
  fs::create_symlink("out.pb.data", folder / "trap.json");
  for (const std::string path : {"out.pb.data", "./out.pb_data", "trap.json"})
    EXPECT_TRUE(fails("raw.onnx out.pb --save-as-external-data --json " + path, 2, "a model or its data"));
  EXPECT_FALSE(exists("out.pb"));
}

}  // namespace
}  // namespace onnxslim::test
