#include <algorithm>

#include "fold/fold.hpp"
#include "rewrite/builders.hpp"

namespace onnxslim {
namespace {

bool holdsPinnedValues(Graph& graph) {
  return !graph.opaqueValues.empty() || std::ranges::any_of(graph.sort(), [](const Node* node) {
    return std::ranges::any_of(node->outputs, [](const Value* output) { return output != nullptr && output->pinned; });
  });
}

constexpr int64_t kMostItems = 1024;

std::optional<Ints> pieceLengths(const Node& split, int64_t size) {
  const Value* given = split.input(1);
  if (given != nullptr && given->fact.hasRank(1)) return constantListOperand(split, "", 1);
  const auto step = given == nullptr ? 1 : static_cast<int64_t>(std::min(scalarOf(given).value_or(0), 1e15));
  if (step < 1 || size < 1 || size / step > kMostItems) return std::nullopt;
  Ints lengths(static_cast<size_t>(size / step), step);
  if (size % step != 0) lengths.push_back(size % step);
  return lengths;
}

std::optional<Values> splitItems(const Node& split, Patch& patch) {
  const auto axis = axisOf(split, 0);
  const bool dropsAxis = split.intAttribute("keepdims", 1) == 0;
  if (!axis || (dropsAxis && split.input(1) != nullptr)) return std::nullopt;
  const auto lengths = pieceLengths(split, (*split.input(0)->shape())[*axis].constant().value_or(0));
  if (!lengths || lengths->empty()) return std::nullopt;
  Values items = build::split(patch, split.input(0), static_cast<int64_t>(*axis), *lengths).outputs;
  for (Value*& item : items) item = dropsAxis ? build::squeeze(patch, item, {static_cast<int64_t>(*axis)}) : item;
  return items;
}

std::optional<size_t> positionIn(const Value* position, size_t count, bool mayBeEnd) {
  if (position == nullptr) return mayBeEnd ? std::optional(count) : normalizeAxis(-1, count);
  const auto index = position->fact.constantElements();
  if (!index || index->size() != 1) return std::nullopt;
  return mayBeEnd && index->front() == static_cast<int64_t>(count) ? count : normalizeAxis(index->front(), count);
}

std::optional<Values> itemsOf(const Value& sequence, Patch& patch) {
  std::vector<const Node*> edits;
  const Node* origin = sequence.producer;
  while (origin != nullptr && (origin->op == Op::SequenceInsert || origin->op == Op::SequenceErase) &&
         std::ssize(edits) < kMostItems) {
    edits.push_back(origin);
    origin = origin->input(0)->producer;
  }
  std::optional<Values> items;
  if (origin != nullptr && origin->op == Op::SequenceEmpty) items.emplace();
  if (origin != nullptr && origin->op == Op::SequenceConstruct) items = origin->inputs();
  if (origin != nullptr && origin->op == Op::SplitToSequence && origin->graph == &patch.prover().scope())
    items = splitItems(*origin, patch);
  for (; items && !edits.empty(); edits.pop_back()) {
    const Node& edit = *edits.back();
    const bool inserts = edit.op == Op::SequenceInsert;
    const auto position = positionIn(edit.input(inserts ? 2 : 1), items->size(), inserts);
    if (!position) return std::nullopt;
    const auto at = items->begin() + static_cast<ptrdiff_t>(*position);
    inserts ? items->insert(at, edit.input(1)) : items->erase(at);
  }
  return items;
}

/// Whether every reader of a sequence can be folded, so that no copy of its work stays behind.
bool isOnlyReadInPlace(const Value& sequence) {
  return std::ranges::all_of(sequence.uses(), [&](const Use& use) {
    const Node& reader = *use.node;
    return reader.graph == sequence.graph && (reader.op == Op::SequenceLength || reader.op == Op::ConcatFromSequence ||
                                              (reader.op == Op::SequenceAt && reader.input(1)->constant));
  });
}

Verdict readSequence(Node& node, Patch& patch) {
  if (node.op == Op::SequenceAt && !node.input(1)->constant) return Verdict::noMatch();
  if (node.input(0)->producedBy(Op::SplitToSequence) != nullptr && !isOnlyReadInPlace(*node.input(0)))
    return Verdict::noMatch();
  auto items = itemsOf(*node.input(0), patch);
  if (!items) return Verdict::noMatch();
  if (node.op == Op::SequenceLength)
    return replaceWith(node, patch.constant(Tensor::list({std::ssize(*items)}).reshaped({})), patch);
  if (node.op == Op::SequenceAt) {
    const auto position = positionIn(node.input(1), items->size(), false);
    return position ? replaceWith(node, (*items)[*position], patch) : Verdict::noMatch();
  }
  const int64_t axis = node.intAttribute("axis", 0);
  if (node.intAttribute("new_axis", 0) != 0) {
    if (!std::ranges::all_of(*items, [](const Value* item) { return item->constant.has_value(); }))
      return Verdict::noMatch();
    for (Value*& item : *items) item = build::unsqueeze(patch, item, {axis});
  }
  return items->empty() ? Verdict::noMatch() : replaceWith(node, build::concat(patch, *items, axis), patch);
}

Verdict inlineIf(Node& node, Patch& patch) {
  const auto condition = node.input(0)->fact.constantElements();
  if (!condition || condition->size() != 1) return Verdict::noMatch();
  Graph& branch = *node.subgraph(condition->front() != 0 ? "then_branch" : "else_branch");
  if (branch.outputs().size() != node.outputs.size() || !branch.inputs.empty()) return Verdict::noMatch();
  if (holdsPinnedValues(branch)) return Verdict::decline("its branch holds values that are referred to by name");
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    // The If may wrap a branch's result as an optional.
    if (branch.outputPorts[i].declared.kind == Fact::Kind::Other) return Verdict::decline("it returns an optional");
    if (node.outputs[i] != nullptr) patch.replace(node.outputs[i], branch.outputs()[i]);
  }
  patch.hoist(branch);
  return Verdict::rewrite();
}

}  // namespace

// Not skipped with folding: the other branch often does not fit the inferred shapes, and would then fail to load.
Rule inlineConstantIf() { return {"inline-if", {Op::If}, inlineIf, Rule::Group::Removal}; }

Rule foldSequences() {
  return {"fold-sequence",
          {Op::SequenceAt, Op::SequenceLength, Op::ConcatFromSequence},
          readSequence,
          Rule::Group::Folding};
}

}  // namespace onnxslim
