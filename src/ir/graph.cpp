#include "ir/graph.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "onnxslim/error.hpp"
#include "support/text.hpp"

namespace onnxslim {

Node* Value::onlyUser() const {
  if (uses_.empty()) return nullptr;
  Node* first = uses_.front().node;
  return std::ranges::all_of(uses_, [&](const Use& use) { return use.node == first; }) ? first : nullptr;
}

bool Value::isGraphOutput() const {
  return std::ranges::any_of(uses_, [](const Use& use) { return use.node->op == Op::Return; });
}

Node* Value::producedBy(Op op) const { return producer != nullptr && producer->op == op ? producer : nullptr; }

bool Node::usesExtraOutputs() const {
  for (size_t i = 1; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr && !outputs[i]->uses().empty()) return true;
  }
  return false;
}

void Node::link(size_t index) {
  if (Value* value = inputs_[index]) {
    useSlots_[index] = value->uses_.size();
    value->uses_.push_back({this, index});
  }
}

void Node::unlink(size_t index) {
  if (Value* value = inputs_[index]) {
    const Use moved = value->uses_.back();
    value->uses_[useSlots_[index]] = moved;
    moved.node->useSlots_[moved.index] = useSlots_[index];
    value->uses_.pop_back();
  }
}

void Node::attach() {
  if (std::exchange(attached_, true)) return;
  Graph::noteChange(graph);
  useSlots_.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) link(i);
}

void Node::detach() {
  if (!std::exchange(attached_, false)) return;
  Graph::noteChange(graph);
  for (size_t i = 0; i < inputs_.size(); ++i) unlink(i);
}

void Node::setInputs(Values inputs) {
  const bool wasAttached = attached_;
  detach();
  inputs_ = std::move(inputs);
  if (wasAttached) attach();
}

void Node::setInput(size_t index, Value* value) {
  if (!attached_) {
    inputs_[index] = value;
    return;
  }
  Graph::noteChange(graph);
  unlink(index);
  inputs_[index] = value;
  link(index);
}

const Attribute* Node::findAttribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

int64_t Node::intAttribute(std::string_view attribute, int64_t fallback) const {
  const auto* found = this->attribute<int64_t>(attribute);
  return found != nullptr ? *found : fallback;
}

float Node::floatAttribute(std::string_view attribute, float fallback) const {
  const auto* found = this->attribute<float>(attribute);
  return found != nullptr ? *found : fallback;
}

std::string Node::stringAttribute(std::string_view attribute, std::string_view fallback) const {
  const auto* found = this->attribute<std::string>(attribute);
  return found != nullptr ? *found : std::string(fallback);
}

Ints Node::intsAttribute(std::string_view attribute, Ints fallback) const {
  if (const auto* found = this->attribute<Ints>(attribute)) return *found;
  return fallback;
}

Graph* Node::subgraph(std::string_view attribute) const {
  const auto* found = this->attribute<Graph*>(attribute);
  return found != nullptr ? *found : nullptr;
}

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> graphs;
  for (const Attribute& attribute : attributes) {
    if (const auto* one = std::get_if<Graph*>(&attribute.content)) graphs.push_back(*one);
    if (const auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
      graphs.insert(graphs.end(), many->begin(), many->end());
    }
  }
  return graphs;
}

Values Node::captures() const {
  Values captured;
  for (Graph* top : subgraphs()) {
    const auto collect = [&](const Node& reader) {
      if (!reader.isAttached()) return;
      for (Value* value : reader.inputs()) {
        if (value != nullptr && (value->graph == nullptr || !value->graph->isWithin(*top))) captured.push_back(value);
      }
    };
    forEachGraph(*top, [&](Graph& nested) {
      for (const Node* node : nested.nodes()) collect(*node);
      collect(*nested.sink);
    });
  }
  return captured;
}

std::string Node::label() const {
  if (!name.empty()) return printable(type) + " " + quote(name);
  return printable(type) + (output() != nullptr && !output()->name.empty() ? " giving " + quote(output()->name) : "");
}

