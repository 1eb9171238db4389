#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "infer/operands.hpp"
#include "ir/node_builder.hpp"
#include "onnxslim/error.hpp"
#include "proto/stamps.hpp"
#include "transforms/lossy/front_end.hpp"
#include "transforms/opset/kernels.hpp"
#include "transforms/precision/hazards.hpp"

namespace onnxslim::precision {
namespace {

bool isOneOf(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool isSingle(const Value* value) { return value != nullptr && value->type() == DataType::Float; }

bool isWideInteger(DataType type) { return isInteger(type) && bitsOf(type) >= 32; }

bool isSquare(const Node& node) {
  return (node.op == Op::Pow && scalarOf(node.input(1)) == 2) || (node.op == Op::Mul && node.input(0) == node.input(1));
}

bool averages(const Use& use) {
  return isOneOf(use.node->op, {Op::ReduceMean, Op::ReduceSum, Op::GlobalAveragePool, Op::AveragePool});
}

bool sumsDynamicAxis(const Node& node) {
  if (node.op != Op::ReduceSum && node.op != Op::ReduceL1) return false;
  const auto axes = reducedAxes(node);
  const Shape* shape = node.input(0)->shape();
  return !axes || shape == nullptr || std::ranges::any_of(*axes, [&](size_t i) { return !(*shape)[i].isConstant(); });
}

/// As the epsilon in `x / Max(length, 1e-12)`.
bool guardsAgainstZero(const Node& node) {
  return isOneOf(node.op, {Op::Add, Op::Max, Op::Clip, Op::Where}) &&
         std::ranges::any_of(node.inputs(), [](const Value* input) {
           const double size = isSingle(input) ? std::abs(uniformOf(input).value_or(0)) : 0;
           return size > 0 && size < smallestNormal(DataType::Float16);
         });
}

/// What fp16 cannot be trusted with in the node's result, or nothing.
std::string traitOf(const Node& node, const Ranges& ranges) {
  const Value& result = *node.output();
  const bool sumsSquares = isOneOf(node.op, {Op::ReduceL2, Op::ReduceSumSquare, Op::LpNormalization});
  if (sumsSquares || (isSquare(node) && std::ranges::any_of(result.uses(), averages))) return "is inside a norm";
  if (guardsAgainstZero(node)) return "holds an epsilon that is too small for fp16";
  if (node.op == Op::CumSum || sumsDynamicAxis(node)) return "is a sum that grows with the input's size";
  if (node.op == Op::Cast && isInteger(node.input(0)->type()) && node.input(0)->fact.elements) {
    return "is a size, which fp16 would round";
  }
  const bool mayGrow = isOneOf(node.op, {Op::Exp, Op::Pow, Op::ReduceProd, Op::ReduceSum, Op::Sinh, Op::Cosh});
  return mayGrow && !ranges.of(result) ? "may be huge, and was not measured" : "";
}

/// A statistic stays fp32 through roots, reciprocals and the like, until it meets ordinary data.
void keepStatistics(Sites& sites, const Ranges& ranges) {
  std::unordered_map<const Value*, std::string> traits;
  for (const Value* value : sites.values()) {
    const Node* node = value->producer;
    if (node == nullptr || node->output() != value || node->op == Op::Foreign) continue;
    const std::string* inherited = nullptr;
    const bool readsNoData = std::ranges::all_of(node->inputs(), [&](const Value* input) {
      const auto found = traits.find(input);
      if (found != traits.end()) inherited = &found->second;
      return !isSingle(input) || input->constant || found != traits.end();
    });
    const bool goesOn = movesOrCasts(*node) || averages({value->producer, 0}) ||
                        isOneOf(node->op, {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Max, Op::Clip, Op::Sqrt, Op::Pow,
                                           Op::Reciprocal, Op::Neg});
    std::string trait = inherited != nullptr && readsNoData && goesOn ? *inherited : traitOf(*node, ranges);
    if (trait.empty()) continue;
    keepValue(sites, *value, trait);
    traits.emplace(value, std::move(trait));
  }
}

/// The values that come from positions and sizes alone.
std::unordered_set<const Value*> findCounts(const Sites& sites) {
  std::unordered_set<const Value*> counts;
  for (const Value* value : sites.values()) {
    const Node* node = value->producer;
    if (node == nullptr || isOneOf(node->op, {Op::Sin, Op::Cos}) || !node->subgraphs().empty()) continue;
    const auto isCount = [&](const Value* input) { return counts.contains(input); };
    const auto isNoData = [&](const Value* input) {
      return !isSingle(input) || isCount(input) || (input->constant && input->constant->count() <= 4096);
    };
    if (node->op == Op::Range || (node->op == Op::Cast && isWideInteger(node->input(0)->type())) ||
        (std::ranges::any_of(node->inputs(), isCount) && std::ranges::all_of(node->inputs(), isNoData))) {
      counts.insert(value);
    }
  }
  return counts;
}

/// The values that are little more than the model's inputs and tables, which may hold ids as floats.
std::unordered_set<const Value*> findRawValues(const Sites& sites) {
  std::unordered_set<const Value*> raw;
  const auto isRaw = [&](const Value* input) { return !isSingle(input) || input->constant || raw.contains(input); };
  for (const Value* value : sites.values()) {
    const Node* node = value->producer;
    const bool staysWhole = node == nullptr || movesOrCasts(*node) ||
                            isOneOf(node->op, {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod, Op::Min, Op::Max, Op::Clip,
                                               Op::Abs, Op::Neg, Op::Floor, Op::Ceil, Op::Round, Op::Range});
    if (staysWhole && (node == nullptr || std::ranges::all_of(node->inputs(), isRaw))) raw.insert(value);
  }
  return raw;
}

bool takesIndex(const Use& use) {
  const Node& node = *use.node;
  if (node.type == "OneHot") return use.index < 2;
  return node.op == Op::Cast && node.output() != nullptr && isWideInteger(node.output()->type());
}

bool takesAngle(const Use& use) { return isOneOf(use.node->op, {Op::Sin, Op::Cos, Op::Tan}); }

bool needsExactCount(const Use& use, const Sites& sites, const Ranges& ranges) {
  const Node& node = *use.node;
  if (node.op == Op::Return && ranges.of(*node.input(use.index)) > kLargestCount / kHeadroom) return true;
  if (node.op == Op::Equal) {  // a test for 0, or for a mask's fill, comes out the same
    const Value& other = *node.input(1 - use.index);
    const double peak = ranges.of(other).value_or(0);
    return !other.constant || (peak >= kLargestCount && peak <= kLargestHalf);
  }
  if (node.op == Op::Cast) return node.output() != nullptr && isInteger(node.output()->type());
  return sites.ofRead(use) == Sites::kFixed || takesIndex(use) || takesAngle(use) ||
         isOneOf(node.op, {Op::Floor, Op::Ceil, Op::Round, Op::Mod, Op::Range, Op::Less, Op::LessOrEqual, Op::Greater,
                           Op::GreaterOrEqual});
}

/// Keeps each value that a reader `needsExact`, and the inputs of its producer for as long as `goesBack` holds.
void keepUpstream(Sites& sites, const std::string& trait,
                  const std::function<bool(const Value&, const Use&)>& needsExact,
                  const std::function<bool(const Node&)>& goesBack) {
  std::unordered_set<const Value*> needed;
  for (const Value* value : std::views::reverse(sites.values())) {
    const auto needsIt = [&](const Use& use) { return needsExact(*value, use); };
    if (!needed.contains(value) && std::ranges::none_of(value->uses(), needsIt)) continue;
    keepValue(sites, *value, trait);
    if (value->producer == nullptr || !goesBack(*value->producer)) continue;
    needed.insert(value->producer->inputs().begin(), value->producer->inputs().end());
  }
}

bool always(const Node& /*node*/) { return true; }

void keepCounts(Sites& sites, const Ranges& ranges) {
  const std::unordered_set<const Value*> counts = findCounts(sites);
  const auto needsExact = [&](const Value& value, const Use& use) {
    return counts.contains(&value) && needsExactCount(use, sites, ranges);
  };
  keepUpstream(sites, "comes from positions or sizes, which fp16 would round", needsExact, always);
}

void keepIndices(Sites& sites) {
  const std::unordered_set<const Value*> raw = findRawValues(sites);
  const auto needsExact = [&](const Value& value, const Use& use) { return raw.contains(&value) && takesIndex(use); };
  keepUpstream(sites, "becomes an integer, which fp16 would round", needsExact, always);
}

void keepAngles(Sites& sites, const Ranges& ranges) {
  constexpr double kLargestAngle = 32;  // fp16 is off by up to 0.008 below it
  const auto needsExact = [&](const Value& value, const Use& use) {
    return takesAngle(use) && ranges.of(value) > kLargestAngle;
  };
  keepUpstream(sites, "is a large angle", needsExact, movesOrCasts);
}

void keepLogSpectra(Model& model, Sites& sites) {
  const std::unordered_set<const Node*> nodes = nodesOfLogSpectra(model);
  for (const Value* value : sites.values()) {
    const auto isInSpectrum = [&](const Use& use) { return nodes.contains(use.node); };
    const bool isEntry = value->producer == nullptr || nodes.contains(value->producer);
    if (isEntry && std::ranges::any_of(value->uses(), isInSpectrum))
      keepValue(sites, *value, "goes into the logarithm of a spectrum");
  }
}

bool isQuantized(const Site& site) {
  const auto isDequantized = [](const Value* input) {
    return input != nullptr && input->producer != nullptr && isDequantize(input->producer->op);
  };
  return isQuantize(site.node->op) || isDequantize(site.node->op) ||
         std::ranges::any_of(site.node->inputs(), isDequantized);
}

bool hasHugeAttribute(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    const auto* number = std::get_if<float>(&attribute.content);
    return number != nullptr && std::isfinite(*number) && std::abs(*number) > kLargestHalf;
  });
}

/// Whether ONNX Runtime, in which the check runs, loads the node as it is, but not as `half`.
bool losesKernel(const Node& node, const Node& half, int opset, Kernels& kernels) {
  try {
    return node.domain.empty() && node.op != Op::Foreign && !kernels.has(half, opset) && kernels.has(node, opset);
  } catch (const Error&) {
    return false;  // there is no runtime to ask
  }
}

void keepIfIllegalInHalf(Site& site, Model& model, Kernels& kernels, const Profile& target) {
  const Node& node = *site.node;
  Model scratch;
  Values inputs = node.inputs();
  for (const Use& read : site.reads) {
    const Fact& single = node.input(read.index)->fact;
    inputs[read.index] = &scratch.newValue();
    inputs[read.index]->fact = {single.kind, DataType::Float16, single.shape};
  }
  Node& half = NodeBuilder(scratch).draftLike(node, std::move(inputs), node.attributes);
  half.outputs = node.outputs;
  if (const auto objection = target.objectionTo(half); objection && !target.objectionTo(node)) {
    site.keep("the target cannot run it in fp16: " + (objection->isLack() ? "it has no " : std::string()) +
              objection->text);
  } else if (losesKernel(node, half, std::min(model.opset(), kNewestRuntimeOpset), kernels)) {
    site.keep("ONNX Runtime cannot run it in fp16");
  }
}

void keepOperator(Site& site, Model& model, Kernels& kernels, const Profile& target) {
  const Node& node = *site.node;
  // ONNX Runtime loads these with an fp16 result, and then fails to run them.
  constexpr std::array kGenerators{"EyeLike", "MelWeightMatrix"};
  if (isRandom(node.op) || std::ranges::count(kGenerators, node.type) > 0) {
    site.keep("runtimes generate its numbers only in fp32");
  }
  if (isQuantized(site)) site.keep("it is part of a quantized operator");
  if (hasHugeAttribute(node)) site.keep("one of its attributes is too large for fp16");
  if (site.obstacle.empty() && !site.reads.empty()) keepIfIllegalInHalf(site, model, kernels, target);
}

}  // namespace

void keepByRule(Model& model, Sites& sites, const Ranges& ranges, const Profile& target) {
  Kernels kernels;
  for (Site& site : sites.all()) {
    if (site.kind == Site::Kind::Operator) keepOperator(site, model, kernels, target);
  }
  keepCounts(sites, ranges);
  keepIndices(sites);
  keepAngles(sites, ranges);
  keepStatistics(sites, ranges);
  keepPositions(sites);
  keepLogSpectra(model, sites);
}

}  // namespace onnxslim::precision
