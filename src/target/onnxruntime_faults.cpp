// Where ONNX Runtime changes a graph wrongly as it loads it.
#include <algorithm>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"
#include "infer/prover.hpp"
#include "infer/quantized.hpp"
#include "ir/symbols.hpp"
#include "target/detectors.hpp"

namespace onnxslim {
namespace {

constexpr int kFarthest = 8;

/// The runtime's order of types: bool, integers, floats.
int kindOf(DataType type) {
  if (isFloat(type)) return 2;
  return type == DataType::Bool ? 0 : 1;
}

int stepInKind(const Node& cast) { return kindOf(cast.output()->type()) - kindOf(cast.input(0)->type()); }

bool endsLossyCasts(const Value& value, int depth = 0) {
  const Node* cast = value.producedBy(Op::Cast);
  if (cast == nullptr || stepInKind(*cast) > 0 || depth > kFarthest) return false;
  return !holdsAllValues(value.type(), cast->input(0)->type()) || endsLossyCasts(*cast->input(0), depth + 1);
}

bool castsToLowerKind(const Node& cast, int depth = 0) {
  if (const int step = stepInKind(cast); step != 0 || depth >= kFarthest) return step < 0;
  return std::ranges::any_of(cast.output()->uses(), [&](const Use& use) {
    return use.node->op == Op::Cast && castsToLowerKind(*use.node, depth + 1);
  });
}

/// What the optimizer sees in the place of the value once it has removed the no-ops.
const Value& sourceOf(const Value& value, int depth = 0) {
  Node* node = value.producer;
  for (size_t i = 0; node != nullptr && depth < kFarthest && i < std::min<size_t>(node->inputs().size(), 2); ++i) {
    if (passesUnchanged(*node, i)) return sourceOf(*node->input(i), depth + 1);
  }
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): values live in their graph
}

/// The tensor whose size at this place a part of a target reads, in the one spelling that the runtime knows.
const Value* sourceOfSize(const Value& part, size_t place) {
  const Node* unsqueeze = part.producedBy(Op::Unsqueeze);
  const Node* gather = unsqueeze != nullptr ? unsqueeze->input(0)->producedBy(Op::Gather) : nullptr;
  const Node* shape = gather != nullptr ? gather->input(0)->producedBy(Op::Shape) : nullptr;
  return shape != nullptr && scalarOf(gather->input(1)) == static_cast<double>(place) ? shape->input(0) : nullptr;
}

/// Whether Casts give a value of this type that a subgraph reads. Calls may lie anywhere on the way.
bool isCapturedAfterCasts(const Node& node, size_t index, DataType type, bool isCast = false, int depth = 0) {
  const bool isCall = node.expansion != nullptr && index < node.expansion->inputs.size();
  if (depth > kFarthest || (!isCall && node.op != Op::Cast)) return false;
  const Value& next = isCall ? *node.expansion->inputs[index] : *node.output();
  isCast |= !isCall;
  return std::ranges::any_of(next.uses(), [&](const Use& further) {
    if (further.node->graph != next.graph) return isCast && next.type() == type;
    return isCapturedAfterCasts(*further.node, further.index, type, isCast, depth + 1);
  });
}

const Value* beforeCast(const Value* value) {
  const Node* cast = value->producedBy(Op::Cast);
  return cast != nullptr ? cast->input(0) : value;
}

bool isReciprocal(const Value& value) {
  const Node* quotient = value.producedBy(Op::Div);
  return quotient != nullptr && scalarOf(quotient->input(0)) == 1.0;
}

/// Null unless the value is a quotient. The optimizer also makes one of `(1 / x) * y`.
const Value* numeratorOf(const Value& value) {
  if (const Node* divide = value.producedBy(Op::Div)) return divide->input(0);
  const Node* product = value.producedBy(Op::Mul);
  for (size_t i = 0; product != nullptr && i < 2; ++i) {
    if (isReciprocal(*product->input(i))) return product->input(1 - i);
  }
  return nullptr;
}

bool isArithmetic(Op op) { return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div; }

/// Whether a Gelu, or the curve of a spelled-out one, follows within a few elementwise nodes.
bool leadsToGelu(const Value& value, int& fuel) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Op op = use.node->op;
    if (op == Op::Gelu || op == Op::MsGelu || op == Op::MsFastGelu || op == Op::Erf || op == Op::Tanh) return true;
    const bool isPartOfOne = isArithmetic(op) || op == Op::Pow || op == Op::Cast || op == Op::Identity;
    if (!isPartOfOne || fuel == 0) return false;
    --fuel;
    return leadsToGelu(*use.node->output(), fuel);
  });
}

}  // namespace

