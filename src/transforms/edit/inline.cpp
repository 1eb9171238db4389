#include "transforms/edit/inline.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/graph_cloner.hpp"
#include "ir/node_builder.hpp"
#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "proto/schema.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

Error cannotInline(const Function& function, const std::string& why) {
  return Error{"the function " + quote(function.name) + " cannot be inlined: " + why};
}

/// Counts the nodes that inlining will make, before it makes any.
class InlinedSize {
 public:
  double of(Graph& graph, int depth = 0) {
    constexpr int kDeepest = 200;
    double count = 0;
    for (const Node* node : nodesBelow(graph)) {
      ++count;
      if (node->op != Op::Call) continue;
      if (depth == kDeepest) throw cannotInline(*node->function, "it calls itself, or its calls nest too deeply");
      if (!counts_.contains(node->function)) counts_[node->function] = of(*node->function->body, depth + 1);
      count += counts_[node->function];
    }
    return count;
  }

 private:
  std::unordered_map<const Function*, double> counts_;
};

/// Puts a copy of a function's body in the place of one call.
class Inliner final : public GraphCloner {
 public:
  /// The calls that the copy brings are added to `calls`.
  Inliner(Model& model, Node& call, std::vector<Node*>& calls)
      : GraphCloner(model, &call), model_(model), call_(call), function_(*call.function), calls_(calls) {}

  void run() {
    Graph& body = *function_.body;
    for (size_t i = 0; i < body.inputs.size(); ++i) map(*body.inputs[i], call_.input(i));
    const size_t firstNew = model_.valueCount();
    for (const Node* node : body.sort()) copyNode(*node, *call_.graph, call_.position);
    const Values results = copiesOf(body.outputs());
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      Value* output = std::exchange(call_.outputs[i], nullptr);
      if (output == nullptr || (output->uses().empty() && !output->pinned)) continue;
      if (i >= results.size() || results[i] == nullptr) throw cannotInline(function_, "a call reads a missing output");
      replace(*output, *results[i], results[i]->id >= firstNew);
    }
    eraseDead({&call_});  // with the graphs that it was given
    call_.detach();
  }

  Graph& copyGraph(Graph& source, Node* owner) override {
    if (!source.opaqueValues.empty()) throw cannotInline(function_, "it holds a sparse initializer");
    Graph& graph = GraphCloner::copyGraph(source, owner);
    if (std::ranges::count(graph.outputs(), nullptr) > 0) throw cannotInline(function_, "a call omits a needed input");
    return graph;
  }

 protected:
  void fillValue(const Value& source, Value& copy) override {
    if (source.pinned) throw cannotInline(function_, "something in it refers to " + quote(source.name) + " by name");
    copy.name = nameFor(source.name);
    copy.declaredType = source.declaredType;
  }

  bool finishNode(const Node& source, Node& copy) override {
    importDomain(source);
    if (auto tensor = constantValue(copy)) {
      Value& constant = model_.newConstant(std::move(*tensor));
      fillValue(*source.output(), constant);
      map(*source.output(), &constant);
      return false;
    }
    copy.name = nameFor(source.name);
    model_.origins.noteSuccessor(call_, copy);
    if (copy.op == Op::Call) calls_.push_back(&copy);
    return true;
  }

 private:
  void replace(Value& output, Value& result, bool isNew) {
    if (output.pinned) {
      const int version = schemaVersion("", "Identity", model_.opset());
      Node& identity = NodeBuilder(model_, *call_.graph).draft(Op::Identity, version, {&result}, {}, 0);
      identity.outputs = {&output};
      output.producer = &identity;
      model_.origins.noteSuccessor(call_, identity);
      return call_.graph->add(identity);
    }
    if (!isNew || result.constant) model_.origins.noteReplacement(output, result);
    replaceAllUses(output, result);
    if (!isNew) return;
    result.name = output.name;
    result.declaredType = output.declaredType;
  }

  std::string nameFor(const std::string& name) const {
    return name.empty() ? name : (call_.name.empty() ? function_.name : call_.name) + "/" + name;
  }

  /// The node must mean the same under the model's opsets as under the function's.
  void importDomain(const Node& node) {
    const auto own = function_.opsets.find(node.domain);
    if (own == function_.opsets.end()) return;
    const int version = model_.opsets.insert(*own).first->second;
    if (version == own->second || node.op == Op::Call) return;
    if (node.version != 0 && schemaVersion(node.domain, node.type, version) == node.version) return;
    throw cannotInline(function_, node.label() + " needs opset " + std::to_string(own->second) +
                                      ", and the model has " + std::to_string(version));
  }

  Model& model_;
  Node& call_;
  const Function& function_;
  std::vector<Node*>& calls_;
};

/// Unless a call had to stay, nothing needs the functions or their domains. The writer leaves out uncalled functions.
void dropFunctions(Model& model) {
  std::set<std::string_view> domains{kOnnx};
  for (const Node* node : nodesBelow(*model.graph)) {
    if (node->function != nullptr) return;
    domains.insert(node->domain);
  }
  for (const Function& function : model.functions) {
    if (!domains.contains(function.domain) && model.opsets.size() > 1) model.opsets.erase(function.domain);
    for (Node* node : nodesBelow(*function.body)) node->detach();  // they must not count as readers of constants
  }
}

TransformResult inlineCalls(Model& model) {
  constexpr double kMostNodes = 2e6;
  if (model.functions.empty()) return {};
  if (InlinedSize().of(*model.graph) > kMostNodes)
    throw Error("inlining its functions would make over 2 million nodes");
  std::vector<Node*> calls = nodesBelow(*model.graph);
  std::erase_if(calls, [](const Node* node) { return node->op != Op::Call; });
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]->isAttached()) Inliner(model, *calls[i], calls).run();
  }
  dropFunctions(model);
  return {};
}

}  // namespace

Transform inlineFunctions() { return {.name = "inline", .change = inlineCalls, .outdatesFacts = true}; }

std::unique_ptr<Model> inlinedCopyOf(Model& model) {
  std::unique_ptr<Model> copy = model.clone().model;
  applyTransform(inlineFunctions(), *copy);
  return copy;
}

}  // namespace onnxslim
