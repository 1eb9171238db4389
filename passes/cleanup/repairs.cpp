#include "cleanup/repairs.hpp"

#include <algorithm>
#include <set>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "ir/walks.hpp"
#include "rewrite/shape_builder.hpp"
#include "target/detectors.hpp"
#include "target/oldest_runtime.hpp"

namespace onnxslim {
namespace {

bool holdsFaultyNode(Graph& graph, bool isInFunction) {
  return std::ranges::any_of(nodesBelow(graph), [&](const Node* node) {
    if (node->expansion != nullptr) return holdsFaultyNode(*node->expansion, true);
    const auto isEmptyConstant = [&](const Value* operand) {
      return operand != nullptr && computesWithNothing({*node, 0, *operand}) && isFoldable(*operand);
    };
    return isInFunction &&
           (expandsToNothing(*node) || misnamesAxis(*node) || std::ranges::any_of(node->inputs(), isEmptyConstant));
  });
}

/// An operator that the optimizer leaves alone stands in. Unless the node is an Add, its result is empty anyway.
Verdict useOtherArithmetic(Node& node, Patch& patch) {
  const DataType type = node.output()->type();
  const bool hasMax = hasIntegerMax(type, patch);
  if (!hasMax && !(isFloat(type) && patch.opset() >= 8)) return Verdict::noMatch();
  return replaceWith(node, patch.add(hasMax ? Op::Max : Op::Sum, node.inputs()), patch);
}

/// Whether all that reads a value broadcasts its axis of size 1 again. `back` is 1 for the last axis.
bool isBroadcastAgain(const Value& value, size_t back, int& fuel) {
  const Shape* shape = value.shape();
  if (shape == nullptr || shape->size() < back || --fuel < 0) return false;
  if ((*shape)[shape->size() - back] != 1) return true;
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    return isElementwise(use.node->op) && isBroadcastAgain(*use.node->output(), back, fuel);
  });
}

/// The broadcast in a norm hides an unreduced axis, until the runtime knows the result's shape and hands its buffer to
/// another tensor.
Verdict countAxesFromFront(Node& node, Patch& patch) {
  auto axes = constantListOperand(node, "axes", 1);
  const Shape* shape = node.input(0)->shape();
  if (!axes || shape == nullptr || node.intAttribute("keepdims", 1) == 0) return Verdict::noMatch();
  bool changes = false;
  for (int64_t& axis : *axes) {
    if (axis >= 0 || axis < -std::ssize(*shape)) continue;
    const int64_t fromFront = axis + std::ssize(*shape);
    int fuel = 32;
    if (patch.prover().atLeast((*shape)[static_cast<size_t>(fromFront)], 1) ||
        !isBroadcastAgain(*node.output(), static_cast<size_t>(-axis), fuel)) {
      continue;
    }
    axis = fromFront;
    changes = true;
  }
  if (!changes) return Verdict::noMatch();
  const Node& respelled = node.input(1) != nullptr ? patch.addLike(node, {node.input(0), patch.list(*axes)})
                                                   : patch.addLike(node, {node.input(0)}, {{"axes", *axes}});
  return replaceWith(node, respelled.output(), patch);
}

/// The runtime's optimizer takes a target apart only if its Concat lists the computed sizes one by one.
Verdict hideMisreadTarget(Node& node, Patch& patch) {
  const auto isPositive = [&](const Dim& size) { return patch.prover().atLeast(size, 1); };
  const Shape* shape = node.input(0)->shape();
  if (shape != nullptr && std::ranges::all_of(*shape, isPositive)) return Verdict::noMatch();
  patch.rewire(node, 1, patch.add(Op::Concat, {node.input(1)}, {{"axis", int64_t{0}}}));
  return Verdict::rewrite();
}

Verdict emptyAxesBeforeExpand(Node& expand, Patch& patch) {
  const Ints axes = emptiedAxes(expand);
  const Ints zeros(axes.size(), 0);
  patch.rewire(expand, 0, build::slice(patch, expand.input(0), zeros, zeros, axes));
  return Verdict::rewrite();
}

/// A Pad of zeros before the pool counts just as the pool's own padding should.
Verdict padBeforePool(Node& pool, Patch& patch) {
  Ints pads = pool.intsAttribute("pads", {});
  pads.insert(pads.begin() + std::ssize(pads) / 2, 2, 0);
  pads.insert(pads.begin(), 2, 0);
  Value* padded = patch.add(Op::Pad, {pool.input(0), patch.list(pads)});
  return replaceWith(pool, patch.addLike(pool, {padded}, {{"pads"}}).output(), patch);
}

/// The runtime's kernel and its inference agree on the smallest integer.
Verdict endBackwardSliceAtStart(Node& slice, Patch& patch) {
  auto ends = constantListOperand(slice, "ends", 2);
  const auto steps = constantListOperand(slice, "steps", 4);
  if (!ends || !steps || ends->size() != steps->size()) return Verdict::noMatch();
  const Ints given = *ends;
  for (size_t i = 0; i < given.size(); ++i) {
    if ((*steps)[i] < 0 && (given[i] == INT64_MAX || given[i] == INT32_MAX)) (*ends)[i] = -given[i] - 1;
  }
  if (*ends == given) return Verdict::noMatch();
  patch.rewire(slice, 2, patch.constant(Tensor::ofIntegers(slice.input(2)->type(), {std::ssize(given)}, *ends)));
  return Verdict::rewrite();
}

