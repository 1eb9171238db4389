#include <algorithm>

#include "infer/bounds.hpp"
#include "infer/context.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

bool givesBool(Op op) {
  return op == Op::Equal || op == Op::Greater || op == Op::GreaterOrEqual || op == Op::Less || op == Op::LessOrEqual ||
         op == Op::IsNaN || op == Op::IsInf;
}

Dim truth(bool provenTrue, bool provenFalse) {
  if (provenTrue) return 1;
  return provenFalse ? Dim(0) : Dim::unknown();
}

/// Div truncates, which is rounding down only for operands of one sign.
Dim quotient(const Dim& a, const Dim& b, const Prover& prover) {
  if (!prover.atLeast(b, 1)) return Dim::unknown();
  if (const auto exact = divideExactly(a, b)) return *exact;
  if (prover.atLeast(a, 0)) return floorDiv(a, b);
  return prover.atLeast(0, a) ? -floorDiv(-a, b) : Dim::unknown();
}

Dim remainder(const Node& node, const Dim& a, const Dim& b, const Prover& prover) {
  if (!prover.atLeast(b, 1)) return Dim::unknown();
  return node.intAttribute("fmod", 0) == 0 ? floorMod(a, b) : a - b * quotient(a, b, prover);
}

Dim unaryElement(Op op, DataType type, const Dim& a, const Prover& prover) {
  switch (op) {
    case Op::Neg:
      return -a;
    case Op::Abs:
      return prover.max(a, -a);
    case Op::Not:
      return 1 - a;
    case Op::Relu:
      return prover.max(a, 0);
    case Op::Cast:
    case Op::CastLike:
      return type == DataType::Bool ? truth(prover.differs(a, 0), a == 0) : a;
    default:
      return Dim::unknown();
  }
}

Dim binaryElement(const Node& node, const Dim& a, const Dim& b, const Prover& prover) {
  switch (node.op) {
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Mul:
      return a * b;
    case Op::Div:
      return quotient(a, b, prover);
    case Op::Mod:
      return remainder(node, a, b, prover);
    case Op::Min:
      return prover.min(a, b);
    case Op::Max:
      return prover.max(a, b);
    case Op::Equal:
      return truth(prover.equal(a, b), prover.differs(a, b));
    case Op::Less:
      return truth(prover.atLeast(b, a + 1), prover.atLeast(a, b));
    case Op::LessOrEqual:
      return truth(prover.atLeast(b, a), prover.atLeast(a, b + 1));
    case Op::Greater:
      return truth(prover.atLeast(a, b + 1), prover.atLeast(b, a));
    case Op::GreaterOrEqual:
      return truth(prover.atLeast(a, b), prover.atLeast(b, a + 1));
    case Op::And:
      return truth(a == 1 && b == 1, a == 0 || b == 0);
    case Op::Or:
      return truth(a == 1 || b == 1, a == 0 && b == 0);
    default:
      return Dim::unknown();
  }
}

Dim element(const Node& node, DataType type, const Shape& operands, const Prover& prover) {
  if (node.op == Op::Where) {
    if (operands[0].isConstant()) return operands[operands[0] == 0 ? 2 : 1];
    return prover.equal(operands[1], operands[2]) ? operands[1] : Dim::unknown();
  }
  if (!broadcasts(node.op)) return unaryElement(node.op, type, operands[0], prover);
  Dim result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = unlessTooWide(binaryElement(node, result, operands[i], prover));
  return result;
}

/// Sizes are taken to be far from their type's limits, so only a huge number beside them makes a formula wrap.
bool mayWrap(const Dim& dim, DataType type) {
  const int64_t most = type == DataType::Int32 ? 1 << 24 : int64_t{1} << 56;
  const auto isHuge = [most](int64_t number) { return number > most || number < -most; };
  return !dim.isConstant() && (isHuge(dim.offset()) || std::ranges::any_of(dim.terms(), isHuge, &Term::coefficient));
}

void trackElements(InferContext& context, size_t inputCount) {
  Fact& result = context.results[0];
  const auto dims = tracksElements(result.type) ? result.staticDims() : std::nullopt;
  const auto count = dims ? elementCount(*dims) : std::nullopt;
  if (!count || *count > kMostTrackedElements) return;
  std::vector<Shape> operands(static_cast<size_t>(*count));
  for (size_t i = 0; i < inputCount; ++i) {
    const auto elements = elementsOf(context.node.input(i));
    const auto own = context.fact(i).staticDims();
    if (!elements || !own) return;
    const auto fits = [](int64_t part, int64_t whole) { return part == 1 || part == whole; };
    if (!std::ranges::equal(*own, std::span(*dims).last(own->size()), fits)) return;
    const Ints indices = View::whole(*own).broadcastTo(*dims).indices();
    for (size_t k = 0; k < operands.size(); ++k) operands[k].push_back((*elements)[static_cast<size_t>(indices[k])]);
  }
  result.elements.emplace();
  for (const Shape& row : operands) {
    const Dim dim = element(context.node, result.type, row, context.prover);
    result.elements->push_back(mayWrap(dim, result.type) ? Dim::unknown() : dim);
  }
}

void inferBroadcast(InferContext& context) {
  const Node& node = context.node;
  std::optional<Shape> shape = context.fact(0).shape;
  DataType type = node.op == Op::Where ? DataType::Undefined : context.type();
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    shape = context.broadcast(shape ? &*shape : nullptr, context.shape(i));
    if (type == DataType::Undefined && node.op != Op::Pow) type = context.type(i);
  }
  context.giveAs(givesBool(node.op) ? DataType::Bool : type, std::move(shape));
  trackElements(context, node.inputs().size());
}

}  // namespace

bool inferElementwise(InferContext& context) {
  const Node& node = context.node;
  if (broadcasts(node.op)) {
    inferBroadcast(context);
    return true;
  }
  if (!isUnary(node.op) && node.op != Op::CastLike) return false;
  DataType type = givesBool(node.op) ? DataType::Bool : context.type();
  if (node.op == Op::Cast) type = static_cast<DataType>(node.intAttribute("to", 0));
  if (node.op == Op::CastLike) type = context.type(1);
  context.giveAs(type, context.fact(0).shape);
  trackElements(context, 1);
  return true;
}

}  // namespace onnxslim
