#include "ir/build.hpp"
#include "rewrite/pattern.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

bool isPlainNumber(DataType type) { return isFloat(type) || isInteger(type) || type == DataType::Bool; }

/// `d = 1 - float(mask)`, `Where(bool(d), fill, d)` is 0 where an integer mask is 1, and the fill elsewhere.
Value* selectByMask(const Node& where, Patch& patch) {
  static const Capture mask, inverted, fill;
  static const Pattern kFormula = Where(Cast(inverted), fill, Sub(1, Cast(mask)).as(inverted));
  const auto match = kFormula.match(where.output());
  if (!match || !isFloat((*match)[inverted]->type())) return nullptr;
  Value* isKept = (*match)[mask];
  const DataType type = isKept->type();
  if (type != DataType::Bool && type != DataType::Int32 && type != DataType::Int64) return nullptr;
  if (type != DataType::Bool) isKept = patch.add(Op::Equal, {isKept, patch.scalar(type, 1)});
  return patch.add(Op::Where, {isKept, patch.scalar((*match)[inverted]->type(), 0), (*match)[fill]});
}

/// A branch that is itself a Where on the same condition has only one of its own branches left.
Value* branchOf(const Node& where, size_t side, const Prover& prover) {
  const Node* inner = where.input(side)->producedBy(Op::Where);
  const bool isDecided = inner != nullptr && inner->input(0) == where.input(0) && inner->output()->shape() != nullptr &&
                         prover.sameShape(*inner->input(0), *inner->output());
  return isDecided ? inner->input(side) : where.input(side);
}

Verdict simplifyWhere(Node& where, Patch& patch) {
  if (const Node* negation = where.input(0)->producedBy(Op::Not)) {
    return replaceWith(where, patch.addLike(where, {negation->input(0), where.input(2), where.input(1)}).output(),
                       patch);
  }
  const Values inputs{where.input(0), branchOf(where, 1, patch.prover()), branchOf(where, 2, patch.prover())};
  if (inputs != where.inputs()) return replaceWith(where, patch.addLike(where, inputs).output(), patch);
  return replaceIfGains(where, selectByMask(where, patch), patch);
}

}  // namespace

Rule mergeCasts() {
  const Capture x, between;
  return rule("merge-casts", Cast(shared(Cast(x)).as(between)), [=](const Match& match, Patch& patch) {
    const DataType from = match[x]->type();
    const DataType via = match[between]->type();
    const DataType to = match.root().output()->type();
    if (!isPlainNumber(from) || !isPlainNumber(via) || !isPlainNumber(to)) return Verdict::noMatch();
    if (!holdsAllValues(via, from)) return Verdict::noMatch();
    // An integer that does not fit wraps, and a float that does not fit does something else.
    if (isInteger(from) && isFloat(via) && isInteger(to) && !holdsAllValues(to, from)) return Verdict::noMatch();
    return replaceWith(match, build::cast(patch, match[x], to), patch);
  });
}

Rule resolveCastLike() {
  return {"resolve-cast-like", {Op::CastLike}, [](Node& node, Patch& patch) {
            const DataType type = node.input(1)->type();
            if (type == DataType::Undefined) return Verdict::noMatch();
            Attributes attributes = node.attributes;
            attributes.push_back({"to", static_cast<int64_t>(type)});
            return replaceWith(node, patch.add(Op::Cast, {node.input(0)}, attributes), patch);
          }};
}

Rule simplifySelections() { return {"simplify-where", {Op::Where}, simplifyWhere}; }

}  // namespace onnxslim
