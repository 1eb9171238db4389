#include "rewrite/relayout.hpp"

#include <algorithm>

#include "ir/build.hpp"

namespace onnxslim {
namespace {

using Factor = AxisMap::Factor;
using Factors = AxisMap::Factors;

/// ONNX Runtime has no Squeeze, Unsqueeze or Flatten for float8 and the types that came after it.
bool hasOnlyReshape(DataType type) { return type >= DataType::Float8E4M3FN; }

/// The axes of size 1 that turn `shorter` into `longer`.
std::optional<Ints> insertedOnes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  size_t matched = 0;
  for (size_t i = 0; i < longer.size(); ++i) {
    if (matched < shorter.size() && shorter[matched] == longer[i]) {
      ++matched;
    } else if (longer[i] == 1) {
      axes.push_back(static_cast<int64_t>(i));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

/// The source cut into `pieces`, and the Transpose that puts them in the order in which they are given.
struct Cut {
  Shape shape;
  Ints permutation;
};

std::optional<Cut> cutInto(const Factors& pieces) {
  Cut cut{Shape(pieces.size(), 1), Ints(pieces.size(), -1)};
  const auto ones = static_cast<size_t>(std::ranges::count(pieces, Dim(1), &Factor::size));
  Dim stride = 1;
  for (size_t place = pieces.size(); place-- > ones;) {
    const auto next = std::ranges::find_if(pieces, [&](const Factor& f) { return f.size != 1 && f.stride == stride; });
    if (next == pieces.end()) return std::nullopt;
    cut.shape[place] = next->size;
    cut.permutation[static_cast<size_t>(next - pieces.begin())] = static_cast<int64_t>(place);
    stride = stride * next->size;
  }
  int64_t place = 0;
  for (int64_t& axis : cut.permutation) axis = axis < 0 ? place++ : axis;
  return cut;
}

/// The Transpose of a whole source after which its elements are in the order of `map`; with `exactly`, in its shape
/// too.
std::optional<Ints> permutationOfWhole(const Shape& source, const AxisMap& map, bool exactly) {
  const AxisMap whole(source);
  Ints permutation;
  const auto take = [&](const auto& fits) {
    for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
      if (std::ranges::count(permutation, axis) > 0 || !fits(whole.axes()[static_cast<size_t>(axis)])) continue;
      permutation.push_back(axis);
      return true;
    }
    return false;
  };
  if (exactly) {
    for (const Factors& wanted : map.axes()) {
      if (!take([&](const Factors& axis) { return axis == wanted; })) return std::nullopt;
    }
    return permutation.size() == source.size() ? std::optional(permutation) : std::nullopt;
  }
  while (take([](const Factors& axis) { return axis.empty(); })) {
  }
  for (const Factor& run : map.flat()) {
    for (Dim top = run.stride * run.size; top != run.stride;) {
      if (!take([&](const Factors& axis) { return axis[0].stride * axis[0].size == top; })) return std::nullopt;
      top = whole.axes()[static_cast<size_t>(permutation.back())][0].stride;
    }
  }
  return permutation.size() == source.size() ? std::optional(permutation) : std::nullopt;
}

}  // namespace

std::optional<Shape> leanTarget(const Shape* from, const Shape& to, const Prover& prover) {
  Shape target = prover.resolve(to);
  const auto copied = [&](size_t i) { return from != nullptr && i < from->size() ? (*from)[i] : Dim::unknown(); };
  std::vector<size_t> open;
  std::vector<size_t> misread;
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i].constant() > 0) continue;
    if (prover.equal(copied(i), target[i])) {
      target[i] = 0;
      continue;
    }
    open.push_back(i);
    const bool isSafe =
        prover.atLeast(target[i], 1) || (copied(i).isKnown() && prover.zeroImplies(target[i], copied(i)));
    if (!isSafe) misread.push_back(i);
  }
  // The runtime solves for -1 by dividing by the other dims.
  std::erase_if(open, [&](size_t i) {
    return std::ranges::any_of(to, [&](const Dim& other) { return &other != &to[i] && !prover.atLeast(other, 1); });
  });
  if (!open.empty()) {
    const size_t solved = *std::ranges::max_element(open, {}, [&](size_t i) { return weightOf(target[i]); });
    target[solved] = -1;
    std::erase(misread, solved);
  }
  return misread.empty() ? std::optional(target) : std::nullopt;
}

Value* Relayout::addOrDropOnes(Value* x, const Shape& from, const Shape& to) const {
  if (hasOnlyReshape(x->type())) return from == to ? x : nullptr;
  if (const auto axes = insertedOnes(from, to)) return build::unsqueeze(patch_, x, *axes);
  const auto axes = insertedOnes(to, from);
  return axes ? build::squeeze(patch_, x, *axes) : nullptr;
}

Value* Relayout::anyReshape(Value* x, const Shape& to) const {
  const auto target = leanTarget(x->shape(), to, prover_);
  if (const auto numbers = target ? constants(*target) : std::nullopt) return build::reshape(patch_, x, *numbers);
  const bool mayFlatten = to.size() == 2 && x->shape() != nullptr && !hasOnlyReshape(x->type()) &&
                          (patch_.opset() >= 9 || isFloat(x->type()));
  for (size_t axis = 0; mayFlatten && axis <= x->shape()->size(); ++axis) {
    const std::span<const Dim> from(*x->shape());
    if (prover_.equal(product(from.first(axis)), to[0]) && prover_.equal(product(from.subspan(axis)), to[1])) {
      return patch_.add(Op::Flatten, {x}, {{"axis", static_cast<int64_t>(axis)}});
    }
  }
  Value* computed = target && makeTarget_ ? makeTarget_(*target) : nullptr;
  return computed != nullptr ? patch_.add(Op::Reshape, {x, computed}) : nullptr;
}

Value* Relayout::reshape(Value* x, const Shape& shape) const {
  if (x == nullptr) return nullptr;
  const Shape to = prover_.resolve(shape);
  Value* result = x->shape() != nullptr ? addOrDropOnes(x, prover_.resolve(*x->shape()), to) : nullptr;
  if (result == nullptr) result = anyReshape(x, to);
  if (result != nullptr && result != x) result->fact.shape = to;  // inference may not see what -1 stands for
  return result;
}

Value* Relayout::arrange(Value* source, const AxisMap& map) const {
  if (map.repeats()) return nullptr;
  const Shape shape = map.shape();
  if (map.flat().size() <= 1) return reshape(source, shape);
  for (const bool exactly : {true, false}) {
    const auto permutation = permutationOfWhole(prover_.resolve(*source->shape()), map, exactly);
    if (permutation) return reshape(build::transpose(patch_, source, *permutation), shape);
  }
  Factors pieces;
  for (const Factors& axis : map.axes()) pieces.push_back(axis.empty() ? Factor{1, 0} : axis[0]);
  const bool axesAreRuns = std::ranges::all_of(map.axes(), [](const Factors& axis) { return axis.size() <= 1; });
  const auto cut = cutInto(axesAreRuns ? pieces : map.flat());
  Value* parts = cut ? reshape(source, cut->shape) : nullptr;
  return parts != nullptr ? reshape(build::transpose(patch_, parts, cut->permutation), shape) : nullptr;
}

}  // namespace onnxslim
