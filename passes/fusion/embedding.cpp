#include <algorithm>

#include "fusion/fusion.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"

namespace onnxslim {
namespace {

/// Rows of a constant table: those that `ids` names, or without them the first ones, one for each position.
struct Lookup {
  Tensor table;
  std::string name;
  Value* ids;
};

std::optional<Lookup> asLookup(const Value& rows, const Shape& shape, const Prover& prover) {
  const Node* node = rows.producer;
  if (node == nullptr || (node->op != Op::Gather && node->op != Op::Slice) || !node->input(0)->constant ||
      rows.shape() == nullptr)
    return std::nullopt;
  const Tensor& table = *node->input(0)->constant;
  if (table.rank() < 2 || table.count() == 0 || shape[2] != table.dims().back()) return std::nullopt;
  if (node->op == Op::Gather) {
    const bool fits = table.rank() == 2 && axisOf(*node, 0) == 0 && prover.equal(*rows.shape(), shape);
    return fits ? std::optional(Lookup{table, node->input(0)->name, node->input(1)}) : std::nullopt;
  }
  const auto axes = slicedAxes(*node);
  const Ints dims(table.dims().end() - 2, table.dims().end());
  const bool takesFirstRows = axes && axes->size() == 1 && axes->front().axis == table.rank() - 2 &&
                              axes->front().start == 0 && axes->front().step == 1 &&
                              elementCount(dims) == table.count() &&
                              prover.equal((*rows.shape())[table.rank() - 2], shape[1]);
  return takesFirstRows ? std::optional(Lookup{table.reshaped(dims), node->input(0)->name, nullptr}) : std::nullopt;
}

/// Gather counts a negative id from the end of its table, and the fused kernel refuses it.
bool isNeverNegative(const Value& ids) {
  const Node* node = ids.producer;
  if (node == nullptr) return false;
  switch (node->op) {
    case Op::Cast:
      return node->input(0)->type() == DataType::Bool || node->input(0)->type() == DataType::Uint8 ||
             node->input(0)->type() == DataType::Uint16;
    case Op::Abs:
    case Op::ArgMax:
    case Op::Relu:
      return true;
    case Op::Clip:
      return scalarOf(node->input(1)) >= 0 && (node->input(2) == nullptr || scalarOf(node->input(2)) >= 0);
    case Op::Mod:
      return node->intAttribute("fmod", 0) == 0 && scalarOf(node->input(1)) > 0;
    default:
      return false;
  }
}

Verdict fuseEmbeddingSum(Node& norm, Patch& patch) {
  const auto isConstant = [](const Value* value) { return value != nullptr && value->constant; };
  if (norm.inputs().size() != 4 || norm.usesExtraOutputs() || !norm.input(0)->fact.hasRank(3) ||
      norm.input(1) == nullptr || !isConstant(norm.input(2)) || !isConstant(norm.input(3))) {
    return Verdict::noMatch();
  }
  std::vector<Lookup> words;
  std::vector<Lookup> positions;
  for (Value* addend : {norm.input(0), norm.input(1)}) {
    const Node* add = addend->producedBy(Op::Add);
    for (const Value* rows : add != nullptr ? add->inputs() : Values{addend}) {
      const auto lookup = asLookup(*rows, *norm.input(0)->shape(), patch.prover());
      if (!lookup) return Verdict::noMatch();
      (lookup->ids != nullptr ? words : positions).push_back(*lookup);
      patch.swallow(rows->producer);
    }
  }
  if (positions.size() != 1 || words.size() > 2) return Verdict::noMatch();
  if (!std::ranges::all_of(words, [](const Lookup& lookup) { return isNeverNegative(*lookup.ids); })) {
    return Verdict::decline("an id may be negative, which Gather accepts and the fused operator does not");
  }
  const auto ids = [&](size_t i) {
    return i < words.size() ? build::cast(patch, words[i].ids, DataType::Int32) : nullptr;
  };
  const auto table = [&](const Lookup& lookup) { return patch.constant(lookup.table, lookup.name); };
  const Values inputs{
      ids(0),        ids(1),       table(words[0]), table(positions[0]), words.size() > 1 ? table(words[1]) : nullptr,
      norm.input(2), norm.input(3)};
  const Node& fused =
      patch.addNode(Op::MsEmbedLayerNormalization, inputs, {{"epsilon", norm.floatAttribute("epsilon", 1e-12F)}}, 2);
  return replaceWith(norm, fused.output(), patch);
}

}  // namespace

Rule fuseEmbedNorm() { return inexact({"fuse-embed-norm", {Op::MsSkipLayerNormalization}, fuseEmbeddingSum}); }

}  // namespace onnxslim
