#include "support/rewrite.hpp"

#include <algorithm>

#include "pipeline/passes.hpp"
#include "rewrite/objections.hpp"
#include "support/files.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

Ops listOf(const ModelSummary& model) {
  Ops ops;
  for (const auto& [op, count] : model.ops) ops.insert(ops.end(), count, op);
  return ops;
}

void expectSameInterface(const Report& report) {
  const auto namesAndTypes = [](const std::vector<PortSummary>& ports) {
    std::vector<std::string> all;
    for (const PortSummary& port : ports) all.push_back(port.name + ": " + port.type);
    return all;
  };
  EXPECT_EQ(namesAndTypes(report.before.outputs), namesAndTypes(report.after.outputs));
  for (const PortSummary& input : report.after.inputs) {
    EXPECT_EQ(std::ranges::count(report.before.inputs, input), 1) << input.name;
  }
}

/// Expects that the rule exists and never fired. Gives all its reasons for declining.
std::string reasonsOfIdleRule(const Slimmed& slimmed, const std::string& rule) {
  Model empty;
  empty.graph = &empty.newGraph();
  const bool exists = std::ranges::count(listRules(), rule, &RuleInfo::name) > 0 ||
                      std::ranges::count(finalPass(empty).rules, rule, &Rule::name) > 0;
  EXPECT_TRUE(exists) << "no rule is named " << rule;
  EXPECT_FALSE(slimmed.report.rewrites.contains(rule)) << slimmed.text;
  std::string reasons;
  for (const NearMiss& miss : slimmed.report.nearMisses) {
    if (miss.rule == rule) reasons += (reasons.empty() ? "" : "; ") + miss.reason;
  }
  return reasons;
}

}  // namespace

Slimmed slimSoundly(const std::string& text, const Options& options, const Trials& trials) {
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  Options verifying = options;
  verifying.verifyPasses = true;
  const Slimmed slimmed{slim(folder / "raw.onnx", folder / "slim.onnx", verifying), printModel(folder / "slim.onnx")};
  SCOPED_TRACE(slimmed.text);
  EXPECT_EQ(slimmed.report.warnings, std::vector<std::string>());
  for (const NearMiss& miss : slimmed.report.nearMisses)
    EXPECT_FALSE(miss.reason.starts_with(kContradiction)) << miss.rule << ": " << miss.reason;
  expectSameInterface(slimmed.report);
  if (checkerComplaint(folder / "raw.onnx").empty()) {
    EXPECT_EQ(checkerComplaint(folder / "slim.onnx"), "");
  }
  expectSameResults(slimmed.report, trials);
  const ModelSummary again = slim(folder / "slim.onnx", folder / "again.onnx", verifying).after;
  // A second run takes a check of the sizes apart and builds it anew, and may then read a size in an equally short way.
  if (slimmed.text.find("size_check") != std::string::npos) {
    EXPECT_EQ(again.nodes, slimmed.report.after.nodes) << "a second run finds more";
  } else {
    EXPECT_EQ(listOf(again), listOf(slimmed.report.after)) << "a second run finds more";
  }
  return slimmed;
}

Slimmed expectRewrite(const std::string& text, Ops remaining, const Options& options, const Trials& trials) {
  Slimmed slimmed = slimSoundly(text, options, trials);
  std::ranges::sort(remaining);
  EXPECT_EQ(listOf(slimmed.report.after), remaining) << slimmed.text;
  return slimmed;
}

Slimmed expectUnchanged(const std::string& text, const Options& options, const Trials& trials) {
  Slimmed slimmed = slimSoundly(text, options, trials);
  EXPECT_EQ(listOf(slimmed.report.after), listOf(slimmed.report.before)) << slimmed.text;
  return slimmed;
}

Slimmed expectDeclined(const std::string& text, const std::string& rule, const std::string& reason,
                       const Options& options, const Trials& trials) {
  Slimmed slimmed = slimSoundly(text, options, trials);
  const std::string reasons = reasonsOfIdleRule(slimmed, rule);
  EXPECT_TRUE(!reason.empty() && reasons.find(reason) != std::string::npos)
      << rule << " does not say '" << reason << "', but '" << reasons << "'\n"
      << slimmed.text;
  return slimmed;
}

Slimmed expectNoMatch(const std::string& text, const std::string& rule, const Options& options, const Trials& trials) {
  Slimmed slimmed = slimSoundly(text, options, trials);
  EXPECT_EQ(reasonsOfIdleRule(slimmed, rule), "") << slimmed.text;
  return slimmed;
}

}  // namespace onnxslim::test
