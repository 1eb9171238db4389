#include <algorithm>
#include <numbers>

#include "fusion/cubic.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

/// `x * outer(curve(inner(x)))`, times any further operands.
struct Gate {
  Value* x;
  Cubic outer;
  const Node* curve;
  Cubic inner;
  Values others;
  std::vector<Node*> nodes;
};

/// The node of one of these operators that `value` is, or is at most two steps of arithmetic away from.
Node* curveBehind(const Value* value, std::initializer_list<Op> curves) {
  for (int step = 0; step <= 2 && value->producer != nullptr; ++step) {
    Node* node = value->producer;
    if (std::ranges::count(curves, node->op) > 0) return node;
    if (node->op != Op::Add && node->op != Op::Mul && node->op != Op::Div) break;
    value = node->input(node->input(0)->constant ? 1 : 0);
  }
  return nullptr;
}

std::optional<Gate> gateAt(const Node& root, std::initializer_list<Op> curves) {
  if (!hasFusedKernels(root.output()->type())) return std::nullopt;
  const Product product = productOf(root.output());
  for (const auto& gated : product.operands) {
    Node* curve = curveBehind(gated, curves);
    for (const auto& x : curve != nullptr ? std::span(product.operands) : std::span<Value* const>()) {
      std::vector<Node*> nodes = product.nodes;
      nodes.push_back(curve);
      const auto inner = &x != &gated ? cubicIn(curve->input(0), x, nodes) : std::nullopt;
      auto outer = inner ? cubicIn(gated, curve->output(), nodes) : std::nullopt;
      if (!outer) continue;
      for (double& coefficient : *outer) coefficient *= product.factor;
      Values others;
      for (const auto& other : product.operands) {
        if (&other != &x && &other != &gated) others.push_back(other);
      }
      return Gate{x, *outer, curve, *inner, std::move(others), std::move(nodes)};
    }
  }
  return std::nullopt;
}

Verdict replaceGate(Node& root, const Gate& gate, Value* result, Patch& patch) {
  for (Value* other : gate.others) result = patch.add(Op::Mul, {result, other});
  patch.swallow(gate.nodes);
  return replaceWith(root, result, patch);
}

Verdict gelu(Node& node, Patch& patch) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const auto gate = gateAt(node, {Op::Erf, Op::Tanh});
  const DataType type = node.output()->type();
  if (!gate || !isAbout(gate->outer, {0.5, 0.5}, type)) return Verdict::noMatch();
  const bool isExact = gate->curve->op == Op::Erf;
  if (!isAbout(gate->inner, isExact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, kSlope, 0, kSlope * 0.044715},
               type)) {
    return Verdict::decline("its constants are not Gelu's");
  }
  const bool hasAxis = gate->x->shape() != nullptr && !gate->x->shape()->empty();
  if (!patch.allows(Op::Gelu) && patch.settings().microsoftOps && (isExact || hasAxis)) {
    return replaceGate(node, *gate, patch.add(isExact ? Op::MsGelu : Op::MsFastGelu, {gate->x}), patch);
  }
  return replaceGate(node, *gate,
                     patch.add(Op::Gelu, {gate->x}, {{"approximate", std::string(isExact ? "none" : "tanh")}}), patch);
}

Verdict quickGelu(Node& node, Patch& patch) {
  const auto gate = gateAt(node, {Op::Sigmoid});
  if (!gate || gate->outer != Cubic{0, 1} || gate->inner != Cubic{0, gate->inner[1]}) return Verdict::noMatch();
  return replaceGate(node, *gate,
                     patch.add(Op::MsQuickGelu, {gate->x}, {{"alpha", static_cast<float>(gate->inner[1])}}), patch);
}

std::optional<double> boundOf(const Node& clip, const char* attribute, size_t input) {
  const auto* bound = clip.attribute<float>(attribute);
  return bound != nullptr ? *bound : scalarOf(clip.input(input));
}

/// `x * clip(x / 6 + 1 / 2, 0, 1)`, with the clip at any scale.
Verdict hardSwish(Node& node, Patch& patch) {
  const auto gate = gateAt(node, {Op::HardSigmoid, Op::Clip});
  if (!gate) return Verdict::noMatch();
  const Node& curve = *gate->curve;
  Cubic inner = gate->inner;
  double top = 1;
  if (curve.op == Op::HardSigmoid) {
    for (double& coefficient : inner) coefficient *= curve.floatAttribute("alpha", 0.2F);
    inner[0] += curve.floatAttribute("beta", 0.5F);
  } else {
    top = boundOf(curve, "min", 1) == 0 ? boundOf(curve, "max", 2).value_or(0) : 0;
  }
  const DataType type = node.output()->type();
  if (top <= 0 || !isAbout(inner, {top / 2, top / 6}, type) || !isAbout(gate->outer, {0, 1 / top}, type))
    return Verdict::noMatch();
  return replaceGate(node, *gate, patch.add(Op::HardSwish, {gate->x}), patch);
}

Verdict biasGelu(Node& node, Patch& patch) {
  const bool isPlain = node.inputs().size() == 1 && node.input(0) != nullptr && hasFusedKernels(node.input(0)->type());
  const auto biased = isPlain ? asBiased(*node.input(0)) : std::nullopt;
  if (!biased) return Verdict::noMatch();
  const bool isExact = node.op != Op::MsFastGelu && node.stringAttribute("approximate", "none") == "none";
  patch.swallow(node.input(0)->producer);
  const Values inputs{biased->value, patch.constant(biased->bias, biased->name)};
  return replaceWith(node, patch.add(isExact ? Op::MsBiasGelu : Op::MsFastGelu, inputs), patch);
}

}  // namespace

Rule fuseMish() {
  return inexact({"fuse-mish", {Op::Mul}, [](Node& node, Patch& patch) {
                    using namespace pattern;  // NOLINT(google-build-using-namespace): formulas read as written
                    using enum Var;
                    static const Pattern kMish = Mul(X, Tanh(Softplus(X)));
                    const auto found = match(kMish, node.output());
                    if (!found) return Verdict::noMatch();
                    patch.swallow(found->nodes);
                    return replaceWith(node, patch.add(Op::Mish, {(*found)[X]}), patch);
                  }});
}

Rule fuseGelu() { return inexact({"fuse-gelu", {Op::Mul, Op::Div}, gelu}); }
Rule fuseQuickGelu() { return inexact({"fuse-quick-gelu", {Op::Mul}, quickGelu}); }
Rule fuseHardSwish() { return inexact({"fuse-hard-swish", {Op::Mul, Op::Div}, hardSwish}); }
Rule fuseBiasGelu() { return inexact({"fuse-bias-gelu", {Op::Gelu, Op::MsGelu, Op::MsFastGelu}, biasGelu}); }

}  // namespace onnxslim
