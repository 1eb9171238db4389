#include <algorithm>
#include <array>

#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

/// These only compare and pick elements, which float32 holds exactly.
constexpr std::array kPickingOps{Op::ArgMax,  Op::ArgMin, Op::Clip, Op::Equal,     Op::Greater,   Op::Less, Op::Max,
                                 Op::MaxPool, Op::Min,    Op::Pad,  Op::ReduceMax, Op::ReduceMin, Op::Relu, Op::Where};
/// On integers, the Cast back drops the high bits just as these would.
constexpr std::array kWrappingOps{Op::Abs, Op::Add, Op::Div, Op::Mul, Op::Neg, Op::Sub};

DataType widerTypeFor(Op op, DataType narrow) {
  const bool isNarrow = narrow == DataType::Bool || ((isInteger(narrow) || isFloat(narrow)) && bitsOf(narrow) <= 16);
  if (isNarrow && std::ranges::count(kPickingOps, op) > 0) return DataType::Float;
  if (!isNarrow || !isInteger(narrow) || std::ranges::count(kWrappingOps, op) == 0)
    throw Unconvertible("no wider type gives the same results");
  return narrow == DataType::Uint16 ? DataType::Int64 : DataType::Int32;
}

/// The extreme of no elements is the end of the type's range, which for floats is an infinity.
Value* withinRangeOf(Decomposer& s, Value* x, DataType type) {
  const auto count = type == DataType::Bool ? 2.0 : static_cast<double>(uint64_t{1} << bitsOf(type));
  const double lowest = type == DataType::Int8 || type == DataType::Int16 ? -count / 2 : 0;
  return build::clip(s, x, lowest, lowest + count - 1);
}

}  // namespace

Values inWiderType(Decomposer& s) {
  const Node& node = s.node();
  const size_t firstOperand = node.op == Op::Where ? 1 : 0;
  const DataType narrow = s.input(firstOperand)->type();
  const DataType wide = widerTypeFor(node.op, narrow);
  Values inputs = node.inputs();
  for (size_t i = firstOperand; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr && inputs[i]->type() == narrow) inputs[i] = s.cast(inputs[i], wide);
  }
  Values results = s.addLike(node, inputs).outputs;
  const Shape* shape = s.input()->shape();
  const bool mayBeEmpty = shape == nullptr || !Prover(*node.graph).atLeast(product(*shape), 1);
  if (isReduction(node.op) && mayBeEmpty && !isFloat(narrow)) results[0] = withinRangeOf(s, results[0], narrow);
  results[0] = s.cast(results[0], node.output()->type());
  return results;
}

}  // namespace onnxslim::spell
