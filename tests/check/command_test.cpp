#include "check/numpy_files.hpp"
#include "check/program.hpp"

namespace onnxslim::test {
namespace {

class CheckCommand : public ProgramTest {
 protected:
  CheckCommand() { write("a.onnx", "g (float[N,M] x) => (float[N,M] y) { i = Identity(x)  s = Sin(i)  y = Abs(s) }"); }
};

TEST_F(CheckCommand, PassesAndReportsEachOutput) {
  EXPECT_EQ(run("a.onnx out.onnx --model_check"), 0);
  EXPECT_TRUE(says("Absolute error"));
  EXPECT_TRUE(says("The check passed on 5 input sets."));
  EXPECT_FALSE(wroteNothing());
}

TEST_F(CheckCommand, LeavesOutConvBatchNormAtZeroTolerance) {
  write(
      "a.onnx",
      R"(g (float[N,3,H,W] x, float[8,3,3,3] W, float[8] S, float[8] B, float[8] M, float[8] Var) => (float[N,8,?,?] y) {
      c = Conv(x, W)  n = BatchNormalization(c, S, B, M, Var)  y = Identity(n) })");
  EXPECT_EQ(run("a.onnx fused.onnx --model-check"), 0);
  EXPECT_EQ(run("--compare a.onnx fused.onnx --check-rtol 0 --check-atol 0"), 3);
  EXPECT_EQ(run("a.onnx out.onnx --model-check --check-rtol 0 --check-atol 0"), 0);
  EXPECT_TRUE(says("left out fuse-conv-batch"));
  EXPECT_TRUE(says("at BatchNormalization giving 'n'"));
  EXPECT_EQ(printModel(folder / "out.onnx").find("Identity"), std::string::npos);
  EXPECT_EQ(run("--compare a.onnx out.onnx --check-rtol 0 --check-atol 0"), 0);
}

TEST_F(CheckCommand, DoesNotVouchForAnOutputThatStaysEmpty) {
  write("a.onnx", R"(g (float[N] x) => (float[?] found, float[N] y) <float limit = {1000}> {
      high = Greater(x, limit)  found = Compress(x, high)  y = Sin(x) })");
  EXPECT_EQ(run("a.onnx out.onnx --model-check"), 0);
  EXPECT_TRUE(says("not comparable: no numbers"));
  EXPECT_TRUE(says("warning: the check compared no number of output 'found'"));
  EXPECT_FALSE(says("output 'y'"));

  EXPECT_EQ(run("--compare a.onnx a.onnx"), 3);
  EXPECT_TRUE(says("no number of output 'found' could be compared"));
  EXPECT_TRUE(says("--model-check-inputs"));
}

TEST_F(CheckCommand, ComparesOnlyTheShapeOfAnOutputThatIsAlwaysEmpty) {
  write("a.onnx", R"(g (float[N] x) => (float[0] none, float[N] y) <int64[1] zero = {0}> {
      none = Slice(x, zero, zero)  y = Sin(x) })");
  EXPECT_EQ(run("--compare a.onnx a.onnx"), 0);
}

TEST_F(CheckCommand, WarnsIfOnlyTheAbsoluteToleranceLetsAnOutputPass) {
  write("a.onnx", "g (float[N] x) => (float[N] y) <float k = {1e-9}> { y = Mul(x, k) }");
  write("b.onnx", "g (float[N] x) => (float[N] y) <float k = {-1e-9}> { y = Mul(x, k) }");
  EXPECT_EQ(run("--compare a.onnx a.onnx"), 0);
  EXPECT_FALSE(says("warning"));
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 0);
  EXPECT_TRUE(says("warning: output 'y' passed with a relative error of 2;"));
  EXPECT_EQ(run("--compare a.onnx b.onnx --check-atol 0"), 3);
}

TEST_F(CheckCommand, GivesTheRuntimesReasonWithoutItsSourcePosition) {
  write("a.onnx", "g (float[N] x) => (float[?] y) <int64[1] s = {1009}> { r = Unique(x)  y = Reshape(r, s) }");
  EXPECT_EQ(run("a.onnx out.onnx --model-check"), 3);
  EXPECT_TRUE(says("cannot be reshaped"));
  EXPECT_FALSE(says("onnxruntime::"));
  EXPECT_FALSE(says("reshape_helper"));
}

TEST_F(CheckCommand, AGivenArrayOverridesAnInitializerThatIsAnInput) {
  write("a.onnx", "g (float[N] x, float k) => (float[N] y) <float k = {1}> { y = Mul(x, k) }");
  write("b.onnx", "g (float[N] x, float k) => (float[N] y) <float k = {1}> { y = Div(x, k) }");
  writeFile(folder / "k.npy", npyFile("<i1", "()", "\x02"));
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 0) << printed;
  EXPECT_EQ(run("--compare a.onnx b.onnx --model-check-inputs k:k.npy"), 3);
  EXPECT_TRUE(says("output 'y' has"));
  EXPECT_EQ(run("a.onnx out.onnx --mutable-initializer --model-check-inputs k:k.npy"), 0) << printed;
}

