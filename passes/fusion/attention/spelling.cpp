#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>

#include "fusion/attention/block.hpp"
#include "infer/einsum.hpp"
#include "infer/lanes.hpp"
#include "infer/operands.hpp"
#include "ir/attention_window.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim::attention {
namespace {

using Kind = Step::Kind;

Ints inOrder(size_t rank, bool swapsLastTwo = false) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  if (swapsLastTwo) std::swap(permutation[rank - 1], permutation[rank - 2]);
  return permutation;
}

size_t rankOf(const Value* value) { return value->shape() != nullptr ? value->shape()->size() : 0; }

/// The labels of an Einsum's two operands and its result. Empty unless it may be a product of stacked matrices.
std::vector<std::string> labelsOf(const Node& node) {
  const auto equation = node.op == Op::Einsum && node.inputs().size() == 2 ? equationOf(node) : std::nullopt;
  if (!equation || equation->repeatsLabel()) return {};
  const auto& [operands, result] = *equation;
  if (result.size() < 3 || operands[0].size() != result.size() || operands[1].size() != result.size()) return {};
  return {operands[0], operands[1], result};
}

std::optional<Ints> permutationBetween(const std::string& from, const std::string& to) {
  if (!std::ranges::is_permutation(from, to)) return std::nullopt;
  Ints permutation;
  for (const char label : to) permutation.push_back(static_cast<int64_t>(from.find(label)));
  return permutation;
}

char labelOnlyIn(const std::string& term, const std::string& other) {
  const size_t place = term.find_first_not_of(other);
  return place != std::string::npos ? term[place] : '?';
}

bool readScoreProduct(const Node& node, Spelling& spelling) {
  if (node.op == Op::MatMul) {
    if (rankOf(node.input(0)) < 3 || rankOf(node.input(1)) < 3) return false;
    spelling.query = {node.input(0), inOrder(rankOf(node.input(0)))};
    spelling.key = {node.input(1), inOrder(rankOf(node.input(1)), true)};
    return true;
  }
  const auto labels = labelsOf(node);
  if (labels.empty()) return false;
  const std::string& scores = labels[2];
  const size_t keySide = labels[0].find(scores.back()) != std::string::npos ? 0 : 1;
  const std::string batch = scores.substr(0, scores.size() - 2);
  const char summed = labelOnlyIn(labels[0], scores);
  const auto query = permutationBetween(labels[1 - keySide], batch + scores[batch.size()] + summed);
  const auto key = permutationBetween(labels[keySide], batch + scores.back() + summed);
  if (!query || !key) return false;
  spelling.query = {node.input(1 - keySide), *query};
  spelling.key = {node.input(keySide), *key};
  return true;
}

/// `values^T * weights^T`, which is the context transposed.
bool readTransposedContext(const Node& transpose, Spelling& spelling) {
  const Node* product = transpose.output()->onlyUser();
  if (product == nullptr || product->op != Op::MatMul || product->graph != transpose.graph ||
      product->input(0) == transpose.output() || rankOf(product->input(0)) < 3 || rankOf(product->output()) < 3 ||
      permutationOf(transpose) != inOrder(rankOf(transpose.input(0)), true)) {
    return false;
  }
  spelling.value = {product->input(0), inOrder(rankOf(product->input(0)), true)};
  spelling.context = product->output();
  spelling.contextPermutation = inOrder(rankOf(product->output()), true);
  return true;
}

bool readContextProduct(const Node& node, size_t side, Spelling& spelling) {
  if (node.op == Op::Transpose) return readTransposedContext(node, spelling);
  spelling.context = node.output();
  if (node.op == Op::MatMul) {
    if (side != 0 || rankOf(node.input(1)) < 3 || rankOf(node.output()) < 3) return false;
    spelling.value = {node.input(1), inOrder(rankOf(node.input(1)))};
    spelling.contextPermutation = inOrder(rankOf(node.output()));
    return true;
  }
  const auto labels = labelsOf(node);
  if (labels.empty() || rankOf(node.output()) != labels[2].size()) return false;
  const std::string& weights = labels[side];
  const std::string batch = weights.substr(0, weights.size() - 2);
  const char size = labelOnlyIn(labels[1 - side], weights);
  const auto value = permutationBetween(labels[1 - side], batch + weights.back() + size);
  const auto context = permutationBetween(batch + weights[batch.size()] + size, labels[2]);
  if (!value || !context) return false;
  spelling.value = {node.input(1 - side), *value};
  spelling.contextPermutation = *context;
  return true;
}

