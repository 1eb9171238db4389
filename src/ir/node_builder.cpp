#include "ir/node_builder.hpp"

namespace onnxslim {

NodeBuilder NodeBuilder::after(Model& model, const Value& value) {
  return {model, value.graph != nullptr ? *value.graph : *model.graph,
          value.producer != nullptr ? value.producer->position : 0};
}

int NodeBuilder::versionOf(Op op) const {
  if (domainOf(op) != kOnnx) return 1;
  return model_->schemaVersion != nullptr ? model_->schemaVersion({}, std::string(typeOf(op)), opset()) : 0;
}

bool NodeBuilder::opsetHas(Op op) const {
  const int version = versionOf(op);
  return version > 0 && findOp(domainOf(op), typeOf(op), version, Op::Foreign) == op;
}

void NodeBuilder::admit(Node& node, const Node* original) {
  if (original == nullptr && node.domain != kOnnx) model_->opsets.try_emplace(node.domain, 1);
  graph_->add(node);
}

Node& NodeBuilder::addNode(Op op, Values inputs, Attributes attributes, size_t outputCount) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  Node& node = draft(op, versionOf(op), std::move(inputs), std::move(attributes), outputCount);
  if (!stem_.empty()) {
    for (Value* output : node.outputs) output->name = stem_ + "_" + node.type;
  }
  admit(node, nullptr);
  return node;
}

Value* NodeBuilder::add(Op op, Values inputs, Attributes attributes, std::string resultName) {
  Value* result = addNode(op, std::move(inputs), std::move(attributes)).output();
  if (!resultName.empty()) result->name = std::move(resultName);
  return result;
}

Value& NodeBuilder::addCast(Value& input, DataType type, std::string resultName) {
  Value& result = *add(Op::Cast, {&input}, {{"to", static_cast<int64_t>(type)}}, std::move(resultName));
  if (result.type() != type) result.fact = Fact::tensor(type, input.fact.shape);
  return result;
}

Node& NodeBuilder::addLike(const Node& original, Values inputs, const Attributes& changes) {
  Node& node = draftLike(original, std::move(inputs), original.attributes);
  for (const Attribute& change : changes) {
    std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == change.name; });
    if (!std::holds_alternative<std::monostate>(change.content)) node.attributes.push_back(change);
  }
  return addCopy(original, node);
}

Node& NodeBuilder::addCopy(const Node& original, Node& draft) {
  addOutputsLike(original, draft);
  admit(draft, &original);
  return draft;
}

Value* NodeBuilder::constant(const Tensor& tensor, const std::string& name) {
  Value& value = model_->sharedConstant(tensor);
  if (value.name.empty()) value.name = name;
  return &value;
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
