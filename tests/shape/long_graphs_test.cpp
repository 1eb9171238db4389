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

}  // namespace
}  // namespace onnxslim::test
