#include <sstream>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// A graph without inputs, whose output y has the type `result`.
std::string constant(const std::string& result, const std::string& nodes) {
  return atOpset(18, "g (float[2,3,4] W, float[2,1,4] Thin, float[4,4] Square) => (" + result + R"( y)
      <int64[1] zero = {0}, int64[1] two = {2}, int64[1] last = {-1}, int64[1] lowest = {-9223372036854775808},
       int64[2] picks = {-1, 0}, int64[3] dims = {2, 3, 4}, int64[2] parts = {1, 3}, int64[2] flat = {0, -1},
       int64[4] signs = {7, -7, 7, -7}, int64[4] by = {2, 2, -2, -2}, string[2] words = {"a", "b"}> { )" +
                         nodes + " }");
}

/// For models that must not be run.
Report slimOnly(const std::string& text) {
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  return slim(folder / "raw.onnx", folder / "slim.onnx");
}

std::string ramp(int count) {
  return atOpset(18, "g () => (float[?] y) <float start = {0}, float step = {1}, float end = {" +
                         std::to_string(count) + "}> { y = Range(start, end, step) }");
}

TEST(FoldConstants, MovesData) {
  for (const char* nodes :
       {"y = Transpose<perm = [2, 0, 1]>(W)", "y = Slice(W, last, lowest, last, last)", "y = Slice(W, two, zero, two)",
        "y = Gather<axis = 1>(W, picks)", "y = Concat<axis = -2>(W, Thin, W)", "y = Expand(Thin, dims)",
        "y = Tile(W, dims)", "a, y = Split<axis = 2>(W, parts)", "a, y = Split<axis = 1, num_outputs = 2>(W)",
        "y = ConstantOfShape<value = float[1] {2.5}>(dims)", "r = Reshape(W, flat)  y = Unsqueeze(r, last)",
        "h = Cast<to = 10>(W)  y = Cast<to = 1>(h)"}) {
    SCOPED_TRACE(nodes);
    expectRewrite(constant("float[?,?,?]", nodes), {}, {}, {.tolerance = nodes[0] == 'h' ? 1e-3 : 0});
  }
}

TEST(FoldConstants, RunsAllElseInTheRuntime) {
  expectRewrite(constant("float[2,3,4]", "m = MatMul(W, Square)  s = Softmax(m)  y = Erf(s)"), {});
  expectRewrite(constant("int64[2,3,2]", "v, y = TopK(W, two)"), {});
  expectRewrite(constant("int64[3,?]", "y = NonZero(W)"), {});
  expectRewrite(constant("string[2]", "y = Gather(words, picks)"), {});
}

TEST(FoldConstants, DividesIntegersAsTheRuntimeDoes) {
  for (const char* nodes : {"y = Div(signs, by)", "y = Mod(signs, by)", "y = Mod<fmod = 1>(signs, by)"}) {
    expectRewrite(constant("int64[4]", nodes), {});
  }
}

TEST(FoldConstants, ShapeArithmeticOnStaticDims) {
  expectRewrite(atOpset(18, R"(g (float[N,6] x) => (int64[1] y) <int64[1] one = {1}> {
      s = Shape(x)  w = Gather(s, one)  y = Mul(w, w) })"),
                {});
}

TEST(FoldConstants, LargeElementwiseResultsPieceByPiece) {
  expectRewrite(
      atOpset(18, "g (float[1100,500] W, float[1100,1] Column) => (float[1100,500] y) { y = Sub(W, Column) }"), {}, {},
      {.sizes = {{}}, .tolerance = 0});
}

TEST(FoldConstants, SkipsWhatWouldFailOrEndTheProcess) {
  for (const char* nodes :
       {"y = Div(signs, zero)", "y = Mod(lowest, last)", "y = Gather(signs, signs)", "y = Reshape(signs, dims)",
        "y = Concat<axis = 3>(signs, by)", "y = Expand(signs, picks)"}) {
    EXPECT_EQ(slimOnly(constant("int64[?]", nodes)).after.nodes, 1U) << nodes;
  }
}

TEST(FoldConstants, NeverFoldsRandomOperators) {
  expectUnchanged(atOpset(18, "g () => (float[4] y) { r = RandomUniform<shape = [4], seed = 1.0>()  y = Exp(r) }"));
  EXPECT_EQ(slimOnly(atOpset(18, R"(g (float[4] W) => (float[4] y) <float ratio = {0.5}, bool yes = {1}> {
      y = Dropout(W, ratio, yes) })"))
                .after.nodes,
            1U);
}

TEST(FoldConstants, KeepsWeightsQuantized) {
  const std::string head = "g (float[4] W) => (float[4] y) <int8[4] q = {1, -2, 3, 4}, float s = {0.1}> ";
  expectUnchanged(atOpset(18, head + "{ y = DequantizeLinear(q, s) }"));
  expectUnchanged(atOpset(18, head + "{ p = QuantizeLinear(W, s)  y = DequantizeLinear(p, s) }"));
}

TEST(FoldConstants, FoldsOtherStandardDomainsButNotMicrosofts) {
  expectRewrite(R"(<opset_import: ["" : 18, "ai.onnx.ml" : 3]> g (float[1,2] W) => (float[1,2] y) {
      y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(W) })",
                {});
  expectUnchanged(R"(<opset_import: ["" : 18, "com.microsoft" : 1]> g (float[2] W) => (float[2] y) {
      y = com.microsoft.Gelu(W) })");
}