bool Graph::isWithin(const Graph& ancestor) const {
  for (const Graph* graph = this; graph != nullptr; graph = graph->parent()) {
    if (graph == &ancestor) return true;
  }
  return false;
}

void Graph::noteChange(Graph* graph) {
  for (; graph != nullptr; graph = graph->parent()) graph->isSorted_ = false;
}

void Graph::add(Node& node) {
  noteChange(node.graph);
  noteChange(this);
  node.graph = this;
  for (Value* output : node.outputs) {
    if (output != nullptr) output->graph = this;
  }
  nodes_.push_back(&node);
  node.attach();
}

const std::vector<Node*>& Graph::sort() {
  if (isSorted_) return nodes_;
  std::erase_if(nodes_, [this](const Node* node) { return !node->isAttached() || node->graph != this; });
  std::ranges::stable_sort(nodes_, {}, &Node::position);
  for (uint32_t i = 0; i < nodes_.size(); ++i) nodes_[i]->position = i;

  enum class State : uint8_t { Waiting, Open, Placed };
  std::vector<State> states(nodes_.size(), State::Waiting);
  std::vector<Node*> sorted;
  sorted.reserve(nodes_.size());
  std::vector<Node*> stack(nodes_.rbegin(), nodes_.rend());  // explicit, because chains can be very long
  const auto require = [&](const Values& values) {
    for (const Value* value : std::views::reverse(values)) {
      Node* producer = value != nullptr && value->graph == this ? value->producer : nullptr;
      if (producer == nullptr || states[producer->position] == State::Placed) continue;
      if (states[producer->position] == State::Open) throw Error("the graph has a cycle through " + producer->label());
      stack.push_back(producer);
    }
  };
  while (!stack.empty()) {
    Node* node = stack.back();
    State& state = states[node->position];
    if (state == State::Waiting) {
      state = State::Open;
      require(node->captures());
      require(node->inputs());
      continue;
    }
    if (std::exchange(state, State::Placed) == State::Open) sorted.push_back(node);
    stack.pop_back();
  }
  nodes_ = std::move(sorted);
  for (uint32_t i = 0; i < nodes_.size(); ++i) nodes_[i]->position = i;
  sink->position = static_cast<uint32_t>(nodes_.size());
  isSorted_ = true;
  return nodes_;
}

void forEachGraph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const Node* node : graph.nodes()) {
    if (!node->isAttached() || node->graph != &graph) continue;
    for (Graph* nested : node->subgraphs()) forEachGraph(*nested, visit);
  }
}

void replaceAllUses(Value& from, Value& to) {
  while (&from != &to && !from.uses().empty()) {
    const Use use = from.uses().back();
    use.node->setInput(use.index, &to);
  }
}

std::optional<Tensor> constantValue(const Node& node) {
  if (node.op != Op::Constant || node.attributes.size() != 1) return std::nullopt;
  const Attribute::Content& content = node.attributes[0].content;
  if (const auto* tensor = std::get_if<Tensor>(&content)) return *tensor;
  if (const auto* number = std::get_if<int64_t>(&content)) return Tensor::list({*number}).reshaped({});
  if (const auto* numbers = std::get_if<Ints>(&content)) return Tensor::list(*numbers);
  if (const auto* number = std::get_if<float>(&content)) return Tensor::scalar(DataType::Float, *number);
  if (const auto* numbers = std::get_if<Attribute::Floats>(&content)) {
    return Tensor::ofNumbers(DataType::Float, {std::ssize(*numbers)},
                             std::vector<double>(numbers->begin(), numbers->end()));
  }
  if (const auto* text = std::get_if<std::string>(&content)) return Tensor::ofStrings({}, std::span(text, 1));
  if (const auto* texts = std::get_if<Attribute::Strings>(&content))
    return Tensor::ofStrings({std::ssize(*texts)}, *texts);
  return std::nullopt;
}

}  // namespace onnxslim
