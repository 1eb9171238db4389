#pragma once

#include <unordered_set>

#include "infer/inference.hpp"
#include "target/profile.hpp"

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
/// New values have facts at once, so a rule can go on reasoning about them.
class Patch {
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
      : model_(model), inference_(inference), settings_(settings), root_(root), prover_(*root.graph) {}

  Model& model() const { return model_; }
  const Settings& settings() const { return settings_; }
  const Profile& target() const { return *settings_.target; }
  const Prover& prover() const { return prover_; }
  int opset() const { return model_.opset(); }
  /// Whether the target has the operator. Adding one that it lacks makes the Rewriter drop the patch.
  bool allows(Op op) const { return versionOf(op) > 0; }

  Node& addNode(Op op, Values inputs, Attributes attributes = {}, size_t outputCount = 1);
  Value* add(Op op, Values inputs, Attributes attributes = {}) {
    return addNode(op, std::move(inputs), std::move(attributes)).output();
  }
  /// A node like `original` with other inputs. `changes` are set over its attributes; an empty one removes.
  Node& addLike(const Node& original, Values inputs, const Attributes& changes = {});

  /// A small one is shared with any equal constant.
  Value* constant(const Tensor& tensor, const std::string& name = {});
  Value* list(const Ints& numbers) { return constant(Tensor::list(numbers)); }
  Value* scalar(DataType type, double number) { return constant(Tensor::scalar(type, number)); }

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

 private:
  friend class Rewriter;

  int versionOf(Op op) const;
  Node& propose(Node& node);

  Model& model_;
  Inference& inference_;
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
