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
  for (const Fault& fault : target.faults) {
    const auto comesToStrike = [&](const Use& use) { return fault.strikes({*use.node, use.index, to}); };
    if (fault.remedy == Remedy::Veto && std::ranges::any_of(from.uses(), comesToStrike))
      return Verdict::decline(std::string(fault.reason));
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

/// A patch that removes a node of a form that the target lacks may add one: the model is no worse off.
bool removesForm(const Patch& patch, const Fault& fault) {
  return std::ranges::any_of(patch.unreadNodes(),
                             [&](const Node* node) { return node->isAttached() && fault.strikesAt(*node); });
}

std::optional<Verdict> objectionToAdding(const Node& node, const Patch& patch) {
  if (node.version == 0) return Verdict::lacks(node.op);
  const auto objection = patch.target().objectionTo(node);
  if (!objection || objection->fault == nullptr) return std::nullopt;  // a copy of a node keeps its operator
  if (!objection->isLack()) return Verdict::decline(objection->text);
  if (removesForm(patch, *objection->fault)) return std::nullopt;
  return Verdict::decline("the target has no " + objection->text);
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

/// A quantized value can move by a whole step. The phase of a faint bin of a spectrum can jump by a whole turn, and
/// vocoders go on computing with it.
bool magnifiesRounding(const Node& node) {
  constexpr size_t kMostNodes = 24;
  if (node.op != Op::Atan) return node.op == Op::DynamicQuantizeLinear || node.op == Op::MsDynamicQuantizeMatMul;
  std::vector<const Node*> above{&node};
  for (size_t i = 0; i < above.size() && i < kMostNodes; ++i) {
    if (above[i]->op == Op::STFT || above[i]->op == Op::DFT) return true;
    for (const Value* input : above[i]->inputs()) {
      if (input != nullptr && input->producer != nullptr) above.push_back(input->producer);
    }
  }
  return false;
}

}  // namespace onnxslim
