#pragma once

#include <unordered_set>

#include "rewrite/builder.hpp"

namespace onnxslim {

/// What the user allows rewrites to do.
struct Settings {
  const Profile* target = &profiles().front();
  std::optional<uint64_t> sizeThreshold;
  /// As in `Options`.
  std::optional<uint64_t> stopAfter;
  std::function<void(const std::string& lines)> onTrace;
};

/// No rewrite may add more weight bytes than this to the file.
constexpr uint64_t kGrowthAllowance = uint64_t{16} << 10U;

/// A proposed change at one node: new nodes, and the values that they replace. Only the Rewriter applies it.
/// Adding an operator that `allows` denies makes the Rewriter drop the patch.
class Patch final : public Builder {
 public:
  struct Replacement {
    Value* from;
    Value* to;
  };

  struct Rewiring {
    Use use;
    Value* to;
  };

  Patch(Model& model, Inference& inference, const Settings& settings, Node& root)
      : Builder(model, inference, *settings.target, root), settings_(settings), root_(root), prover_(*root.graph) {}

  const Settings& settings() const { return settings_; }
  const Prover& prover() const { return prover_; }

  /// The nodes of a subgraph count as readers at once, though the patch may yet be dropped. So they read a stand-in,
  /// which the patch replaces.
  Value* capture(Value& outer) override;

  void replace(Value* from, Value* to) { replacements_.push_back({from, to}); }
  /// Replaces each output of `from` by that of `to`.
  void replace(const Node& from, const Node& to);
  /// Changes one input of a node of the graph. The node's results must stay what they are.
  void rewire(Node& node, size_t index, Value* to) { rewirings_.push_back({{&node, index}, to}); }
  /// The Rewriter drops the patch unless this node goes too.
  void swallow(Node* node) { swallowed_.push_back(node); }
  void swallow(std::span<Node* const> nodes) { swallowed_.insert(swallowed_.end(), nodes.begin(), nodes.end()); }
  /// Moves the nodes of one of the root's subgraphs out beside it.
  void hoist(Graph& subgraph) { hoisted_ = &subgraph; }

  /// The nodes proposed so far, in an order that can run.
  const std::vector<Node*>& nodes() const { return nodes_; }
  const std::vector<Replacement>& replacements() const { return replacements_; }
  const std::vector<Rewiring>& rewirings() const { return rewirings_; }
  const std::vector<Node*>& swallowed() const { return swallowed_; }
  const Node& root() const { return root_; }
  /// The nodes, of the graph or proposed, that nothing would read once the patch is applied.
  std::unordered_set<const Node*> unreadNodes() const;
  /// How many nodes fewer the model would have.
  int64_t gain() const { return std::ssize(unreadNodes()) - std::ssize(nodes_); }
  /// Forgets all that was proposed, so that the rule can try something else.
  void clear();

 protected:
  void admit(Node& added, const Node* original) override;

 private:
  friend class Rewriter;

  const Settings& settings_;
  Node& root_;
  Prover prover_;
  std::vector<Node*> nodes_;
  /// What `addLike` has made: each original with its copy.
  std::vector<std::pair<const Node*, const Node*>> copies_;
  std::vector<Replacement> replacements_;
  std::vector<Rewiring> rewirings_;
  std::vector<Node*> swallowed_;
  Graph* hoisted_ = nullptr;
};

/// Whether a second, changed copy of a weight fits the allowance, or the first one goes with `reader`.
bool mayCopyWeight(const Value& weight, const Node& reader);

}  // namespace onnxslim
