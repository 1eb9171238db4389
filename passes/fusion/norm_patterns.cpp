#include <algorithm>
#include <numeric>

#include "fusion/norm.hpp"
#include "infer/operands.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

struct Mean {
  Value* of;
  std::vector<size_t> axes;
  std::vector<Node*> nodes;
};

std::optional<Mean> asMean(Value* value) {
  Node* node = value->producer;
  const auto scaled = node != nullptr ? asScaled(*node) : std::nullopt;
  Node* reduction = scaled ? scaled->value->producedBy(Op::ReduceSum) : node;
  const bool reduces =
      reduction != nullptr && (scaled || reduction->op == Op::ReduceMean || reduction->op == Op::GlobalAveragePool);
  const Shape* shape = reduces ? reduction->input(0)->shape() : nullptr;
  if (shape == nullptr || reduction->intAttribute("keepdims", 1) == 0) return std::nullopt;
  std::optional<std::vector<size_t>> axes;
  if (reduction->op != Op::GlobalAveragePool) {
    axes = reducedAxes(*reduction);
  } else if (shape->size() > 2) {
    axes.emplace(shape->size() - 2);
    std::iota(axes->begin(), axes->end(), 2);
  }
  if (!axes || axes->empty()) return std::nullopt;
  Dim count = 1;
  for (const size_t axis : *axes) count = count * (*shape)[axis];
  if (scaled && !pattern::isAbout(1 / scaled->factor, static_cast<double>(count.constant().value_or(0)), value->type()))
    return std::nullopt;
  return Mean{reduction->input(0), *axes, {node, reduction}};
}

Value* baseOfSquare(const Value& square) {
  const Node* product = square.producedBy(Op::Mul);
  if (product != nullptr && product->input(0) == product->input(1)) return product->input(0);
  const Node* power = square.producedBy(Op::Pow);
  return power != nullptr && scalarOf(power->input(1)) == 2 ? operandBeside(power, 2) : nullptr;
}

/// `sqrt(mean(of^2) + epsilon)`, or its inverse.
struct Spread {
  Value* of;
  std::vector<size_t> axes;
  double epsilon;
  std::vector<Node*> nodes;
};

/// The value that this is a square root of, or with `inverted`, one over the root of.
Value* radicandOf(const Value& value, bool inverted, std::vector<Node*>& nodes) {
  Node* node = value.producer;
  if (node == nullptr) return nullptr;
  nodes.push_back(node);
  if (node->op == Op::Pow && scalarOf(node->input(1)) == (inverted ? -0.5 : 0.5))
    return operandBeside(node, inverted ? -0.5 : 0.5);
  if (!inverted) return node->op == Op::Sqrt ? node->input(0) : nullptr;
  const bool isOneOver =
      node->op == Op::Div && scalarOf(node->input(0)) == 1 && pattern::actsAsScalar(*node->input(0), *node);
  if (!isOneOver && node->op != Op::Reciprocal) return nullptr;
  return radicandOf(*node->inputs().back(), false, nodes);
}

std::optional<Spread> asSpread(const Value& value, bool inverted) {
  std::vector<Node*> nodes;
  const Value* radicand = radicandOf(value, inverted, nodes);
  Node* add = radicand != nullptr ? radicand->producedBy(Op::Add) : nullptr;
  if (add == nullptr) return std::nullopt;
  const size_t side = add->input(0)->constant ? 0 : 1;
  const auto epsilon = pattern::actsAsScalar(*add->input(side), *add) ? scalarOf(add->input(side)) : std::nullopt;
  const auto mean = epsilon >= 0 ? asMean(add->input(1 - side)) : std::nullopt;
  Value* base = mean ? baseOfSquare(*mean->of) : nullptr;
  if (base == nullptr) return std::nullopt;
  nodes.insert(nodes.end(), {add, mean->of->producer});
  nodes.insert(nodes.end(), mean->nodes.begin(), mean->nodes.end());
  return Spread{base, mean->axes, epsilon.value_or(0), std::move(nodes)};
}

/// The norm that divides by this spread, still without result, scale and shift.
Norm normOf(const Spread& spread) {
  Norm norm{spread.of, false, spread.axes, spread.epsilon};
  norm.nodes = spread.nodes;
  const Node* centre = spread.of->producedBy(Op::Sub);
  const auto mean = centre != nullptr ? asMean(centre->input(1)) : std::nullopt;
  if (mean && mean->of == centre->input(0) && mean->axes == spread.axes) {
    norm.x = mean->of;
    norm.subtractsMean = true;
  }
  return norm;
}

