#include "ir/node_builder.hpp"

namespace onnxslim {

NodeBuilder NodeBuilder::after(Model& model, const Value& value) {
  return {model, value.graph != nullptr ? *value.graph : *model.graph,
          value.producer != nullptr ? value.producer->position : 0};
}

Value& NodeBuilder::add(Op op, Values inputs, Attributes attributes, std::string resultName) const {
  Node& node = draft(op, 0, std::move(inputs), std::move(attributes));
  if (node.domain == kMicrosoft) {
    node.version = model_->opsets.try_emplace(node.domain, 1).first->second;
  } else if (model_->schemaVersion != nullptr) {
    node.version = model_->schemaVersion(node.domain, node.type, model_->opset());
  }
  node.output()->name = std::move(resultName);
  graph_->add(node);
  return *node.output();
}

Value& NodeBuilder::addCast(Value& input, DataType type, std::string resultName) const {
  Value& result = add(Op::Cast, {&input}, {{"to", static_cast<int64_t>(type)}}, std::move(resultName));
  result.fact = Fact::tensor(type, input.fact.shape);
  return result;
}

Node& NodeBuilder::draft(Op op, int version, Values inputs, Attributes attributes, size_t outputCount) const {
  Node& node = model_->newNode(op, std::move(inputs));
  node.version = version;
  node.attributes = std::move(attributes);
  node.graph = graph_;
  node.position = position_;
  for (size_t i = 0; i < outputCount; ++i) model_->addOutput(node);
  return node;
}

Node& NodeBuilder::draftLike(const Node& original, Values inputs, Attributes attributes) const {
  Node& node = draft(original.op, original.version, std::move(inputs), std::move(attributes), 0);
  node.type = original.type;
  node.domain = original.domain;
  node.function = original.function;
  node.name = original.name;
  node.extras = original.extras;
  return node;
}

void NodeBuilder::addOutputsLike(const Node& original, Node& draft) const {
  for (const Value* output : original.outputs) {
    if (output != nullptr) {
      model_->addOutput(draft);
    } else {
      draft.outputs.push_back(nullptr);
    }
  }
}

}  // namespace onnxslim