/// A Cast that loses values goes if a Cast to an integer or to bool follows it: 0.5 to int32 to bool gives true.
bool endsDroppedCast(const Reading& read) {
  if (read.node.op != Op::Cast || !castsToLowerKind(read.node) || !endsLossyCasts(read.operand)) return false;
  const Node* present = read.node.input(0)->producedBy(Op::Cast);
  const Node* other = read.operand.producer;
  return present == nullptr || present == other || present->input(0) != other->input(0);  // a twin changes nothing
}

/// It is safe if a node of the same graph computes what the casts read.
bool startsCapturedRoundTrip(const Reading& read) {
  if (!isCapturedAfterCasts(read.node, read.index, read.operand.type())) return false;
  const Value& source = sourceOf(read.operand);
  return source.producer == nullptr || source.graph != read.node.graph;
}

/// The optimizer fuses reshaping nodes in a row once it knows the shape of their result.
bool followsComputedReshape(const Reading& read) {
  const Node& node = read.node;
  if (read.index != 0 || !onlyReshapes(node.op) || node.op == Op::Flatten || !node.output()->fact.staticDims())
    return false;
  const Node* first = sourceOf(read.operand).producedBy(Op::Reshape);
  return first != nullptr && !isFoldable(*first->input(1));
}

/// The optimizer fuses a spelled-out LayerNormalization across casts, and takes in one that only the norm reads.
bool scalesNormOfOtherType(const Reading& read) {
  const Value* centered = read.node.op == Op::Mul ? numeratorOf(*beforeCast(&read.operand)) : nullptr;
  const Node* center = centered != nullptr ? beforeCast(centered)->producedBy(Op::Sub) : nullptr;
  if (center == nullptr || center->input(1)->producedBy(Op::ReduceMean) == nullptr) return false;
  const Value* input = center->input(0);
  return (input->uses().size() == 2 ? beforeCast(input) : input)->type() != read.operand.type();
}

bool addsConvThatIsOutput(const Reading& read) {
  if (read.node.op != Op::Add) return false;
  const Value& operand = sourceOf(read.operand);
  const Node* conv = operand.producedBy(Op::Conv);
  return conv != nullptr && conv->input(2) != nullptr &&
         sourceOf(*read.node.input(1 - read.index)).producedBy(Op::Conv) != nullptr &&
         std::ranges::any_of(operand.uses(), [](const Use& other) { return other.node->op == Op::Return; });
}

/// The Reshape comes if the rank is not 2 and the shape is fixed.
bool reshapesInt8ForGemm(const Reading& read) {
  const Node* product = read.node.op == Op::Add ? sourceOf(read.operand).producedBy(Op::MatMul) : nullptr;
  if (product == nullptr || !product->input(1)->fact.hasRank(2)) return false;
  const Value& rows = sourceOf(*product->input(0));
  return rows.fact.staticDims() && !rows.fact.hasRank(2) && failsIfCarried(rows);
}

bool passesUnchanged(const Node& node, size_t index) {
  const Value* input = node.input(index);
  if (input == nullptr || node.output() == nullptr) return false;
  const auto hasOther = [&](double number) {
    if (index != 0 && !commutes(node.op)) return false;
    const Value& other = *node.input(1 - index);
    if (other.constant) return scalarOf(&other) == number;
    // The runtime may fold it to that number, but it never folds a DequantizeLinear.
    const auto dims = other.fact.staticDims();
    return dims && elementCount(*dims) == 1 && isFoldable(other) && !Dequantized::of(&other);
  };
  switch (node.op) {
    case Op::Identity:
    case Op::Dropout:
      return index == 0;
    case Op::Cast:
      return input->type() == node.output()->type();
    case Op::Expand:
    case Op::Slice:
      return index == 0 && input->fact.shape == node.output()->fact.shape;
    case Op::Add:
    case Op::Sub:
      return hasOther(0);
    case Op::Mul:
    case Op::Div:
      return hasOther(1);
    default:
      return false;
  }
}

/// The Transpose moves the first axis behind the batch axes. In fp16 the runtime adds the Cast itself.
bool multipliesMovedBatch(const Reading& read) {
  const Node& product = read.node;
  if (product.op != Op::MatMul) return false;
  const Value& operand = sourceOf(read.operand);
  const Node* cast = operand.producedBy(Op::Cast);
  if (!isFloat(operand.type()) || (cast == nullptr && operand.type() != DataType::Float16)) return false;
  const Node* transpose = (cast != nullptr ? sourceOf(*cast->input(0)) : operand).producedBy(Op::Transpose);
  const Ints order = transpose != nullptr ? permutationOf(*transpose).value_or(Ints()) : Ints();
  if (order.size() < 3 || product.input(1 - read.index)->fact.hasRank(order.size())) return false;
  for (size_t i = 0; i + 2 < order.size(); ++i) {
    if (order[i] != static_cast<int64_t>(i) + 1) return false;
  }
  return true;
}

