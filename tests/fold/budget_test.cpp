#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// A ramp of 20 kB, beside a weight of 20 kB for each row.
std::string rampBesideWeight(int rows) {
  return atOpset(18, "g (float[N,5000] x, float[5000," + std::to_string(rows) + R"(] W) => (float[N,?] y)
      <float first = {0}, float end = {5000}, float step = {1}> {
      ramp = Range(first, end, step)  a = Mul(x, ramp)  y = MatMul(a, W) })");
}

TEST(FoldAllowance, GrowsWithTheWeights) {
  const Trials oneRow{.sizes = {{{"N", 1}}}};
  expectRewrite(rampBesideWeight(101), {"Mul", "MatMul"}, {}, oneRow);
  expectDeclined(rampBesideWeight(99), "fold-constant", "it would add 19988 bytes", {}, oneRow);
}

TEST(FoldAllowance, IsLargerOnceTheUserFixesAllShapes) {
  const TempDir folder;
  writeText(folder / "raw.onnx", rampBesideWeight(1));
  EXPECT_FALSE(dryRun(folder / "raw.onnx", {.edits = {.dims = {{"N", 2}}}}).after.ops.contains("Range"));
  const Edits renamesDim{.inputShapes = {parseInputShape("x:batch,5000")}};
  EXPECT_TRUE(dryRun(folder / "raw.onnx", {.edits = renamesDim}).after.ops.contains("Range"));
}

}  // namespace
}  // namespace onnxslim::test
