#pragma once

#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace onnxslim {

class Model;

/// Records which nodes come from which, so that a node of the input file can still be found after it was rewritten.
/// It stores a pair of node ids for each link, and does all searching only when asked.
class Origins {
 public:
  /// Call this before `to` takes over the readers of `from`, and before any new nodes that compute `to` are attached.
  void noteReplacement(const Value& from, const Value& to);
  /// Call this before the input gets another value.
  void noteRewiring(const Use& use);
  /// `copy` is `original` with other inputs. Call this before the replacements that it is part of: it then comes only
  /// from its original, and from replaced nodes of its own operator.
  void noteCopy(const Node& original, const Node& copy);
  /// `successor` does all or part of the work of `origin`.
  void noteSuccessor(const Node& origin, const Node& successor);

  /// The attached nodes that now do the work of `nodes`: each of them that is still there, and the nodes that took its
  /// place. If one was folded, dropped or fused into its readers, those readers count, unless it gave integers such as
  /// a shape. A graph's sink is among the results if it was such a reader.
  std::vector<Node*> successorsOf(Model& model, std::span<Node* const> nodes) const;

 private:
  struct Link {
    uint32_t from;
    uint32_t to;
  };

  std::vector<Link> successors_;
  /// From a node to one that has stopped reading its result. This counts only once the first node is erased.
  std::vector<Link> formerReaders_;
  /// The ids of the values that a successor now computes, so that their readers do not count.
  std::vector<uint32_t> recomputed_;
  /// By node id.
  std::vector<bool> isCopy_;
};

}  // namespace onnxslim