TEST(FoldConstants, LeavesAttentionWhereRuntimesDisagree) {
  const auto model = [](const std::string& mask, const std::string& attribute) {
    return atOpset(23, "g (float[1,2,2,4] W) => (float[1,2,2,4] y) <" + mask + "> { y = Attention<" + attribute +
                           ">(W, W, W, m) }");
  };
  expectRewrite(model("float[2,2] m = {0, 1, -2, 3}", "is_causal = 1"), {});
  expectUnchanged(model("float[2,2] m = {0, 1, -2, 3}", "softcap = 2.0"));
  expectUnchanged(model("float[2,2] m = {0, 1, -3.4028234e38, -3.4028234e38}", "is_causal = 0"));
  expectUnchanged(model("bool[2,2] m = {1, 1, 0, 0}", "is_causal = 0"));
}

TEST(FoldConstants, KeepsTheMeaningOfAnOldOpset) {
  expectRewrite(atOpset(11, "g (float[2,3,4] W) => (float[2,3,4] y) { y = Softmax<axis = 1>(W) }"), {});
}

TEST(FoldBudget, Allows16KiBOfGrowth) {
  expectRewrite(ramp(4096), {});
  expectUnchanged(ramp(4100));
  EXPECT_EQ(slimOnly(atOpset(18, R"(g () => (float[?,?] y) <int64[2] dims = {1000000, 1000000}> {
      y = ConstantOfShape(dims) })"))
                .after.nodes,
            1U);
}

/// A chain that adds many ramps, which start at `0`, `spacing`, `2 * spacing` and so on.
std::string manyRamps(int count, int length, int spacing) {
  std::ostringstream nodes;
  for (int i = 0; i < count; ++i) {
    nodes << "a" << i << " = Constant<value_int = " << i * spacing << ">()  b" << i
          << " = Constant<value_int = " << i * spacing + length << ">()  r" << i << " = Range(a" << i << ", b" << i
          << ", one)  x" << i + 1 << " = Add(x" << i << ", r" << i << ") ";
  }
  return atOpset(
      18, "g (int64[?] x0) => (int64[?] x" + std::to_string(count) + ") <int64 one = {1}> {" + nodes.str() + "}");
}

TEST(FoldBudget, Allows1MiBOfGrowthInAll) {
  EXPECT_EQ(slimOnly(manyRamps(100, 2048, 1)).after.ops.at("Range"), 100U - 64);
}

TEST(FoldBudget, CountsASharedResultOnce) {
  EXPECT_FALSE(slimOnly(manyRamps(1100, 128, 0)).after.ops.contains("Range"));
}

TEST(FoldBudget, CountsAWeightAsFreedOnlyIfNothingElseReadsIt) {
  expectRewrite(atOpset(18, "g (float[80,80] W) => (float[80,80] y) { y = Exp(W) }"), {});
  expectUnchanged(atOpset(
      18, "g (float[80,80] x, float[80,80] W) => (float[80,80] y, float[80,80] z) { y = Exp(W)  z = Add(x, W) }"));
}

TEST(FoldBudget, LetsSlicesShareOutAWeight) {
  expectRewrite(atOpset(18, R"(g (float[2,5000] W) => (float[5000] y, float[5000] z) <int64 a = {0}, int64 b = {1}> {
      y = Gather(W, a)  z = Gather(W, b) })"),
                {});
}

TEST(FoldBudget, AThresholdCountsTheResultAlone) {
  expectRewrite(ramp(10000), {}, {.sizeThreshold = 40000});
  expectUnchanged(ramp(10000), {.sizeThreshold = 39999});
  expectUnchanged(atOpset(18, "g (float[4] W) => (float[4] y) { y = Exp(W) }"), {.sizeThreshold = 0});
}

TEST(FoldBudget, SaysWhatADeclinedFoldWouldAdd) {
  const std::string tile = atOpset(18, "g (float[100] W) => (float[10000] y) <int64[1] n = {100}> { y = Tile(W, n) }");
  const std::string reason = "it would add 39592 bytes, and needs --size-threshold 40000";
  expectDeclined(tile, "fold-constant", reason);
  expectDeclined(tile, "fold-constant", reason, {.sizeThreshold = 39999});
  EXPECT_TRUE(expectRewrite(tile, {}, {.sizeThreshold = 40000}).report.nearMisses.empty());
  expectDeclined(atOpset(18, "g (float[2,3] x) => (int64[2] y) { y = Shape(x) }"), "fold-known-value",
                 "it would add 16 bytes, and needs --size-threshold 16", {.sizeThreshold = 15});
}

TEST(FoldBudget, DoesNotListAFoldThatIsMadeLater) {
  // The first Exp cannot free the weight until the second is merged with it.
  const Slimmed slimmed = expectRewrite(atOpset(18, R"(g (float[80,80] x, float[80,80] W) => (float[80,80] y) {
      a = Exp(W)  b = Exp(W)  s = Mul(x, a)  y = Add(s, b) })"),
                                        {"Mul", "Add"});
  EXPECT_EQ(formatNearMisses(slimmed.report), "No rule came close to applying and then declined.\n");
}

TEST(FoldConstant, ReadsTwoBitNumbers) {
  for (const std::string type : {"25", "26"}) {
    expectRewrite(atOpset(25, "g (float[4] x) => (float[4] y) <int8[4] c = {0, 1, 1, 0}> { narrow = Cast<to = " + type +
                                  ">(c)  wide = Cast<to = 1>(narrow)  y = Add(x, wide) }"),
                  {"Add"});
  }
}

}  // namespace
}  // namespace onnxslim::test
