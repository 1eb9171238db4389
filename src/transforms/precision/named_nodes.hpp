#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim {

/// Whether this is the node's name, or its operator type with or without the domain.
bool isNamed(const Node& node, const std::string& name);

/// All that names a node of the model, or one that inlining its functions would give.
std::set<std::string> namesOfNodes(Model& model);

/// Whether it is a well-known operator type, which a model may lack without the name being misspelled.
bool isOperatorType(const std::string& name);

/// Throws an Error for a name that is neither among the `known` ones nor an operator type.
void requireSpelledRight(std::string_view flag, const std::string& name, const std::set<std::string>& known);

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

  /// Throws an Error that names the flag, and not the file, if a name is misspelled.
  void requireKnown(std::string_view flag) const;

  const std::vector<Group>& groups() const { return groups_; }

 private:
  void addMatches();

  std::shared_ptr<Model> model_;
  std::vector<Group> groups_;
  /// The names of all nodes that the model has had.
  std::set<std::string> known_;
};

}  // namespace onnxslim