bool changesFloatWidth(const Node& node) {
  const auto isHalfOrSingle = [](const Value* value) {
    return value->type() == DataType::Float || value->type() == DataType::Float16;
  };
  return node.op == Op::Cast && isHalfOrSingle(node.input(0)) && isHalfOrSingle(node.output());
}

bool traceScores(Value* scores, Spelling& spelling, int& fuel) {
  Node* node = scores->producer;
  if (node == nullptr || rankOf(scores) < 3 || --fuel < 0) return false;
  Node* swapped = node->op == Op::Transpose && permutationOf(*node) == inOrder(rankOf(scores), true)
                      ? node->input(0)->producer
                      : nullptr;
  bool found = readScoreProduct(swapped != nullptr ? *swapped : *node, spelling);
  if (found && swapped != nullptr) {
    std::swap(spelling.query, spelling.key);
    spelling.nodes.push_back(swapped);
  }
  for (auto [input, step] : waysThrough(*node)) {
    if (found || !traceScores(input, spelling, fuel)) continue;
    found = true;
    if (step) spelling.steps.emplace_back(*step).frame = *scores->shape();
  }
  if (!found) return false;
  spelling.frames.push_back(*scores->shape());
  spelling.nodes.push_back(node);
  return true;
}

/// The Where that replaces NaN among the weights by 0.
Node* nanGuardOf(Value* weights) {
  static const Capture x;
  static const Pattern kGuard = Where(IsNaN(x), 0, x);
  for (const Use& use : weights->uses()) {
    const auto found = use.index == 2 ? kGuard.match(use.node->output()) : std::nullopt;
    if (found) return use.node;
  }
  return nullptr;
}

bool traceWeights(Value* weights, Spelling& spelling) {
  constexpr int kLongest = 6;
  for (int step = 0; step < kLongest && rankOf(weights) >= 3; ++step) {
    spelling.frames.push_back(*weights->shape());
    Node* next = nanGuardOf(weights);
    spelling.zeroesNan |= next != nullptr;
    for (const auto& [reader, index] : next == nullptr ? weights->uses() : std::vector<Use>()) {
      if (reader->graph == weights->graph && readContextProduct(*reader, index, spelling)) return true;
      if (index == 0 && (changesFloatWidth(*reader) || onlyReshapes(reader->op))) next = reader;
    }
    if (next == nullptr) return false;
    spelling.nodes.push_back(next);
    weights = next->output();
  }
  return false;
}

/// A Where is the same as an added bias only if no score is large enough to change the sum.
bool fillsAbsorb(const std::vector<Step>& steps) {
  constexpr double kAbsorbing = -1e30;
  double later = 1;
  for (const Step& step : std::views::reverse(steps)) {
    later *= step.factor;
    if (step.condition == nullptr) continue;
    const double fill = scalarOf(step.term).value_or(0);
    if (!(fill <= kAbsorbing && fill * later <= kAbsorbing)) return false;
  }
  return true;
}

/// A Softmax gives the same after each row's largest number is subtracted.
Value* withoutShiftByMaximum(Value* scores, Spelling& spelling) {
  Node* difference = scores->producedBy(Op::Sub);
  Node* maximum = difference != nullptr ? difference->input(1)->producedBy(Op::ReduceMax) : nullptr;
  if (maximum == nullptr || maximum->input(0) != difference->input(0) || maximum->intAttribute("keepdims", 1) == 0 ||
      reducedAxes(*maximum) != std::vector{rankOf(scores) - 1}) {
    return scores;
  }
  spelling.nodes.insert(spelling.nodes.end(), {difference, maximum});
  return difference->input(0);
}

/// Reads a last column of one constant for each head, which is cut off again after the Softmax.
void readSinks(Value*& scores, Value*& weights, Spelling& spelling) {
  Node* join = scores->producedBy(Op::Concat);
  Node* cut = weights->onlyUser();
  if (join == nullptr || join->inputs().size() != 2 || !scores->fact.hasRank(4) || axisOf(*join, 0) != 3) return;
  const auto slices =
      cut != nullptr && cut->op == Op::Slice && cut->input(0) == weights ? slicedAxes(*cut) : std::nullopt;
  if (!slices || slices->size() != 1) return;
  const auto& [axis, start, end, step] = slices->front();
  const Value* column = join->input(1);
  if (axis != 3 || start != 0 || end != -1 || step != 1 || !column->fact.hasRank(4) || column->shape()->back() != 1)
    return;
  if (const Node* expand = column->producedBy(Op::Expand)) column = expand->input(0);
  if (!column->constant || column->constant->rank() < 3) return;
  const Tensor& sinks = *column->constant;
  if ((*scores->shape())[1] != sinks.count() || sinks.dims()[sinks.rank() - 3] != sinks.count()) return;
  spelling.sinks = sinks.reshaped({sinks.count()});
  spelling.nodes.insert(spelling.nodes.end(), {join, cut});
  scores = join->input(0);
  weights = cut->output();
}