bool computesWithNothing(const Reading& read) {
  const auto dims = isArithmetic(read.node.op) ? read.operand.fact.staticDims() : std::nullopt;
  return dims && std::ranges::count(*dims, 0) > 0;
}

bool multipliesByIntegerReciprocal(const Reading& read) {
  return read.node.op == Op::Mul && !isFloat(read.operand.type()) && isReciprocal(read.operand);
}

bool mayBeEmptyGeluBias(const Reading& read) {
  int fuel = 32;
  return read.node.op == Op::Add && isFloat(read.operand.type()) && read.operand.fact.hasRank(1) &&
         !Prover(*read.node.graph).atLeast(read.operand.shape()->front(), 1) && leadsToGelu(*read.node.output(), fuel);
}

bool addsNamesakesBeforeNorm(const Node& node) {
  if (node.op != Op::Add || !isFloat(node.output()->type())) return false;
  const auto isPort = [](const Value* value) { return value->producer == nullptr || value->isGraphOutput(); };
  const auto isNorm = [](const Use& use) {
    return use.node->op == Op::LayerNormalization || use.node->op == Op::ReduceMean;
  };
  // Inner tensors get names of their own for sizes that may differ.
  if (std::ranges::none_of(node.inputs(), isPort) || std::ranges::none_of(node.output()->uses(), isNorm)) return false;
  const Fact& left = node.input(0)->fact;
  const Fact& right = node.input(1)->fact;
  return left.hasRank(3) && right.hasRank(3) && std::ranges::equal(*left.shape, *right.shape, areNamesakes) &&
         !Prover(*node.graph).equal(*left.shape, *right.shape);
}

Ints emptiedAxes(const Node& expand) {
  const Shape* shape = expand.input(0)->shape();
  const auto target = elementsOf(expand.input(1));
  Ints axes;
  if (shape == nullptr || !target || target->size() > shape->size()) return axes;
  for (size_t i = 0; i < target->size(); ++i) {
    const size_t axis = shape->size() - target->size() + i;
    if ((*target)[i] == 0 && (*shape)[axis] != 0) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

bool expandsToNothing(const Node& node) { return node.op == Op::Expand && !emptiedAxes(node).empty(); }

/// At opset 10, inference gives a sliced axis the name that it had before, and tensors of other sizes then share a
/// buffer. Our value_info corrects that, but not within a function, nor for the tensors that the optimizer adds.
bool misnamesAxis(const Node& node) {
  return node.op == Op::Slice && node.version == 10 && !node.input(0)->fact.staticDims();
}

bool slicesBackToLargest(const Node& node) {
  const auto ends =
      node.op == Op::Slice && node.input(4) != nullptr ? constantListOperand(node, "ends", 2) : std::nullopt;
  return ends && std::ranges::any_of(*ends, [](int64_t end) { return end == INT64_MAX || end == INT32_MAX; });
}

bool takesSolvedTarget(const Reading& read) {
  const Node& reshape = read.node;
  const Node* concat = reshape.op == Op::Reshape && read.index == 1 ? read.operand.producedBy(Op::Concat) : nullptr;
  if (concat == nullptr || reshape.intAttribute("allowzero", 0) != 0) return false;
  size_t place = 0;
  int64_t copied = 0;
  int64_t computed = 0;
  int64_t either = 0;  // the runtime may know this size, from another tensor of the input's shape or by folding
  for (const Value* part : concat->inputs()) {
    auto elements = elementsOf(part);
    if (!elements && part->fact.staticDims() == Ints{1}) elements = Shape{Dim::unknown()};
    if (!elements) return false;
    if (const auto numbers = constants(*elements)) {
      if (std::ranges::count(*numbers, -1) > 0) return false;
      copied += std::ranges::count(*numbers, 0);
    } else if (elements->size() != 1) {
      return false;
    } else if (const Value* source = sourceOfSize(*part, place)) {
      ++(source == reshape.input(0) ? copied : either);
    } else {
      ++(isFoldable(*part) ? either : computed);
    }
    place += elements->size();
  }
  return computed <= 1 && computed + either >= 1 && copied + computed + either >= 2;
}

}  // namespace onnxslim
