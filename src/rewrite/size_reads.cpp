#include "rewrite/size_reads.hpp"

#include <algorithm>

#include "rewrite/shape_builder.hpp"

namespace onnxslim {
namespace {

bool isAmong(const Values& values, const Value* value) { return std::ranges::find(values, value) != values.end(); }

/// These values and the nearest tensors that they are computed from, the farthest first.
Values withNearAncestors(Values found) {
  constexpr size_t kMostValues = 64;
  for (size_t i = 0; i < found.size() && found.size() < kMostValues; ++i) {
    if (found[i]->producer == nullptr) continue;
    for (Value* input : found[i]->producer->inputs()) {
      if (input != nullptr && !input->constant && !input->fact.elements && !isAmong(found, input))
        found.push_back(input);
    }
  }
  std::ranges::reverse(found);
  return found;
}

/// The computed values of the graph that the patch's results are made from.
Values operandsOfPatch(const Patch& patch) {
  Values operands;
  const auto unread = patch.unreadNodes();
  for (const Node* node : patch.nodes()) {
    if (!unread.contains(node)) std::ranges::copy(node->inputs(), std::back_inserter(operands));
  }
  for (const Patch::Replacement& replacement : patch.replacements()) operands.push_back(replacement.to);
  std::erase_if(operands, [](const Value* value) {
    return value == nullptr || value->producer == nullptr || !value->producer->isAttached();
  });
  return operands;
}

/// The patch's results are among them only if nothing that it reads can be computed from the value's sizes.
Values sizeSourcesFor(Value& value, Values operands, const Values& results) {
  const Values above = withNearAncestors({&value});
  const auto mayComeLater = [&](const Value* operand) { return operand == &value || !isAmong(above, operand); };
  const bool allComeEarlier = std::erase_if(operands, mayComeLater) == 0;
  Values sources = withNearAncestors(std::move(operands));
  if (allComeEarlier) sources.insert(sources.end(), results.begin(), results.end());
  return sources;
}

}  // namespace

bool readsOnlySizes(const Use& use) {
  const Node& reader = *use.node;
  if ((reader.op != Op::Shape && reader.op != Op::Size) || reader.graph != reader.input(0)->graph) return false;
  return reader.output()->fact.elements && !reader.output()->fact.constantElements();
}

std::optional<Use> onlyDataUse(const Value& value) {
  const auto first = std::ranges::find_if_not(value.uses(), readsOnlySizes);
  const bool isOnly = first != value.uses().end() && std::all_of(first + 1, value.uses().end(), readsOnlySizes);
  return isOnly ? std::optional(*first) : std::nullopt;
}

bool rereadSizes(const Value& value, const Values& sources, Patch& patch) {
  if (std::ranges::none_of(value.uses(), readsOnlySizes)) return true;
  ShapeBuilder builder(patch, patch.prover());
  for (Value* source : sources) builder.offer(source);
  for (const Use& use : value.uses()) {
    if (!readsOnlySizes(use)) continue;
    const auto request = builder.requestFor(*use.node->output());
    const auto plan = request ? builder.plan(*request) : std::nullopt;
    if (!plan) return false;
    patch.replace(use.node->output(), plan->build());
  }
  return true;
}

void rereadSwallowedSizes(Patch& patch) {
  const auto isReplaced = [&](const Value* value) {
    return std::ranges::count(patch.replacements(), value, &Patch::Replacement::from) > 0;
  };
  Values measured;
  for (const Node* node : patch.swallowed()) {
    for (Value* output : node->outputs) {
      if (output == nullptr || std::ranges::none_of(output->uses(), readsOnlySizes)) continue;
      if (!isReplaced(output) && !isAmong(measured, output)) measured.push_back(output);
    }
  }
  if (measured.empty()) return;
  const Values operands = operandsOfPatch(patch);
  Values results;
  for (const Patch::Replacement& replacement : patch.replacements()) results.push_back(replacement.to);
  for (Value* value : measured) rereadSizes(*value, sizeSourcesFor(*value, operands, results), patch);
}

}  // namespace onnxslim
