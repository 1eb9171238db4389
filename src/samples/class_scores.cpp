#include "samples/class_scores.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "infer/operands.hpp"
#include "ir/roles.hpp"

namespace onnxslim {
namespace {

std::optional<int64_t> lastDimOf(const Value& value) {
  return value.shape() != nullptr && !value.shape()->empty() ? value.shape()->back().constant() : std::nullopt;
}

bool isWeight(const Value* value) {
  if (value == nullptr || value->constant) return value != nullptr;
  const Node* producer = value->producer;
  if (producer != nullptr && producer->op == Op::Mul) return std::ranges::all_of(producer->inputs(), isWeight);
  return producer != nullptr && (isDequantize(producer->op) || onlyLaysOut(producer->op) || producer->op == Op::Cast) &&
         isWeight(producer->input(0));
}

/// The operand that holds the same classes as the node's result, if the node only adjusts or moves scores.
const Value* scoresBehind(const Node& node, const Value& result) {
  using enum Op;
  if (node.op == If)
    return node.subgraph("then_branch")->outputs().at(std::ranges::find(node.outputs, &result) - node.outputs.begin());
  if (node.op == Add && lastDimOf(*node.input(1)) == 1) return node.input(0);
  if (node.op == Add || node.op == Mul || node.op == Div) {
    const bool isSecond = node.op != Div && isWeight(node.input(0));
    return isSecond || isWeight(node.input(1)) || node.op == Mul ? node.input(isSecond ? 1 : 0) : nullptr;
  }
  if (node.op == Cast || node.op == Identity || isQuantize(node.op) || isDequantize(node.op)) return node.input(0);
  if (node.op == Tanh) return node.output()->isGraphOutput() ? nullptr : node.input(0);  // a soft cap is scaled after
  return onlyReshapes(node.op) || node.op == GlobalAveragePool ? node.input(0) : nullptr;
}

/// Turns a row into the logarithms of its probabilities, and gives those too. False if it has none.
bool normalize(std::span<double> row, Scores scores, std::vector<double>& probabilities) {
  for (double& score : row) {
    if (scores == Scores::Probabilities) score = std::log(std::max<double>(score, std::numeric_limits<float>::min()));
  }
  const double best = std::ranges::max(row);
  double sum = 0;
  probabilities.resize(row.size());
  for (size_t i = 0; i < row.size(); ++i) sum += probabilities[i] = std::exp(row[i] - best);
  const double total = best + std::log(sum);
  for (double& score : row) score -= total;
  for (double& probability : probabilities) probability /= sum;
  return std::isfinite(total);
}

}  // namespace

Scores scoresIn(const Value& output) {
  constexpr int kMostSteps = 12;
  if (!isFloat(output.type()) && output.type() != DataType::Undefined) return Scores::None;
  const Value* value = &output;
  for (int step = 0; step < kMostSteps && value != nullptr && value->producer != nullptr; ++step) {
    const Node& node = *value->producer;
    const Op op = namesakeOf(node);
    const bool keepsClasses = value == &output || lastDimOf(*value) == lastDimOf(output);
    if (op == Op::Softmax || op == Op::LogSoftmax) {
      const int64_t axis = node.intAttribute("axis", -1);
      const bool isLast = axis == -1 || (value->shape() != nullptr && axis + 1 == std::ssize(*value->shape()));
      if (!isLast || !keepsClasses) return Scores::None;
      return op == Op::Softmax ? Scores::Probabilities : Scores::Logits;
    }
    if (hasAnyTrait(op, kMultiplies)) {
      const bool addsResidual = op == Op::Gemm && node.input(2) != nullptr && !isWeight(node.input(2));
      return keepsClasses && !addsResidual && isWeight(inputOf(node, Role::Weight)) ? Scores::Logits : Scores::None;
    }
    if (hasAnyTrait(op, kConvolves)) return output.fact.hasRank(2) ? Scores::Logits : Scores::None;
    value = scoresBehind(node, *value);
  }
  return Scores::None;
}

void Agreement::add(const Tensor& expected, const Tensor& actual, Scores scores) {
  if (scores == Scores::None || expected.dims() != actual.dims() || expected.rank() == 0) return;
  if (!isFloat(expected.type()) || !isFloat(actual.type()) || expected.dims().back() < 2) return;
  std::vector<double> wanted = expected.numbers();
  std::vector<double> got = actual.numbers();
  const auto width = static_cast<size_t>(expected.dims().back());
  for (size_t start = 0; start < wanted.size(); start += width)
    addRow(std::span(wanted).subspan(start, width), std::span(got).subspan(start, width), scores);
}

void Agreement::addRow(std::span<double> expected, std::span<double> actual, Scores scores) {
  std::vector<double> probabilities;
  if (!normalize(actual, scores, probabilities) || !normalize(expected, scores, probabilities)) return;
  ++rows;
  if (std::ranges::max_element(expected) - expected.begin() == std::ranges::max_element(actual) - actual.begin())
    ++rowsWithSameBest;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (probabilities[i] > 0) divergence += probabilities[i] * (expected[i] - actual[i]);
  }
}

}  // namespace onnxslim
