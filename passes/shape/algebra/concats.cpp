#include <algorithm>

#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "ir/build.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

constexpr size_t kMostPieces = 64;

/// Computes a part of a Concat's result from the one input that holds it. Null if no input does.
Value* partOfInput(const Node& concat, const Part& part, Patch& patch) {
  const auto axis = static_cast<int64_t>(part.axis);
  const int64_t span = (part.length - 1) * part.step + 1;
  int64_t start = part.start;
  for (Value* input : concat.inputs()) {
    const auto size =
        input->fact.hasRank(part.whole->shape()->size()) ? (*input->shape())[part.axis].constant() : std::nullopt;
    if (!size || part.length == 0) break;
    if (start >= *size) {
      start -= *size;
      continue;
    }
    if (start + span > *size) break;
    if (part.dropsAxis) return build::gather(patch, input, Tensor::list({start}).reshaped({}), axis);
    return part.length == *size ? input : build::slice(patch, input, {start}, {start + span}, {axis}, {part.step});
  }
  return nullptr;
}

/// All readers at once, since it may take them all to make the Concat go.
Verdict readInputs(Node& concat, Patch& patch) {
  const Value& whole = *concat.output();
  const auto axis = axisOf(concat, 0);
  if (!axis || whole.uses().size() > kMostPieces || concat.inputs().size() > kMostPieces) return Verdict::noMatch();
  for (const auto& [reader, index] : whole.uses()) {
    if (index != 0 || reader->graph != concat.graph || reader->outputs.size() > kMostPieces) continue;
    for (Value* output : reader->outputs) {
      const auto part = output != nullptr ? partOf(*output, patch.prover()) : std::nullopt;
      Value* piece = part && part->axis == *axis ? partOfInput(concat, *part, patch) : nullptr;
      if (piece != nullptr) patch.replace(output, piece);
    }
  }
  return !patch.replacements().empty() && patch.gain() > 0 ? Verdict::rewrite() : Verdict::noMatch();
}

/// Rows that are gathered from one tensor and then joined can be gathered at once.
Verdict joinIndices(Node& concat, Patch& patch) {
  const Node* first = concat.input(0)->producedBy(Op::Gather);
  const auto axis = axisOf(concat, 0);
  if (first == nullptr || !axis || axisOf(*first, 0) != axis || first->input(0)->fact.elements)
    return Verdict::noMatch();
  Values indices;
  for (const Value* input : concat.inputs()) {
    const Node* gather = input->producedBy(Op::Gather);
    if (gather == nullptr || gather->input(0) != first->input(0) || axisOf(*gather, 0) != axis ||
        !gather->input(1)->fact.hasRank(1) || gather->input(1)->type() != first->input(1)->type()) {
      return Verdict::noMatch();
    }
    indices.push_back(gather->input(1));
  }
  Value* joined = build::concat(patch, std::move(indices), 0);
  return replaceIfGains(concat, patch.addLike(*first, {first->input(0), joined}).output(), patch);
}

}  // namespace

Rule readThroughConcats() { return shapeBased({"read-through-concat", {Op::Concat}, readInputs}); }
Rule mergeGathers() { return {"merge-gathers", {Op::Concat}, joinIndices}; }

}  // namespace onnxslim
