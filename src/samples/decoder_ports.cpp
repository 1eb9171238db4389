#include "samples/decoder_ports.hpp"

#include "ir/roles.hpp"
#include "samples/class_scores.hpp"
#include "samples/input_roles.hpp"

namespace onnxslim {
namespace {

/// The output that holds this value, perhaps cut to a window.
std::optional<size_t> outputHolding(const Value* value, int steps = 3) {
  if (value == nullptr) return std::nullopt;
  for (const Use& use : value->uses()) {
    if (use.node->op == Op::Return && use.node->graph->owner == nullptr) return use.index;
  }
  for (const Use& use : value->uses()) {
    const Op op = use.node->op;
    if (steps == 0 || use.index != 0 || (op != Op::Identity && op != Op::Slice && op != Op::Cast)) continue;
    if (const auto output = outputHolding(use.node->output(), steps - 1)) return output;
  }
  return std::nullopt;
}

std::optional<size_t> outputThatExtends(const Value& cache) {
  for (const Use& use : cache.uses()) {
    const Role role = roleOf(use);
    if (role == Role::Past || role == Role::PastKey) return outputHolding(use.node->output(1));
    if (role == Role::PastValue) return outputHolding(use.node->output(2));
    if (use.node->op == Op::Concat) return outputHolding(use.node->output());
    if (const auto output = use.node->op == Op::Cast ? outputThatExtends(*use.node->output()) : std::nullopt)
      return output;
  }
  return std::nullopt;
}

}  // namespace

std::optional<DecoderPorts> decoderPortsOf(const Graph& graph) {
  DecoderPorts ports;
  for (size_t i = 0; i < graph.outputs().size() && ports.vocabulary == 0; ++i) {
    const Value& output = *graph.outputs()[i];
    if (!output.fact.hasRank(3) || scoresIn(output) != Scores::Logits) continue;
    ports.logits = i;
    ports.vocabulary = output.shape()->back().constant().value_or(0);
  }
  if (ports.vocabulary == 0) return std::nullopt;
  std::optional<size_t> ids;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value& input = *graph.inputs[i];
    const InputRole role = roleOf(input);
    if (const auto output = role.growingAxis && input.shape() != nullptr ? outputThatExtends(input) : std::nullopt) {
      ports.caches.push_back({i, *output, *role.growingAxis});
      continue;
    }
    const bool isIds = !ids && role.kind == InputRole::Kind::Index && role.limit == ports.vocabulary;
    std::optional<size_t>& place = isIds ? ids : (role.kind == InputRole::Kind::Mask ? ports.mask : ports.positions);
    if (place || !input.fact.hasRank(2) || (&place != &ports.mask && !isInteger(input.type()))) return std::nullopt;
    place = i;
  }
  if (!ids || ports.caches.empty()) return std::nullopt;
  ports.ids = *ids;
  return ports;
}

}  // namespace onnxslim
