#include "rewrite/body_copier.hpp"

#include <algorithm>
#include <unordered_map>

#include "infer/foldable.hpp"
#include "ir/graph_cloner.hpp"
#include "ir/walks.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

std::string prefixed(const std::string& prefix, const std::string& name) { return name.empty() ? name : prefix + name; }

class BodyCopier final : public GraphCloner {
 public:
  BodyCopier(std::string prefix, const Node* call, Patch& patch)
      : GraphCloner(patch.model(), call), prefix_(std::move(prefix)), patch_(patch) {}

  Values copy(Graph& body, const Values& inputs) {
    for (size_t i = 0; i < body.inputs.size(); ++i) proposed_[body.inputs[i]] = i < inputs.size() ? inputs[i] : nullptr;
    for (const Node* node : body.sort()) propose(*node);
    return proposedFor(body.outputs());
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
    if (tensor) proposed_[source.output()] = patch_.constant(*tensor, prefixed(prefix_, source.output()->name));
    return !tensor;
  }

  /// The nodes of a copied subgraph count as readers at once, though the patch may yet be dropped. So they read a
  /// stand-in, which the patch replaces.
  Value* outerValueFor(Value& source) override {
    Value& standIn = target().newValue();
    Value* actual = proposedFor({&source})[0];
    standIn.declaredType = actual->declaredType;
    patch_.replace(&standIn, actual);
    return &standIn;
  }

 private:
  Values proposedFor(Values values) const {
    for (Value*& value : values) {
      if (const auto found = proposed_.find(value); found != proposed_.end()) value = found->second;
    }
    return values;
  }

  void propose(const Node& source) {
    Node resolved;
    resolved.op = source.op;
    for (const Attribute& attribute : source.attributes) copyAttribute(attribute, resolved);
    if (const auto tensor = constantValue(resolved)) {
      proposed_[source.output()] = patch_.constant(*tensor, prefixed(prefix_, source.output()->name));
      return;
    }
    Attributes changes;
    for (const Attribute& attribute : source.attributes) {
      if (std::holds_alternative<std::monostate>(attribute.content)) continue;
      const Attribute* given = resolved.findAttribute(attribute.name);
      changes.push_back(given != nullptr ? *given : Attribute{attribute.name});
    }
    Node& copy = patch_.addLike(source, proposedFor(source.inputs()), changes);
    copy.name = prefixed(prefix_, source.name);
    for (Graph* nested : copy.subgraphs()) nested->owner = &copy;
    for (size_t i = 0; i < source.outputs.size(); ++i) {
      if (source.outputs[i] == nullptr) continue;
      fillValue(*source.outputs[i], *copy.outputs[i]);
      proposed_[source.outputs[i]] = copy.outputs[i];
    }
  }

  std::string prefix_;
  Patch& patch_;
  /// What stands for each value of the body itself.
  std::unordered_map<const Value*, Value*> proposed_;
};

}  // namespace

std::optional<std::string> obstacleToCopying(Graph& body) {
  bool holdsSparse = false;
  forEachGraph(body, [&](const Graph& graph) { holdsSparse |= !graph.opaqueValues.empty(); });
  if (holdsSparse) return "its body holds a sparse initializer";
  for (const Node* node : nodesBelow(body)) {
    for (const Value* output : node->outputs) {
      if (output != nullptr && output->pinned) return "something refers to " + quote(output->name) + " by name";
    }
  }
  return std::nullopt;
}

Values copyBody(Graph& body, const Values& inputs, const std::string& prefix, const Node* call, Patch& patch) {
  return BodyCopier(prefix, call, patch).copy(body, inputs);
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
