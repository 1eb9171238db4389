#include "transforms/opset/conversion.hpp"

#include <algorithm>
#include <utility>

#include "infer/prover.hpp"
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

}  // namespace

Conversion::Conversion(Model& model, const CallSites& calls, Node& original, int target)
    : NodeBuilder(model, *original.graph, original.position),
      calls_(&calls),
      original_(&original),
      draft_(&NodeBuilder(model).draftLike(original, original.inputs(), original.attributes)),
      target_(target) {
  draft_->outputs = original.outputs;
}

Fact Conversion::fact(size_t input) const {
  return draft_->input(input) != nullptr ? calls_->factOf(*draft_->input(input)) : Fact();
}

std::optional<Tensor> Conversion::constantInput(size_t input) const {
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
  Value* result = add(Op::Constant, {}, {value});
  result->fact = Fact::tensor(sample->type());
  return result;
}

Value* Conversion::take(std::string_view name) {
  Value* value =
      draft_->attribute<AttributeReference>(name) != nullptr ? passOn(*draft_->findAttribute(name)) : nullptr;
  if (const Attribute* attribute = value == nullptr ? resolve(name) : nullptr) {
    const auto tensor = tensorOf(*attribute);
    if (!tensor) throw Unconvertible("its attribute " + quote(name) + " holds no numbers");
    if (tensor->count() > 0) value = constant(*tensor);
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

Value* Conversion::constant(const Tensor& tensor, const std::string& name) {
  const bool isInFunction = !original_->graph->isWithin(*model().graph);
  return isInFunction ? &model().newConstant(tensor, name) : NodeBuilder::constant(tensor, name);
}

Value* Conversion::inInputType(Value* value) {
  constexpr int kFirstWithCastLike = 15;
  const DataType type = fact(0).type;
  if (value == nullptr || type == DataType::Float) return value;
  if (value->constant && isFloat(type)) return scalar(type, value->constant->numbers().at(0));
  if (isKnown(type)) return &addCast(*value, type);
  if (target_ < kFirstWithCastLike) throw Unconvertible("the type of its input is unknown, which needs opset 15");
  return add(Op::CastLike, {value, draft_->input(0)});
}

/// A function's body has no facts to infer from, but the type is enough to ask for a kernel.
void Conversion::admit(Node& helper, const Node* /*original*/) {
  helpers_.push_back(&helper);
  if (helper.op == Op::Constant || helper.op == Op::CastLike) return;
  if (helper.input(0) == nullptr) throw Unconvertible("it lacks an input");
  helper.output()->fact =
      Fact::tensor(helper.op == Op::Shape ? DataType::Int64 : calls_->factOf(*helper.input(0)).type);
}

void Conversion::append(const std::function<Value*(Value*)>& finish) {
  Value& inner = model().newValue();
  inner.fact = Fact::tensor(draft_->op == Op::Shape ? DataType::Int64 : fact(0).type);
  inner.graph = original_->graph;
  finish(&inner)->producer->outputs = {std::exchange(draft_->outputs.at(0), &inner)};
}

void Conversion::commit() {
  original_->type = draft_->type;
  original_->version = draft_->version;
  original_->attributes = draft_->attributes;
  original_->outputs = draft_->outputs;
  if (original_->inputs() != draft_->inputs()) original_->setInputs(draft_->inputs());
  const auto finish = [](Node& node) {
    node.op = findOp(node.domain, node.type, node.version, Op::Standard);
    for (Value* output : node.outputs) {
      if (output != nullptr) output->producer = &node;
    }
  };
  finish(*original_);
  for (Node* helper : helpers_) {
    finish(*helper);
    model().origins.noteSuccessor(*original_, *helper);
    original_->graph->add(*helper);
  }
}

}  // namespace onnxslim
