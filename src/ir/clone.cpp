#include "ir/graph_cloner.hpp"
#include "ir/walks.hpp"

namespace onnxslim {
namespace {

void setId(std::vector<uint32_t>& table, uint32_t from, uint32_t to) {
  if (from >= table.size()) table.resize(from + 1, IdMap::kNone);
  table[from] = to;
}

class ModelCloner : public GraphCloner {
 public:
  explicit ModelCloner(ModelClone& clone) : GraphCloner(*clone.model), clone_(clone) {}

  Value& copyValue(const Value& source) {
    Value& copy = target().newValue();
    fillValue(source, copy);
    map(source, &copy);
    return copy;
  }

  /// All are declared before any body is copied, because a body may call a later function.
  void copyFunctions(const std::vector<Function*>& sources) {
    for (const Function* source : sources) functions_[source] = &target().functions.emplace_back(*source);
    for (Function& function : target().functions) function.body = &copyGraph(*function.body, nullptr);
  }

  Graph& copyGraph(Graph& source, Node* owner) override {
    Graph& graph = GraphCloner::copyGraph(source, owner);
    graph.assumptions = source.assumptions;
    graph.equalAxes = source.equalAxes;
    return graph;
  }

 protected:
  void fillValue(const Value& source, Value& copy) override {
    copy.name = source.name;
    copy.constant = source.constant;
    copy.fact = source.fact;
    copy.pinned = source.pinned;
    copy.declaredType = source.declaredType;
    copy.annotation = source.annotation;
    copy.tensorExtras = source.tensorExtras;
    setId(clone_.toClone.values, source.id, copy.id);
    setId(clone_.toOriginal.values, copy.id, source.id);
  }

  bool finishNode(const Node& source, Node& copy) override {
    if (source.function != nullptr) copy.function = functions_.at(source.function);
    setId(clone_.toClone.nodes, source.id, copy.id);
    setId(clone_.toOriginal.nodes, copy.id, source.id);
    return true;
  }

 private:
  ModelClone& clone_;
  std::unordered_map<const Function*, const Function*> functions_;
};

class PartCloner final : public ModelCloner {
 public:
  PartCloner(ModelClone& clone, const Graph& main) : ModelCloner(clone), part_(target().newGraph()) {
    target().graph = &part_;
    part_.extras = main.extras;
    for (const Value* opaque : main.opaqueValues) part_.opaqueValues.push_back(&defineInPart(*opaque));
  }

 protected:
  Value* outerValueFor(Value& source) override {
    return source.constant ? &copyValue(source) : part_.inputs.emplace_back(&defineInPart(source));
  }

 private:
  Value& defineInPart(const Value& source) {
    Value& copy = copyValue(source);
    copy.graph = &part_;
    return copy;
  }

  Graph& part_;
};

}  // namespace

ModelClone Model::emptyClone() const {
  ModelClone clone{std::make_unique<Model>(),
                   {std::vector(nodeCount(), IdMap::kNone), std::vector(valueCount(), IdMap::kNone)}};
  Model& copy = *clone.model;
  copy.irVersion = irVersion;
  copy.opsets = opsets;
  copy.extras = extras;
  copy.encodedTensors = encodedTensors;
  copy.passedWithNegativeDim = passedWithNegativeDim;
  copy.schemaVersion = schemaVersion;
  copy.symbolCount_ = symbolCount_;
  return clone;
}

ModelClone Model::clonePart(std::span<Node* const> nodes, const Values& outputs) {
  ModelClone clone = emptyClone();
  PartCloner cloner(clone, *graph);
  cloner.copyFunctions(calledFunctions(*this, *graph));
  Graph& part = *clone.model->graph;
  uint32_t position = 0;
  for (const Node* node : nodes) cloner.copyNode(*node, part, position++);
  part.sink->setInputs(cloner.copiesOf(outputs));
  return clone;
}

ModelClone Model::clone() {
  ModelClone clone = emptyClone();
  Model& copy = *clone.model;
  copy.facts = functions.empty() ? facts : std::min(facts, FactState::Partial);
  ModelCloner cloner(clone);
  for (const Value* constant : usedConstants()) cloner.copyValue(*constant);  // in the order that they are written in
  for (const auto& [hash, constant] : sharedConstants_) {
    const uint32_t id = clone.toClone.values[constant->id];
    if (id != IdMap::kNone) copy.sharedConstants_.emplace(hash, &copy.values_[id]);
  }
  cloner.copyFunctions(calledFunctions(*this, *graph));
  copy.graph = &cloner.copyGraph(*graph, nullptr);
  return clone;
}

}  // namespace onnxslim
