#include "transforms/opset/lowering.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "ir/walks.hpp"
#include "proto/history.hpp"
#include "proto/schema.hpp"
#include "proto/signature.hpp"
#include "rewrite/dead_code.hpp"
#include "support/error_context.hpp"
#include "support/wording.hpp"
#include "transforms/decompose/translator.hpp"

namespace onnxslim {
namespace {

/// A node that no schema describes passes through if the standard has never had its name, or if it is ONNX Runtime's
/// own LayerNormalization.
bool isOutsideStandard(const Node& node, int opset) {
  if (!node.domain.empty()) return true;
  if (node.version != 0) return false;
  const std::vector<int> versions = versionsOf(node.type);
  return versions.empty() || versions.front() > opset;
}

void requireKnownMeaning(const Node& node, int opset) {
  if (node.version == 0 && node.type != "GroupNormalization")  // its version 18 was withdrawn
    throw Unconvertible("it is not a valid operator of opset " + std::to_string(opset));
}

/// An old runtime refuses a version of a domain that it does not know, even if no node is in it.
void dropUnusedDomains(Model& model, const std::vector<Node*>& nodes) {
  std::erase_if(model.opsets, [&](const auto& entry) {
    return entry.first != kOnnx && std::ranges::count(nodes, entry.first, &Node::domain) == 0;
  });
}

int64_t irVersionToHold(const Function& function) {
  return !function.overload.empty() ? 10 : !function.defaults.empty() ? 9 : 8;
}

TransformResult fitIrVersion(Model& model) {
  int64_t version = irVersionFor(std::max(model.opset(), kLowestOpset));
  for (const Function* function : calledFunctions(model, *model.graph))
    version = std::max(version, irVersionToHold(*function));
  // Versions 3, 4 and 5 of this domain came with IR versions 8, 9 and 10.
  if (const auto ml = model.opsets.find("ai.onnx.ml"); ml != model.opsets.end() && ml->second >= 3)
    version = std::max<int64_t>(version, ml->second + 5);
  for (const Node* node : nodesBelow(*model.graph)) {
    for (const Values* values : {&node->inputs(), &node->outputs}) {
      for (const Value* value : *values) {
        if (value != nullptr) version = std::max(version, irVersionFor(value->fact.type));
      }
    }
  }
  for (const Port& port : model.graph->inputPorts) version = std::max(version, irVersionFor(port.declared.type));
  model.irVersion = std::min(model.irVersion, version);
  return {};
}

TransformResult lowerAll(Model& model, int opset) {
  if (opset < kLowestOpset) throw Error("opsets are lowered only as far as " + std::to_string(kLowestOpset));
  TransformResult result;
  Translator translator(model, opset, profiles().front());
  std::map<std::string, uint64_t> spelledOut;
  for (Node* node : nodesBelow(*model.graph)) {
    if (!node->isAttached() || isOutsideStandard(*node, model.opset())) continue;
    withContext<Unconvertible>(node->label(), [&] {
      requireKnownMeaning(*node, model.opset());
      translator.convert(*node);
    });
    if (!node->isAttached()) ++spelledOut[node->type];
  }
  eraseDead(model);
  model.opsets[""] = opset;
  dropUnusedDomains(model, nodesBelow(*model.graph));
  fitIrVersion(model);
  std::vector<std::string> counts;
  for (const auto& [type, count] : spelledOut) counts.push_back(std::to_string(count) + " " + type);
  if (!counts.empty())
    result.notes.push_back("Spelled out for opset " + std::to_string(opset) + ": " + listOf(counts) + ".");
  return result;
}

}  // namespace

Transform lowerOpset(int opset) {
  return {
      "lower-opset", [opset](Model& model) { return lowerAll(model, opset); }, {.facts = true, .inlining = forAnyCall}};
}

Transform lowerIrVersion() { return {"lower-ir-version", fitIrVersion, {.facts = true}}; }

}  // namespace onnxslim
