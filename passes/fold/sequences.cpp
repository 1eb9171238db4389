#include <algorithm>
#include <unordered_map>

#include "fold/fold.hpp"
#include "ir/build.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kMostItems = 1024;

std::optional<Ints> pieceLengths(const Node& split) {
  const auto axis = axisOf(split, 0);
  const Value* given = split.input(1);
  if (!axis || (split.intAttribute("keepdims", 1) == 0 && given != nullptr)) return std::nullopt;
  const int64_t size = (*split.input(0)->shape())[*axis].constant().value_or(0);
  if (given != nullptr && given->fact.hasRank(1)) return constantListOperand(split, "", 1);
  const auto step = given == nullptr ? 1 : static_cast<int64_t>(std::min(scalarOf(given).value_or(0), 1e15));
  if (step < 1 || size < 1 || size / step > kMostItems) return std::nullopt;
  Ints lengths(static_cast<size_t>(size / step), step);
  if (size % step != 0) lengths.push_back(size % step);
  return lengths;
}

/// How many items a split has whose lengths are known only at run time; 0 if no Split can take them.
size_t countOfComputedLengths(const Node& split, int opset) {
  const Value* given = split.input(1);
  if (given == nullptr || opset < 13 || given->type() != DataType::Int64 || !given->fact.hasRank(1) ||
      split.intAttribute("keepdims", 1) == 0) {
    return 0;
  }
  const int64_t count = given->shape()->front().constant().value_or(0);
  return count <= kMostItems ? static_cast<size_t>(count) : 0;
}

std::optional<Values> splitItems(const Node& split, Patch& patch) {
  const auto axis = axisOf(split, 0);
  const bool dropsAxis = split.intAttribute("keepdims", 1) == 0;
  const auto lengths = pieceLengths(split);
  if (const size_t count = lengths ? 0 : countOfComputedLengths(split, patch.opset()); count > 0)
    return patch.addNode(Op::Split, split.inputs(), {{"axis", split.intAttribute("axis", 0)}}, count).outputs;
  if (!axis || !lengths || lengths->empty()) return std::nullopt;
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

bool editsSequence(const Node& node) { return node.op == Op::SequenceInsert || node.op == Op::SequenceErase; }

/// False if the position is not known.
bool applyEdit(const Node& edit, Values& items) {
  const bool inserts = edit.op == Op::SequenceInsert;
  const auto position = positionIn(edit.input(inserts ? 2 : 1), items.size(), inserts);
  if (!position) return false;
  const auto at = items.begin() + static_cast<ptrdiff_t>(*position);
  inserts ? items.insert(at, edit.input(1)) : items.erase(at);
  return true;
}

std::optional<Values> itemsOf(const Value& sequence, Patch& patch) {
  std::vector<const Node*> edits;
  const Node* origin = sequence.producer;
  while (origin != nullptr && editsSequence(*origin) && std::ssize(edits) < kMostItems) {
    edits.push_back(origin);
    origin = origin->input(0)->producer;
  }
  std::optional<Values> items;
  if (origin != nullptr && origin->op == Op::SequenceEmpty) items.emplace();
  if (origin != nullptr && origin->op == Op::SequenceConstruct) items = origin->inputs();
  if (origin != nullptr && origin->op == Op::SplitToSequence && origin->graph == &patch.prover().scope())
    items = splitItems(*origin, patch);
  for (; items && !edits.empty(); edits.pop_back()) {
    if (!applyEdit(*edits.back(), *items)) return std::nullopt;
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

/// Answers a reader, and with it the later ones of the same sequence and of its edits. Finding the items anew for each
/// would take as long as there are items.
class SequenceReaders {
 public:
  SequenceReaders(const Node& first, Patch& patch) : first_(first), patch_(patch) {}

  /// False if the first reader cannot be answered.
  bool replaceAll(Values items) {
    Value* answer = first_.op == Op::ConcatFromSequence ? joined(items) : lookUp(first_, items);
    if (answer == nullptr) return false;
    replace(first_, answer);
    pending_.emplace_back(first_.input(0), std::move(items));
    while (!pending_.empty()) {
      auto [sequence, itsItems] = std::move(pending_.back());
      pending_.pop_back();
      visit(*sequence, std::move(itsItems));
    }
    return true;
  }

 private:
  void visit(const Value& sequence, Values items) {
    std::vector<const Node*> edits;
    for (const Use& use : sequence.uses()) {
      const Node& reader = *use.node;
      // New nodes take the first reader's position, so nothing before it may read them.
      if (&reader == &first_ || reader.graph != first_.graph || reader.position < first_.position) continue;
      if (editsSequence(reader)) edits.push_back(&reader);
      Value* answer = lookUp(reader, items);
      if (answer != nullptr && !reader.output()->pinned) replace(reader, answer);
    }
    if (edits.empty()) return;
    for (const Node* edit : std::span(edits).subspan(1)) follow(*edit, items);
    follow(*edits.front(), std::move(items));
  }

  void follow(const Node& edit, Values items) {
    if (applyEdit(edit, items)) pending_.emplace_back(edit.output(), std::move(items));
  }

  void replace(const Node& reader, Value* answer) {
    // An item may be the result of an earlier reader.
    if (const auto earlier = answers_.find(answer); earlier != answers_.end()) answer = earlier->second;
    answers_[reader.output()] = answer;
    patch_.replace(reader.output(), answer);
  }

  Value* lookUp(const Node& reader, const Values& items) const {
    if (reader.op == Op::SequenceLength) return patch_.constant(Tensor::list({std::ssize(items)}).reshaped({}));
    if (reader.op != Op::SequenceAt || !reader.input(1)->constant) return nullptr;
    const auto position = positionIn(reader.input(1), items.size(), false);
    return position ? items[*position] : nullptr;
  }

  Value* joined(Values items) const {
    const int64_t axis = first_.intAttribute("axis", 0);
    if (first_.intAttribute("new_axis", 0) != 0) {
      if (!std::ranges::all_of(items, [](const Value* item) { return item->constant.has_value(); })) return nullptr;
      for (Value*& item : items) item = build::unsqueeze(patch_, item, {axis});
    }
    return items.empty() ? nullptr : build::concat(patch_, std::move(items), axis);
  }

  const Node& first_;
  Patch& patch_;
  std::vector<std::pair<const Value*, Values>> pending_;
  std::unordered_map<const Value*, Value*> answers_;
};

Verdict readSequence(Node& node, Patch& patch) {
  if (node.op == Op::SequenceAt && !node.input(1)->constant) return Verdict::noMatch();
  const Node* split = node.input(0)->producedBy(Op::SplitToSequence);
  const bool hasKnownItems =
      split != nullptr && (pieceLengths(*split) || countOfComputedLengths(*split, patch.opset()) > 0);
  if (split != nullptr && (!hasKnownItems || !isOnlyReadInPlace(*node.input(0)))) return Verdict::noMatch();
  auto items = itemsOf(*node.input(0), patch);
  return items && SequenceReaders(node, patch).replaceAll(std::move(*items)) ? Verdict::rewrite() : Verdict::noMatch();
}

}  // namespace

Rule foldSequences() {
  return {"fold-sequence",
          {Op::SequenceAt, Op::SequenceLength, Op::ConcatFromSequence},
          readSequence,
          Rule::Group::Folding};
}

}  // namespace onnxslim