/// The layers share one Expand, as they shared the bias.
Verdict expandBias(Node& attention, const Fault& fault, Patch& patch) {
  const size_t index = inputWith(attention.op, Role::Addend).value();
  Value* bias = attention.input(index);
  Value* query = attention.input(0);
  const int64_t heads = attention.intAttribute("num_heads", 0);
  if (query == nullptr || !query->fact.hasRank(3) || !bias->fact.hasRank(4) || heads < 1) return Verdict::noMatch();
  const auto rewireIfWhole = [&](Value* expanded) {
    if (fault.strikes({attention, index, *expanded})) return Verdict::noMatch();
    patch.rewire(attention, index, expanded);
    return Verdict::rewrite();
  };
  const Prover& prover = patch.prover();
  const Shape whole{prover.broadcast(bias->shape()->front(), query->shape()->front()), heads, (*bias->shape())[2],
                    (*bias->shape())[3]};
  for (const auto& [reader, place] : bias->uses()) {
    const Shape* shape =
        reader->op == Op::Expand && reader->graph == attention.graph ? reader->output()->shape() : nullptr;
    if (shape != nullptr && prover.equal(*shape, whole)) return rewireIfWhole(reader->output());
  }
  ShapeBuilder builder(patch, prover);
  builder.offer(query);
  const bool hasBatch = prover.equal(whole[0], bias->shape()->front());
  Value* target =
      builder.list(hasBatch ? Shape{heads, 1, 1} : Shape{prover.resolve(query->shape()->front()), heads, 1, 1});
  return target != nullptr ? rewireIfWhole(patch.add(Op::Expand, {bias, target})) : Verdict::noMatch();
}

/// The runtime repeats no pair where there is one. Where a second pair would change values, it gets a Sum to stop at.
Verdict addInt8Pair(Node& carrier, Patch& patch) {
  constexpr double kWidestCode = 255;
  Value* scale = carrier.input(0)->producer->input(1);
  Value* zero = carrier.input(0)->producer->input(2);
  const DataType type = scale->type();
  const double step = scalarOf(scale).value();
  if ((type != DataType::Float && type != DataType::Float16) || carrier.input(0)->type() != type ||
      step < smallestNormal(DataType::Float) || step * kWidestCode > largestFinite(type)) {
    patch.rewire(carrier, 0, patch.add(Op::Sum, {carrier.input(0)}));
    return Verdict::rewrite();
  }
  const Node& copy = patch.addLike(carrier, carrier.inputs());
  if (carrier.output(1) != nullptr) patch.replace(carrier.output(1), copy.output(1));
  Value* codes = patch.add(Op::QuantizeLinear, {copy.output(), scale, zero});
  return replaceWith(carrier, patch.add(Op::DequantizeLinear, {codes, scale, zero}), patch);
}

Verdict repair(const Fault& fault, Node& node, Patch& patch) {
  switch (fault.remedy) {
    case Remedy::OtherArithmetic:
      return useOtherArithmetic(node, patch);
    case Remedy::HideTarget:
      return hideMisreadTarget(node, patch);
    case Remedy::SliceFirst:
      return emptyAxesBeforeExpand(node, patch);
    case Remedy::PadFirst:
      return padBeforePool(node, patch);
    case Remedy::CountFromFront:
      return countAxesFromFront(node, patch);
    case Remedy::EndAtStart:
      return endBackwardSliceAtStart(node, patch);
    case Remedy::ExpandBias:
      return expandBias(node, fault, patch);
    case Remedy::AddPair:
      return addInt8Pair(node, patch);
    case Remedy::RaiseIrVersion:  // the graph stays as it is, so there is no patch
      patch.model().irVersion = std::max(patch.model().irVersion, irVersionRefusedBefore(fault.fixedIn));
      return Verdict::noMatch();
    default:
      return Verdict::noMatch();
  }
}

/// Repairs those of the target's faults that `chooses` picks.
Rule repairing(std::string_view name, std::vector<Op> roots, std::function<bool(const Fault&)> chooses) {
  return required({name, std::move(roots), [chooses = std::move(chooses)](Node& node, Patch& patch) {
                     for (const Fault& fault : patch.target().faults) {
                       if (!chooses(fault) || patch.opset() < fault.fromOpset || !fault.strikesAt(node)) continue;
                       if (Verdict verdict = repair(fault, node, patch); verdict.rewrites) return verdict;
                       patch.clear();
                     }
                     return Verdict::noMatch();
                   }});
}

/// Whether the repair costs so much that it is left out if the original has the fault too.
bool isOnlyForNewFaults(Remedy remedy) { return remedy == Remedy::PadFirst || remedy == Remedy::RaiseIrVersion; }

}  // namespace

Rules repairFaults(Model& original) {
  const std::vector<Node*> nodes = nodesBelow(*original.graph);
  std::set<std::string_view> inherited;
  for (const Fault& fault : allFaults()) {
    const auto isStruck = [&](const Node* node) { return fault.strikesAt(*node); };
    if (isOnlyForNewFaults(fault.remedy) && std::ranges::any_of(nodes, isStruck)) inherited.insert(fault.name);
  }
  const auto isDue = [inherited](const Fault& fault) {
    return fault.remedy != Remedy::ExpandBias && !inherited.contains(fault.name);
  };
  return {endBackwardSlices(), separateMisreadNodes(original), repairing("avoid-runtime-fault", {}, isDue)};
}

Rule endBackwardSlices() {
  return repairing("end-backward-slice", {Op::Slice},
                   [](const Fault& fault) { return fault.remedy == Remedy::EndAtStart; });
}

Rule expandAttentionBiases() {
  return repairing("expand-attention-bias", {Op::MsAttention, Op::MsMultiHeadAttention},
                   [](const Fault& fault) { return fault.remedy == Remedy::ExpandBias; });
}

bool callsFaultyNode(Model& model) { return !model.functions.empty() && holdsFaultyNode(*model.graph, false); }

}  // namespace onnxslim
