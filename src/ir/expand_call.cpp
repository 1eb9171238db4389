#include <algorithm>

#include "ir/model.hpp"

namespace onnxslim {
namespace {

class BodyCopier {
 public:
  BodyCopier(Model& model, const Node& call) : model_(model), call_(call) {}

  Graph& copy(const Graph& source, Node& owner) {
    Graph& graph = model_.newGraph();
    graph.owner = &owner;
    graph.inputPorts = source.inputPorts;
    graph.outputPorts = source.outputPorts;
    graph.extras = source.extras;
    for (size_t i = 0; i < source.inputs.size(); ++i) {
      Value& input = model_.newValue(source.inputs[i]->name);
      input.graph = &graph;
      graph.inputs.push_back(&input);
      const bool omitted = &owner == &call_ && call_.input(i) == nullptr;
      copies_[source.inputs[i]] = omitted ? nullptr : &input;
    }
    for (const Node* node : source.nodes()) copy(*node, graph);
    graph.sink->setInputs(mapped(source.outputs()));
    return graph;
  }

  /// Whether a node lost an input because the call leaves it out.
  static bool lostInput(const Node& copy, const Node& source) {
    return std::ranges::count(copy.inputs(), nullptr) != std::ranges::count(source.inputs(), nullptr);
  }

 private:
  /// Constants are copied too, so that the copy keeps none of the model's weights alive or shared.
  Values mapped(const Values& values) {
    Values result;
    for (const Value* value : values) {
      if (value != nullptr && !copies_.contains(value)) {
        Value& copy = model_.newValue(value->name);
        copy.fact = value->fact;
        copies_[value] = &copy;
      }
      result.push_back(value != nullptr ? copies_[value] : nullptr);
    }
    return result;
  }

  const Attribute* bound(const std::string& name) const {
    if (const Attribute* given = call_.findAttribute(name)) return given;
    const auto fallback = std::ranges::find(call_.function->defaults, name, &Attribute::name);
    return fallback != call_.function->defaults.end() ? &*fallback : nullptr;
  }

  void copy(const Node& source, Graph& graph) {
    Node& node = model_.newNode(source.op, mapped(source.inputs()));
    node.type = source.type;
    node.domain = source.domain;
    node.version = source.version;
    node.function = source.function;
    node.position = source.position;
    node.graph = &graph;
    if (lostInput(node, source)) node.op = Op::Foreign;  // its schema may require that input
    for (const Attribute& attribute : source.attributes) {
      Attribute::Content content = attribute.content;
      if (const auto* reference = std::get_if<AttributeReference>(&attribute.content)) {
        const Attribute* given = bound(reference->name);
        if (given == nullptr) continue;
        content = given->content;
      } else if (auto* nested = std::get_if<Graph*>(&content)) {
        *nested = &copy(**nested, node);
        node.attributes.push_back({attribute.name, content, {}});
        continue;
      }
      if (std::holds_alternative<Graph*>(content) || std::holds_alternative<Attribute::Graphs>(content)) {
        node.op = Op::Foreign;  // a graph that another node owns
        continue;
      }
      node.attributes.push_back({attribute.name, std::move(content), {}});
    }
    for (const Value* output : source.outputs) {
      if (output == nullptr) {
        node.outputs.push_back(nullptr);
      } else {
        copies_[output] = &model_.addOutput(node, output->name);
      }
    }
    graph.add(node);
  }

  Model& model_;
  const Node& call_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace

Graph& expandCall(Model& model, Node& call) { return BodyCopier(model, call).copy(*call.function->body, call); }

}  // namespace onnxslim
