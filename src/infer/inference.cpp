#include "infer/inference.hpp"

#include <algorithm>

#include "infer/bounds.hpp"
#include "proto/schema.hpp"

namespace onnxslim {
namespace {

/// Operators for which libonnx states dims that runtimes do not always produce.
bool hasDoubtfulDims(const Node& node) {
  constexpr std::array kTypes{"DFT", "STFT", "MaxUnpool", "MaxRoiPool", "Upsample", "Tile", "DeformConv"};
  return !node.domain.empty() || std::ranges::find(kTypes, node.type) != kTypes.end();
}

/// ONNX Runtime defines these in the default domain, where the standard has them later or never.
bool isEarlyNorm(const Node& node) {
  return node.domain.empty() && node.function == nullptr && node.input(1) != nullptr &&
         (node.type == "LayerNormalization" || node.type == "SimplifiedLayerNormalization");
}

bool sameDims(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b) return !a && !b;
  return std::ranges::equal(*a, *b,
                            [](const Dim& x, const Dim& y) { return x == y || (!x.isKnown() && !y.isKnown()); });
}

bool sameFact(const Fact& a, const Fact& b) {
  return a.kind == b.kind && a.type == b.type && sameDims(a.shape, b.shape) && sameDims(a.elements, b.elements);
}

/// Of two true statements about one number, the simpler.
Dim simplerOf(const Dim& fresh, const Dim& earlier, const Prover& prover) {
  if (fresh.isConstant() || !earlier.isKnown() || fresh == earlier) return prover.resolve(fresh);
  const Dim a = prover.resolve(fresh);
  const Dim b = prover.resolve(earlier);
  return a.isKnown() && weightOf(a) <= weightOf(b) ? a : b;
}

void completeElements(Fact& fact, const Fact& earlier, const Prover& prover) {
  if (!fact.elements) fact.elements = earlier.elements;
  if (!fact.elements) return;
  const auto dims = fact.staticDims();
  Shape& elements = *fact.elements;
  if (!dims || !tracksElements(fact.type) || elementCount(*dims) != std::ssize(elements) ||
      std::ssize(elements) > kMostTrackedElements) {
    return fact.elements.reset();
  }
  const bool comparable = earlier.elements && earlier.elements->size() == elements.size();
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = simplerOf(elements[i], comparable ? (*earlier.elements)[i] : Dim::unknown(), prover);
    // Sizes are taken to fit in 32 bits, but a number that is seen not to would wrap.
    const auto wraps = [](int64_t number) { return number != static_cast<int32_t>(number); };
    if (fact.type == DataType::Int32 && wraps(elements[i].offset())) elements[i] = Dim::unknown();
    if (std::ranges::any_of(elements[i].terms(), wraps, &Term::coefficient)) elements[i] = Dim::unknown();
  }
  if (!elements.empty() && std::ranges::none_of(elements, &Dim::isKnown)) fact.elements.reset();
}

}  // namespace

void completeFacts(Model& model) {
  if (model.facts != FactState::Complete) Inference(model).run();
}

void forgetFacts(Model& model) {
  forEachGraph(*model.graph, [](Graph& graph) {
    graph.assumptions = {};
    for (Value* input : graph.inputs) input->fact = {};
    for (Node* node : graph.sort()) {
      node->expansion = nullptr;
      for (Value* output : node->outputs) {
        if (output != nullptr) output->fact = {};
      }
    }
  });
  model.facts = FactState::None;
}

void Inference::run() {
  constexpr int kMostPasses = 4;
  ++runs_;
  Graph& graph = *model_.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (model_.facts == FactState::None) graph.inputs[i]->fact = factOfInput(graph.inputPorts[i]);
  }
  model_.facts = FactState::Complete;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const size_t before = assumptionCount_;
    for (Value* input : graph.inputs) {
      if (input->shape() != nullptr) input->fact.shape = Prover(graph).resolve(*input->shape());
    }
    inferGraph(graph);
    if (assumptionCount_ == before) break;
  }
}

/// Each dynamic axis is a symbol of its own, since runtimes let axes of one name differ.
Fact Inference::factOfInput(const Port& port) {
  const DeclaredType& declared = port.declared;
  Fact fact{declared.kind, declared.type};
  if (!declared.axes || !fact.isTensor()) return fact;
  fact.shape.emplace();
  for (const DeclaredType::Axis& axis : *declared.axes) {
    fact.shape->push_back(axis.size >= 0 ? axis.size : model_.newSymbol(isPlaceholder(axis.name) ? "" : axis.name));
  }
  return fact;
}

