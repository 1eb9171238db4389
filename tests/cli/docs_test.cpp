#include <regex>

#include "cli/command.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;

std::string page(const std::string& name) { return readFile(fs::path(ONNXSLIM_SOURCE_DIR) / "docs" / name); }

class Docs : public CommandTest {
 protected:
  /// Runs the first block of commands under a heading of docs/ci.md.
  int recipe(const std::string& heading) {
    const std::string text = page("ci.md");
    const std::string fence = "```sh\n";
    const size_t opening = text.find(fence, text.find("## " + heading + "\n"));
    if (opening == std::string::npos) throw std::runtime_error("no recipe under " + heading);
    const size_t start = opening + fence.size();
    return shell("set -e; PATH=$(dirname \"$SLIM\"):$PATH; export GITHUB_STEP_SUMMARY=$PWD/summary.md\n" +
                 text.substr(start, text.find("```", start) - start));
  }
};

TEST_F(Docs, TheRecipesRunAndCatchGrowth) {
  ASSERT_EQ(shell("mkdir export; cp '" ONNXSLIM_SOURCE_DIR "'/models/??coder.onnx export; echo {} >export/config.json"),
            0);
  ASSERT_EQ(recipe("After an export"), 0) << printed;
  EXPECT_TRUE(exists("dist/encoder.onnx") && exists("dist/decoder.onnx") && exists("dist/config.json"));
  ASSERT_EQ(recipe("Recording a baseline"), 0) << printed;
  EXPECT_EQ(recipe("A size check in CI"), 0) << printed;
  EXPECT_THAT(read("summary.md"), HasSubstr("| passed | baseline | `encoder.onnx` |"));

  fs::copy(folder / "export/encoder.onnx", folder / "dist", fs::copy_options::overwrite_existing);
  EXPECT_EQ(recipe("A size check in CI"), 4);
  EXPECT_TRUE(says("'encoder.onnx' fails --baseline: the node count grew by"));
}

TEST_F(Docs, EveryFlagIsDocumented) {
  ASSERT_EQ(run("--help"), 0);
  const std::string text = page("command-line.md");
  const std::regex flag("--[a-z][a-z0-9-]+");
  size_t count = 0;
  for (std::sregex_iterator match(printed.begin(), printed.end(), flag), end; match != end; ++match, ++count)
    EXPECT_TRUE(text.find("`" + match->str()) != std::string::npos) << match->str();
  EXPECT_GT(count, 30);
}

TEST_F(Docs, TheShortHelpFitsAScreenAndStartsWithExamples) {
  ASSERT_EQ(run("-h"), 0);
  EXPECT_LE(std::ranges::count(printed, '\n'), 40);
  EXPECT_LT(printed.find("Examples:"), printed.find("--max-kl X"));
  EXPECT_THAT(printed, testing::Not(HasSubstr("--stop-after")));
}

TEST_F(Docs, DashONamesTheOutput) {
  EXPECT_EQ(run("-o out.onnx raw.onnx"), 0);
  EXPECT_TRUE(exists("out.onnx"));
  EXPECT_TRUE(fails("raw.onnx a.onnx -o b.onnx", 2, "-o names the one output"));
}

TEST_F(Docs, EveryJsonKeyIsDocumented) {
  const std::string text = page("command-line.md") + page("analysis.md");
  const Json json = report("raw.onnx --model-check --analyze --max-nodes 9");
  const Json& after = json["models"][1];
  for (const Json& object : {json, json["gates"][0], after, after["check"], after["cost"], after["inputs"][0]}) {
    for (const auto& [key, value] : object.items()) EXPECT_TRUE(text.find("`" + key + "`") != std::string::npos) << key;
  }
}

}  // namespace
}  // namespace onnxslim::test
