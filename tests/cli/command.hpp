#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "check/program.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Each test's folder starts with raw.onnx: 4 nodes that slim to a Gemm and a Relu, and an input that nothing reads.
class CommandTest : public ProgramTest {
 protected:
  static constexpr const char* kLayer = R"(
      g (float[batch,64] x, float[batch] spare, float[64,32] W, float[32] B) => (float[batch,32] y) {
        i = Identity(x)  product = MatMul(i, W)  sum = Add(product, B)  y = Relu(sum) })";

  CommandTest() { put("raw.onnx", kLayer); }

  void put(const fs::path& name, const std::string& graph) {
    fs::create_directories((folder / name).parent_path());
    writeText(folder / name, graph.starts_with('<') ? graph : atOpset(17, graph));
  }

  bool exists(const fs::path& name) const { return fs::exists(folder / name); }
  std::string read(const fs::path& name) const { return readFile(folder / name); }

  /// Runs with `--json -`, and parses all of stdout. `printed` is then stderr alone.
  Json report(const std::string& arguments, int exitCode = 0) {
    const TempDir scratch;
    EXPECT_EQ(run(arguments + " --json - >'" + (scratch / "out").string() + "'"), exitCode) << arguments << "\n"
                                                                                            << printed;
    return Json::parse(readFile(scratch / "out"));
  }

  /// The last entry of such a report.
  Json result(const std::string& arguments) { return report(arguments).at("models").back(); }

  testing::AssertionResult fails(const std::string& arguments, int exitCode, const std::string& message) {
    const int actual = run(arguments);
    if (actual == exitCode) return says(message);
    return testing::AssertionFailure() << "exit code " << actual << " from " << arguments << ":\n" << printed;
  }
};

}  // namespace onnxslim::test
