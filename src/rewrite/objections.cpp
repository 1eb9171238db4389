#include "rewrite/objections.hpp"

#include <algorithm>

#include "infer/size_check.hpp"
#include "ir/print.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

bool provablyDiffer(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  const auto mayBeEqual = [](const Dim& x, const Dim& y) { return x == y || (x - y).constant().value_or(0) == 0; };
  return a && b && !std::ranges::equal(*a, *b, mayBeEqual);
}

bool contradict(const Fact& a, const Fact& b) {
  if (a.kind == Fact::Kind::Unknown || b.kind == Fact::Kind::Unknown) return false;
  const bool typesDiffer = a.type != DataType::Undefined && b.type != DataType::Undefined && a.type != b.type;
  return a.kind != b.kind || typesDiffer || provablyDiffer(a.shape, b.shape) || provablyDiffer(a.elements, b.elements);
}

/// Such a check changes no number, but the rest of the graph relies on the runs that it ends.
bool holdsSizeCheck(const Value& value) {
  const Node* reader = value.onlyUser();
  return (value.producer != nullptr && endsSizeCheck(*value.producer)) ||
         (reader != nullptr && reader->input(1) == &value && endsSizeCheck(*reader));
}

std::optional<Verdict> objectionToReplacing(const Value& from, const Value& to, const Profile& target) {
  if (from.pinned) return Verdict::decline("something refers to " + quote(from.name) + " by name");
  if (holdsSizeCheck(from)) return Verdict::decline("it checks that input axes are equal");
  if (contradict(from.fact, to.fact)) {
    return Verdict::decline(std::string(kContradiction) + ": " + printFact(to.fact) + " in place of " +
                            printFact(from.fact));
  }
  for (const Veto& veto : target.vetoes) {
    if (veto.forbidsReplacing != nullptr && veto.forbidsReplacing(from, to))
      return Verdict::decline(std::string(veto.reason));
  }
  return std::nullopt;
}

std::optional<Verdict> objectionToSwallowing(const Patch& patch) {
  if (patch.swallowed().empty()) return std::nullopt;
  const auto unread = patch.unreadNodes();
  for (const Node* node : patch.swallowed()) {
    if (node->graph != patch.root().graph) return Verdict::decline(node->label() + " lies in an outer graph");
    if (!unread.contains(node)) return Verdict::decline("the result of " + node->label() + " is also needed elsewhere");
  }
  return std::nullopt;
}

/// A patch that removes a node which breaks the limit leaves the model no worse off.
bool removesBreach(const Patch& patch, const Limit& limit) {
  return std::ranges::any_of(patch.unreadNodes(),
                             [&](const Node* node) { return node->isAttached() && limit.isBrokenBy(*node); });
}

std::optional<Verdict> objectionToAdding(const Node& node, const Patch& patch) {
  const Profile& target = patch.target();
  if (node.version == 0) return Verdict::lacks(node.op);
  for (const Limit& limit : target.limits) {
    if (limit.isBrokenBy(node) && !removesBreach(patch, limit))
      return Verdict::decline("the target has no " + node.type + " " + std::string(limit.form));
  }
  for (const Veto& veto : target.vetoes) {
    if (veto.forbidsAdding != nullptr && veto.forbidsAdding(node)) return Verdict::decline(std::string(veto.reason));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Verdict> objectionTo(const Patch& patch) {
  for (const auto& [from, to] : patch.replacements()) {
    if (auto objection = objectionToReplacing(*from, *to, patch.target())) return objection;
  }
  if (auto objection = objectionToSwallowing(patch)) return objection;
  for (const Node* node : patch.nodes()) {
    if (auto objection = objectionToAdding(*node, patch)) return objection;
  }
  return std::nullopt;
}

}  // namespace onnxslim
