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

TEST_F(Isolation, ASessionOutlivesACrash) {
  IsolatedSession session = open("g (int64 n) => (int64 y) <int64 seven = {7}> { y = Mod(seven, n) }");
  EXPECT_THROW(run(session, 0), RunAborted);
  EXPECT_EQ(run(session, 4), 3);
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

TEST_F(Isolation, ASetThatCrashesIsDroppedWithItsReason) {
  write("a.onnx", R"(g (float[N] x) => (int64 y) <int64 one = {1}, int64 seven = {7}> {
      n = Size(x)  others = Sub(n, one)  y = Mod(seven, others) })");
  EXPECT_EQ(run("a.onnx out.onnx --model-check --json report.json"), 0) << printed;
  EXPECT_TRUE(says("Dropped on x = "));
  EXPECT_TRUE(says("Floating point exception"));
  EXPECT_NE(readFile(folder / "report.json").find("Floating point exception"), std::string::npos);
}

TEST_F(Isolation, AModelThatAlwaysCrashesCostsAFolderOnlyThatModel) {
  std::filesystem::create_directory(folder / "in");
  write("in/bad.onnx", "g (int64[N] x) => (int64[N] y) { zero = Sub(x, x)  y = Mod(x, zero) }");
  write("in/good.onnx", "g (float[N] x) => (float[N] y) { y = Sin(x) }");
  EXPECT_EQ(run("in out --model-check --json report.json"), 3);
  EXPECT_TRUE(std::filesystem::exists(folder / "out/good.onnx"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out/bad.onnx"));
  EXPECT_NE(readFile(folder / "report.json").find("bad.onnx"), std::string::npos);
}

TEST_F(Isolation, CalibrationOutlivesACrash) {
  write("a.onnx",
        "g (int64[N] x) => (float[N] y) { zero = Sub(x, x)  m = Mod(x, zero)  f = Cast<to = 1>(m)  y = Sin(f) }");
  EXPECT_EQ(run("a.onnx out.onnx --dtype fp16"), 0);
  EXPECT_TRUE(says("warning"));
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
