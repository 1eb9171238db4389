#pragma once

#include "proto/skeleton.hpp"

namespace onnxslim {

/// Gives the random operators of two models the same seeds. If both models are then loaded anew and run on the same
/// inputs in the same order, they draw the same numbers.
class RandomSeeds {
 public:
  explicit RandomSeeds(const Skeleton& original);

  bool empty() const { return nodes_.empty(); }

  /// A copy of the original, or of a model that stems from it, in which each random node has its counterpart's seed.
  /// Nothing if the counterparts are in doubt.
  std::optional<Skeleton> appliedTo(const Skeleton& model) const;

 private:
  struct RandomNode {
    std::string type;
    std::string name;
    std::string output;
    double seed = 0;
  };

  static std::vector<RandomNode> randomNodesOf(const Skeleton& model);
  std::optional<std::vector<double>> seedsFor(const std::vector<RandomNode>& others) const;

  std::vector<RandomNode> nodes_;
};

}  // namespace onnxslim
