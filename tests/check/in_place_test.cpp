#include "check/program.hpp"
#include "io/writer.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

// tests/io stops the writer at chosen calls. These tests give the whole program a real kill and a real full disk.
namespace onnxslim::test {
namespace {

/// Makes old/m.onnx with 2 MB of weights, in a data file if the parameter says so. Slimming changes every weight.
class InPlace : public ProgramTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    writeText(folder / "raw.onnx", atOpset(17, R"(g (float[N,512] x, float[1024,512] W) => (float[N,1024] y)
        <float k = {3}> { w = Mul(W, k)  y = Gemm<transB = 1>(x, w) })"));
    std::filesystem::create_directory(folder / "old");
    const LoadedModel raw = readModel(folder / "raw.onnx");
    writeModel(raw.skeleton, raw.files, folder / "old/m.onnx", {.forceExternalData = GetParam()});
  }
};

TEST_P(InPlace, AKillAtAnyMomentLeavesAWorkingModel) {
  // The delays are fractions of a whole run, whatever the machine's speed.
  ASSERT_EQ(shell(R"(cp -r old timed; start=$(date +%s%N); $SLIM -q timed/m.onnx timed/m.onnx || exit 1
      whole=$(( ($(date +%s%N) - start) / 1000 ))
      for step in $(seq 12); do
        cp -r old $step
        timeout -s KILL $((whole * step / 12))e-6 $SLIM -q $step/m.onnx $step/m.onnx; echo "ended with $?"
      done)"),
            0);
  EXPECT_TRUE(says("ended with 137"));
  for (int step = 1; step <= 12; ++step) {
    EXPECT_EQ(compare(folder / "raw.onnx", folder / std::to_string(step) / "m.onnx").mismatch, "") << step;
  }
}

TEST_P(InPlace, AFullDiskLeavesTheOldModelAndNothingElse) {
  const std::string onSmallDisk = "mkdir -p disk; unshare -rm bash -c 'mount -t tmpfs -o size=3m tmpfs disk && ";
  if (shell(onSmallDisk + "true'") != 0) GTEST_SKIP() << "this user cannot mount a private file system: " << printed;
  EXPECT_EQ(shell(onSmallDisk + "cp old/* disk && $SLIM disk/m.onnx disk/m.onnx; echo exit $?; diff -r old disk'"), 0)
      << printed;
  EXPECT_TRUE(says("No space left on device\nexit 1"));
}

INSTANTIATE_TEST_SUITE_P(ExternalData, InPlace, testing::Bool());

}  // namespace
}  // namespace onnxslim::test
