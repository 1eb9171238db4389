#include "rewrite/patch.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"
#include "proto/schema.hpp"

namespace onnxslim {

int Patch::versionOf(Op op) const {
  if (!target().takes(op)) return 0;
  if (domainOf(op) != kOnnx) return 1;
  const int version = schemaVersion({}, std::string(typeOf(op)), opset());
  return version > 0 && findOp(kOnnx, typeOf(op), version, Op::Foreign) == op ? version : 0;
}

Node& Patch::propose(Node& node) {
  inference_.propose(node);
  nodes_.push_back(&node);
  return node;
}

Node& Patch::addNode(Op op, Values inputs, Attributes attributes, size_t outputCount) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  const NodeBuilder builder = NodeBuilder::beside(model_, root_);
  return propose(builder.draft(op, versionOf(op), std::move(inputs), std::move(attributes), outputCount));
}

Node& Patch::addLike(const Node& original, Values inputs, const Attributes& changes) {
  Node& node = NodeBuilder::beside(model_, root_).draftLike(original, std::move(inputs), original.attributes);
  for (const Attribute& change : changes) {
    std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == change.name; });
    if (!std::holds_alternative<std::monostate>(change.content)) node.attributes.push_back(change);
  }
  NodeBuilder(model_).addOutputsLike(original, node);
  copies_.emplace_back(&original, &node);
  return propose(node);
}

Value* Patch::constant(const Tensor& tensor, const std::string& name) {
  Value& value = model_.sharedConstant(tensor);
  if (value.name.empty()) value.name = name;
  return &value;
}

void Patch::replace(const Node& from, const Node& to) {
  for (size_t i = 0; i < from.outputs.size(); ++i) {
    if (from.outputs[i] != nullptr && to.output(i) != nullptr) replace(from.outputs[i], to.output(i));
  }
}

void Patch::clear() {
  nodes_.clear();
  copies_.clear();
  replacements_.clear();
  rewirings_.clear();
  swallowed_.clear();
  hoisted_ = nullptr;
}

bool mayCopyWeight(const Value& weight, const Node& reader) {
  return weight.constant->byteSize() <= kGrowthAllowance || (weight.onlyUser() == &reader && !weight.pinned);
}

}  // namespace onnxslim
