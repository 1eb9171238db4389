#include "cleanup/cleanup.hpp"
#include "infer/fill.hpp"

namespace onnxslim {
namespace {

Verdict dropZeroStates(Node& layer, Patch& patch) {
  constexpr std::array<size_t, 2> kInitialStates{5, 6};
  Values inputs = layer.inputs();
  for (const size_t state : kInitialStates) {
    if (fillOf(layer.input(state)) == 0) inputs[state] = nullptr;
  }
  if (inputs == layer.inputs()) return Verdict::noMatch();
  while (inputs.back() == nullptr) inputs.pop_back();
  patch.replace(layer, patch.addLike(layer, inputs));
  return Verdict::rewrite();
}

}  // namespace

Rule removeZeroStates() {
  return {"remove-zero-state", {Op::LSTM, Op::GRU, Op::RNN}, dropZeroStates, Rule::Group::Removal};
}

}  // namespace onnxslim
