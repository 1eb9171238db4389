#include "infer/context.hpp"

#include <algorithm>

#include "ir/roles.hpp"

namespace onnxslim {
namespace {

/// A broadcast, or a division by a size, means something only in runs that get through the node which does it.
bool isAlwaysDefined(const Dim& dim) {
  return std::ranges::all_of(dim.terms(), [](const Term& term) {
    return std::ranges::all_of(term.factors, [](const AtomPtr& atom) {
      const bool mayFail = atom->kind == Atom::Kind::Broadcast ||
                           (atom->kind == Atom::Kind::FloorDiv && !atom->operands[1].isConstant());
      return !mayFail && std::ranges::all_of(atom->operands, isAlwaysDefined);
    });
  });
}

/// Whether `dim`, which comes from another case, also describes `own`.
bool standsFor(const Dim& dim, const Dim& own, const Prover& prover) {
  return dim == own || (isAlwaysDefined(dim) && prover.equal(dim, own));
}

}  // namespace

const Fact& InferContext::fact(size_t input) const {
  static const Fact kNothing;
  return node.input(input) != nullptr ? node.input(input)->fact : kNothing;
}

Dim InferContext::dim(size_t input, int64_t axis) const {
  const Shape* dims = shape(input);
  const auto index = dims != nullptr ? normalizeAxis(axis, dims->size()) : std::nullopt;
  return index ? (*dims)[*index] : Dim::unknown();
}

void InferContext::requireFittingCache() {
  const auto key = inputWith(node.op, Role::PastKey);
  const auto value = inputWith(node.op, Role::PastValue);
  if (!key || !value || !fact(*key).hasRank(4) || !fact(*value).hasRank(4)) return;
  for (const size_t past : {*key, *value}) prover.assumeEqual(dim(past, 0), dim(0, 0));
  prover.assumeEqual(dim(*key, 2), dim(*value, 2));
}

Dim InferContext::pastLength() const {
  return inputOf(node, Role::PastKey) != nullptr ? dim(*inputWith(node.op, Role::PastKey), 2) : 0;
}

Fact& InferContext::giveAs(DataType type, std::optional<Shape> shape, size_t output) {
  if (output >= results.size()) results.resize(output + 1);
  return results[output] = Fact::tensor(type, std::move(shape));
}

std::optional<Shape> InferContext::broadcast(const Shape* a, const Shape* b) {
  if (a == nullptr || b == nullptr) return std::nullopt;
  if (a->size() < b->size()) std::swap(a, b);
  Shape result = *a;
  const size_t lead = a->size() - b->size();
  for (size_t i = 0; i < b->size(); ++i) result[lead + i] = prover.assumeBroadcast(result[lead + i], (*b)[i]);
  return result;
}

Fact eitherOf(const Fact& a, const Prover& whenA, const Fact& b, const Prover& whenB) {
  if (a.kind != b.kind) return {};
  const auto merge = [&](const std::optional<Shape>& left, const std::optional<Shape>& right) -> std::optional<Shape> {
    if (!left || !right || left->size() != right->size()) return std::nullopt;
    Shape merged;
    for (size_t i = 0; i < left->size(); ++i) {
      const Dim& x = (*left)[i];
      const Dim& y = (*right)[i];
      const Dim& other = standsFor(y, x, whenA) ? y : Dim::unknown();
      merged.push_back(standsFor(x, y, whenB) ? x : other);
    }
    return merged;
  };
  Fact fact{a.kind, a.type != DataType::Undefined ? a.type : b.type, merge(a.shape, b.shape)};
  if (fact.staticDims()) fact.elements = merge(a.elements, b.elements);
  return fact;
}

}  // namespace onnxslim
