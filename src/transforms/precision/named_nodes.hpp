#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim {

/// All that names a node of the model, or one that inlining its functions would give.
std::set<std::string> namesOfNodes(Model& model);

/// In `name`, `*` stands for any text, and `?` for any one byte.
bool matchesAny(const std::string& name, const std::set<std::string>& known);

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
  /// Finds the nodes in a model that nothing has changed yet.
  NamedNodes(const std::vector<std::string>& names, Model& model);

  /// Each group then holds what has come of its nodes, and any node that now has its type or name.
  void follow(Model& model);
  /// The same groups in a clone of the model, as of the last call of `follow`.
  NamedNodes inClone(const ModelClone& clone) const;

  /// Throws an Error that names the flag, and not the file, if a name is misspelled.
  void requireKnown(std::string_view flag) const;

  const std::vector<Group>& groups() const { return groups_; }

 private:
  std::vector<Group> groups_;
  /// The names of all nodes that the model has had.
  std::set<std::string> known_;
};

}  // namespace onnxslim
