#include "ir/graph_cloner.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"

namespace onnxslim {

Values GraphCloner::copiesOf(Values sources) {
  for (Value*& value : sources) {
    if (value == nullptr) continue;
    const auto [entry, isOuter] = copies_.try_emplace(value);
    if (isOuter) entry->second = outerValueFor(*value);
    value = entry->second;
  }
  return sources;
}

Values GraphCloner::defineIn(Graph& graph, const Values& sources) {
  Values defined;
  for (const Value* source : sources) {
    Value& copy = target_.newValue();
    copy.graph = &graph;
    fillValue(*source, copy);
    // A graph that a call passes in is copied once for each node that refers to it, so an earlier copy gives way.
    const auto [entry, isNew] = copies_.try_emplace(source, &copy);
    if (!isNew && entry->second != nullptr) entry->second = &copy;
    defined.push_back(&copy);
  }
  return defined;
}

Graph& GraphCloner::copyGraph(Graph& source, Node* owner) {
  Graph& graph = target_.newGraph();
  graph.owner = owner;
  graph.inputPorts = source.inputPorts;
  graph.outputPorts = source.outputPorts;
  graph.extras = source.extras;
  graph.inputs = defineIn(graph, source.inputs);
  graph.opaqueValues = defineIn(graph, source.opaqueValues);
  for (const Node* node : source.sort()) copyNode(*node, graph, node->position);
  graph.sink->setInputs(copiesOf(source.outputs()));
  return graph;
}

void GraphCloner::copyNode(const Node& source, Graph& graph, uint32_t position) {
  const NodeBuilder builder(target_, graph, position);
  Node& copy = builder.draftLike(source, copiesOf(source.inputs()), {});
  for (const Attribute& attribute : source.attributes) copyAttribute(attribute, copy);
  if (!finishNode(source, copy)) return;
  builder.addOutputsLike(source, copy);
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    if (source.outputs[i] == nullptr) continue;
    fillValue(*source.outputs[i], *copy.outputs[i]);
    map(*source.outputs[i], copy.outputs[i]);
  }
  graph.add(copy);
}

const Attribute* GraphCloner::resolve(const Attribute& attribute) const {
  const auto* reference = std::get_if<AttributeReference>(&attribute.content);
  if (reference == nullptr || call_ == nullptr) return &attribute;
  if (const Attribute* given = call_->findAttribute(reference->name)) return given;
  const Attributes& defaults = call_->function->defaults;
  const auto fallback = std::ranges::find(defaults, reference->name, &Attribute::name);
  return fallback != defaults.end() ? &*fallback : nullptr;
}

void GraphCloner::copyAttribute(const Attribute& source, Node& copy) {
  const Attribute* given = resolve(source);
  if (given == nullptr) return;
  Attribute own{source.name, given->content, given->extras};
  if (auto* one = std::get_if<Graph*>(&own.content)) *one = &copyGraph(**one, &copy);
  if (auto* many = std::get_if<Attribute::Graphs>(&own.content)) {
    for (Graph*& graph : *many) graph = &copyGraph(*graph, &copy);
  }
  copy.attributes.push_back(std::move(own));
}

}  // namespace onnxslim
