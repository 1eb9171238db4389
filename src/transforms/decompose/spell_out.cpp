#include "transforms/decompose/spell_out.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "ir/walks.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/decompose/translator.hpp"

namespace onnxslim {
namespace {

bool rejectsAnyBelow(Graph& graph, const Profile& target) {
  return std::ranges::any_of(nodesBelow(graph), [&](const Node* node) { return target.rejects(*node); });
}

/// A function's body is shared by its calls, so its nodes have no facts to be spelled out by.
bool needsInlining(Model& model, const Profile& target) {
  return std::ranges::any_of(calledFunctions(model, *model.graph), [&](const Function* function) {
    return target.rejects(function->domain, function->name) || rejectsAnyBelow(*function->body, target);
  });
}

TransformResult spellOutAll(Model& model, const Profile& target) {
  TransformResult result;
  Translator translator(model, model.opset(), target);
  std::map<std::string, uint64_t> spelledOut;
  std::map<std::string, std::string> firstFailures;
  Inference inference(model);
  bool knowsMore = false;  // nothing was known of a foreign node's results, nor of all that follows from them
  for (Node* node : nodesBelow(*model.graph)) {
    if (knowsMore && node->isAttached()) inference.update(*node);
    if (!node->isAttached() || !target.rejects(*node)) continue;
    try {
      translator.spellOut(*node);
      knowsMore |= node->op == Op::Foreign;
      ++spelledOut[node->type];
    } catch (const Unconvertible& obstacle) {
      if (target.forbids(node->domain, node->type))
        firstFailures.try_emplace(node->type, node->label() + " has to stay: " + obstacle.what() + ".");
    }
  }
  eraseDead(model);
  std::vector<std::string> counts;
  for (const auto& [type, count] : spelledOut) counts.push_back(std::to_string(count) + " " + type);
  if (!counts.empty()) result.notes.push_back("Spelled out with simpler operators: " + listOf(counts) + ".");
  for (const auto& [type, failure] : firstFailures) result.notes.push_back(failure);
  return result;
}

}  // namespace

bool holdsRejectedNode(Model& model, const Profile& target) {
  if (target.takenOps.empty() && target.forbiddenOps.empty()) return false;
  return rejectsAnyBelow(*model.graph, target) || needsInlining(model, target);
}

Transform spellOutRejected(const Profile& target) {
  return {"spell-out",
          [&target](Model& model) { return spellOutAll(model, target); },
          {.facts = true, .inlining = [&target](Model& model) { return needsInlining(model, target); }}};
}

Obstacles findObstacles(Model& model, const Profile& target) {
  Obstacles obstacles{std::string(target.consumer)};
  for (const Node* node : nodesBelow(*model.graph)) {
    if (const auto objection = target.objectionTo(*node); objection && objection->isLack())
      ++obstacles.nodes[objection->text];
  }
  return obstacles;
}

}  // namespace onnxslim
