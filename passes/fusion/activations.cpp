#include <algorithm>
#include <numbers>

#include "fusion/cubic.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

/// `x * outer(curve(inner(x)))`, where `outer` and `inner` are polynomials. Most activations have this form.
struct XTimesCurve {
  Value* x;
  Cubic outer;
  const Node* curve;
  Cubic inner;
  /// The whole product, and the factors that it has besides these two.
  Node* root;
  Values otherFactors;
};

/// A rule for that form. Exporters spell the polynomials in many ways, so the body gets their coefficients.
Rule xTimesCurveRule(std::string_view name, const Operator& curves, Verdict (*body)(const XTimesCurve&, Patch&)) {
  const Capture x, curve, outer;
  const auto withArithmetic = [](const Pattern& value) { return maybe((Add | Mul | Div)(value, anything())); };
  const Pattern curved = withArithmetic(withArithmetic(curves(anyOthers()).as(curve))).as(outer);
  return inexact(rule(name, multiplied({curved, x, anyOthers()}), [=](const Match& match, Patch& patch) {
    std::vector<Node*> nodes;
    auto outside = cubicIn(match[outer], match[curve], nodes);
    nodes.push_back(&match.node(curve));
    const auto inside = cubicIn(match.node(curve).input(0), match[x], nodes);
    if (!inside || !outside || !patch.target().fuses(match[x]->type())) return Verdict::noMatch();
    Product product = productOf(match.root().output());
    for (double& coefficient : *outside) coefficient *= product.factor;
    for (Value* factor : {match[x], match[outer]}) product.operands.erase(std::ranges::find(product.operands, factor));
    patch.swallow(nodes);
    return body({match[x], *outside, &match.node(curve), *inside, &match.root(), product.operands}, patch);
  }));
}

Verdict replaceActivation(const XTimesCurve& found, Value* result, Patch& patch) {
  for (Value* factor : found.otherFactors) result = patch.add(Op::Mul, {result, factor});
  return replaceWith(*found.root, result, patch);
}

Verdict replaceActivation(const XTimesCurve& found, Op op, Attributes attributes, Patch& patch) {
  return replaceActivation(found, patch.add(op, {found.x}, std::move(attributes)), patch);
}

std::optional<double> boundOf(const Node& clip, const char* attribute, size_t input) {
  const auto* bound = clip.attribute<float>(attribute);
  return bound != nullptr ? *bound : scalarOf(clip.input(input));
}

}  // namespace

Rule fuseMish() {
  const Capture x;
  return inexact(rule("fuse-mish", Mul(x, Tanh(Softplus(x))), [=](const Match& match, Patch& patch) {
    return replaceWith(match, patch.add(Op::Mish, {match[x]}), patch);
  }));
}

/// `x * (1 + erf(x / sqrt(2))) / 2`, or its approximation with tanh.
Rule fuseGelu() {
  return xTimesCurveRule("fuse-gelu", Erf | Tanh, [](const XTimesCurve& found, Patch& patch) {
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const bool isExact = found.curve->op == Op::Erf;
    const Cubic inner = isExact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, kSlope, 0, kSlope * 0.044715};
    if (!isAbout(found.outer, {0.5, 0.5}, found.x->type())) return Verdict::noMatch();
    if (!isAbout(found.inner, inner, found.x->type())) return Verdict::decline("its constants are not Gelu's");
    const bool hasAxis = found.x->shape() != nullptr && !found.x->shape()->empty();
    if (!patch.allows(Op::Gelu) && (isExact ? patch.allows(Op::MsGelu) : hasAxis && patch.allows(Op::MsFastGelu)))
      return replaceActivation(found, isExact ? Op::MsGelu : Op::MsFastGelu, {}, patch);
    return replaceActivation(found, Op::Gelu, {{"approximate", std::string(isExact ? "none" : "tanh")}}, patch);
  });
}

/// `x * sigmoid(alpha * x)`.
Rule fuseQuickGelu() {
  return xTimesCurveRule("fuse-quick-gelu", Sigmoid, [](const XTimesCurve& found, Patch& patch) {
    const double alpha = found.inner[1];
    if (found.outer != Cubic{0, 1} || found.inner != Cubic{0, alpha}) return Verdict::noMatch();
    return replaceActivation(found, Op::MsQuickGelu, {{"alpha", static_cast<float>(alpha)}}, patch);
  });
}

/// `x * clip(x / 6 + 1 / 2, 0, 1)`, with the clip at any scale.
Rule fuseHardSwish() {
  return xTimesCurveRule("fuse-hard-swish", HardSigmoid | Clip, [](const XTimesCurve& found, Patch& patch) {
    const Node& curve = *found.curve;
    Cubic inner = found.inner;
    double top = 1;
    if (curve.op == Op::HardSigmoid) {
      for (double& coefficient : inner) coefficient *= curve.floatAttribute("alpha", 0.2F);
      inner[0] += curve.floatAttribute("beta", 0.5F);
    } else {
      top = boundOf(curve, "min", 1) == 0 ? boundOf(curve, "max", 2).value_or(0) : 0;
    }
    const DataType type = found.x->type();
    if (top <= 0 || !isAbout(inner, {top / 2, top / 6}, type) || !isAbout(found.outer, {0, 1 / top}, type))
      return Verdict::noMatch();
    if (!patch.allows(Op::HardSwish) && patch.target().wantsClipInHardSwish && type == DataType::Float) {
      if (curve.op == Op::Clip) return Verdict::lacks(Op::HardSwish);
      Value* gate = build::clip(patch, patch.add(Op::Add, {found.x, patch.scalar(type, 3)}), 0, 6);
      Value* gated = patch.add(Op::Mul, {found.x, gate});
      return replaceActivation(found, patch.add(Op::Div, {gated, patch.scalar(type, 6)}), patch);
    }
    if (curve.op == Op::HardSigmoid || patch.allows(Op::HardSwish) || !patch.allows(Op::HardSigmoid))
      return replaceActivation(found, Op::HardSwish, {}, patch);
    Value* gate = patch.add(Op::HardSigmoid, {found.x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
    return replaceActivation(found, patch.add(Op::Mul, {found.x, gate}), patch);
  });
}

Rule fuseBiasGelu() {
  const Capture x, bias;
  const Pattern formula = (Gelu | MsGelu | MsFastGelu)(Add(constant(bias), x));
  return inexact(rule("fuse-bias-gelu", formula, [=](const Match& match, Patch& patch) {
    const auto row = asRow(*match[bias], *match[x]);
    if (!row || !patch.target().fuses(row->type())) return Verdict::noMatch();
    const Node& gelu = match.root();
    const bool isExact = gelu.op != Op::MsFastGelu && gelu.stringAttribute("approximate", "none") == "none";
    const Values inputs{match[x], patch.constant(*row, match[bias]->name)};
    return replaceWith(match, patch.add(isExact ? Op::MsBiasGelu : Op::MsFastGelu, inputs), patch);
  }));
}

}  // namespace onnxslim
