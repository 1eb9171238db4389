#include <algorithm>

#include "ir/graph_cloner.hpp"

namespace onnxslim {
namespace {

/// Copies a function's body for inference alone, so the copy needs no node names or metadata.
class CallExpander final : public GraphCloner {
 public:
  using GraphCloner::GraphCloner;

 protected:
  void fillValue(const Value& source, Value& copy) override { copy.name = source.name; }

  bool finishNode(const Node& source, Node& copy) override {
    copy.name.clear();
    copy.extras.clear();
    const bool lostInput = std::ranges::count(copy.inputs(), nullptr) != std::ranges::count(source.inputs(), nullptr);
    if (lostInput) copy.op = Op::Foreign;  // its schema may require the input that the call leaves out
    return true;
  }

  /// Only the fact is kept, so that the copy counts as no reader of the model's weights.
  Value* outerValueFor(Value& source) override {
    Value& standIn = target().newValue(source.name);
    standIn.fact = source.fact;
    return &standIn;
  }

  /// Inference follows neither a graph that the call passes in nor a list of graphs.
  void copyAttribute(const Attribute& source, Node& copy) override {
    const Attribute* given = resolve(source);
    if (given == nullptr) return;
    const bool isPassedIn = given != &source && std::holds_alternative<Graph*>(given->content);
    if (isPassedIn || std::holds_alternative<Attribute::Graphs>(given->content)) {
      copy.op = Op::Foreign;
    } else {
      GraphCloner::copyAttribute(source, copy);
    }
  }
};

}  // namespace

Graph& expandCall(Model& model, Node& call) {
  Graph& body = *call.function->body;
  CallExpander expander(model, &call);
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (call.input(i) == nullptr) expander.map(*body.inputs[i], nullptr);
  }
  return expander.copyGraph(body, &call);
}

}  // namespace onnxslim
