#include <limits>
#include <numbers>

#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {

Values softplus(Decomposer& s) {
  Value* x = s.input();
  Value* decay = s.add(Op::Exp, {s.add(Op::Neg, {s.add(Op::Abs, {x})})});
  return {s.add(Op::Add, {s.add(Op::Relu, {x}), s.add(Op::Log, {s.add(Op::Add, {decay, s.number(1, x)})})})};
}

Values hardSigmoid(Decomposer& s) {
  Value* x = s.input();
  Value* slope = s.add(Op::Mul, {x, s.number(s.node().floatAttribute("alpha", 0.2F), x)});
  Value* line = s.add(Op::Add, {slope, s.number(s.node().floatAttribute("beta", 0.5F), x)});
  return {s.add(Op::Clip, {line, s.number(0, x), s.number(1, x)})};
}

Values shrink(Decomposer& s) {
  Value* x = s.widen(s.input());
  const float limit = s.node().floatAttribute("lambd", 0.5F);
  Value* bias = s.number(s.node().floatAttribute("bias", 0), x);
  Value* upper =
      s.add(Op::Where, {s.add(Op::Greater, {x, s.number(limit, x)}), s.add(Op::Sub, {x, bias}), s.number(0, x)});
  Value* both = s.add(Op::Where, {s.add(Op::Less, {x, s.number(-limit, x)}), s.add(Op::Add, {x, bias}), upper});
  return {s.cast(both, s.input()->type())};
}

Values microsoftGelu(Decomposer& s) {
  Value* bias = s.node().input(1);
  Value* x = bias != nullptr ? s.add(Op::Add, {s.input(), bias}) : s.input();
  Value* curve = nullptr;
  if (s.node().type == "FastGelu") {
    Value* cubic = s.add(Op::Mul, {s.add(Op::Pow, {x, s.number(3, x)}), s.number(0.044715, x)});
    Value* factor = s.number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, x);
    curve = s.add(Op::Tanh, {s.add(Op::Mul, {s.add(Op::Add, {x, cubic}), factor})});
  } else {
    curve = s.add(Op::Erf, {s.add(Op::Div, {x, s.number(std::numbers::sqrt2, x)})});
  }
  return {s.add(Op::Mul, {s.add(Op::Mul, {x, s.add(Op::Add, {curve, s.number(1, x)})}), s.number(0.5, x)})};
}

Values quickGelu(Decomposer& s) {
  Value* x = s.input();
  Value* steeper = s.add(Op::Mul, {x, s.number(s.node().floatAttribute("alpha", 1.702F), x)});
  return {s.add(Op::Mul, {x, s.add(Op::Sigmoid, {steeper})})};
}

Values extremum(Decomposer& s) {
  const Op beats = s.node().type == "Max" ? Op::Greater : Op::Less;
  Value* best = s.input();
  for (size_t i = 1; i < s.node().inputs().size(); ++i)
    best = s.add(Op::Where, {s.add(beats, {s.input(i), best}), s.input(i), best});
  return {best};
}

Values sumOrMean(Decomposer& s) {
  const size_t count = s.node().inputs().size();
  Value* sum = s.input();
  for (size_t i = 1; i < count; ++i) sum = s.add(Op::Add, {sum, s.input(i)});
  return {s.node().type == "Mean" ? s.add(Op::Div, {sum, s.number(static_cast<double>(count), sum)}) : sum};
}

Values negation(Decomposer& s) { return {s.add(Op::Mul, {s.input(), s.number(-1, s.input())})}; }

Values reciprocal(Decomposer& s) { return {s.add(Op::Div, {s.number(1, s.input()), s.input()})}; }

Values smallPower(Decomposer& s) {
  Value* x = s.input();
  const bool addsNoAxis = s.input(1)->fact.hasRank(0) || Prover(*s.node().graph).sameShape(*x, *s.node().output());
  const double exponent = addsNoAxis ? scalarOf(s.input(1)).value_or(0) : 0;
  if (exponent == 0.5 && isFloat(x->type())) return {s.add(Op::Sqrt, {x})};
  if (exponent != 2 && exponent != 3) throw Unconvertible("its exponent is not 0.5, 2 or 3");
  Value* square = s.add(Op::Mul, {x, x});
  return {exponent == 2 ? square : s.add(Op::Mul, {square, x})};
}

Values sign(Decomposer& s) {
  Value* x = s.input();
  const auto oneIf = [&](Op compares) { return s.cast(s.add(compares, {x, s.number(0, x)}), x->type()); };
  return {s.add(Op::Sub, {oneIf(Op::Greater), oneIf(Op::Less)})};
}

Values isNaN(Decomposer& s) { return {s.add(Op::Not, {s.add(Op::Equal, {s.input(), s.input()})})}; }

Values isInf(Decomposer& s) {
  Value* x = s.input();
  if (!isFloat(x->type())) throw Unconvertible("its input is not known to hold ordinary floats");
  const auto bound = [&](std::string_view detects) {
    return s.node().intAttribute(detects, 1) != 0 ? largestFinite(x->type()) : std::numeric_limits<double>::infinity();
  };
  return {s.add(Op::Or, {s.add(Op::Greater, {x, s.number(bound("detect_positive"), x)}),
                         s.add(Op::Less, {x, s.number(-bound("detect_negative"), x)})})};
}

Values exclusiveOr(Decomposer& s) { return {s.add(Op::Not, {s.add(Op::Equal, {s.input(), s.input(1)})})}; }

Values gemm(Decomposer& s) {
  const Node& node = s.node();
  if (node.op != Op::Gemm || !isFloat(s.input()->type())) throw Unconvertible("it is not a product of float matrices");
  const auto operand = [&](size_t index, std::string_view transposes) {
    return node.intAttribute(transposes, 0) != 0 ? build::transpose(s, s.input(index), {1, 0}) : s.input(index);
  };
  const auto times = [&](Value* x, std::string_view attribute) {
    const float factor = node.floatAttribute(attribute, 1);
    return factor == 1 ? x : s.add(Op::Mul, {x, s.number(factor, x)});
  };
  Value* left = operand(0, "transA");
  Value* product = times(s.add(Op::MatMul, {left, operand(1, "transB")}), "alpha");
  const bool hasBias = node.input(2) != nullptr && node.floatAttribute("beta", 1) != 0;
  return {hasBias ? s.add(Op::Add, {product, times(s.input(2), "beta")}) : product};
}

}  // namespace onnxslim::spell
