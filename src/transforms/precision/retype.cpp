#include "transforms/precision/retype.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"
#include "proto/element_types.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim::precision {
namespace {

std::string nameIn(const Value& value, DataType type) {
  return value.name + (type == DataType::Float16 ? "_fp16" : type == DataType::Bfloat16 ? "_bf16" : "_fp32");
}

bool holdsType(const Attribute& attribute, DataType type) {
  const auto* number = std::get_if<int64_t>(&attribute.content);
  return number != nullptr && *number == static_cast<int64_t>(type);
}

/// Whether the attribute says that its node computes in this type, whatever it reads.
bool namesInnerType(const Attribute& attribute, DataType type) {
  return (attribute.name == "stash_type" || attribute.name.ends_with("precision")) && holdsType(attribute, type);
}

void redirect(const std::vector<Use>& uses, Value& value) {
  for (const Use& use : uses) use.node->setInput(use.index, &value);
}

class Retyping {
 public:
  Retyping(Model& model, const Sites& sites, const std::vector<bool>& changes)
      : model_(model), sites_(sites), changes_(changes), from_(sites.from()), to_(sites.to()) {}

  size_t run(bool rounds) {
    for (size_t i = 0; i < changes_.size(); ++i) {
      if (changes_[i]) convertSite(sites_.all()[i]);
    }
    for (Value* constant : model_.usedConstants()) {
      if (constant->type() == from_) convertConstant(*constant);
    }
    for (Value* value : sites_.values()) {
      if (!value->fact.isTensor()) continue;
      castForOtherReaders(*value);
      if (rounds && value->type() == to_ && value->producer != nullptr) round(*value);
    }
    forEachGraph(*model_.graph, [&](Graph& graph) { removeNoOpCasts(graph); });
    return casts_;
  }

 private:
  bool changes(size_t site) const { return site < changes_.size() && changes_[site]; }

  void convertSite(const Site& site) const {
    for (Value* result : site.results) setElementType(*result, to_);
    for (Port* port : site.ports) {
      if (port->declared.type == from_) port->declared.type = to_;
      if (port->fallback) port->fallback = converted(*port->fallback, to_);
    }
    if (site.kind == Site::Kind::Operator && !site.results.empty()) convertAttributes(*site.node);
  }

  void convertAttributes(Node& node) const {
    if (node.op == Op::ConstantOfShape && node.findAttribute("value") == nullptr) {
      node.attributes.push_back({"value", Tensor::scalar(from_, 0).reshaped({1})});
    }
    if (node.op == Op::SequenceEmpty && node.findAttribute("dtype") == nullptr) {
      node.attributes.push_back({"dtype", static_cast<int64_t>(from_)});
    }
    for (Attribute& attribute : node.attributes) {
      if (namesResultType(attribute, from_) || (to_ == DataType::Float && namesInnerType(attribute, from_))) {
        attribute.content = static_cast<int64_t>(to_);
      }
      auto* tensor = std::get_if<Tensor>(&attribute.content);
      if (tensor != nullptr && tensor->type() == from_) *tensor = converted(*tensor, to_);
    }
  }

  /// A large weight with readers of both types is stored once, as it was.
  void convertConstant(Value& constant) {
    std::vector<Use> changed = constant.uses();
    std::erase_if(changed, [&](const Use& use) {
      const size_t site = sites_.ofRead(use);
      return site == Sites::kEither ? to_ != DataType::Float : !changes(site);
    });
    if (changed.empty()) return;
    if (changed.size() == constant.uses().size() && !constant.pinned) {
      constant.constant = converted(*constant.constant, to_);
      setElementType(constant, to_);
    } else if (Model::isShareable(*constant.constant)) {
      redirect(changed, model_.newConstant(converted(*constant.constant, to_), nameIn(constant, to_)));
    } else {
      redirect(changed, cast(constant, to_));
    }
  }

  /// One Cast serves all readers, in subgraphs too.
  void castForOtherReaders(Value& value) {
    const bool hasChanged = value.type() == to_;
    std::vector<Use> others = value.uses();
    std::erase_if(others, [&](const Use& use) {
      const size_t site = sites_.ofRead(use);
      return site == Sites::kEither || changes(site) == hasChanged;
    });
    if (!others.empty()) redirect(others, cast(value, hasChanged ? from_ : to_));
  }

  void round(Value& value) {
    if (movesOrCasts(*value.producer) && value.producer->op != Op::Cast && value.producer->op != Op::ScatterND) return;
    const std::vector<Use> readers = value.uses();
    if (!readers.empty()) redirect(readers, cast(cast(value, from_), to_));
  }

  Value& cast(Value& value, DataType type) {
    ++casts_;
    return NodeBuilder::after(model_, value).addCast(value, type, nameIn(value, type));
  }

  void removeNoOpCasts(Graph& graph) const {
    for (Node* node : graph.sort()) {
      Value* result = node->op == Op::Cast ? node->output() : nullptr;
      if (result == nullptr || result->pinned || result->type() != to_ || node->input(0)->type() != to_) continue;
      model_.origins.noteReplacement(*result, *node->input(0));
      replaceAllUses(*result, *node->input(0));
      node->detach();
    }
  }

  Model& model_;
  const Sites& sites_;
  const std::vector<bool>& changes_;
  DataType from_;
  DataType to_;
  size_t casts_ = 0;
};

}  // namespace

bool namesResultType(const Attribute& attribute, DataType type) {
  return (attribute.name == "to" || attribute.name.ends_with("dtype")) && holdsType(attribute, type);
}

size_t retype(Model& model, const Sites& sites, const std::vector<bool>& changes, bool rounds) {
  return Retyping(model, sites, changes).run(rounds);
}

}  // namespace onnxslim::precision
