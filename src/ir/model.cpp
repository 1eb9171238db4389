#include "ir/model.hpp"

#include <algorithm>

namespace onnxslim {

int Model::opset() const {
  const auto found = opsets.find(kOnnx);
  return found != opsets.end() ? found->second : 0;
}

Graph& Model::newGraph() {
  Graph& created = graphs_.emplace_back();
  created.id = static_cast<uint32_t>(graphs_.size() - 1);
  created.sink = &newNode(Op::Return);
  created.sink->graph = &created;
  created.sink->attach();
  return created;
}

Node& Model::newNode(Op op, Values inputs) {
  Node& node = nodes_.emplace_back();
  node.id = static_cast<uint32_t>(nodes_.size() - 1);
  node.op = op;
  node.type = typeOf(op);
  node.domain = domainOf(op);
  node.setInputs(std::move(inputs));
  return node;
}

Value& Model::newValue(std::string name) {
  Value& value = values_.emplace_back();
  value.id = static_cast<uint32_t>(values_.size() - 1);
  value.name = std::move(name);
  return value;
}

Value& Model::addOutput(Node& node, std::string name) {
  Value& value = newValue(std::move(name));
  value.producer = &node;
  value.graph = node.graph;
  node.outputs.push_back(&value);
  return value;
}

Value& Model::newConstant(Tensor tensor, std::string name) {
  Value& value = newValue(std::move(name));
  value.fact = Fact::of(tensor);
  value.constant = std::move(tensor);
  return value;
}

Value* Model::findShared(const Tensor& tensor, uint64_t hash) const {
  for (auto [entry, end] = sharedConstants_.equal_range(hash); entry != end; ++entry) {
    if (identical(*entry->second->constant, tensor)) return entry->second;
  }
  return nullptr;
}

Value& Model::sharedConstant(const Tensor& tensor) {
  if (!isShareable(tensor)) return newConstant(tensor);
  const uint64_t hash = contentHash(tensor);
  if (Value* found = findShared(tensor, hash)) return *found;
  return *sharedConstants_.emplace(hash, &newConstant(tensor))->second;
}

Value& Model::share(Value& constant) {
  const uint64_t hash = contentHash(*constant.constant);
  if (Value* found = findShared(*constant.constant, hash)) return *found;
  return *sharedConstants_.emplace(hash, &constant)->second;
}

Values Model::usedConstants() {
  Values used;
  for (Value& value : values_) {
    if (value.constant && (!value.uses().empty() || value.pinned)) used.push_back(&value);
  }
  return used;
}

bool isDeterministic(const Node& node) {
  if (node.op == Op::Foreign || isRandom(node.op)) return false;
  if (node.op == Op::Call) return node.function->deterministic;
  if (node.type == "Dropout") {
    if (node.op != Op::Dropout) return node.intAttribute("is_test", 0) != 0;
    const Value* training = node.input(2);
    return training == nullptr || (training->constant && training->constant->uniformValue() == 0);
  }
  if (node.type == "BatchNormalization") return node.intAttribute("training_mode", 0) == 0 && node.outputs.size() == 1;
  return std::ranges::all_of(node.subgraphs(), [](const Graph* graph) {
    return std::ranges::all_of(graph->nodes(),
                               [](const Node* inner) { return !inner->isAttached() || isDeterministic(*inner); });
  });
}

}  // namespace onnxslim