bool coversAxes(const Value& parameter, const Norm& norm, const Prover& prover) {
  const Shape* shape = parameter.shape();
  const size_t count = norm.axes.size();
  if (shape == nullptr || shape->size() < count ||
      shape->size() > (parameter.constant ? norm.x->shape()->size() : count))
    return false;
  return prover.equal(std::span(*shape).last(count), std::span(*norm.x->shape()).last(count)) &&
         product(std::span(*shape).first(shape->size() - count)) == 1;
}

/// Takes in a Mul or Add that alone reads the result, and returns its other operand.
Value* takeFollowing(Op op, Norm& norm, const Prover& prover) {
  if (norm.result->uses().size() != 1) return nullptr;
  const auto [reader, index] = norm.result->uses().front();
  if (reader->op != op || reader->graph != norm.result->graph || !coversAxes(*reader->input(1 - index), norm, prover))
    return nullptr;
  norm.nodes.push_back(reader);
  norm.result = reader->output();
  return reader->input(1 - index);
}

std::optional<Norm> quotientAt(Node& root, const Prover& prover) {
  Product product = productOf(root.op == Op::Div ? root.input(0) : root.output());
  std::optional<Spread> spread;
  if (root.op == Op::Div) {
    spread = asSpread(*root.input(1), false);
    if (spread && root.input(0) == spread->of) product = {1, {spread->of}};
  }
  for (auto operand = product.operands.begin(); !spread && root.op == Op::Mul && operand != product.operands.end();
       ++operand) {
    spread = asSpread(**operand, true);
    if (!spread) continue;
    product.operands.erase(operand);
    break;
  }
  if (!spread || product.factor != 1 || std::erase(product.operands, spread->of) != 1 || product.operands.size() > 1)
    return std::nullopt;
  Norm norm = normOf(*spread);
  norm.nodes.insert(norm.nodes.end(), product.nodes.begin(), product.nodes.end());
  norm.scale = product.operands.empty() ? nullptr : product.operands[0];
  norm.result = root.output();
  if (norm.scale != nullptr && !coversAxes(*norm.scale, norm, prover)) return std::nullopt;
  return norm;
}

Value* besides(const Node* product, const Value* operand) {
  if (product == nullptr || std::ranges::count(product->inputs(), operand) == 0) return nullptr;
  return product->input(product->input(0) == operand ? 1 : 0);
}

/// TensorFlow's form: `x * gain + (shift - mean * gain)`, where `gain = scale / spread`.
std::optional<Norm> distributedAt(Node& root, const Prover& prover) {
  const size_t side = root.input(0)->producedBy(Op::Sub) != nullptr ? 0 : 1;
  const Node* offset = root.input(side)->producedBy(Op::Sub);
  const Node* scaledMean = offset != nullptr ? offset->input(1)->producedBy(Op::Mul) : nullptr;
  for (Value* gain : scaledMean != nullptr ? scaledMean->inputs() : Values()) {
    const Node* product = gain->producedBy(Op::Mul);
    for (const Value* inverse : product != nullptr ? product->inputs() : Values{gain}) {
      const auto spread = asSpread(*inverse, true);
      if (!spread) continue;
      Norm norm = normOf(*spread);
      norm.scale = besides(product, inverse);
      norm.shift = offset->input(0);
      norm.result = root.output();
      const bool fits = norm.subtractsMean && besides(scaledMean, gain) == spread->of->producer->input(1) &&
                        besides(root.input(1 - side)->producedBy(Op::Mul), gain) == norm.x &&
                        coversAxes(*norm.shift, norm, prover) &&
                        (norm.scale == nullptr || coversAxes(*norm.scale, norm, prover));
      if (fits) return norm;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Norm> normAt(Node& root, const Prover& prover) {
  if (root.op == Op::Add) return distributedAt(root, prover);
  auto norm = quotientAt(root, prover);
  if (norm && norm->scale == nullptr) norm->scale = takeFollowing(Op::Mul, *norm, prover);
  if (norm && norm->subtractsMean) norm->shift = takeFollowing(Op::Add, *norm, prover);
  return norm;
}

}  // namespace onnxslim
