// A misfit is a node that fails whenever it is reached. In a branch or a loop body it is harmless as long as no run
// gets there, but a runtime that can see it refuses to load the model. Slimming makes more of a model visible.
#include <algorithm>
#include <unordered_map>

#include "fold/disputed.hpp"
#include "fold/evaluate.hpp"
#include "fold/fold.hpp"
#include "infer/foldable.hpp"
#include "ir/build.hpp"
#include "ir/walks.hpp"
#include "proto/schema.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim {
namespace {

using InputIndices = std::vector<size_t>;

/// A divisor that has not been folded here may still turn out to be zero when a runtime folds it.
bool dividesIntegersByZero(const Node& node) {
  if ((node.op != Op::Div && node.op != Op::Mod) || isFloat(node.input(1)->type())) return false;
  const Value& divisor = *node.input(1);
  if (!divisor.fact.staticDims()) return false;
  if (!divisor.constant) {
    return std::ranges::count(divisor.fact.elements.value_or(Shape()), Dim(0)) > 0 ||
           (!divisor.fact.constantElements() && isFoldable(divisor));
  }
  return !divisor.constant->allChunks(
      [](int64_t, std::span<const double> numbers) { return std::ranges::count(numbers, 0.0) == 0; });
}

/// A runtime folds such a node while it loads the model, and gives up if that fails.
bool failsOnItsConstants(Model& model, Node& node) {
  constexpr uint64_t kLargestTried = uint64_t{4} << 20U;
  if (!node.domain.empty() || node.inputs().empty() || isDequantize(node.op) || !isDeterministic(node)) return false;
  uint64_t bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && !input->constant) return false;
    if (input != nullptr) bytes += input->constant->byteSize();
  }
  for (const Value* output : node.outputs) {
    if (output != nullptr && !output->fact.isTensor()) return false;
    const auto dims = output != nullptr ? output->fact.staticDims() : std::nullopt;
    if (dims) bytes += std::min(storageBytes(output->type(), *dims).value_or(kLargestTried), kLargestTried);
  }
  if (bytes >= kLargestTried) return false;
  if (!whyDisputed(node).empty()) return false;  // it is not safe to try
  try {
    evaluateInRuntime(model, node, kLargestTried);
    return false;
  } catch (const RuntimeFailure&) {
    return true;
  }
}

/// The inputs that a runtime must not know of when it loads the model. Empty unless the node is a misfit.
InputIndices revealingInputs(Model& model, Node& node) {
  if (node.op == Op::Foreign || node.op == Op::Call || !node.subgraphs().empty()) return {};
  InputIndices tensors;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr && node.input(i)->fact.isTensor()) tensors.push_back(i);
  }
  InputIndices divisor = dividesIntegersByZero(node) ? InputIndices{1} : InputIndices();
  if (!isRejectedByLibrary(node, divisor)) {
    if (!divisor.empty() || tensors.empty()) return divisor;
    return failsOnItsConstants(model, node) ? InputIndices{tensors.front()} : InputIndices();
  }
  if (divisor.empty() && !tensors.empty() && !isRejectedByLibrary(node, std::span(tensors).first(1)))
    return {tensors.front()};
  return isRejectedByLibrary(node, tensors) ? InputIndices() : tensors;
}

/// Looks into subgraphs and called functions too.
bool holdsMisfit(Model& model, Graph& graph, bool mayBeSkipped) {
  return std::ranges::any_of(graph.sort(), [&](Node* node) {
    if (node->expansion != nullptr) return holdsMisfit(model, *node->expansion, mayBeSkipped);
    const auto holdsOne = [&](Graph* nested) {
      return holdsMisfit(model, *nested, mayBeSkipped || node->op == Op::If || node->op == Op::Loop);
    };
    return std::ranges::any_of(node->subgraphs(), holdsOne) || (mayBeSkipped && !revealingInputs(model, *node).empty());
  });
}

