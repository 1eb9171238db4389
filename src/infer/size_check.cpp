#include "infer/size_check.hpp"

#include <algorithm>
#include <map>

#include "infer/operands.hpp"
#include "ir/node_builder.hpp"

namespace onnxslim {
namespace {

std::vector<Use> readsOfNumbers(const Value& value, const Graph& graph) {
  std::vector<Use> reads = value.uses();
  std::erase_if(reads, [&](const Use& use) {
    return use.node == graph.sink || use.node->op == Op::Shape || !use.node->graph->isWithin(graph);
  });
  return reads;
}

}  // namespace

Value* carrierOfSizeCheck(const Model& model, const Graph& graph) {
  if (model.opset() < 7) return nullptr;  // Add does not broadcast
  const auto costOf = [](const Value* input) { return std::pair(isFloat(input->type()), input->shape()->size()); };
  Value* best = nullptr;
  for (Value* input : model.graph->inputs) {
    using enum DataType;
    const DataType type = input->type();
    const bool adds = type == Int32 || type == Int64 || type == Float || type == Float16 || type == Double;
    if (!adds || input->shape() == nullptr || readsOfNumbers(*input, graph).empty()) continue;
    if (best == nullptr || costOf(input) < costOf(best)) best = input;
  }
  return best;
}

void addSizeCheck(Model& model, Graph& graph, const std::vector<std::vector<InputAxis>>& groups) {
  const Values& inputs = model.graph->inputs;
  Value* carrier = carrierOfSizeCheck(model, graph);
  if (carrier == nullptr) return;  // nothing is left of the attention
  const std::vector<Use> readers = readsOfNumbers(*carrier, graph);
  NodeBuilder builder(model, graph, 0, "size_check");

  // Each size is compared with the next one in its group, and the last with the first. So unless all are equal, one
  // difference is positive.
  Values shapes;
  std::map<size_t, int64_t> starts;
  int64_t length = 0;
  Ints places;
  Ints nextPlaces;
  for (const std::vector<InputAxis>& group : groups) {
    for (const auto& [input, axis] : group) {
      if (starts.try_emplace(input, length).second) {
        shapes.push_back(builder.add(Op::Shape, {inputs[input]}));
        length += std::ssize(*inputs[input]->shape());
      }
      places.push_back(starts[input] + static_cast<int64_t>(axis));
    }
    const auto first = places.end() - std::ssize(group);
    std::rotate_copy(first, first + 1, places.end(), std::back_inserter(nextPlaces));
  }
  Value* sizes = builder.add(Op::Concat, shapes, {{"axis", int64_t{0}}});
  const auto sizesAt = [&](const Ints& indices) { return builder.add(Op::Gather, {sizes, builder.list(indices)}); };
  Value* differences = builder.add(Op::Sub, {sizesAt(places), sizesAt(nextPlaces)});
  Value* largest = builder.add(Op::ReduceMax, {differences}, {{"keepdims", int64_t{0}}});
  Value* zero = builder.add(Op::Gather, {builder.constant(Tensor::scalar(carrier->type(), 0).reshaped({1})), largest});
  zero->producer->name = "input axes of one name must be equal";  // the runtime's error quotes it
  Value* checked = builder.add(Op::Add, {carrier, zero});
  for (const Use& use : readers) use.node->setInput(use.index, checked);
}

bool endsSizeCheck(const Node& node) {
  const Node* lookup = node.op == Op::Add ? node.input(1)->producedBy(Op::Gather) : nullptr;
  return lookup != nullptr && scalarOf(lookup->input(0)) == 0 && lookup->input(1)->producedBy(Op::ReduceMax) != nullptr;
}

bool startsSizeCheck(const Node& node) {
  const Node* reader = &node;
  for (const Op op : {Op::Shape, Op::Concat, Op::Gather, Op::Sub, Op::ReduceMax, Op::Gather}) {
    if (reader->op != op || reader->output()->uses().size() != (op == Op::Concat ? 2 : 1)) return false;
    reader = reader->output()->uses().front().node;
  }
  return endsSizeCheck(*reader);
}

}  // namespace onnxslim