/// The fused operators cap the bare scores, and only once.
bool capsFirst(const std::vector<Step>& steps) {
  const auto firstOther = std::ranges::find_if(steps, [](const Step& step) { return step.kind != Kind::Scale; });
  return firstOther == steps.end() || std::ranges::count(firstOther + 1, steps.end(), Kind::Tanh, &Step::kind) == 0;
}

}  // namespace

std::vector<std::pair<Value*, std::optional<Step>>> waysThrough(const Node& node) {
  if (const auto scaled = asScaled(node)) return {{scaled->value, Step{Kind::Scale, scaled->factor}}};
  Value* first = node.input(0);
  Value* second = node.input(1);
  if (onlyReshapes(node.op) || changesFloatWidth(node)) return {{first, std::nullopt}};
  if (node.op == Op::Tanh) return {{first, Step{Kind::Tanh}}};
  if (node.op == Op::Add) return {{first, Step{Kind::Add, 1, second}}, {second, Step{Kind::Add, 1, first}}};
  if (node.op == Op::Sub) return {{first, Step{Kind::Subtract, 1, second}}};
  if (node.op != Op::Where) return {};
  return {{second, Step{Kind::FillWhereFalse, 1, node.input(2), first}},
          {node.input(2), Step{Kind::FillWhereTrue, 1, second, first}}};
}

std::variant<Spelling, Verdict> spellingAt(Node& softmax) {
  Spelling spelling;
  Value* scores = withoutShiftByMaximum(softmax.input(0), spelling);
  Value* weights = softmax.output();
  readSinks(scores, weights, spelling);
  int fuel = 24;
  if (!traceScores(scores, spelling, fuel) || !traceWeights(weights, spelling)) return obstacleAround(softmax);
  if (spelling.key.value->constant || spelling.value.value->constant) return obstacleAround(softmax);
  if (!capsFirst(spelling.steps)) return Verdict::decline("a Tanh caps the scores after something is added to them");
  if (workedAxes(softmax) != std::vector{rankOf(scores) - 1})
    return Verdict::decline("the Softmax is not over the keys");
  if (!fillsAbsorb(spelling.steps))
    return Verdict::decline("a Where fills the scores with a number that does not absorb every score");
  spelling.nodes.push_back(&softmax);
  return spelling;
}

std::optional<Spelling> spellingOf(Node& attention, Patch& patch) {
  const auto isSplit = [](const Value* operand) { return operand != nullptr && operand->fact.hasRank(4); };
  if (attention.inputs().size() > 4 || attention.usesExtraOutputs() || attention.intAttribute("is_causal", 0) != 0 ||
      hasSlidingWindow(attention) || !std::ranges::all_of(std::span(attention.inputs()).first(3), isSplit) ||
      !isSplit(attention.output())) {
    return std::nullopt;
  }
  Shape frame = *attention.output()->shape();
  frame.back() = (*attention.input(1)->shape())[2];
  const auto size = attention.input(0)->shape()->back().constant();
  Value* mask = attention.input(3);
  if (!size || (mask != nullptr && (rankOf(mask) == 0 || !patch.prover().equal(mask->shape()->back(), frame.back()))))
    return std::nullopt;
  Spelling spelling{
      {attention.input(0), inOrder(4)}, {attention.input(1), inOrder(4)}, {attention.input(2), inOrder(4)}};
  spelling.steps.push_back({Kind::Scale, attention.floatAttribute("scale", 1 / std::sqrt(static_cast<float>(*size)))});
  if (const double cap = attention.floatAttribute("softcap", 0); cap != 0)
    spelling.steps.insert(spelling.steps.end(), {{Kind::Scale, 1 / cap}, {Kind::Tanh}, {Kind::Scale, cap}});
  if (mask != nullptr && mask->type() == DataType::Bool) {
    Value* fill = patch.scalar(attention.output()->type(), -std::numeric_limits<double>::infinity());
    spelling.steps.push_back({Kind::FillWhereFalse, 1, fill, mask, frame});
  } else if (mask != nullptr) {
    spelling.steps.push_back({Kind::Add, 1, mask, nullptr, frame});
  }
  spelling.frames = {frame};
  spelling.zeroesNan = true;
  spelling.context = attention.output();
  spelling.contextPermutation = inOrder(4);
  spelling.nodes = {&attention};
  return spelling;
}

}  // namespace onnxslim::attention