/// The nearest condition that decides whether the graph runs and is known only at run time. Null if there is none.
Value* conditionAround(const Graph& inner) {
  for (const Graph* graph = &inner; graph->owner != nullptr; graph = graph->parent()) {
    const Node& owner = *graph->owner;
    if (owner.op == Op::Loop && graph->inputs.size() >= 2) return graph->inputs[1];
    if (owner.op == Op::If && !owner.input(0)->fact.constantElements()) return owner.input(0);
  }
  return nullptr;
}

/// Passes values through a Reshape that changes nothing, but whose target is known only at run time.
class Concealer {
 public:
  Concealer(Patch& patch, Value* condition) : patch_(patch), condition_(condition) {}

  Value* conceal(Value* value) {
    Value*& concealed = concealed_[value];
    if (concealed == nullptr) concealed = patch_.add(Op::Reshape, {value, targetFor(value)});
    return concealed;
  }

 private:
  /// The value's shape once, or for a scalar something else no times.
  Value* targetFor(Value* value) {
    Value* unshared = nullptr;
    Value*& target = value->shape() != nullptr ? targets_[patch_.prover().resolve(*value->shape())] : unshared;
    if (target != nullptr) return target;
    const auto dims = value->fact.staticDims();
    if (dims && dims->empty()) return target = patch_.add(Op::Tile, {patch_.list({1}), compareCondition(Op::Xor)});
    Value* shape = dims ? patch_.list(*dims) : patch_.add(Op::Shape, {value});
    return target = patch_.add(Op::Tile, {shape, compareCondition(Op::Equal)});
  }

  /// The condition compared with itself, as a list of one number: 1 for Equal and 0 for Xor.
  Value* compareCondition(Op op) {
    if (!condition_->fact.hasRank(1)) condition_ = build::reshape(patch_, condition_, {1});
    Value*& number = numbers_[op];
    if (number == nullptr) number = build::cast(patch_, patch_.add(op, {condition_, condition_}), DataType::Int64);
    return number;
  }

  Patch& patch_;
  Value* condition_;
  std::unordered_map<Op, Value*> numbers_;
  std::unordered_map<Shape, Value*, DimHash> targets_;
  std::unordered_map<const Value*, Value*> concealed_;
};

/// Up to opset 10, ONNX takes both branches of an If to give one shape. It rejects the model if it sees two, and
/// otherwise applies what it sees in one branch to the other.
bool clashesWithOtherBranch(const Graph& graph, size_t output) {
  const Node& owner = *graph.owner;
  if (owner.op != Op::If || owner.version >= 11) return false;
  const bool isFirst = owner.subgraph("then_branch") == &graph;
  const Values& others = owner.subgraph(isFirst ? "else_branch" : "then_branch")->outputs();
  const Shape* own = graph.outputs()[output]->shape();
  if (own == nullptr || output >= others.size()) return false;
  const Shape* other = others[output]->shape();
  const auto looksAlike = [](const Dim& a, const Dim& b) { return a.constant() == b.constant(); };
  return other == nullptr || !std::ranges::equal(*own, *other, looksAlike);
}

bool hasClashingBranches(const Node& node) {
  for (const Graph* branch : node.subgraphs()) {
    for (size_t i = 0; i < branch->outputs().size(); ++i) {
      if (clashesWithOtherBranch(*branch, i)) return true;
    }
  }
  return false;
}

/// Looks into subgraphs and called functions too.
bool holdsClashingBranches(Graph& graph) {
  return std::ranges::any_of(nodesBelow(graph), [](const Node* node) {
    return node->expansion != nullptr ? holdsClashingBranches(*node->expansion) : hasClashingBranches(*node);
  });
}

Verdict concealInGraph(Graph& graph, Patch& patch) {
  Value* condition = conditionAround(graph);
  if (condition == nullptr) return Verdict::noMatch();
  Concealer concealer(patch, condition);
  for (Node* node : graph.sort()) {
    for (const size_t index : revealingInputs(patch.model(), *node))
      patch.rewire(*node, index, concealer.conceal(node->input(index)));
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    if (clashesWithOtherBranch(graph, i)) patch.rewire(*graph.sink, i, concealer.conceal(graph.outputs()[i]));
  }
  return patch.nodes().empty() ? Verdict::noMatch() : Verdict::rewrite();
}

