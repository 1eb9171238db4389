#include <algorithm>

#include "infer/inference.hpp"

namespace onnxslim {
namespace {

/// Erases what was derived for a graph, whose inputs are about to mean something else.
void forget(Graph& top) {
  forEachGraph(top, [](Graph& graph) {
    graph.assumptions = {};
    for (Value* input : graph.inputs) input->fact = {};
    for (const Node* node : graph.nodes()) {
      if (node->expansion != nullptr) forget(*node->expansion);
      for (Value* output : node->outputs) {
        if (output != nullptr) output->fact = {};
      }
    }
  });
}

/// Keeps the dims that mean the same in every iteration: those with no symbol from `firstLocal` on.
Fact invariantPart(Fact fact, uint32_t firstLocal) {
  fact.elements.reset();
  if (!fact.shape) return fact;
  for (Dim& dim : *fact.shape) {
    bool isLocal = false;
    dim.forEachSymbol([&](const AtomPtr& symbol) { isLocal |= symbol->id >= firstLocal; });
    if (isLocal) dim = Dim::unknown();
  }
  return fact;
}

/// Loosens `state` until it covers `next`. True if it had to.
bool widen(Fact& state, const Fact& next, const Prover& prover) {
  if (!state.shape) return false;
  if (!next.shape || next.shape->size() != state.shape->size()) {
    state.shape.reset();
    return true;
  }
  bool widened = false;
  for (size_t i = 0; i < next.shape->size(); ++i) {
    Dim& dim = (*state.shape)[i];
    if (!dim.isKnown() || prover.equal(dim, (*next.shape)[i])) continue;
    dim = Dim::unknown();
    widened = true;
  }
  return widened;
}

/// The results of all iterations along a new axis. With no iteration, a runtime makes up the other dims.
Fact stacked(Fact item, const Port& port, int64_t axis, const Dim& count, bool runs) {
  if (!item.isTensor() || !item.shape) return Fact::tensor(item.type);
  const auto index = normalizeAxis(axis, item.shape->size() + 1);
  if (!index || (!runs && (!port.declared.axes || port.declared.axes->size() != item.shape->size())))
    return Fact::tensor(item.type);
  if (!runs) std::ranges::fill(*item.shape, Dim::unknown());
  item.shape->insert(item.shape->begin() + static_cast<ptrdiff_t>(*index), count);
  return item;
}

Dim scalarElement(const Value* value) {
  const bool isKnown = value != nullptr && value->fact.elements && value->fact.elements->size() == 1;
  return isKnown ? value->fact.elements->front() : Dim::unknown();
}

Fact declaredFact(const Port& port) { return {port.declared.kind, port.declared.type}; }

}  // namespace

Inference::Facts Inference::inferNested(Node& node) {
  if (node.op == Op::Call) return inferCall(node);
  if (node.op == Op::If) return inferIf(node);
  Facts facts;
  if (node.op == Op::Loop) facts = inferLoop(node);
  if (node.op == Op::Scan) facts = inferScan(node);
  if (!facts.empty() || !hasPlainSubgraphs(node)) return facts;
  for (Graph* graph : node.subgraphs()) {
    for (size_t i = 0; i < graph->inputs.size(); ++i) graph->inputs[i]->fact = declaredFact(graph->inputPorts[i]);
    inferGraph(*graph);
  }
  return {};
}

Inference::Facts Inference::inferIf(Node& node) {
  const std::array branches{node.subgraph("else_branch"), node.subgraph("then_branch")};
  if (branches[0] == nullptr || branches[1] == nullptr) return {};
  for (Graph* branch : branches) inferGraph(*branch);
  if (std::ranges::any_of(branches,
                          [&](const Graph* branch) { return branch->outputs().size() != node.outputs.size(); }))
    return {};
  const auto taken = scalarElement(node.input(0)).constant();
  Facts facts;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value* no = branches[0]->outputs()[i];
    const Value* yes = branches[1]->outputs()[i];
    if (no == nullptr || yes == nullptr) return {};
    facts.push_back(taken ? (*taken != 0 ? yes : no)->fact
                          : eitherOf(yes->fact, Prover(*branches[1]), no->fact, Prover(*branches[0])));
  }
  return facts;
}

/// Guesses that the state keeps its shape, and loosens the guess until the body bears it out.
/// Returns facts for the final state, then for the body's other results.
Inference::Facts Inference::inferIteration(Graph& body, Facts inputs, size_t firstState, size_t firstResult,
                                           size_t stateCount) {
  constexpr int kMostGuesses = 3;
  constexpr int kDeepestGuess = 2;  // each level of nesting multiplies the work
  const size_t countBefore = assumptionCount_;
  const uint32_t firstLocal = model_.symbolCount();
  const auto states = std::span(inputs).subspan(firstState, stateCount);
  for (Fact& input : inputs) input.elements.reset();
  ++loopDepth_;
  for (int guess = loopDepth_ > kDeepestGuess ? kMostGuesses : 0;; ++guess) {
    forget(body);
    for (Fact& state : states) {
      if (guess == kMostGuesses) state.shape.reset();
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      body.inputs[i]->fact =
          inputs[i].kind != Fact::Kind::Unknown ? withSymbols(inputs[i]) : declaredFact(body.inputPorts[i]);
    }
    inferGraph(body);
    if (loopDepth_ <= kDeepestGuess && assumptionCount_ != countBefore) inferGraph(body);
    bool widened = false;
    for (size_t i = 0; i < stateCount; ++i)
      widened |= widen(states[i], body.outputs()[firstResult + i]->fact, Prover(body));
    if (!widened) break;
  }
  --loopDepth_;
  assumptionCount_ = countBefore;  // they are learnt anew each time, so they are no reason to go over the model again
  Facts facts(states.begin(), states.end());
  for (const Value* result : std::span(body.outputs()).subspan(firstResult + stateCount)) {
    facts.push_back(invariantPart(result->fact, firstLocal));
  }
  return facts;
}

