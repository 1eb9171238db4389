#include "pipeline/rule_selection.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "support/nearest_names.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

/// onnxslim's patterns, and each rule that does such a pattern's work.
constexpr auto kAliases = std::to_array<Pair>({
    {"EliminationConcat", "flatten-concat"},
    {"EliminationReshape", "shorten-layout"},
    {"EliminationReshapeAs", "collapse-shape-arithmetic"},
    {"EliminationSlice", "merge-slices"},
    {"EliminationTranspose", "cancel-transposes"},
    {"EliminationTranspose", "choose-layout"},
    {"EliminationTranspose", "shorten-layout"},
    {"EliminationTransposeAsReshape", "shorten-layout"},
    {"EliminationTransposeViewTranspose", "shorten-layout"},
    {"EliminationUnsqueeze", "shorten-layout"},
    {"FusionConcatReshape", "constant-target"},
    {"FusionConvAdd", "fuse-conv-affine"},
    {"FusionConvBN", "fuse-conv-batchnorm"},
    {"FusionConvMul", "fuse-conv-affine"},
    {"FusionConvTransposeAdd", "fuse-conv-affine"},
    {"FusionConvTransposeBN", "fuse-conv-batchnorm"},
    {"FusionConvTransposeMul", "fuse-conv-affine"},
    {"FusionGelu", "fuse-gelu"},
    {"FusionGemm", "fuse-gemm-affine"},
    {"FusionGemm", "fuse-gemm-transpose"},
    {"FusionGemm", "fuse-matmul-add"},
    {"FusionGemmAdd", "fuse-gemm-affine"},
    {"FusionGemmMul", "fuse-gemm-affine"},
    {"FusionPadConv", "fuse-pad-conv"},
    {"FusionReduce", "keep-reduced-axes"},
    {"FusionReduce", "shorten-layout"},
});

std::string nameOf(Rule::Group group) {
  switch (group) {
    case Rule::Group::Folding:
      return "constant_folding";
    case Rule::Group::Removal:
      return "dead_node_elimination";
    case Rule::Group::Subexpressions:
      return "subexpression_elimination";
    case Rule::Group::Tying:
      return "weight_tying";
    case Rule::Group::Fusion:
      break;
  }
  return "graph_fusion";
}

RuleInfo describe(const Rule& rule) {
  RuleInfo info{std::string(rule.name), nameOf(rule.group)};
  for (const auto& [alias, target] : kAliases) {
    if (target == rule.name) info.aliases.emplace_back(alias);
  }
  return info;
}

std::string withDashes(std::string_view name) {
  std::string dashed(name);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

}  // namespace

std::vector<RuleInfo> listRules() {
  std::vector<RuleInfo> rules;
  Phases phases = makePhases();
  for (const Phase* phase : phases.all()) {
    for (const Pass& pass : *phase) {
      for (const Rule& rule : pass.rules) {
        if (std::ranges::count(rules, rule.name, &RuleInfo::name) == 0) rules.push_back(describe(rule));
      }
    }
  }
  return rules;
}

std::vector<std::string> rulesNamed(std::string_view name) {
  if (withDashes(name) == "remove-dead-node") throw Error("nodes that no output needs are always removed");
  std::vector<std::string> found;
  std::vector<std::string> candidates;
  for (const RuleInfo& rule : listRules()) {
    std::vector<std::string> names = rule.aliases;
    names.insert(names.end(), {rule.name, rule.group});
    if (std::ranges::count(names, withDashes(name), withDashes) > 0) found.push_back(rule.name);
    candidates.insert(candidates.end(), names.begin(), names.end());
  }
  if (found.empty()) throw Error("no rule or group is named " + quote(name) + didYouMean(name, candidates));
  return found;
}

Phases selectPhases(const Options& options) {
  const Profile& target = profileOf(options.target);
  const auto isUnwanted = [&](const Rule& rule) {
    return rule.group == Rule::Group::Fusion && !target.onlyFusions.empty() &&
           std::ranges::count(target.onlyFusions, rule.name) == 0;
  };
  std::set<std::string, std::less<>> skipped;
  for (const auto* names : {&options.skip, &target.skippedRules}) {
    for (const std::string& name : *names) {
      for (std::string& rule : rulesNamed(name)) skipped.insert(std::move(rule));
    }
  }
  Phases phases = makePhases();
  for (Phase* phase : phases.all()) {
    for (Pass& pass : *phase) {
      std::erase_if(pass.rules, [&](const Rule& rule) {
        return skipped.contains(rule.name) || isUnwanted(rule) || (rule.restsOnShapes && !options.inferShapes);
      });
    }
  }
  return phases;
}

}  // namespace onnxslim