/// What a runtime would fold the value to. It must be foldable. Null if that fails.
Value* foldedCopyOf(Value* value, Patch& patch, std::unordered_map<Value*, Value*>& folded) {
  constexpr uint64_t kMemoryLimit = uint64_t{4} << 20U;
  if (value == nullptr || value->constant) return value;
  if (const auto known = folded.find(value); known != folded.end()) return known->second;
  const auto numbers = value->fact.constantElements();
  if (const auto dims = value->fact.staticDims(); numbers && dims)
    return patch.constant(Tensor::ofIntegers(value->type(), *dims, *numbers));
  const Node* node = value->producer;
  if (node == nullptr || !node->subgraphs().empty()) return nullptr;
  Values inputs;
  for (Value* input : node->inputs()) {
    inputs.push_back(foldedCopyOf(input, patch, folded));
    if (input != nullptr && inputs.back() == nullptr) return folded[value] = nullptr;
  }
  Node& copy = patch.addLike(*node, inputs);
  if (!whyDisputed(copy).empty()) return folded[value] = nullptr;
  try {
    const auto index = static_cast<size_t>(std::ranges::find(node->outputs, value) - node->outputs.begin());
    const std::optional<Tensor> result = evaluateInRuntime(patch.model(), copy, kMemoryLimit).at(index);
    return folded[value] = result ? patch.constant(*result) : nullptr;
  } catch (const RuntimeFailure&) {
    return folded[value] = nullptr;
  }
}

/// Nothing can be concealed behind a condition that the runtime folds. One is left only where folding is skipped.
Verdict foldConditionOfMisfit(Node& node, Patch& patch) {
  const auto holdsOne = [&](Graph* branch) { return holdsMisfit(patch.model(), *branch, true); };
  if (!isFoldable(*node.input(0)) || std::ranges::none_of(node.subgraphs(), holdsOne)) return Verdict::noMatch();
  std::unordered_map<Value*, Value*> folded;
  Value* condition = foldedCopyOf(node.input(0), patch, folded);
  if (condition == nullptr) return Verdict::noMatch();
  patch.rewire(node, 0, condition);
  return Verdict::rewrite();
}

/// An If with a known condition is left only where the user has skipped its rule. The runtime inlines such an If
/// itself, and may crash if it then inlines another one that stood inside.
Verdict dropUntakenMisfit(Node& node, Patch& patch) {
  const auto condition = node.input(0)->fact.constantElements();
  if (!condition) return node.input(0)->constant ? Verdict::noMatch() : foldConditionOfMisfit(node, patch);
  if (condition->size() != 1) return Verdict::noMatch();
  Graph& taken = *node.subgraph(condition->front() != 0 ? "then_branch" : "else_branch");
  Graph& untaken = *node.subgraph(condition->front() != 0 ? "else_branch" : "then_branch");
  const bool stopsLoading = std::ranges::count(taken.sort(), Op::If, &Node::op) > 0 ||
                            holdsMisfit(patch.model(), untaken, true) || hasClashingBranches(node);
  return stopsLoading ? inlineConstantIf().apply(node, patch) : Verdict::noMatch();
}

}  // namespace

Rule concealMisfits() {
  return required({"conceal-misfit", {Op::If, Op::Return}, [](Node& node, Patch& patch) {
                     return node.op == Op::If ? dropUntakenMisfit(node, patch) : concealInGraph(*node.graph, patch);
                   }});
}

bool callsMisfit(Model& model) {
  return !model.functions.empty() && std::ranges::any_of(nodesBelow(*model.graph), [&](const Node* node) {
    return node->expansion != nullptr && (holdsMisfit(model, *node->expansion, node->graph != model.graph) ||
                                          holdsClashingBranches(*node->expansion));
  });
}

}  // namespace onnxslim
