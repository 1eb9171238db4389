#include <png.h>

#include <regex>

#include "cli/command.hpp"
#include "support/text.hpp"

namespace onnxslim::test {
namespace {

using testing::HasSubstr;

std::string page(const std::string& name) { return readFile(fs::path(ONNXSLIM_SOURCE_DIR) / "docs" / name); }

/// The first group of each match.
std::vector<std::string> matchesOf(const std::string& pattern, const std::string& text) {
  const std::regex expression(pattern);
  std::vector<std::string> found;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    found.push_back((*match)[1]);
  return found;
}

/// As GitHub makes them of the headings.
std::set<std::string> anchorsOf(const fs::path& file) {
  std::set<std::string> anchors;
  for (std::string title : matchesOf("\n#+ (.*)", "\n" + readFile(file))) {
    std::erase_if(title,
                  [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != ' ' && letter != '-'; });
    std::ranges::replace(title, ' ', '-');
    anchors.insert(lowerCase(title));
  }
  return anchors;
}

class Docs : public CommandTest {
 protected:
  /// Runs the commands under a heading of the guide, from this block of them on.
  int recipe(const std::string& heading, size_t firstBlock = 0) {
    const std::string text = page("guide.md");
    const size_t start = text.find("## " + heading + "\n");
    const std::vector<std::string> blocks =
        matchesOf("```sh\n([^`]*)", text.substr(start, text.find("\n## ", start) - start));
    std::string commands =
        "set -e; PATH=$(dirname \"$SLIM\"):$PATH; export GITHUB_STEP_SUMMARY=$PWD/summary.md\n" + blocks.at(firstBlock);
    for (size_t i = firstBlock + 1; i < blocks.size(); ++i) commands += blocks[i];
    return shell(commands);
  }

  void copySample(const std::string& sample, const fs::path& name) {
    fs::create_directories((folder / name).parent_path());
    fs::copy_file(fs::path(ONNXSLIM_SOURCE_DIR) / "models" / sample, folder / name,
                  fs::copy_options::overwrite_existing);
  }

  void putExport() {
    copySample("decoder.onnx", "export/model.onnx");
    writeFile(folder / "export/config.json", R"({"eos_token_id": 2})");
  }
};

TEST_F(Docs, TheRecipesForOneModelRun) {
  copySample("encoder.onnx", "raw.onnx");
  copySample("encoder.onnx", "encoder.onnx");
  copySample("mish_cnn.onnx", "image.onnx");
  fs::create_directory(folder / "pictures");
  for (size_t picture = 1; picture <= 12; ++picture) {
    std::vector<uint8_t> pixels(size_t{40} * 40 * 3);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<uint8_t>(i * i * picture / 97);
    png_image image{.version = PNG_IMAGE_VERSION, .width = 40, .height = 40, .format = PNG_FORMAT_RGB};
    const fs::path file = folder / "pictures" / (std::to_string(picture) + ".png");
    ASSERT_NE(png_image_write_to_file(&image, file.c_str(), 0, pixels.data(), 0, nullptr), 0);
  }
  for (const auto& [heading, outcome] : {std::pair("Any model, with the same results", "The check passed"),
                                         {"An image model on a CPU or an NPU", "Found 12 pictures"},
                                         {"A text encoder", "MatMulInteger"},
                                         {"Another converter", "in the way of ncnn"}}) {
    EXPECT_EQ(recipe(heading), 0) << printed;
    EXPECT_TRUE(says(outcome));
  }
}

TEST_F(Docs, TheRecipeForTheBrowserRuns) {
  putExport();
  ASSERT_EQ(recipe("The browser"), 0) << printed;
  EXPECT_TRUE(exists("web/onnx/model_q4f16.onnx"));
}

TEST_F(Docs, TheRecipesForALanguageModelAndItsGateRunAndCatchGrowth) {
  putExport();
  ASSERT_EQ(recipe("A language model"), 0) << printed;
  EXPECT_TRUE(exists("dist/genai_config.json"));
  EXPECT_EQ(recipe("A size gate in CI"), 0) << printed;
  EXPECT_THAT(read("summary.md"), HasSubstr("| passed | baseline | `model.onnx` |"));
  copySample("decoder.onnx", "dist/model.onnx");
  EXPECT_EQ(recipe("A size gate in CI", 1), 4);
  EXPECT_TRUE(says("'model.onnx' fails --baseline"));
}

TEST_F(Docs, EveryLinkLeadsSomewhere) {
  const fs::path root = ONNXSLIM_SOURCE_DIR;
  std::vector<fs::path> files{root / "README.md", root / "CHANGELOG.md"};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") files.push_back(entry.path());
  }
  for (const fs::path& file : files) {
    for (const std::string& link : matchesOf(R"(\]\(([a-zA-Z0-9./#-]+)\))", readFile(file))) {
      const size_t mark = link.find('#');
      const fs::path target = mark == 0 ? file : file.parent_path() / link.substr(0, mark);
      const bool leads =
          fs::exists(target) && (mark == std::string::npos || anchorsOf(target).contains(link.substr(mark + 1)));
      EXPECT_TRUE(leads) << link << " in " << file;
    }
  }
}

TEST_F(Docs, EveryRuleIsDocumented) {
  for (const RuleInfo& rule : listRules())
    EXPECT_NE(page("rules.md").find("`" + rule.name + "`"), std::string::npos) << rule.name;
}

TEST_F(Docs, EveryFlagIsDocumented) {
  ASSERT_EQ(run("--help"), 0);
  const std::string text = page("command-line.md") + page("reports.md");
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
  const std::string text = page("reports.md") + page("analysis.md");
  const Json json = report("raw.onnx --model-check --analyze --max-nodes 9");
  const Json& after = json["models"][1];
  for (const Json& object : {json, json["gates"][0], after, after["check"], after["cost"], after["inputs"][0]}) {
    for (const auto& [key, value] : object.items()) EXPECT_TRUE(text.find("`" + key + "`") != std::string::npos) << key;
  }
}

}  // namespace
}  // namespace onnxslim::test
