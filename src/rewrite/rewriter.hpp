#pragma once

#include <map>

#include "rewrite/rule.hpp"

namespace onnxslim {

/// What the rules did, and did not.
struct Ledger {
  struct Miss {
    const Node* node;
    std::string reason;
    /// The operator that the target lacks, if that is the reason.
    std::optional<Op> lacking;
  };

  std::map<std::string_view, uint64_t> rewrites;
  /// The latest reason that each rule gave for declining each node, by the node's id. Some of these nodes are gone by
  /// now.
  std::map<std::pair<uint32_t, std::string_view>, Miss> misses;
  /// The rewrites that fell short of what their rule tried first.
  std::vector<NearMiss> compromises;
};

/// Tries rules and applies their patches. It applies a patch whole or not at all, and keeps facts and uses true.
class Rewriter {
 public:
  /// Decides whether a rewrite that is about to be made is made. The check leaves rewrites out with it.
  using Filter = std::function<bool(const Rule&, const Node& root)>;

  Rewriter(Model& model, Inference& inference, Settings settings, Filter filter = {})
      : model_(model), inference_(inference), settings_(std::move(settings)), filter_(std::move(filter)) {}

  /// Tries the rules, in order, on each node and on each node that a rewrite adds. Returns the number of rewrites.
  size_t sweep(const Rules& rules);

  const Ledger& ledger() const { return ledger_; }

 private:
  using RuleIndex = std::array<std::vector<const Rule*>, kOpCount>;

  size_t sweep(Graph& graph, const RuleIndex& index);
  bool tryRule(const Rule& rule, Node& node, std::vector<Node*>& worklist);
  bool needsExactRounding(const Node& node);
  void commit(Patch& patch, std::vector<Node*>& worklist);
  void refresh(Node& node);
  void markStale(const Node& node);

  Model& model_;
  Inference& inference_;
  Settings settings_;
  Filter filter_;
  Ledger ledger_;
  /// What the target's rounding magnifiers read. Found when a sweep first asks.
  std::optional<std::unordered_set<const Node*>> exactNodes_;
  size_t commits_ = 0;
  /// For each list of rules: the commits and the runs of inference so far when its last sweep began.
  std::map<std::vector<std::string_view>, std::pair<size_t, size_t>> lastSweeps_;
  /// By node id: an input has changed since the node was inferred.
  std::vector<bool> stale_;
};

}  // namespace onnxslim
