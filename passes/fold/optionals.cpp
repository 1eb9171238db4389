#include "fold/fold.hpp"

namespace onnxslim {
namespace {

Verdict readOptional(Node& reader, Patch& patch) {
  Value* element = reader.input(0);
  if (const Node* wrapper = element != nullptr ? element->producedBy(Op::Optional) : nullptr) {
    element = wrapper->input(0);
  } else if (element != nullptr && !element->fact.isTensor()) {
    return Verdict::noMatch();
  }
  if (reader.op == Op::OptionalHasElement)
    return replaceWith(reader, patch.scalar(DataType::Bool, element != nullptr ? 1 : 0), patch);
  return element != nullptr ? replaceWith(reader, element, patch) : Verdict::noMatch();
}

}  // namespace

Rule foldOptionals() {
  return {"fold-optional", {Op::OptionalHasElement, Op::OptionalGetElement}, readOptional, Rule::Group::Folding};
}

}  // namespace onnxslim
