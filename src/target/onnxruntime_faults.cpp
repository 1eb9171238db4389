#include "target/onnxruntime_faults.hpp"

#include <algorithm>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"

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

bool startsCastsToLowerKind(const Value& value, int depth = 0) {
  return depth <= kFarthest && std::ranges::any_of(value.uses(), [&](const Use& use) {
           if (use.node->op != Op::Cast) return false;
           const int step = stepInKind(*use.node);
           return step < 0 || (step == 0 && startsCastsToLowerKind(*use.node->output(), depth + 1));
         });
}

bool followsReductionFromEnd(const Value& value, int& fuel) {
  const Node* node = value.producer;
  if (node == nullptr || value.shape() == nullptr || --fuel < 0) return false;
  if (isReduction(node->op)) {
    const auto axes = constantListOperand(*node, "axes", 1);
    return !axes || std::ranges::any_of(*axes, [](int64_t axis) { return axis < 0; });
  }
  if (std::ranges::count(*value.shape(), Dim(1)) == 0 || !(isElementwise(node->op) || node->op == Op::Transpose))
    return false;
  return std::ranges::any_of(
      node->inputs(), [&](const Value* input) { return input != nullptr && followsReductionFromEnd(*input, fuel); });
}

/// What the optimizer sees in the place of the value once it has removed the no-ops.
const Value& sourceOf(const Value& value, int depth = 0) {
  Node* node = value.producer;
  for (size_t i = 0; node != nullptr && depth < kFarthest && i < std::min<size_t>(node->inputs().size(), 2); ++i) {
    if (passesUnchanged({node, i})) return sourceOf(*node->input(i), depth + 1);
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

/// The optimizer fuses reshaping nodes in a row once it knows the shape of their result. It then fails to load the
/// model if the first one has a computed target.
bool isMisfusedReshape(const Use& use) {
  const Node& node = *use.node;
  if (use.index != 0 || !onlyReshapes(node.op) || node.op == Op::Flatten || !node.output()->fact.staticDims())
    return false;
  const Node* first = sourceOf(*node.input(0)).producedBy(Op::Reshape);
  return first != nullptr && !isFoldable(*first->input(1));
}

/// Whether Casts, in a called function too, give a value of this type that a subgraph reads.
bool isCapturedAfterCasts(const Use& use, DataType type, int depth = 0) {
  const Node& node = *use.node;
  const bool isCall = node.expansion != nullptr && use.index < node.expansion->inputs.size();
  if (depth > kFarthest || (!isCall && node.op != Op::Cast)) return false;
  const Value& next = isCall ? *node.expansion->inputs[use.index] : *node.output();
  return std::ranges::any_of(next.uses(), [&](const Use& further) {
    if (further.node->graph != next.graph) return !isCall && next.type() == type;
    return isCapturedAfterCasts(further, type, depth + 1);
  });
}

/// Even with its optimizations off, the runtime removes Casts that end in the type that they began with. If no node of
/// their graph computes what they read, it forgets the subgraphs that read their result.
bool isMisreadRoundTrip(const Use& use) {
  const Value& operand = *use.node->input(use.index);
  if (!isCapturedAfterCasts(use, operand.type())) return false;
  const Value& source = sourceOf(operand);
  return source.producer == nullptr || source.graph != use.node->graph;
}

const Value* beforeCast(const Value* value) {
  const Node* cast = value->producedBy(Op::Cast);
  return cast != nullptr ? cast->input(0) : value;
}

/// The optimizer fuses a spelled-out LayerNormalization across casts, and takes in one that only the norm reads. The
/// standard operator of opset 17 then rejects a scale of another type than its input.
bool isMisfusedNorm(const Use& use, int opset) {
  if (opset < 17 || use.node->op != Op::Mul) return false;
  const Value* scaled = use.node->input(use.index);
  const Node* divide = beforeCast(scaled)->producedBy(Op::Div);
  const Node* center = divide != nullptr ? beforeCast(divide->input(0))->producedBy(Op::Sub) : nullptr;
  if (center == nullptr || center->input(1)->producedBy(Op::ReduceMean) == nullptr) return false;
  const Value* input = center->input(0);
  return (input->uses().size() == 2 ? beforeCast(input) : input)->type() != scaled->type();
}

/// The optimizer fuses the sum of two Convs into one that has a bias, and loses that one's result if it is an output.
bool isMisfusedOutput(const Use& use) {
  if (use.node->op != Op::Add) return false;
  const Value& operand = sourceOf(*use.node->input(use.index));
  const Node* conv = operand.producedBy(Op::Conv);
  return conv != nullptr && conv->input(2) != nullptr &&
         sourceOf(*use.node->input(1 - use.index)).producedBy(Op::Conv) != nullptr &&
         std::ranges::any_of(operand.uses(), [](const Use& other) { return other.node->op == Op::Return; });
}

/// The optimizer makes a Gemm of a MatMul and an Add, behind a Reshape if the rank is not 2 and the shape is fixed.
bool reshapesInt8ForGemm(const Use& use, int opset) {
  const Node* product =
      use.node->op == Op::Add ? sourceOf(*use.node->input(use.index)).producedBy(Op::MatMul) : nullptr;
  if (product == nullptr || !product->input(1)->fact.hasRank(2)) return false;
  const Value& rows = sourceOf(*product->input(0));
  return rows.fact.staticDims() && !rows.fact.hasRank(2) && failsIfCarried(rows, opset);
}

}  // namespace

bool isMisreadCast(const Node& node) {
  return node.op == Op::Cast && stepInKind(node) < 0 && endsLossyCasts(*node.input(0));
}

bool joinsMisreadCasts(const Value& from, const Value& to) {
  if (!endsLossyCasts(to)) return false;
  const bool isSameCast = from.producedBy(Op::Cast) != nullptr && from.producer->input(0) == to.producer->input(0);
  return !isSameCast && startsCastsToLowerKind(from);
}

bool passesUnchanged(const Use& use) {
  const Node& node = *use.node;
  const Value* input = node.input(use.index);
  if (input == nullptr || node.output() == nullptr) return false;
  const auto hasOther = [&](double number) {
    return (use.index == 0 || commutes(node.op)) && scalarOf(node.input(1 - use.index)) == number;
  };
  switch (node.op) {
    case Op::Identity:
    case Op::Dropout:
      return use.index == 0;
    case Op::Cast:
      return input->type() == node.output()->type();
    case Op::Expand:
    case Op::Slice:
      return use.index == 0 && input->fact.shape == node.output()->fact.shape;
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

bool isMisfusedTranspose(const Use& use) {
  const Node& product = *use.node;
  if (product.op != Op::MatMul) return false;
  const Value& operand = sourceOf(*product.input(use.index));
  const Node* cast = operand.producedBy(Op::Cast);
  if (!isFloat(operand.type()) || (cast == nullptr && operand.type() != DataType::Float16)) return false;
  const Node* transpose = (cast != nullptr ? sourceOf(*cast->input(0)) : operand).producedBy(Op::Transpose);
  const Ints order = transpose != nullptr ? permutationOf(*transpose).value_or(Ints()) : Ints();
  if (order.size() < 3 || product.input(1 - use.index)->fact.hasRank(order.size())) return false;
  for (size_t i = 0; i + 2 < order.size(); ++i) {
    if (order[i] != static_cast<int64_t>(i) + 1) return false;
  }
  return true;
}

bool isMisreadOperand(const Use& use, int opset) {
  return misreadsDequantized(use, opset) || isMisfusedReshape(use) || isMisfusedTranspose(use) ||
         isMisreadRoundTrip(use) || isMisfusedNorm(use, opset) || isMisfusedOutput(use) ||
         reshapesInt8ForGemm(use, opset);
}

bool isWrongInHalf(const Node& node) {
  if (node.op != Op::Attention) return false;
  const bool isSplit = node.input(0)->fact.hasRank(4);
  const int64_t valueHeads = node.intAttribute("kv_num_heads", 1);
  if (!isSplit && node.intAttribute("q_num_heads", 1) != valueHeads) return true;
  const Shape* values = node.input(2)->shape();
  const auto width = values != nullptr && !values->empty() ? values->back().constant() : std::nullopt;
  return !width || *width / (isSplit ? 1 : std::max<int64_t>(valueHeads, 1)) % 8 == 4;
}

bool isMiscountedAverage(const Node& node) {
  if (node.op != Op::AveragePool || node.version < 19 || node.intAttribute("count_include_pad", 0) == 0) return false;
  const Ints pads = node.intsAttribute("pads", {});
  const size_t axes = pads.size() / 2;
  for (size_t axis = 0; axis < axes; ++axis) {
    if (pads[2 * axis + 1] < pads[axes + axis]) return true;
  }
  return false;
}

bool mayHaveWrongShape(const Value& value) {
  int fuel = 24;
  return followsReductionFromEnd(value, fuel);
}

bool isMisreadTarget(const Node& reshape, const Value& target) {
  const Node* concat = target.producedBy(Op::Concat);
  if (reshape.op != Op::Reshape || concat == nullptr || reshape.intAttribute("allowzero", 0) != 0) return false;
  size_t place = 0;
  int64_t copied = 0;
  int64_t computed = 0;
  int64_t either = 0;  // the runtime may or may not see that another tensor has the input's shape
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
      ++computed;
    }
    place += elements->size();
  }
  return computed <= 1 && computed + either >= 1 && copied + computed + either >= 2;
}

}  // namespace onnxslim