TEST_F(CheckCommand, WritesNothingIfNothingCanBeChecked) {
  const std::pair<const char*, const char*> cases[] = {
      {"g (float[N] x) => (float[?] y) <int64[1] s = {1009}> { r = Unique(x)  y = Reshape(r, s) }", "ran on none"},
      {"g (float[N] x) => (float[N] y) { z = Sub(x, x)  y = Div(z, z) }", "not finite"},
      {"g (seq(float[2]) s, int64 i) => (float[2] y) { y = SequenceAt(s, i) }", "without its input 's'"},
      {"g (float[N] x) => (float[N] y) { y = NoSuchOperator(x) }", "cannot load"},
  };
  for (const auto& [graph, reason] : cases) {
    write("a.onnx", graph);
    EXPECT_EQ(run("a.onnx out.onnx --model-check"), 3) << graph;
    EXPECT_TRUE(says(reason));
    EXPECT_TRUE(says("'a.onnx'"));
    EXPECT_TRUE(wroteNothing());
  }
}

TEST_F(CheckCommand, TakesShapesAndArraysBeforeOrAfterThePaths) {
  write("a.onnx", "g (float[N,M] x, int32 n) => (float[N,M] y) { c = Cast<to = 1>(n)  y = Mul(x, c) }");
  writeFile(folder / "n.npy", npyFile("<i8", "()", std::string("\x2a\0\0\0\0\0\0\0", 8)));
  writeFile(folder / "all.npz", compressedNpz());
  EXPECT_EQ(run("--verbose --model-check-inputs x:4,9 n:n.npy a.onnx out.onnx"), 0);
  EXPECT_TRUE(says("Input set 5: x 4x9, n = 42"));
  EXPECT_EQ(run("a.onnx out.onnx --model-check --model-check-inputs all.npz --verbose"), 0);
  EXPECT_TRUE(says("Input set 1: x 2x2, n = 7\nThe check passed on 1 input set."));
}

TEST_F(CheckCommand, RefusesInputsThatDoNotFit) {
  writeFile(folder / "bad.npy", "no array, only text");
  for (const auto& [spec, reason] :
       {std::pair("z:1,2", "no input 'z'; it has 'x'"), std::pair("x:1,2,3", "has 2 axes, not 3"),
        std::pair("x:1,two", "expected sizes"), std::pair("x:bad.npy", "'bad.npy': it is not"),
        std::pair("absent.npz", "'absent.npz'"), std::pair("x:1,2 x:1,2", "given twice")}) {
    EXPECT_EQ(run(std::string("a.onnx out.onnx --model-check-inputs ") + spec), 1) << spec;
    EXPECT_TRUE(says(reason));
    EXPECT_TRUE(wroteNothing());
  }
}

TEST_F(CheckCommand, BadUsageExitsWithTwo) {
  for (const char* arguments : {"--compare a.onnx", "a.onnx out.onnx --check-rtol -1",
                                "a.onnx out.onnx --check-atol nan", "a.onnx out.onnx --min-cosine 1.5",
                                "a.onnx out.onnx --check-timeout 0", "a.onnx out.onnx --model-check-inputs"}) {
    EXPECT_EQ(run(arguments), 2) << arguments;
  }
}

TEST_F(CheckCommand, CompareNamesTheFirstSharedTensorThatDiffers) {
  write("b.onnx", "g (float[N,M] x) => (float[N,M] y) { i = Identity(x)  own = Neg(i)  s = Cos(own)  y = Abs(s) }");
  EXPECT_EQ(run("--compare a.onnx a.onnx"), 0);
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 3);
  EXPECT_TRUE(says("output 'y' has"));
  EXPECT_TRUE(says("first shared tensor that differs: 's', from Sin"));
  EXPECT_EQ(run("--compare a.onnx b.onnx --check-atol 1"), 0);
}

TEST_F(CheckCommand, CompareFindsAModelThatIsRightAtOneSizeOnly) {
  write("b.onnx",
        "g (float[N,M] x) => (float[?,?] y) <int64[2] k = {1, -1}> { r = Reshape(x, k)  t = Sin(r)  y = Abs(t) }");
  EXPECT_EQ(run("--compare a.onnx b.onnx"), 3);
  EXPECT_TRUE(says("has shape [1, 14] in place of [2, 7]"));
}

TEST_F(CheckCommand, CompareFailsOnAnotherInterface) {
  for (const char* graph :
       {"g (float[N,M] x) => (float[N,M] z) { z = Sin(x) }", "g (float[N,M] z) => (float[N,M] y) { y = Sin(z) }"}) {
    write("b.onnx", graph);
    EXPECT_EQ(run("--compare a.onnx b.onnx"), 3) << graph;
  }
  EXPECT_EQ(run("--compare a.onnx absent.onnx"), 1);
}

TEST_F(CheckCommand, LoadsALargeResultThroughFilesThatDoNotRemain) {
  write("a.onnx", R"(g (int64[N] i) => (float[N,1024] y) <int64[2] s = {33000, 1024}> {
      table = ConstantOfShape<value = float[1] {3}>(s)  y = Gather(table, i) })");
  EXPECT_EQ(
      shell("mkdir tmp && TMPDIR=tmp $SLIM a.onnx out.onnx --model-check --size-threshold 200000000 && rmdir tmp"), 0)
      << printed;
  EXPECT_GT(std::filesystem::file_size(folder / "out.onnx"), 33000U * 4096);
}

}  // namespace
}  // namespace onnxslim::test
