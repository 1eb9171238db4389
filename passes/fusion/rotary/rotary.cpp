#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/rotary/lowering.hpp"
#include "fusion/rotary/tables.hpp"
#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "ir/build.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim::rotary {
namespace {

/// Evenly spaced elements along the last of four axes. It goes back to the value that they were first cut from, so it
/// does not matter whether slices of slices have been merged.
struct Columns {
  Value* whole = nullptr;
  int64_t start = 0;
  int64_t step = 1;
  int64_t length = 0;

  bool operator==(const Columns&) const = default;
};

Columns columnsOf(Value* value, const Prover& prover) {
  Columns columns{value, 0, 1, value->fact.hasRank(4) ? value->shape()->back().constant().value_or(0) : 0};
  while (const auto part = columns.length > 0 ? partOf(*columns.whole, prover) : std::nullopt) {
    if (part->axis != 3 || part->dropsAxis || !part->whole->fact.hasRank(4)) break;
    columns = {part->whole, part->start + columns.start * part->step, columns.step * part->step, columns.length};
  }
  return columns;
}

Value* valueOf(const Columns& run, Patch& patch) {
  if (run.whole->shape()->back() == run.length) return run.whole;
  return build::slice(patch, run.whole, {run.start}, {run.start + run.length}, {3});
}

/// A rotation as the graph spells it.
struct Spelled {
  /// The first and the second element of each pair.
  Value* firsts;
  Value* seconds;
  Value* cosines;
  Value* sines;
  /// What the tables multiply as a whole, if they hold each number twice. Else null.
  Value* x;
  bool isInterleaved;
  /// The columns that the last Concat of the formula appends to the turned ones. Usually null.
  Value* rest;
};

/// The columns that the pairs cover, if they are laid out as the spelling says.
std::optional<Columns> turnedColumns(const Spelled& spelled, const Prover& prover) {
  const Columns firsts = columnsOf(spelled.firsts, prover);
  const int64_t step = spelled.isInterleaved ? 2 : 1;
  const Columns seconds{firsts.whole, firsts.start + (spelled.isInterleaved ? 1 : firsts.length), step, firsts.length};
  const Columns all{firsts.whole, firsts.start, 1, 2 * firsts.length};
  const bool fits = firsts.length > 0 && firsts.step == step && columnsOf(spelled.seconds, prover) == seconds &&
                    (spelled.x == nullptr || columnsOf(spelled.x, prover) == all);
  return fits ? std::optional(all) : std::nullopt;
}

/// Adds `rest` to the head if it holds the columns that come next.
bool extendBy(Columns& head, Value* rest, const Prover& prover) {
  const Columns next = columnsOf(rest, prover);
  if (next != Columns{head.whole, head.start + head.length, 1, next.length}) return false;
  head.length += next.length;
  return true;
}

/// If the rest of each head is joined to the result unchanged, the operator can do that too.
void takeUnturnedRest(Columns& head, Value*& result, const Prover& prover) {
  const Node* join = result->onlyUser();
  if (join != nullptr && join->op == Op::Concat && join->graph == result->graph && join->inputs().size() == 2 &&
      join->input(0) == result && axisOf(*join, 0) == 3 && extendBy(head, join->input(1), prover)) {
    result = join->output();
  }
}

Verdict fuse(const Spelled& spelled, Value* result, Patch& patch) {
  const Prover& prover = patch.prover();
  std::optional<Columns> head = turnedColumns(spelled, prover);
  if (!head || !patch.target().fuses(result->type())) return Verdict::noMatch();
  const int64_t turned = head->length;
  if (spelled.rest != nullptr && !extendBy(*head, spelled.rest, prover)) return Verdict::noMatch();
  Shape shape = prover.resolve(*head->whole->shape());
  shape[3] = head->length;
  if (!prover.sameShape(*spelled.cosines, *spelled.sines) || !result->fact.hasRank(4) ||
      !prover.equal(*result->shape(), shape))
    return Verdict::decline("the tables may differ in shape, or be larger than what they rotate");
  Shape table = prover.resolve(*spelled.cosines->shape());
  table.insert(table.begin(), 4 - table.size(), 1);
  const auto hasRowsAlong = [&](size_t axis) {
    return table[3 - axis] == 1 && (prover.equal(table[axis], shape[axis]) || !table[axis].isConstant());
  };
  if ((!hasRowsAlong(2) && !hasRowsAlong(1)) || table[3] != turned / (spelled.x != nullptr ? 1 : 2))
    return Verdict::decline("the tables do not hold one row for each position");
  Rotation rotation{nullptr, !hasRowsAlong(2), spelled.cosines, spelled.sines, table[0], spelled.isInterleaved};
  for (Value** own : {&rotation.cosines, &rotation.sines}) {
    if (spelled.x != nullptr) *own = spelled.isInterleaved ? everyOtherOf(*own, patch) : firstHalfOf(*own, patch);
    if (*own == nullptr)
      return Verdict::decline(spelled.isInterleaved ? "two neighbors in a table may differ"
                                                    : "the two halves of a table may differ");
  }
  takeUnturnedRest(*head, result, prover);
  rotation.x = valueOf(*head, patch);
  Value* rotated = addRotation(rotation, patch);
  if (rotated == nullptr) return Verdict::decline("the batch may be empty, or differ from that of the tables");
  patch.replace(result, rotated);
  return Verdict::rewrite();
}

template <typename... Parts>
Pattern joinedAlong(size_t axis, const Parts&... parts) {
  return Concat(parts...).ofRank(axis + 1).where([axis](const Node& node) { return axisOf(node, 0) == axis; });
}

Pattern withLastAxisAdded(const Pattern& value) {
  return (Unsqueeze | Reshape)(value, anyOthers()).ofRank(5).where([](const Node& node) {
    const Shape& after = *node.output()->shape();
    return node.input(0)->fact.hasRank(4) && std::ranges::equal(*node.input(0)->shape(), std::span(after).first(4));
  });
}

}  // namespace
}  // namespace onnxslim::rotary

namespace onnxslim {

/// Each pair (a, b) becomes (a cos - b sin, b cos + a sin). Most exports write `x * cos + (-b, a) * sin`.
Rule fuseRotary() {
  using rotary::joinedAlong;
  using rotary::withLastAxisAdded;
  const Capture x, a, b, cos, sin, stacked, turned, rest;
  const Pattern halves = joinedAlong(3, Neg(b), a);
  const Pattern minusB = anyOf({withLastAxisAdded(Neg(b)), Neg(withLastAxisAdded(b))});
  const Pattern neighbors = Reshape(joinedAlong(4, minusB, withLastAxisAdded(a)).as(stacked), anyOthers());
  const Pattern first = Sub(Mul(a, cos), Mul(b, sin));
  const Pattern second = Add(Mul(b, cos), Mul(a, sin));
  const Pattern formula = anyOf({Add(Mul(x, cos), Mul(shared(anyOf({halves, neighbors})).as(turned), sin)),
                                 joinedAlong(3, first, second), joinedAlong(3, first, second, rest)});
  return inexact(rule("fuse-rotary", formula, [=](const Match& match, Patch& patch) {
    if (match[x] != nullptr && (match[cos] == match[x] || !patch.prover().sameShape(*match[turned], *match[x])))
      return Verdict::noMatch();
    const rotary::Spelled spelled{match[a],   match[b], match[cos], match[sin], match[x], match[stacked] != nullptr,
                                  match[rest]};
    return rotary::fuse(spelled, match.root().output(), patch);
  }));
}

}  // namespace onnxslim
