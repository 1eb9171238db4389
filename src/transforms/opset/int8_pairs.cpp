#include "transforms/opset/int8_pairs.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"
#include "target/onnxruntime_faults.hpp"

namespace onnxslim {
namespace {

bool isOneNumber(const Value* value) { return value != nullptr && value->constant && value->constant->count() == 1; }

/// The DequantizeLinear whose parameters the runtime would carry past `node`, or null.
const Node* carriedPast(Node& node) {
  if (!carriesPair({&node, 0})) return nullptr;
  const Node* source = node.input(0)->producedBy(Op::DequantizeLinear);
  if (source == nullptr || source->graph != node.graph || !isOneNumber(source->input(1)) ||
      !isOneNumber(source->input(2)) || source->input(2)->type() != DataType::Int8) {
    return nullptr;
  }
  const auto quantizes = [](const Use& use) { return isQuantize(use.node->op); };
  return std::ranges::any_of(node.output()->uses(), quantizes) ? nullptr : source;
}

/// Whether quantizing the results of `source` again gives back their codes.
bool survivesRoundTrip(const Node& source) {
  constexpr double kWidestCode = 255;
  const DataType type = source.input(1)->type();
  if ((type != DataType::Float && type != DataType::Float16) || source.output()->type() != type) return false;
  const double scale = source.input(1)->constant->numbers().front();
  return scale >= smallestNormal(DataType::Float) && scale * kWidestCode <= largestFinite(type);
}

void addPairAfter(Model& model, Node& carrier, const Node& source) {
  const auto append = [&](Op op, Value& input, DataType type) -> Value& {
    const std::string name = carrier.output()->name + "_" + std::string(typeOf(op));
    Value& result = *NodeBuilder::beside(model, carrier).add(op, {&input, source.input(1), source.input(2)}, {}, name);
    result.fact = Fact::tensor(type, input.fact.shape);
    model.origins.noteSuccessor(carrier, *result.producer);
    return result;
  };
  Value& moved = *carrier.output();
  const std::vector<Use> readers = moved.uses();
  Value& restored = append(Op::DequantizeLinear, append(Op::QuantizeLinear, moved, DataType::Int8), moved.type());
  for (const Use& use : readers) use.node->setInput(use.index, &restored);
}

/// The runtime carries no pair past a Sum.
void addCopyBefore(Model& model, Node& carrier) {
  Value& restored = *carrier.input(0);
  Value& copy = *NodeBuilder::beside(model, carrier).add(Op::Sum, {&restored}, {}, restored.name + "_copy");
  copy.fact = restored.fact;
  carrier.setInput(0, &copy);
}

size_t addMissingPairs(Model& model) {
  size_t added = 0;
  if (model.opset() < kFirstOpsetWithInt8Fault) return 0;
  forEachGraph(*model.graph, [&](Graph& graph) {
    const std::vector<Node*> nodes = graph.sort();  // in this order, a new pair is carried on down a chain
    for (Node* node : nodes) {
      const Node* source = carriedPast(*node);
      if (source == nullptr) continue;
      if (survivesRoundTrip(*source)) {
        addPairAfter(model, *node, *source);
        ++added;
      } else {
        addCopyBefore(model, *node);
      }
    }
    graph.sort();
  });
  return added;
}

}  // namespace

bool lacksInt8Pairs(Model& model) {
  bool lacks = false;
  if (model.opset() < kFirstOpsetWithInt8Fault) return false;
  forEachGraph(*model.graph, [&](Graph& graph) {
    lacks |= std::ranges::any_of(graph.sort(), [](Node* node) { return carriedPast(*node) != nullptr; });
  });
  return lacks;
}

Transform addInt8Pairs() {
  return {"add-int8-pairs",
          [](Model& model) {
            TransformResult result;
            if (const size_t added = addMissingPairs(model)) {
              result.notes.push_back("Added Quantize/Dequantize pairs that change no value (" + std::to_string(added) +
                                     "); from opset 21, ONNX Runtime does not load this int8 model without them.");
            }
            return result;
          },
          {.facts = true}};
}

}  // namespace onnxslim
