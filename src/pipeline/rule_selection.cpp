#include "pipeline/rule_selection.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "ir/nearest_names.hpp"
#include "ir/text.hpp"

namespace onnxslim {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

/// The group of the rules whose names start like this. All others are graph_fusion.
constexpr auto kGroups = std::to_array<Pair>({
    {"fold-", "constant_folding"},
    {"inline-if", "constant_folding"},
    {"constant-target", "constant_folding"},
    {"collapse-shape-arithmetic", "constant_folding"},
    {"remove-no-op", "dead_node_elimination"},
    {"remove-repeat", "dead_node_elimination"},
    {"merge-common-subexpression", "subexpression_elimination"},
    {"share-constant", "weight_tying"},
    {"tie-", "weight_tying"},
});

/// onnxslim's patterns, and each rule that does such a pattern's work.
constexpr auto kAliases = std::to_array<Pair>({
    {"EliminationConcat", "flatten-concat"},
    {"EliminationReshape", "shorten-layout"},
    {"EliminationReshapeAs", "collapse-shape-arithmetic"},
    {"EliminationSlice", "merge-slices"},
    {"EliminationTranspose", "cancel-transposes"},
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
    {"FusionReduce", "shorten-layout"},
});

/// These write inferred sizes into the graph, or remove the nodes that would compute them.
constexpr auto kShapeRules = std::to_array<std::string_view>(
    {"fold-known-value", "constant-target", "drop-allowzero", "collapse-shape-arithmetic", "shorten-layout",
     "leave-to-broadcasting", "unflatten-linear", "remove-index-grid", "merge-into-split"});

RuleInfo describe(std::string_view rule) {
  const auto* group = std::ranges::find_if(kGroups, [&](const Pair& entry) { return rule.starts_with(entry.first); });
  RuleInfo info{std::string(rule), std::string(group != kGroups.end() ? group->second : "graph_fusion")};
  for (const auto& [alias, target] : kAliases) {
    if (target == rule) info.aliases.emplace_back(alias);
  }
  return info;
}

std::string withDashes(std::string_view name) {
  std::string dashed(name);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

/// All folds of a process share one bounded arena of ONNX Runtime's. One that found it filled by another thread
/// would be skipped, and the result would depend on timing.
void takeTurns(Rule& rule) {
  static std::mutex turn;
  rule.apply = [apply = std::move(rule.apply)](Node& node, Patch& patch) {
    const std::scoped_lock lock(turn);
    return apply(node, patch);
  };
}

}  // namespace

std::vector<RuleInfo> listRules() {
  std::vector<RuleInfo> rules;
  for (const Phase& phase : makePhases()) {
    for (const Pass& pass : phase) {
      for (const Rule& rule : pass.rules) {
        if (std::ranges::count(rules, rule.name, &RuleInfo::name) == 0) rules.push_back(describe(rule.name));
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

std::vector<Phase> selectPhases(const Options& options) {
  std::set<std::string, std::less<>> skipped;
  for (const std::string& name : options.skip) {
    for (std::string& rule : rulesNamed(name)) skipped.insert(std::move(rule));
  }
  if (!options.inferShapes) {
    for (const std::string_view rule : kShapeRules) skipped.emplace(rule);
  }
  std::vector<Phase> phases = makePhases();
  for (Phase& phase : phases) {
    for (Pass& pass : phase) {
      std::erase_if(pass.rules, [&](const Rule& rule) { return skipped.contains(rule.name); });
      for (Rule& rule : pass.rules) {
        if (rule.name == "fold-constant") takeTurns(rule);
      }
    }
  }
  return phases;
}

}  // namespace onnxslim
