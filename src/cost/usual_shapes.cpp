#include "cost/usual_shapes.hpp"

#include <algorithm>
#include <cmath>

#include "infer/inference.hpp"
#include "infer/operands.hpp"
#include "ir/roles.hpp"

namespace onnxslim::cost {
namespace {

using Shapes = std::vector<std::optional<Shape>>;

const Shape* inputOfRank(const Node& node, size_t index, size_t rank) {
  const Value* input = node.input(index);
  return input != nullptr && input->fact.hasRank(rank) ? input->shape() : nullptr;
}

Shapes ofQuantizedLstm(const Node& node) {
  const Shape* x = inputOfRank(node, 0, 3);
  if (x == nullptr) return {};
  const Dim directions = node.stringAttribute("direction", "") == "bidirectional" ? 2 : 1;
  const Shape state{directions, (*x)[1], node.intAttribute("hidden_size", 0)};
  return {Shape{(*x)[0], state[0], state[1], state[2]}, state, state};
}

Shapes ofPackedAttention(const Node& node) {
  const Shape* x = inputOfRank(node, 0, 3);
  const Shape* weights = inputOfRank(node, 1, 2);
  if (x == nullptr || weights == nullptr) return {};
  const Shape* past = inputOfRank(node, *inputWith(node.op, Role::Past), 5);
  const Dim heads = node.intAttribute("num_heads", 0);
  const Dim length = (*x)[1] + (past != nullptr ? (*past)[3] : 0);
  return {std::nullopt, Shape{2, (*x)[0], heads, length, floorDiv((*weights)[1], heads * 3)}};
}

/// Assumes that a cache grows by the new keys. A cache of fixed size is counted too large by that many keys.
Shapes ofCaches(const Node& node) {
  const Shape* query = inputOfRank(node, 0, 3);
  if (query == nullptr) return {};
  Shapes shapes(3);
  for (const size_t i : {1UL, 2UL}) {
    const Shape* past = inputOfRank(node, *inputWith(node.op, i == 1 ? Role::PastKey : Role::PastValue), 4);
    const Shape* split = inputOfRank(node, i, 4);
    const Shape* merged = inputOfRank(node, i, 3);
    if (past != nullptr) {
      shapes[i] = *past;
      (*shapes[i])[2] = (*past)[2] + (split != nullptr ? (*split)[2] : merged != nullptr ? (*merged)[1] : (*query)[1]);
    } else if (split != nullptr) {
      shapes[i] = *split;
    }
  }
  return shapes;
}

/// A whole number, also one that was cast to a float, as in the anchor grids of detectors.
Dim wholeNumberOf(const Value* value) {
  while (value != nullptr && isFloat(value->type()) && value->producedBy(Op::Cast) != nullptr)
    value = value->producer->input(0);
  if (value == nullptr) return Dim::unknown();
  if (value->fact.elements && value->fact.elements->size() == 1) return value->fact.elements->front();
  const double number = scalarOf(value).value_or(NAN);
  return std::abs(number) < INT32_MAX && number == std::floor(number) ? static_cast<int64_t>(number) : Dim::unknown();
}

Shapes ofRange(const Node& node) {
  return {Shape{ceilDiv(wholeNumberOf(node.input(1)) - wholeNumberOf(node.input(0)), wholeNumberOf(node.input(2)))}};
}

/// A list that starts empty, and to which each trip of a loop appends one tensor.
Shapes ofCollected(const Node& node) {
  const Node* loop = node.input(0)->producedBy(Op::Loop);
  const Graph* body = loop != nullptr ? loop->subgraph("body") : nullptr;
  if (body == nullptr) return {};
  const auto state = static_cast<size_t>(std::ranges::find(loop->outputs, node.input(0)) - loop->outputs.begin());
  const Value* start = loop->input(state + 2);
  const Value* grown = body->sink->input(state + 1);
  const Node* insert = grown != nullptr ? grown->producedBy(Op::SequenceInsert) : nullptr;
  if (start == nullptr || start->producedBy(Op::SequenceEmpty) == nullptr || insert == nullptr ||
      insert->input(0)->producer != nullptr || insert->input(1)->shape() == nullptr) {
    return {};
  }
  Shape shape = *insert->input(1)->shape();
  const bool stacks = node.intAttribute("new_axis", 0) != 0;
  const auto axis = normalizeAxis(node.intAttribute("axis", 0), shape.size() + (stacks ? 1 : 0));
  if (!axis) return {};
  if (stacks) shape.insert(shape.begin() + static_cast<ptrdiff_t>(*axis), 1);
  const Dim trips = wholeNumberOf(loop->input(0));
  shape[*axis] = trips.offset() < kSliceEnd ? shape[*axis] * trips : Dim::unknown();
  return {shape};
}

Shapes usualShapes(const Node& node) {
  if (node.op == Op::Range) return ofRange(node);
  if (node.op == Op::ConcatFromSequence) return ofCollected(node);
  if (node.op == Op::MsAttention || node.op == Op::MsQAttention) return ofPackedAttention(node);
  if (node.op == Op::MsMultiHeadAttention || node.op == Op::MsGroupQueryAttention) return ofCaches(node);
  if (node.domain == kMicrosoft && node.type == "DynamicQuantizeLSTM") return ofQuantizedLstm(node);
  return {};
}

/// Gives the node's outputs their usual shapes, which the next inference passes on. True if that added anything.
bool addUsualShapes(Node& node) {
  bool gained = false;
  const Shapes shapes = usualShapes(node);
  for (size_t i = 0; i < shapes.size(); ++i) {
    Value* output = node.output(i);
    if (output == nullptr || !shapes[i]) continue;
    if (output->shape() == nullptr) {
      output->fact =
          Fact::tensor(output->type() != DataType::Undefined ? output->type() : node.input(0)->fact.type, shapes[i]);
      gained = true;
    }
    for (size_t axis = 0; output->fact.hasRank(shapes[i]->size()) && axis < shapes[i]->size(); ++axis) {
      const Dim& dim = (*output->shape())[axis];
      const Atom* atom = dim.asAtom();
      const bool isMadeUp = atom != nullptr && atom->kind == Atom::Kind::Symbol && atom->name.empty();
      const Dim& usual = (*shapes[i])[axis];
      if (isMadeUp && usual.isKnown() && usual != dim)
        gained |= node.graph->assumptions.equalTo.emplace(dim, usual).second;
    }
  }
  return gained;
}

}  // namespace

void inferWithUsualShapes(Model& model) {
  constexpr int kMostRounds = 16;  // one for each such operator in a row
  Inference inference(model);
  bool gained = true;
  for (int round = 0; gained; ++round) {
    inference.run();
    gained = false;
    if (round == kMostRounds) break;
    forEachGraph(*model.graph, [&](Graph& graph) {
      for (Node* node : graph.nodes()) gained |= addUsualShapes(*node);
    });
  }
}

}  // namespace onnxslim::cost