Inference::Facts Inference::inferLoop(Node& node) {
  Graph* body = node.subgraph("body");
  if (body == nullptr || node.inputs().size() < 2 || body->inputs.size() != node.inputs().size()) return {};
  const size_t stateCount = node.inputs().size() - 2;
  if (body->outputs().size() <= stateCount || std::ranges::count(body->outputs(), nullptr) > 0) return {};
  // The runtime gives these two the rank that the body declares.
  Facts inputs{Fact::tensor(DataType::Int64), Fact::tensor(DataType::Bool)};
  if (const auto& axes = body->inputPorts[0].declared.axes; axes && axes->size() <= 1)
    inputs[0].shape = Shape(axes->size(), 1);
  for (size_t i = 2; i < node.inputs().size(); ++i) {
    const bool isPlain = node.input(i) != nullptr && body->inputPorts[i].declared.kind != Fact::Kind::Other;
    inputs.push_back(isPlain ? node.input(i)->fact : Fact());
  }
  Facts facts = inferIteration(*body, std::move(inputs), 2, 1, stateCount);

  const Dim limit = scalarElement(node.input(0));
  const bool starts = node.input(1) == nullptr || scalarElement(node.input(1)) == 1;
  const Value* goesOn = body->outputs()[0];
  while (const Node* identity = goesOn->producedBy(Op::Identity)) goesOn = identity->input(0);
  const bool runsOut = starts && (goesOn == body->inputs[1] || (goesOn->constant && scalarElement(goesOn) == 1));
  const Prover prover(*node.graph);
  const bool runs = starts && (node.input(0) == nullptr || prover.atLeast(limit, 1));
  for (size_t i = stateCount; i < facts.size(); ++i) {
    facts[i] = stacked(facts[i], body->outputPorts[i + 1], 0, runsOut ? prover.max(limit, 0) : Dim::unknown(), runs);
  }
  return facts;
}

Inference::Facts Inference::inferScan(Node& node) {
  Graph* body = node.subgraph("body");
  const int64_t scanned = node.intAttribute("num_scan_inputs", 0);
  if (body == nullptr || scanned < 1 || scanned > std::ssize(node.inputs()) ||
      body->inputs.size() != node.inputs().size())
    return {};
  const size_t stateCount = node.inputs().size() - static_cast<size_t>(scanned);
  const auto hasGap = [](const Values& values) { return std::ranges::count(values, nullptr) > 0; };
  if (body->outputs().size() < stateCount || hasGap(node.inputs()) || hasGap(body->outputs())) return {};
  const auto axisAt = [&](const char* attribute, size_t index) {
    const Ints axes = node.intsAttribute(attribute, {});
    return index - stateCount < axes.size() ? axes[index - stateCount] : 0;
  };
  Facts inputs;
  Dim length = Dim::unknown();
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    auto& shape = inputs.emplace_back(node.input(i)->fact).shape;
    if (i < stateCount || !shape) continue;
    const auto axis = normalizeAxis(axisAt("scan_input_axes", i), shape->size());
    if (!axis) return {};
    length = (*shape)[*axis];
    shape->erase(shape->begin() + static_cast<ptrdiff_t>(*axis));
  }
  Facts facts = inferIteration(*body, std::move(inputs), 0, 0, stateCount);
  const bool runs = Prover(*node.graph).atLeast(length, 1);
  for (size_t i = stateCount; i < facts.size(); ++i) {
    facts[i] = stacked(facts[i], body->outputPorts[i], axisAt("scan_output_axes", i), length, runs);
  }
  return facts;
}

Inference::Facts Inference::inferCall(Node& node) {
  constexpr int kDeepest = 16;
  constexpr size_t kMostNodes = 1'000'000;  // functions that each call the next twice expand exponentially
  if (callDepth_ >= kDeepest || (node.expansion == nullptr && model_.nodeCount() > kMostNodes)) return {};
  if (node.expansion == nullptr) node.expansion = &expandCall(model_, node);
  Graph& body = *node.expansion;
  for (size_t i = 0; i < body.inputs.size(); ++i)
    body.inputs[i]->fact = node.input(i) != nullptr ? node.input(i)->fact : Fact();
  ++callDepth_;
  inferGraph(body);
  --callDepth_;
  Facts facts;
  for (const Value* output : body.outputs()) facts.push_back(output != nullptr ? output->fact : Fact());
  return facts;
}

}  // namespace onnxslim
