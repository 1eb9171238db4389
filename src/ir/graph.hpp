#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/attribute.hpp"
#include "ir/equal_axes.hpp"
#include "ir/fact.hpp"
#include "ir/op.hpp"

namespace onnxslim {

class Node;
struct Function;

struct Use {
  Node* node;
  size_t index;
};

/// A node's output, a graph's input, or a constant. Constants belong to the model and are visible in every graph.
class Value {
 public:
  uint32_t id = 0;
  /// Only a label: the writer makes names unique.
  std::string name;
  Node* producer = nullptr;
  /// Where it is defined; null for a constant.
  Graph* graph = nullptr;
  std::optional<Tensor> constant;
  Fact fact;
  /// Something that the IR cannot see refers to it by name, so it is neither replaced nor renamed.
  bool pinned = false;
  /// The element type that the file states, which is all there is to know after a foreign operator.
  DataType declaredType = DataType::Undefined;
  /// Encoded fields of its description and, for a constant, of its tensor, which pass through.
  std::string annotation;
  std::string tensorExtras;

  /// Graph outputs and reads from subgraphs are among them.
  const std::vector<Use>& uses() const { return uses_; }
  /// The node that holds every use, if one does.
  Node* onlyUser() const;
  bool isGraphOutput() const;
  /// The producer, if it is this operator.
  Node* producedBy(Op op) const;

  DataType type() const { return fact.isTensor() ? fact.type : DataType::Undefined; }
  /// Null unless it is a tensor of known rank.
  const Shape* shape() const { return fact.isTensor() && fact.shape ? &*fact.shape : nullptr; }

 private:
  friend class Node;
  std::vector<Use> uses_;
};

using Values = std::vector<Value*>;

class Node {
 public:
  uint32_t id = 0;
  Op op = Op::Foreign;
  std::string type;
  std::string domain;
  /// The version of its schema, or 0.
  int version = 0;
  std::string name;
  Attributes attributes;
  /// An omitted optional output is null.
  Values outputs;
  Graph* graph = nullptr;
  /// Orders the nodes of a graph wherever the data flow leaves a choice.
  uint32_t position = 0;
  /// Encoded fields that pass through.
  std::string extras;
  /// For a call: the function, and a private copy of its body that inference works on.
  const Function* function = nullptr;
  Graph* expansion = nullptr;

  /// An omitted optional input is null.
  const Values& inputs() const { return inputs_; }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  Value* output(size_t index = 0) const { return index < outputs.size() ? outputs[index] : nullptr; }
  /// Whether anything reads an output other than the first.
  bool usesExtraOutputs() const;

  /// A node that is not attached, a proposed or an erased one, counts as no use of its inputs.
  bool isAttached() const { return attached_; }
  void attach();
  void detach();
  void setInputs(Values inputs);
  void setInput(size_t index, Value* value);

  const Attribute* findAttribute(std::string_view attribute) const;
  /// Null if it is absent or of another kind.
  template <typename T>
  const T* attribute(std::string_view attribute) const {
    const Attribute* found = findAttribute(attribute);
    return found != nullptr ? std::get_if<T>(&found->content) : nullptr;
  }
  int64_t intAttribute(std::string_view attribute, int64_t fallback) const;
  float floatAttribute(std::string_view attribute, float fallback) const;
  std::string stringAttribute(std::string_view attribute, std::string_view fallback) const;
  Ints intsAttribute(std::string_view attribute, Ints fallback) const;

  Graph* subgraph(std::string_view attribute) const;
  std::vector<Graph*> subgraphs() const;
  /// What its subgraphs read from outside the node, constants too, once for each use.
  Values captures() const;

  /// For messages: the type and a name that finds the node in the file.
  std::string label() const;

 private:
  void link(size_t index);
  void unlink(size_t index);

  Values inputs_;
  std::vector<size_t> useSlots_;  // where each input lists this use, for removal in constant time
  bool attached_ = false;
};

/// An input or output of a graph. The interface's names live here, not on values.
struct Port {
  std::string name;
  DeclaredType declared;
  /// Its encoded description, which passes through.
  std::string annotation;
  /// An input's value when the caller gives none.
  std::optional<Tensor> fallback;
};

/// A set of nodes. Rewrites need only keep it free of cycles; `sort` restores an order.
class Graph {
 public:
  uint32_t id = 0;
  /// The node that holds it; null for the main graph and for function bodies.
  Node* owner = nullptr;
  Values inputs;
  std::vector<Port> inputPorts;
  Node* sink = nullptr;
  std::vector<Port> outputPorts;
  /// Sparse initializers: defined by `extras`, and opaque to the passes.
  Values opaqueValues;
  /// Encoded fields that pass through.
  std::string extras;
  Assumptions assumptions;
  /// Axes of the model's inputs that inference takes to be equal here, without proof. Whoever adds some must see to it
  /// that the graph fails if they are not.
  EqualAxes equalAxes;

  Graph* parent() const { return owner != nullptr ? owner->graph : nullptr; }
  const Values& outputs() const { return sink->inputs(); }
  bool isWithin(const Graph& ancestor) const;

  /// Takes the node in and attaches it.
  void add(Node& node);
  /// Puts the nodes in an order that can run and drops erased ones. Free if nothing has changed. Throws on a cycle.
  const std::vector<Node*>& sort();
  /// As of the last sort, with later additions at the end. Erased nodes may be among them.
  const std::vector<Node*>& nodes() const { return nodes_; }

 private:
  friend class Node;
  /// The graphs around it count as changed too, since their order depends on what it captures.
  static void noteChange(Graph* graph);

  std::vector<Node*> nodes_;
  bool isSorted_ = false;
};

/// Whether the node's subgraphs are known to be ordinary nested code, which may be rewritten.
inline bool hasPlainSubgraphs(const Node& node) {
  return node.op != Op::Foreign && node.op != Op::Call && node.domain.empty();
}

/// Calls `visit` on `graph`, then on the graphs nested in it.
void forEachGraph(Graph& graph, const std::function<void(Graph&)>& visit);

void replaceAllUses(Value& from, Value& to);

/// The value of a Constant node, unless it is sparse or refers to a caller's attribute.
std::optional<Tensor> constantValue(const Node& node);

}  // namespace onnxslim
