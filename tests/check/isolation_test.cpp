#include "check/program.hpp"
#include "runtime/isolated_session.hpp"

namespace onnxslim::test {
namespace {

class Isolation : public ProgramTest {
 protected:
  IsolatedSession open(const std::string& graph, const RunLimits& limits = {}) {
    write("a.onnx", graph);
    return {folder / "a.onnx", RuntimeLevel::Unoptimized, limits, [] {}};
  }

  static double run(IsolatedSession& session, double n) {
    return session.run({{"n", Tensor::scalar(DataType::Int64, n)}}, {"y"}).at(0).at(0).numbers().at(0);
  }

  using ProgramTest::run;
};

const char* const kCountsToN = R"(g (int64 n) => (int64 y) <int64 zero = {0}, int64 one = {1}, bool on = {1}> {
    y = Loop(n, on, zero) <body = b (int64 i, bool c, int64 sum) => (bool d, int64 next) {
      d = Identity(c)  next = Add(sum, one) }> })";

const char* const kNeverEnds = R"(g (float[N] x) => (float[N] y) <bool on = {1}> {
    y = Loop(, on, x) <body = b (int64 i, bool c, float[N] v) => (bool d, float[N] w) { d = Identity(c)  w = Sin(v) }> })";

/// Dividing the lowest integer by -1 ends the process, but only on x86.
class Crash : public Isolation {
 protected:
  void SetUp() override {
    Isolation::SetUp();
#ifndef __x86_64__
    GTEST_SKIP() << "this processor does not trap on a division";
#endif
  }
};

TEST_F(Crash, IsOutlivedByASession) {
  IsolatedSession session =
      open("g (int64 n) => (int64 y) <int64 lowest = {-9223372036854775808}> { y = Div(lowest, n) }");
  EXPECT_THROW(run(session, -1), RunAborted);
  EXPECT_EQ(run(session, -0x1p61), 4);
}

TEST_F(Isolation, ASessionOutlivesAHang) {
  IsolatedSession session = open(kCountsToN, {.runTime = std::chrono::seconds(2)});
  EXPECT_THROW(run(session, 1e15), RunTooLong);
  EXPECT_EQ(run(session, 3), 3);
}

TEST_F(Isolation, ASessionOutlivesARunThatTakesTooMuchMemory) {
  IsolatedSession session = open(R"(g (int64 n) => (float y) <int64[1] axis = {0}> {
      dims = Unsqueeze(n, axis)  ones = ConstantOfShape<value = float[1] {1}>(dims)  waves = Sin(ones)
      y = ReduceMax<keepdims = 0>(waves) })",
                                 {.memoryBytes = uint64_t{400} << 20U});
  EXPECT_THROW(run(session, 4e8), RuntimeFailure);
  EXPECT_NEAR(run(session, 3), 0.8415, 1e-4);
}

TEST_F(Crash, DropsItsSetWithTheReason) {
  write("a.onnx", R"(g (float[N] x) => (int64 y) <int64 lowest = {-9223372036854775808}> {
      n = Size(x)  negative = Neg(n)  y = Div(lowest, negative) })");
  EXPECT_EQ(run("a.onnx out.onnx --model-check --json report.json"), 0) << printed;
  EXPECT_TRUE(says("Dropped on x = "));
  EXPECT_TRUE(says("Floating point exception"));
  EXPECT_NE(readFile(folder / "report.json").find("Floating point exception"), std::string::npos);
}

const char* const kAlwaysCrashes = R"(g (int64[N] x) => (float[N] y)
    <int64 one = {1}, int64 lowest = {-9223372036854775808}> {
    next = Add(x, one)  minusOne = Sub(x, next)  d = Div(lowest, minusOne)  f = Cast<to = 1>(d)  y = Sin(f) })";

TEST_F(Crash, CostsAFolderOnlyThatModel) {
  std::filesystem::create_directory(folder / "in");
  write("in/bad.onnx", kAlwaysCrashes);
  write("in/good.onnx", "g (float[N] x) => (float[N] y) { y = Sin(x) }");
  EXPECT_EQ(run("in out --model-check --json report.json"), 3);
  EXPECT_TRUE(std::filesystem::exists(folder / "out/good.onnx"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out/bad.onnx"));
  EXPECT_NE(readFile(folder / "report.json").find("bad.onnx"), std::string::npos);
}

TEST_F(Crash, FailsALossyRun) {
  write("a.onnx", kAlwaysCrashes);
  EXPECT_EQ(run("a.onnx out.onnx --dtype fp16"), 3);
  EXPECT_TRUE(says("its process crashed"));
  EXPECT_TRUE(wroteNothing());
}

TEST_F(Isolation, TheTimeoutEndsTheCheckAndNothingIsWritten) {
  write("a.onnx", kNeverEnds);
  for (const char* line : {"a.onnx out.onnx --check-timeout 0.5", "--compare a.onnx a.onnx --check-timeout 0.5"}) {
    EXPECT_EQ(run(line), 3);
    EXPECT_TRUE(says("'a.onnx'"));
    EXPECT_TRUE(says("the 0.5 s of --check-timeout ran out"));
    EXPECT_TRUE(wroteNothing());
  }
}

TEST_F(Isolation, ATerminalShowsWhatGoesOn) {
  write("a.onnx", kNeverEnds);
  EXPECT_EQ(shell("TERM=xterm script -qec \"$SLIM a.onnx out.onnx --check-timeout 2\" /dev/null"), 3);
  EXPECT_TRUE(says("s] 'a.onnx': checking ("));
  EXPECT_TRUE(says("\r\033[K"));
}

}  // namespace
}  // namespace onnxslim::test
