#include "target/rounding.hpp"

namespace onnxslim {

bool takesPhaseOfSpectrum(const Node& node) {
  constexpr size_t kMostNodes = 24;
  if (node.op != Op::Atan) return false;
  std::vector<const Node*> above{&node};
  for (size_t i = 0; i < above.size() && i < kMostNodes; ++i) {
    if (above[i]->op == Op::STFT || above[i]->op == Op::DFT) return true;
    for (const Value* input : above[i]->inputs()) {
      if (input != nullptr && input->producer != nullptr) above.push_back(input->producer);
    }
  }
  return false;
}

bool quantizesDynamically(const Node& node) {
  return node.op == Op::DynamicQuantizeLinear || node.op == Op::MsDynamicQuantizeMatMul;
}

}  // namespace onnxslim
