// An input may declare a dynamic axis as -1, which ONNX's checker takes for a number. The checker passes such a model
// only while it does not see that number meet another, and slimming makes more of a model visible.
#include <algorithm>

#include "fold/fold.hpp"
#include "proto/full_check.hpp"

namespace onnxslim {
namespace {

/// The checker does not follow sizes through a Shape node, so it knows no dim of what the Reshape gives.
Verdict concealInputs(const Graph& main, Patch& patch) {
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    if (!declaresNegativeDim(main.inputPorts[i])) continue;
    Value* input = main.inputs[i];
    Value* concealed = nullptr;
    for (const Use& use : input->uses()) {
      if (use.node == main.sink) continue;
      if (concealed == nullptr) concealed = patch.add(Op::Reshape, {input, patch.add(Op::Shape, {input})});
      patch.rewire(*use.node, use.index, concealed);
    }
  }
  return patch.nodes().empty() ? Verdict::noMatch() : Verdict::rewrite();
}

}  // namespace

Rule concealNegativeDims(Model& original) {
  const bool mustPass =
      original.passedWithNegativeDim && std::ranges::any_of(original.graph->inputPorts, declaresNegativeDim);
  return required({"conceal-negative-dim", {Op::Return}, [isDue = mustPass](Node& sink, Patch& patch) mutable {
                     if (!isDue || sink.graph != patch.model().graph || passesStrictInference(patch.model()))
                       return Verdict::noMatch();
                     isDue = false;
                     return concealInputs(*sink.graph, patch);
                   }});
}

}  // namespace onnxslim
