#include <algorithm>
#include <set>
#include <utility>

#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "proto/schema.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"
#include "transforms/edit/edit_steps.hpp"

namespace onnxslim {
namespace {

Error cannotInline(const Function& function, const std::string& why) {
  return Error{"the function " + quote(function.name) + " cannot be inlined: " + why};
}

/// Counts the nodes that inlining will make, before it makes any.
class Estimate {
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
class Inliner {
 public:
  /// The calls that the copy brings are added to `calls`.
  Inliner(Model& model, Node& call, std::vector<Node*>& calls)
      : model_(model), call_(call), function_(*call.function), calls_(calls) {}

  void run() {
    Graph& body = *function_.body;
    for (size_t i = 0; i < body.inputs.size(); ++i) copies_[body.inputs[i]] = call_.input(i);
    const size_t firstNew = model_.valueCount();
    for (const Node* node : body.sort()) copy(*node, *call_.graph, call_.position);
    const Values results = mapped(body.outputs());
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      Value* output = std::exchange(call_.outputs[i], nullptr);
      if (output == nullptr || (output->uses().empty() && !output->pinned)) continue;
      if (i >= results.size() || results[i] == nullptr) throw cannotInline(function_, "a call reads a missing output");
      replace(*output, *results[i], results[i]->id >= firstNew);
    }
    eraseDead({&call_});  // with the graphs that it was given
    call_.detach();
  }

 private:
  void replace(Value& output, Value& result, bool isNew) {
    if (output.pinned) {
      Node& identity = model_.newNode(Op::Identity, {&result});
      identity.version = schemaVersion("", identity.type, model_.opset());
      identity.outputs = {&output};
      output.producer = &identity;
      return call_.graph->add(identity);
    }
    replaceAllUses(output, result);
    if (!isNew) return;
    result.name = output.name;
    result.declaredType = output.declaredType;
  }

  std::string nameFor(const std::string& name) const {
    return name.empty() ? name : (call_.name.empty() ? function_.name : call_.name) + "/" + name;
  }

  /// A value that has no copy comes from outside: it is a constant, or a graph that the call passes in reads it.
  Values mapped(Values values) const {
    for (Value*& value : values) {
      if (const auto found = copies_.find(value); found != copies_.end()) value = found->second;
    }
    return values;
  }

  Value& define(const Value& source, Value& copy) {
    if (source.pinned) throw cannotInline(function_, "something in it refers to " + quote(source.name) + " by name");
    copy.name = nameFor(source.name);
    copy.declaredType = source.declaredType;
    copies_[&source] = &copy;
    return copy;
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

  const Attribute* bound(const Attribute& attribute) const {
    const auto* reference = std::get_if<AttributeReference>(&attribute.content);
    if (reference == nullptr) return &attribute;
    if (const Attribute* given = call_.findAttribute(reference->name)) return given;
    const auto fallback = std::ranges::find(function_.defaults, reference->name, &Attribute::name);
    return fallback != function_.defaults.end() ? &*fallback : nullptr;
  }

  void copyAttributes(const Node& source, Node& node) {
    for (const Attribute& attribute : source.attributes) {
      const Attribute* given = bound(attribute);
      if (given == nullptr) continue;
      Attribute own{attribute.name, given->content, given->extras};
      if (auto* one = std::get_if<Graph*>(&own.content)) *one = &copy(**one, node);
      if (auto* many = std::get_if<Attribute::Graphs>(&own.content)) {
        for (Graph*& graph : *many) graph = &copy(*graph, node);
      }
      node.attributes.push_back(std::move(own));
    }
  }

  void copy(const Node& source, Graph& graph, uint32_t position) {
    importDomain(source);
    Node& node = model_.newNode(source.op, mapped(source.inputs()));
    node.type = source.type;
    node.domain = source.domain;
    node.version = source.version;
    node.name = nameFor(source.name);
    node.extras = source.extras;
    node.function = source.function;
    node.position = position;
    node.graph = &graph;
    copyAttributes(source, node);
    if (auto tensor = constantValue(node)) {
      define(*source.output(), model_.newConstant(std::move(*tensor)));
      return;
    }
    for (const Value* output : source.outputs) {
      if (output != nullptr) define(*output, model_.addOutput(node));
      if (output == nullptr) node.outputs.push_back(nullptr);
    }
    graph.add(node);
    if (node.op == Op::Call) calls_.push_back(&node);
  }

  Graph& copy(Graph& source, Node& owner) {
    if (!source.opaqueValues.empty()) throw cannotInline(function_, "it holds a sparse initializer");
    Graph& graph = model_.newGraph();
    graph.owner = &owner;
    graph.inputPorts = source.inputPorts;
    graph.outputPorts = source.outputPorts;
    graph.extras = source.extras;
    for (const Value* input : source.inputs)
      graph.inputs.emplace_back(&define(*input, model_.newValue()))->graph = &graph;
    for (const Node* node : source.sort()) copy(*node, graph, node->position);
    graph.sink->setInputs(mapped(source.outputs()));
    if (std::ranges::count(graph.outputs(), nullptr) > 0) throw cannotInline(function_, "a call omits a needed input");
    return graph;
  }

  Model& model_;
  Node& call_;
  const Function& function_;
  std::vector<Node*>& calls_;
  std::unordered_map<const Value*, Value*> copies_;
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

}  // namespace

void inlineFunctions(Model& model) {
  constexpr double kMostNodes = 2e6;
  if (model.functions.empty()) return;
  if (Estimate().of(*model.graph) > kMostNodes) throw Error("inlining its functions would make over 2 million nodes");
  std::vector<Node*> calls = nodesBelow(*model.graph);
  std::erase_if(calls, [](const Node* node) { return node->op != Op::Call; });
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]->isAttached()) Inliner(model, *calls[i], calls).run();
  }
  dropFunctions(model);
}

}  // namespace onnxslim
