#include "transforms/opset/conversion.hpp"

#include <algorithm>
#include <utility>

#include "infer/prover.hpp"
#include "ir/node_builder.hpp"
#include "proto/schema.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

bool sameContent(const Attribute* a, const Attribute* b) {
  if (a == nullptr || b == nullptr) return a == b;
  const auto equalsB = [&]<typename T>(const T& content) {
    if constexpr (std::equality_comparable<T>) {
      return std::holds_alternative<T>(b->content) && content == std::get<T>(b->content);
    }
    return false;
  };
  return std::visit(equalsB, a->content);
}

std::optional<Tensor> tensorOf(const Attribute& attribute) {
  Node constant;
  constant.op = Op::Constant;
  constant.attributes = {attribute};
  return constantValue(constant);
}

bool isInFunction(const Node& node, const Model& model) { return !node.graph->isWithin(*model.graph); }

}  // namespace

Conversion::Conversion(Model& model, const CallSites& calls, Node& original, int target)
    : model_(&model),
      calls_(&calls),
      original_(&original),
      draft_(&NodeBuilder(model).draftLike(original, original.inputs(), original.attributes)),
      target_(target) {
  draft_->outputs = original.outputs;
}

Fact Conversion::fact(size_t input) const {
  return draft_->input(input) != nullptr ? calls_->factOf(*draft_->input(input)) : Fact();
}

std::optional<Tensor> Conversion::constant(size_t input) const {
  const Value* value = draft_->input(input);
  if (value == nullptr) return std::nullopt;
  return value->producer != nullptr ? constantValue(*value->producer) : value->constant;
}

bool Conversion::isProvenPositive(const Dim& dim) const { return Prover(*original_->graph).atLeast(dim, 1); }

const Attribute* Conversion::resolve(std::string_view name) const {
  if (draft_->attribute<AttributeReference>(name) == nullptr) return draft_->findAttribute(name);
  const auto instances = calls_->instancesOf(*original_);
  const auto agrees = [&](const Node* instance) {
    return sameContent(instance->findAttribute(name), instances.front()->findAttribute(name));
  };
  if (instances.empty() || !std::ranges::all_of(instances, agrees)) {
    throw Unconvertible("its attribute " + quote(name) + " may differ from call to call");
  }
  return instances.front()->findAttribute(name);
}

void Conversion::set(std::string name, Attribute::Content content) {
  drop(name);
  draft_->attributes.push_back({std::move(name), std::move(content)});
}

void Conversion::drop(std::string_view name) {
  std::erase_if(draft_->attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

/// A Constant node that refers to the caller's attribute in the node's place. Every call must give that attribute.
Value* Conversion::passOn(const Attribute& reference) {
  constexpr int kFirstWithPlainValues = 12;
  const auto instances = calls_->instancesOf(*original_);
  const auto lacksIt = [&](const Node* instance) { return instance->findAttribute(reference.name) == nullptr; };
  if (target_ < kFirstWithPlainValues || instances.empty() || std::ranges::any_of(instances, lacksIt)) return nullptr;
  const auto sample = tensorOf(*instances.front()->findAttribute(reference.name));
  if (!sample) return nullptr;
  Attribute value = reference;
  value.name =
      std::string(sample->type() == DataType::Float ? "value_float" : "value_int") + (sample->rank() > 0 ? "s" : "");
  return add(Op::Constant, kFirstWithPlainValues, {}, {value}, sample->type());
}

Value* Conversion::take(std::string_view name) {
  Value* value =
      draft_->attribute<AttributeReference>(name) != nullptr ? passOn(*draft_->findAttribute(name)) : nullptr;
  if (const Attribute* attribute = value == nullptr ? resolve(name) : nullptr) {
    const auto tensor = tensorOf(*attribute);
    if (!tensor) throw Unconvertible("its attribute " + quote(name) + " holds no numbers");
    if (tensor->count() > 0) value = add(*tensor);
  }
  drop(name);
  return value;
}

void Conversion::setInput(size_t index, Value* value) {
  Values inputs = draft_->inputs();
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = value;
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  draft_->setInputs(std::move(inputs));
}

Value* Conversion::add(const Tensor& constant) {
  return isInFunction(*original_, *model_) ? &model_->newConstant(constant) : &model_->sharedConstant(constant);
}

Value* Conversion::inInputType(Value* value) {
  constexpr int kFirstWithCastLike = 15;
  const DataType type = fact(0).type;
  if (value == nullptr || type == DataType::Float) return value;
  if (value->constant && isFloat(type)) return add(Tensor::scalar(type, value->constant->numbers().at(0)));
  if (isKnown(type)) return add(Op::Cast, target_, {value}, {{"to", static_cast<int64_t>(type)}}, type);
  if (target_ < kFirstWithCastLike) throw Unconvertible("the type of its input is unknown, which needs opset 15");
  Value* cast = add(Op::CastLike, target_, {value, draft_->input(0)});
  cast->fact = {};
  return cast;
}

Value* Conversion::add(Op op, int opset, Values inputs, Attributes attributes, DataType type) {
  if (std::ranges::count(inputs, nullptr) > 0) throw Unconvertible("it lacks an input");
  if (type == DataType::Undefined) type = calls_->factOf(*inputs.at(0)).type;
  const int version = schemaVersion("", std::string(typeOf(op)), opset);
  Node& helper = NodeBuilder::beside(*model_, *original_).draft(op, version, std::move(inputs), std::move(attributes));
  helpers_.push_back(&helper);
  helper.output()->fact = Fact::tensor(type);
  return helper.output();
}

void Conversion::append(Op op, int opset, Values inputs, Attributes attributes) {
  Value& inner = model_->newValue();
  inner.fact = Fact::tensor(fact(0).type);
  inner.graph = original_->graph;
  inputs.insert(inputs.begin(), &inner);
  add(op, opset, std::move(inputs), std::move(attributes));
  helpers_.back()->outputs = {std::exchange(draft_->outputs.at(0), &inner)};
}

void Conversion::commit() {
  original_->type = draft_->type;
  original_->version = draft_->version;
  original_->attributes = draft_->attributes;
  original_->outputs = draft_->outputs;
  original_->setInputs(draft_->inputs());
  const auto finish = [](Node& node) {
    node.op = findOp(node.domain, node.type, node.version, Op::Standard);
    for (Value* output : node.outputs) {
      if (output != nullptr) output->producer = &node;
    }
  };
  finish(*original_);
  for (Node* helper : helpers_) {
    finish(*helper);
    model_->origins.noteSuccessor(*original_, *helper);
    original_->graph->add(*helper);
  }
}

}  // namespace onnxslim
