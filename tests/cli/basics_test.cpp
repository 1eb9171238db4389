#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "platform/file.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

std::vector<char*> pointersTo(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A pseudo-terminal of the test's own.
class Terminal {
 public:
  Terminal() : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)) {
    if (!master_ || grantpt(master_.get()) != 0 || unlockpt(master_.get()) != 0) throwErrno("no pseudo-terminal");
  }

  fs::path path() const { return ptsname(master_.get()); }

  std::string shown() const {
    std::string text;
    for (char next = 0; read(master_.get(), &next, 1) == 1;) text += next;
    return text;
  }

 private:
  FileDescriptor master_;
};

class CliBasics : public testing::Test {
 protected:
  CliBasics() { writeText(raw, atOpset(17, "g (float[N] x) => (float[N] y) { i = Identity(x)  y = Sin(i) }")); }

  pid_t start(Words words) {
    words.insert(words.begin(), ONNXSLIM_BINARY);
    Words variables = environment;
    for (const char* name : {"ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "QEMU_CPU", "QEMU_LD_PREFIX"}) {
      if (const char* value = std::getenv(name)) variables.push_back(std::string(name) + "=" + value);
    }
    const pid_t child = fork();
    if (child != 0) return child;
    std::ignore = std::signal(SIGINT, SIG_DFL);  // a shell ignores it for background jobs
    dup2(open(stdoutPath.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0600), STDOUT_FILENO);
    dup2(open(stderrPath.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0600), STDERR_FILENO);
    execve(ONNXSLIM_BINARY, pointersTo(words).data(), pointersTo(variables).data());
    _exit(127);
  }

  /// The exit code, or minus the signal that ended it.
  static int finish(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  int run(const Words& words) { return finish(start(words)); }
  std::string printed() const { return readFile(stdoutPath); }
  std::string complaint() const { return readFile(stderrPath); }

  /// Starts on a small model with a large result, and returns once that is being written.
  pid_t startLongWrite() {
    writeText(raw, atOpset(17, "g () => (float[?] y) <int64[1] n = {100000000}> { y = ConstantOfShape(n) }"));
    const pid_t child = start({raw, slimmed, "--size-threshold", "1000000000", "--save-as-external-data"});
    const std::string folder = fs::canonical(out.path());
    for (int tries = 0; tries < 60000; ++tries) {
      std::error_code error;
      for (const auto& entry : fs::directory_iterator("/proc/" + std::to_string(child) + "/fd", error)) {
        if (fs::read_symlink(entry, error).string().starts_with(folder)) return child;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    ADD_FAILURE() << "it never opened its output";
    return child;
  }

  TempDir in;
  TempDir out;
  std::string raw = in / "raw.onnx";
  std::string slimmed = out / "slim.onnx";
  fs::path stdoutPath = in / "stdout";
  fs::path stderrPath = in / "stderr";
  Words environment{"TERM=xterm"};
};

TEST_F(CliBasics, SlimsAndPrintsAPlainTable) {
  EXPECT_EQ(run({raw, slimmed}), 0);
  EXPECT_TRUE(has(printed(), "-50.0%")) << printed();
  EXPECT_FALSE(has(printed(), "\033"));
  EXPECT_EQ(complaint(), "");
  EXPECT_FALSE(has(printModel(slimmed), "Identity"));
}

TEST_F(CliBasics, QuietPrintsOnlyWarnings) {
  EXPECT_EQ(run({raw, slimmed, "--quiet"}), 0);
  EXPECT_EQ(printed() + complaint(), "");
  writeText(raw, "<opset_import: [\"\" : 99]> g (float x) => (float y) { y = Sin(x) }");
  EXPECT_EQ(run({raw, slimmed, "--quiet"}), 0);
  EXPECT_EQ(printed(), "");
  EXPECT_TRUE(has(complaint(), "warning: ")) << complaint();
}

TEST_F(CliBasics, VerboseListsRulesAndPasses) {
  EXPECT_EQ(run({raw, slimmed, "--verbose"}), 0);
  EXPECT_TRUE(has(printed(), "remove-no-op") && has(printed(), "Seconds")) << printed();
}

TEST_F(CliBasics, HelpAndVersion) {
  EXPECT_EQ(run({"--help"}), 0);
  EXPECT_TRUE(has(printed(), "Examples:"));
  EXPECT_EQ(run({"--version"}), 0);
  EXPECT_EQ(printed(), "onnxslim-cpp " + std::string(version()) + "\n");
}

TEST_F(CliBasics, BadInputExitsWithOneAndOneLine) {
  writeFile(raw, "");
  EXPECT_EQ(run({raw, slimmed}), 1);
  EXPECT_EQ(complaint(), "onnxslim-cpp: cannot load '" + raw + "': it is empty\n");
  EXPECT_EQ(printed(), "");
  EXPECT_TRUE(fs::is_empty(out.path()));
}

TEST_F(CliBasics, BadUsageExitsWithTwo) {
  for (const Words& words : {Words{}, Words{raw, slimmed, "--no-such-flag"}, Words{raw, slimmed, "third"},
                             Words{raw, slimmed, "--size-threshold", "-1"}, Words{raw, slimmed, "-q", "--verbose"}}) {
    EXPECT_EQ(run(words), 2) << testing::PrintToString(words);
    EXPECT_TRUE(has(complaint(), "--help"));
  }
  EXPECT_TRUE(fs::is_empty(out.path()));
}

TEST_F(CliBasics, ColorsOnlyATerminalThatWantsIt) {
  for (const auto& [variable, colors] :
       {std::pair("TERM=xterm", true), std::pair("NO_COLOR=1", false), std::pair("TERM=dumb", false)}) {
    const Terminal terminal;
    stdoutPath = terminal.path();
    environment = {variable};
    EXPECT_EQ(run({raw, slimmed}), 0);
    const std::string shown = terminal.shown();
    EXPECT_TRUE(has(shown, "Nodes"));
    EXPECT_EQ(has(shown, "\033["), colors) << variable;
  }
}

TEST_F(CliBasics, ShowsProgressOfALongWriteOnATerminalOnly) {
  const auto runSlowly = [&] {
    const pid_t child = startLongWrite();
    kill(child, SIGSTOP);
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    kill(child, SIGCONT);
    EXPECT_EQ(finish(child), 0);
  };
  runSlowly();
  EXPECT_EQ(complaint(), "");
  const Terminal terminal;
  stderrPath = terminal.path();
  runSlowly();
  EXPECT_TRUE(has(terminal.shown(), "Writing ["));
}

TEST_F(CliBasics, CtrlCLeavesNothing) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const pid_t child = startLongWrite();
    kill(child, signal);
    EXPECT_EQ(finish(child), -signal);
    EXPECT_TRUE(fs::is_empty(out.path()));
  }
}

TEST_F(CliBasics, SlimsEachSampleToTheSameResults) {
  const std::vector<Sizes> sizes{{{"batch", 2}, {"sequence", 3}, {"past", 4}, {"total", 7}},
                                 {{"batch", 1}, {"sequence", 5}, {"past", 0}, {"total", 5}}};
  for (const char* name : {"encoder.onnx", "decoder.onnx", "mish_cnn.onnx"}) {
    SCOPED_TRACE(name);
    const fs::path sample = fs::path(ONNXSLIM_SOURCE_DIR) / "models" / name;
    const Report report = slim(sample, in / "library.onnx");
    EXPECT_LT(report.after.nodes, report.before.nodes * 2 / 3);
    expectSameResults(report, {.sizes = sizes});
    EXPECT_EQ(run({sample, slimmed}), 0);
    EXPECT_TRUE(readFile(slimmed) == readFile(in / "library.onnx"));
  }
}

}  // namespace
}  // namespace onnxslim::test
