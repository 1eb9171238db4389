#include "infer/operands.hpp"
#include "rewrite/builders.hpp"
#include "rewrite/pattern.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

bool isPlainNumber(DataType type) { return isFloat(type) || isInteger(type) || type == DataType::Bool; }

Verdict mergeCast(Node& node, Patch& patch) {
  const Node* inner = node.input(0)->producedBy(Op::Cast);
  if (inner == nullptr) return Verdict::noMatch();
  const DataType from = inner->input(0)->type();
  const DataType via = inner->output()->type();
  const DataType to = node.output()->type();
  if (!isPlainNumber(from) || !isPlainNumber(via) || !isPlainNumber(to)) return Verdict::noMatch();
  if (!holdsAllValues(via, from)) return Verdict::noMatch();
  // An integer that does not fit wraps, and a float that does not fit does something else.
  if (isInteger(from) && isFloat(via) && isInteger(to) && !holdsAllValues(to, from)) return Verdict::noMatch();
  return replaceWith(node, build::cast(patch, inner->input(0), to), patch);
}

/// `d = 1 - float(mask)`, `Where(bool(d), fill, d)` is 0 where an integer mask is 1, and the fill elsewhere.
Value* selectByMask(const Node& where, Patch& patch) {
  const Node* test = where.input(0)->producedBy(Op::Cast);
  const Node* invert = where.input(2)->producedBy(Op::Sub);
  if (test == nullptr || invert == nullptr || test->input(0) != invert->output() || scalarOf(invert->input(0)) != 1 ||
      !pattern::actsAsScalar(*invert->input(0), *invert) || !isFloat(invert->output()->type())) {
    return nullptr;
  }
  const Node* cast = invert->input(1)->producedBy(Op::Cast);
  const DataType type = cast != nullptr ? cast->input(0)->type() : DataType::Undefined;
  if (type != DataType::Bool && type != DataType::Int32 && type != DataType::Int64) return nullptr;
  Value* isKept =
      type == DataType::Bool ? cast->input(0) : patch.add(Op::Equal, {cast->input(0), patch.scalar(type, 1)});
  return patch.add(Op::Where, {isKept, patch.scalar(invert->output()->type(), 0), where.input(1)});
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

Rule mergeCasts() { return {"merge-casts", {Op::Cast}, mergeCast}; }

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
