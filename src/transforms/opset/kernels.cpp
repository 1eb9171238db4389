#include "transforms/opset/kernels.hpp"

#include "ir/node_builder.hpp"
#include "proto/history.hpp"
#include "runtime/runtime.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

Ints signatureOf(const Node& node) {
  constexpr int64_t kOmitted = -1;
  Ints signature{std::ssize(node.inputs())};
  for (const Values* values : {&node.inputs(), &node.outputs}) {
    for (const Value* value : *values) {
      signature.push_back(value != nullptr ? static_cast<int64_t>(value->fact.type) : kOmitted);
      signature.push_back(value != nullptr && value->fact.kind == Fact::Kind::Sequence ? 1 : 0);
    }
  }
  return signature;
}

}  // namespace

bool Kernels::has(const Node& node, int opset) {
  // Constant needs no kernel, and those of If, Loop and Scan follow every version for every type.
  if (node.type == "Constant" || !node.subgraphs().empty()) return true;
  const auto [answer, isNew] = answers_.try_emplace({node.type, opset, signatureOf(node)}, true);
  try {
    if (isNew) Session::ofBytes(encodeProbe(node, opset));
  } catch (const RuntimeFailure&) {
    answer->second = false;
  }
  return answer->second;
}

bool Kernels::knowsOpset(int opset) {
  Model scratch;
  return has(NodeBuilder(scratch).draft(Op::Not, 1, {&scratch.newValue()}), opset);  // Not is the same in every opset
}

std::string kernelName(const Node& node, int opset) {
  const Value* input = node.input(0);
  const bool isTyped = input != nullptr && isKnown(input->type());
  return "kernel for " + printable(node.type) + (isTyped ? " on " + std::string(nameOf(input->type())) : "") +
         " at opset " + std::to_string(opset);
}

}  // namespace onnxslim
