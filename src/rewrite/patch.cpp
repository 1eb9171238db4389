#include "rewrite/patch.hpp"

namespace onnxslim {

void Patch::admit(Node& added, const Node* original) {
  if (original != nullptr) {
    copies_.emplace_back(original, &added);
  } else if (!allows(added.op)) {
    added.version = 0;
  }
  infer(added);
  nodes_.push_back(&added);
}

Value* Patch::capture(Value& outer) {
  Value& standIn = model().newValue();
  standIn.declaredType = outer.declaredType;
  replace(&standIn, &outer);
  return &standIn;
}

void Patch::replace(const Node& from, const Node& to) {
  for (size_t i = 0; i < from.outputs.size(); ++i) {
    if (from.outputs[i] != nullptr && to.output(i) != nullptr) replace(from.outputs[i], to.output(i));
  }
}

void Patch::clear() {
  nodes_.clear();
  copies_.clear();
  replacements_.clear();
  rewirings_.clear();
  swallowed_.clear();
  hoisted_ = nullptr;
}

bool mayCopyWeight(const Value& weight, const Node& reader) {
  return weight.constant->byteSize() <= kGrowthAllowance || (weight.onlyUser() == &reader && !weight.pinned);
}

}  // namespace onnxslim
