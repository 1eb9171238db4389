#include "rewrite/body_copier.hpp"

#include <algorithm>
#include <unordered_map>

#include "infer/foldable.hpp"
#include "ir/graph_cloner.hpp"
#include "ir/walks.hpp"
#include "proto/schema.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

std::string prefixed(const std::string& prefix, const std::string& name) { return name.empty() ? name : prefix + name; }

class BodyCopier final : public GraphCloner {
 public:
  BodyCopier(std::string prefix, const Node* call, NodeBuilder& builder)
      : GraphCloner(builder.model(), call), prefix_(std::move(prefix)), builder_(builder) {}

  Values copy(Graph& body, const Values& inputs) {
    for (size_t i = 0; i < body.inputs.size(); ++i)
      counterparts_[body.inputs[i]] = i < inputs.size() ? inputs[i] : nullptr;
    for (const Node* node : body.sort()) copyOuterNode(*node);
    return counterpartsOf(body.outputs());
  }

 protected:
  void fillValue(const Value& source, Value& copy) override {
    if (copy.name.empty()) copy.name = prefixed(prefix_, source.name);
    copy.declaredType = source.declaredType;
  }

  bool finishNode(const Node& source, Node& copy) override {
    copy.name = prefixed(prefix_, source.name);
    target().origins.noteSuccessor(source, copy);
    const auto tensor = constantValue(copy);
    if (tensor) counterparts_[source.output()] = builder_.constant(*tensor, prefixed(prefix_, source.output()->name));
    return !tensor;
  }

  Value* outerValueFor(Value& source) override {
    Value* actual = counterpartsOf({&source})[0];
    return actual != nullptr ? builder_.capture(*actual) : nullptr;
  }

 private:
  Values counterpartsOf(Values values) const {
    for (Value*& value : values) {
      if (const auto found = counterparts_.find(value); found != counterparts_.end()) value = found->second;
    }
    return values;
  }

  void copyOuterNode(const Node& source) {
    Node& copy = builder_.draftLike(source, counterpartsOf(source.inputs()), {});
    for (const Attribute& attribute : source.attributes) copyAttribute(attribute, copy);
    if (!finishNode(source, copy)) return;
    builder_.addCopy(source, copy);
    for (size_t i = 0; i < source.outputs.size(); ++i) {
      if (source.outputs[i] == nullptr) continue;
      fillValue(*source.outputs[i], *copy.outputs[i]);
      counterparts_[source.outputs[i]] = copy.outputs[i];
    }
  }

  std::string prefix_;
  NodeBuilder& builder_;
  /// What stands for each value of the body itself.
  std::unordered_map<const Value*, Value*> counterparts_;
};

}  // namespace

std::optional<std::string> obstacleToCopying(Graph& body) {
  bool holdsSparse = false;
  Values defined;
  forEachGraph(body, [&](const Graph& graph) {
    holdsSparse |= !graph.opaqueValues.empty();
    if (&graph != &body) defined.insert(defined.end(), graph.inputs.begin(), graph.inputs.end());
  });
  if (holdsSparse) return "its body holds a sparse initializer";
  for (const Node* node : nodesBelow(body)) defined.insert(defined.end(), node->outputs.begin(), node->outputs.end());
  for (const Value* value : defined) {
    if (value != nullptr && value->pinned) return "something refers to " + quote(value->name) + " by name";
  }
  return std::nullopt;
}

Values copyBody(Graph& body, const Values& inputs, const std::string& prefix, NodeBuilder& builder) {
  return BodyCopier(prefix, nullptr, builder).copy(body, inputs);
}

Values copyCalledBody(const Node& call, NodeBuilder& builder) {
  const std::string prefix = (call.name.empty() ? call.function->name : call.name) + "/";
  return BodyCopier(prefix, &call, builder).copy(*call.function->body, call.inputs());
}

bool keepsMeaning(const Node& node, int ownOpset, int outerOpset) {
  return outerOpset == ownOpset || node.op == Op::Call ||
         (node.version != 0 && schemaVersion(node.domain, node.type, outerOpset) == node.version);
}

int64_t countUnfoldable(std::span<Node* const> nodes) {
  std::unordered_map<const Value*, bool> folds{{nullptr, true}};
  const auto isConstant = [&](const Value* value) {
    const auto [entry, isNew] = folds.try_emplace(value);
    if (isNew) entry->second = value->fact.constantElements() || isFoldable(*value);
    return entry->second;
  };
  const auto isWorkedOut = [](const Value* value) { return value == nullptr || value->fact.constantElements(); };
  int64_t count = 0;
  for (const Node* node : nodes) {
    const bool goes = std::ranges::all_of(node->outputs, isWorkedOut) ||
                      (node->subgraphs().empty() && isDeterministic(*node) && !isDequantize(node->op) &&
                       std::ranges::all_of(node->inputs(), isConstant));
    for (const Value* output : node->outputs) folds.try_emplace(output, goes);
    if (goes || node->op == Op::Identity) continue;
    ++count;
    for (Graph* nested : node->subgraphs()) count += std::ssize(nodesBelow(*nested));
  }
  return count;
}

}  // namespace onnxslim
