#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim {

/// The nodes that the user means by operator types or node names, followed through all changes to the model.
class NamedNodes {
 public:
  struct Group {
    /// An operator type or a node's name, as the user gave it.
    std::string name;
    /// With the nodes of their subgraphs.
    std::vector<Node*> nodes;
  };

  NamedNodes() = default;
  /// Finds the nodes in a model that nothing has changed yet. If there are any names, this keeps the model alive.
  NamedNodes(const std::vector<std::string>& names, std::shared_ptr<Model> model);

  /// Moves on to `reread`, which was imported from an export of the present model. Each group then holds what came of
  /// its nodes, and any node that now has its type or name.
  void moveTo(std::shared_ptr<Model> reread);

  const std::vector<Group>& groups() const { return groups_; }

 private:
  void addMatches();

  std::shared_ptr<Model> model_;
  std::vector<Group> groups_;
};

}  // namespace onnxslim
