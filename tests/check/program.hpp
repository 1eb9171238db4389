#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {

/// Runs shell commands in a folder of its own, where `$SLIM` is the built program, or the one that ONNXSLIM_PROGRAM
/// names.
class ProgramTest : public testing::Test {
 protected:
#ifdef _WIN32
  void SetUp() override { GTEST_SKIP() << "it needs a Unix shell"; }
#endif

  int shell(const std::string& commands) {
    writeFile(logs_ / "script", "SLIM=${ONNXSLIM_PROGRAM:-'" ONNXSLIM_BINARY "'}; export SLIM; cd '" +
                                    folder.path().string() + "'\n" + commands);
    const std::string line = "cd '" + logs_.path().string() + "' && bash script >printed 2>&1; echo $? >code";
    EXPECT_EQ(std::system(line.c_str()), 0);  // NOLINT(bugprone-command-processor): the tests' own commands
    printed = readFile(logs_ / "printed");
    return std::stoi(readFile(logs_ / "code"));
  }

  int run(const std::string& arguments) { return shell("\"$SLIM\" " + arguments); }

  void write(const std::string& name, const std::string& graph) { writeText(folder / name, atOpset(17, graph)); }
  bool wroteNothing() const { return !std::filesystem::exists(folder / "out.onnx"); }

  testing::AssertionResult says(const std::string& part) const {
    if (printed.find(part) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << printed;
  }

  TempDir folder;
  /// Both stdout and stderr.
  std::string printed;

 private:
  TempDir logs_;
};

}  // namespace onnxslim::test
