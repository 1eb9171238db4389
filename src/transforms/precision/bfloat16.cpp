#include "transforms/precision/bfloat16.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "ir/walks.hpp"
#include "rewrite/dead_code.hpp"
#include "support/wording.hpp"
#include "transforms/edit/edit_steps.hpp"
#include "transforms/edit/inline.hpp"
#include "transforms/precision/precision.hpp"
#include "transforms/precision/retype.hpp"

namespace onnxslim {
namespace {

bool isBfloat16(const Value* value) {
  return value != nullptr && (value->fact.type == DataType::Bfloat16 || value->declaredType == DataType::Bfloat16);
}

bool statesBfloat16(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute.content)) return tensor->type() == DataType::Bfloat16;
  return precision::namesResultType(attribute, DataType::Bfloat16);
}

bool mentionsBfloat16(Graph& root) {
  const auto isDeclared = [](const Port& port) { return port.declared.type == DataType::Bfloat16; };
  const auto isInNode = [](const Node* node) {
    return std::ranges::any_of(node->inputs(), isBfloat16) || std::ranges::any_of(node->attributes, statesBfloat16);
  };
  bool found = false;
  forEachGraph(root, [&](Graph& graph) {
    found = found || std::ranges::any_of(graph.inputPorts, isDeclared) ||
            std::ranges::any_of(graph.outputPorts, isDeclared) || std::ranges::any_of(graph.sort(), isInNode);
  });
  return found;
}

void describeWidening(const precision::Outcome& outcome, bool isChecked, TransformResult& result) {
  std::string note = "Converted " + countOf(outcome.convertedOperators, "node") + " from bf16 to fp32 before slimming";
  if (const std::vector<KeptNode>& kept = outcome.keptNodes; !kept.empty()) {
    note += "; " + std::to_string(kept.size()) + " stayed bf16 (" + (kept.size() > 1 ? "such as " : "") +
            kept.front().node + ": " + kept.front().reason + ")";
  }
  result.notes.push_back(note + ".");
  if (isChecked) {
    result.notes.emplace_back(
        "The check compares with the original converted to fp32, since ONNX Runtime has few kernels for bf16.");
  }
  for (const KeptNode& port : outcome.keptPorts) {
    result.warnings.push_back("the input or output " + port.node + " stays bf16: " + port.reason);
  }
}

TransformResult widenToSingle(Model& model, const precision::Exemptions& exemptions, bool isChecked) {
  TransformResult result;
  if (!usesBfloat16(model)) return result;
  eraseDead(model);  // a node that need not run must not keep a weight in bf16
  precision::Outcome outcome;
  result = applyTransform(convertToSingle(exemptions, outcome, DataType::Bfloat16), model);
  describeWidening(outcome, isChecked, result);
  return result;
}

}  // namespace

bool usesBfloat16(Model& model) {
  const auto isInBody = [](const Function* function) { return mentionsBfloat16(*function->body); };
  return mentionsBfloat16(*model.graph) || std::ranges::any_of(calledFunctions(model, *model.graph), isInBody);
}

Transform widenBfloat16(precision::Exemptions exemptions, bool isChecked) {
  return {"widen-bf16", [exemptions = std::move(exemptions), isChecked](Model& model) {
            return widenToSingle(model, exemptions, isChecked);
          }};
}

}  // namespace onnxslim