Fact Inference::withSymbols(Fact fact) {
  if (!fact.isTensor() || !fact.shape) return fact;
  for (Dim& dim : *fact.shape) {
    if (!dim.isKnown() || (dim.isConstant() && dim.offset() < 0)) dim = model_.newSymbol();
  }
  return fact;
}

void Inference::inferGraph(Graph& graph) {
  graph.assumptions.resolved = {};  // an outer graph may have learnt more
  graph.assumptions.lowest = {};
  const auto dimAt = [&](const InputAxis& axis) { return model_.graph->inputs[axis.input]->shape()->at(axis.axis); };
  for (const std::vector<InputAxis>& group : graph.equalAxes.groups()) {
    for (const InputAxis& axis : group)
      Learner(graph, &assumptionCount_).assumeEqual(dimAt(axis), dimAt(group.front()));
  }
  for (Node* node : graph.sort()) {
    const bool isNested = node->op == Op::Call || !node->subgraphs().empty();
    if (visitor_) visitor_(*node);
    adopt(*node, isNested ? inferNested(*node) : derive(*node, &assumptionCount_), &assumptionCount_);
    if (visitor_) visitor_(*node);
  }
}

bool Inference::update(Node& node) {
  return node.op != Op::Call && node.subgraphs().empty() &&
         adopt(node, derive(node, &assumptionCount_), &assumptionCount_);
}

void Inference::propose(Node& node) { adopt(node, derive(node, nullptr), nullptr); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): one of the steps of a run
Inference::Facts Inference::derive(Node& node, size_t* assumptionCount) {
  InferContext context{node, Learner(*node.graph, assumptionCount), Facts(std::max<size_t>(node.outputs.size(), 1))};
  if (node.op == Op::Foreign) {
    if (isEarlyNorm(node)) context.giveAs(context.type(1), context.fact(0).shape);
    return context.results;
  }
  if (inferElementwise(context) || inferLayout(context) || inferIndexing(context) || inferLayer(context) ||
      inferSequence(context) || inferMicrosoft(context)) {
    return std::move(context.results);
  }
  Facts facts = inferWithLibrary(node);
  for (size_t i = 0; i < facts.size() && hasDoubtfulDims(node); ++i) {
    facts[i].shape = facts[i].isTensor() ? undisputedShape(context, i) : std::nullopt;
  }
  return facts;
}

bool Inference::adopt(Node& node, Facts facts, size_t* assumptionCount) {
  facts.resize(node.outputs.size());
  Learner prover(*node.graph, assumptionCount);
  bool changed = false;
  for (size_t i = 0; i < facts.size(); ++i) {
    Value* value = node.outputs[i];
    if (value == nullptr) continue;
    Fact fact = complete(std::move(facts[i]), *value, prover);
    changed |= !sameFact(fact, value->fact);
    value->fact = std::move(fact);
  }
  return changed;
}

/// Joins a new fact with what was known of the value, and gives each dim that is still unknown a symbol.
Fact Inference::complete(Fact fact, const Value& value, Learner& prover) {
  const Fact& earlier = value.fact;
  if (fact.kind == Fact::Kind::Unknown) fact.kind = earlier.kind;
  if (fact.kind == Fact::Kind::Unknown && value.declaredType != DataType::Undefined) fact.kind = Fact::Kind::Tensor;
  if (fact.type == DataType::Undefined) fact.type = earlier.type;
  if (fact.type == DataType::Undefined && fact.isTensor()) fact.type = value.declaredType;
  if (!fact.shape) fact.shape = earlier.shape;
  if (!fact.shape) return fact;
  const bool comparable = earlier.shape && earlier.shape->size() == fact.shape->size();
  for (size_t i = 0; i < fact.shape->size(); ++i) {
    Dim& dim = (*fact.shape)[i];
    dim = unlessTooWide(dim);
    const Dim before = comparable ? (*earlier.shape)[i] : Dim::unknown();
    // A symbol that was made up for want of a formula is that formula from now on.
    const Atom* symbol = before.asAtom();
    if (fact.isTensor() && symbol != nullptr && symbol->kind == Atom::Kind::Symbol) prover.assumeEqual(dim, before);
    dim = simplerOf(dim, before, prover);
    if (fact.isTensor() && dim.asAtom() == nullptr) prover.assumeAtLeast(dim, 0);
  }
  fact = withSymbols(std::move(fact));
  completeElements(fact, earlier, prover);
  return fact;
}

}  // namespace onnxslim
