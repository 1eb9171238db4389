#include "transforms/edit/facts.hpp"

#include "infer/inference.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {

void forgetFacts(Model& model) {
  forEachGraph(*model.graph, [](Graph& graph) {
    graph.assumptions = {};
    for (Value* input : graph.inputs) input->fact = {};
    for (Node* node : graph.sort()) {
      node->expansion = nullptr;
      for (Value* output : node->outputs) {
        if (output != nullptr) output->fact = {};
      }
    }
  });
}

void inferAfresh(Model& model) {
  forgetFacts(model);
  Inference(model).run();
}

void inlineAndInfer(Model& model) {
  applyTransform(inlineFunctions(), model);
  inferAfresh(model);
}

}  // namespace onnxslim
