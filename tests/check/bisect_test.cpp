#include <fmt/format.h>

#include <set>

#include "io/reader.hpp"
#include "io/writer.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/step_runner.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

constexpr int kLinks = 300;

/// Each link has an Identity for the real rules to remove. Those in `negated` have a Neg too.
std::string chain(const std::set<int>& negated) {
  std::string nodes;
  for (int i = 0; i < kLinks; ++i) {
    nodes += fmt::format("i{0} = Identity(v{0})  n{0} = {1}(i{0})  v{2} = Add(n{0}, v0)\n", i,
                         negated.contains(i) ? "Neg" : "Abs", i + 1);
  }
  return atOpset(17, fmt::format("g (float[N,4] v0) => (float[N,4] v{}) {{ {} }}", kLinks, nodes));
}

/// Takes Neg for a no-op.
Rule wrongRule() {
  return {"drop-neg", {Op::Neg}, [](Node& node, Patch& patch) { return replaceWith(node, node.input(0), patch); }};
}

class Bisect : public testing::Test {
 protected:
  /// `afterwards` changes the model where no filter can stop it.
  ModelSummary slimWithWrongRule(const std::string& text, const std::function<void(Model&)>& afterwards = {}) {
    writeText(folder / "raw.onnx", text);
    const Skeleton original = readModel(folder / "raw.onnx").skeleton;
    Stopwatch stopwatch(report);
    const Optimizer optimize = [&](const Rewriter::Filter& filter) {
      ++attempts;
      const auto model = importModel(deepCopy(original), false).model;
      Phases phases = makePhases();
      phases.simplify.front().rules.push_back(wrongRule());
      StepRunner(*model, {}, report, stopwatch, filter)
          .run({{.phases = {phases.simplify, phases.fuse, phases.compact}}});
      if (afterwards) afterwards(*model);
      return exportModel(*model, true);
    };
    return summarize(optimizeChecked(original, {}, plan, optimize, report, stopwatch));
  }

  Watch watch;
  CheckPlan plan{{}, watch};
  TempDir folder;
  Report report;
  int attempts = 0;
};

TEST_F(Bisect, UndoesOneWrongRewriteAmongHundreds) {
  const ModelSummary result = slimWithWrongRule(chain({171}));
  ASSERT_EQ(report.check->leftOut.size(), 1U);
  EXPECT_EQ(report.check->leftOut[0].rule, "drop-neg");
  EXPECT_EQ(report.check->leftOut[0].node, "Neg giving 'n171'");
  EXPECT_EQ(result.ops.at("Neg"), 1U);
  EXPECT_FALSE(result.ops.contains("Identity"));
  EXPECT_FALSE(report.rewrites.contains("drop-neg"));
  EXPECT_EQ(report.warnings.size(), 1U);
  EXPECT_LE(attempts, 12);
}

TEST_F(Bisect, FindsTheFirstAndTheLastRewrite) {
  const ModelSummary result = slimWithWrongRule(
      atOpset(17, "g (float[N] x) => (float[N] y) { a = Neg(x)  b = Exp(a)  c = Neg(b)  y = Exp(c) }"));
  EXPECT_EQ(report.check->leftOut.size(), 2U);
  EXPECT_EQ(result.ops.at("Neg"), 2U);
}

TEST_F(Bisect, KeepsARuleWhereItIsRight) {
  const ModelSummary result = slimWithWrongRule(
      atOpset(17, "g (float[N] x) => (float[N] y) { a = Neg(x)  b = Cos(a)  c = Neg(b)  y = Exp(c) }"));
  EXPECT_EQ(result.ops.at("Neg"), 1U);
  EXPECT_EQ(report.rewrites.at("drop-neg"), 1U);
}

TEST_F(Bisect, DropsARuleThatIsWrongAgainAndAgain) {
  const ModelSummary result = slimWithWrongRule(chain({20, 60, 100, 140, 180, 220}));
  ASSERT_EQ(report.check->leftOut.size(), 3U);
  EXPECT_TRUE(report.check->leftOut.back().wholeRule);
  EXPECT_EQ(result.ops.at("Neg"), 6U);
  EXPECT_FALSE(result.ops.contains("Identity"));
}

TEST_F(Bisect, SlimsOnceIfAllIsWell) {
  slimWithWrongRule(chain({}));
  EXPECT_TRUE(report.check->leftOut.empty());
  EXPECT_EQ(attempts, 1);
}

TEST_F(Bisect, FailsIfNoRewriteIsToBlame) {
  const auto returnTheInput = [](Model& model) { model.graph->sink->setInput(0, model.graph->inputs[0]); };
  EXPECT_THROW(slimWithWrongRule(chain({}), returnTheInput), CheckFailure);
}

// Without the final pass, nothing keeps the pairs apart, and the runtime's optimizer merges them into one.
TEST_F(Bisect, FindsARewriteThatIsWrongOnlyAtTheDefaultLevel) {
  const ModelSummary result = slimWithWrongRule(atOpset(17, R"(g (float[N,8] x) => (float[N,8] y)
      <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}> {
      q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)  s = Sum(d)
      p = QuantizeLinear(s, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })"));
  ASSERT_EQ(report.check->leftOut.size(), 1U);
  EXPECT_EQ(report.check->leftOut[0].rule, "remove-no-op");
  EXPECT_TRUE(report.check->leftOut[0].symptom.starts_with("with the runtime's default optimizations, output 'y'"));
  EXPECT_EQ(result.ops.at("Sum"), 1U);
}

TEST_F(Bisect, FindsAWrongRewriteInAModelWithMuchNoise) {
  slimWithWrongRule(atOpset(17, R"(g (float[N,64] x) => (float[N,64] y) <float rate = {3000}> {
      phase = Mul(x, rate)  wave = Sin(phase)  n = Neg(wave)  y = Exp(n) })"));
  ASSERT_EQ(report.check->leftOut.size(), 1U);
  EXPECT_EQ(report.check->leftOut[0].rule, "drop-neg");
}

TEST_F(Bisect, FailsIfTheDataFileOfTheResultDoesNotLoad) {
  const std::string text = atOpset(17, "g (float[N,64] x, float[64,64] W) => (float[N,64] y) { y = MatMul(x, W) }");
  plan.storage = [](const Skeleton& model, const std::string& name) { return layOutModel(model, name, true); };
  EXPECT_NO_THROW(slimWithWrongRule(text));
  plan.storage = [](const Skeleton& model, const std::string& name) { return layOutModel(model, name + "x", true); };
  try {
    slimWithWrongRule(text);
    ADD_FAILURE() << "the check passed";
  } catch (const CheckFailure& failure) {
    EXPECT_NE(std::string(failure.what()).find("ONNX Runtime cannot load it"), std::string::npos) << failure.what();
  }
}

}  // namespace
}  // namespace onnxslim::test
