#include "ir/graph_cloner.hpp"
#include "ir/walks.hpp"

namespace onnxslim {
namespace {

void setId(std::vector<uint32_t>& table, uint32_t from, uint32_t to) {
  if (from >= table.size()) table.resize(from + 1, IdMap::kNone);
  table[from] = to;
}

class ModelCloner final : public GraphCloner {
 public:
  explicit ModelCloner(ModelClone& clone) : GraphCloner(*clone.model), clone_(clone) {}

  void copyConstant(const Value& source) {
    Value& copy = target().newValue();
    fillValue(source, copy);
    map(source, &copy);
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

}  // namespace

ModelClone Model::clone() {
  ModelClone clone{std::make_unique<Model>(),
                   {std::vector(nodeCount(), IdMap::kNone), std::vector(valueCount(), IdMap::kNone)}};
  Model& copy = *clone.model;
  copy.irVersion = irVersion;
  copy.opsets = opsets;
  copy.extras = extras;
  copy.encodedTensors = encodedTensors;
  copy.facts = functions.empty() ? facts : std::min(facts, FactState::Partial);
  copy.passedWithNegativeDim = passedWithNegativeDim;
  copy.schemaVersion = schemaVersion;
  copy.symbolCount_ = symbolCount_;

  ModelCloner cloner(clone);
  for (const Value* constant : usedConstants())
    cloner.copyConstant(*constant);  // in the order that they are written in
  for (const auto& [hash, constant] : sharedConstants_) {
    const uint32_t id = clone.toClone.values[constant->id];
    if (id != IdMap::kNone) copy.sharedConstants_.emplace(hash, &copy.values_[id]);
  }
  cloner.copyFunctions(calledFunctions(*this, *graph));
  copy.graph = &cloner.copyGraph(*graph, nullptr);
  return clone;
}

}  // namespace onnxslim
