#include <fmt/format.h>

#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

TEST(LongGraphs, AChainOverflowsNoStack) {
  constexpr int kLinks = 20000;
  std::string nodes;
  for (int i = 0; i < kLinks; ++i) {
    nodes += fmt::format("s{0} = Shape(v{0})  r{0} = Reshape(v{0}, s{0})  v{1} = Sin(r{0})\n", i, i + 1);
  }
  const TempDir folder;
  writeText(folder / "raw.onnx",
            atOpset(17, fmt::format("g (float[N,4] v0) => (float[N,4] v{}) {{ {} }}", kLinks, nodes)));
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx");
  EXPECT_EQ(report.after.ops, (std::map<std::string, uint64_t>{{"Sin", kLinks}}));
}

TEST(LongGraphs, ASumOfManyUnrelatedBatchesKeepsAShapeToReasonWith) {
  constexpr int kTerms = 30;
  std::string inputs = "float[?,4] h0";
  std::string nodes;
  for (int i = 1; i <= kTerms; ++i) {
    inputs += fmt::format(", float[?,4] x{}", i);
    nodes += fmt::format("h{0} = Add(h{1}, x{0})\n", i, i - 1);
  }
  const TempDir folder;
  writeText(folder / "raw.onnx",
            atOpset(17, fmt::format("g ({0}) => (float[?,4] y) {{ {1} s = Shape(h{2})  y = Expand(h{2}, s) }}", inputs,
                                    nodes, kTerms)));
  EXPECT_EQ(slim(folder / "raw.onnx", folder / "slim.onnx").after.ops,
            (std::map<std::string, uint64_t>{{"Add", kTerms}}));
}

TEST(LongGraphs, AnUnbindThroughASequenceIsSplitOnce) {
  constexpr int kItems = 200;
  std::string nodes = "items = SplitToSequence(x)\n";
  std::string terms;
  for (int i = 0; i < kItems; ++i) {
    nodes += fmt::format("i{0} = Constant<value_int = {0}>()  g{0} = SequenceAt(items, i{0})\n", i);
    terms += fmt::format("{}g{}", i > 0 ? "," : "", i);
  }
  const Slimmed slimmed = expectRewrite(
      atOpset(17, fmt::format("g (float[{},N] x) => (float[1,N] y) {{ {} y = Sum({}) }}", kItems, nodes, terms)),
      {"Split", "Sum"});
  EXPECT_EQ(slimmed.report.rewrites.at("fold-sequence"), 1U);
}

}  // namespace
}  // namespace onnxslim::test
