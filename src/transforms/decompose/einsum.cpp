#include "infer/einsum.hpp"

#include <algorithm>

#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

/// A tensor, and a label for each of its axes.
struct Factor {
  Value* value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axisOf(char label) const { return static_cast<int64_t>(labels.find(label)); }
  const Dim& sizeOf(char label) const { return Decomposer::shapeOf(value).at(labels.find(label)); }
};

Value* sumOver(Decomposer& s, Value* x, const Ints& axes) {
  return axes.empty() ? x : s.add(Op::ReduceSum, {x, s.list(axes)}, {{"keepdims", int64_t{0}}});
}

Factor summedDownTo(Decomposer& s, const Factor& x, const std::string& needed) {
  Ints axes;
  std::string kept;
  for (const char label : x.labels) {
    if (needed.find(label) != std::string::npos) {
      kept += label;
    } else {
      axes.push_back(x.axisOf(label));
    }
  }
  return {sumOver(s, x.value, axes), kept};
}

/// Leaves one axis for each label. What lies off a diagonal is not multiplied by 0, since it may be infinite.
Factor withoutRepeats(Decomposer& s, Factor x) {
  const auto positions = [&](int64_t axis) {
    Ints shape(x.labels.size() - static_cast<size_t>(axis), 1);
    shape[0] = -1;
    return build::reshape(s, s.positionsAlong(x.value, axis), shape);
  };
  for (int64_t axis = std::ssize(x.labels) - 1; axis > 0; --axis) {
    const int64_t first = x.axisOf(x.labels[static_cast<size_t>(axis)]);
    if (first == axis) continue;
    Value* isOnDiagonal = s.add(Op::Equal, {positions(first), positions(axis)});
    x.value = sumOver(s, s.add(Op::Where, {isOnDiagonal, x.value, s.number(0, x.value)}), {axis});
    x.labels.erase(static_cast<size_t>(axis), 1);
  }
  return x;
}

/// With its axes in this order, and an axis of 1 for each label that it lacks. Leading ones are left to broadcasting,
/// as long as `leastRank` axes remain.
Value* aligned(Decomposer& s, const Factor& x, std::string_view order, size_t leastRank = 0) {
  while (order.size() > leastRank && !x.has(order.front())) order.remove_prefix(1);
  Ints permutation;
  Ints missing;
  for (size_t i = 0; i < order.size(); ++i) {
    if (x.has(order[i])) {
      permutation.push_back(x.axisOf(order[i]));
    } else {
      missing.push_back(static_cast<int64_t>(i));
    }
  }
  return build::unsqueeze(s, build::transpose(s, x.value, permutation), missing);
}

/// Makes one axis, under the first label, of several that have fixed sizes.
Factor merged(Decomposer& s, const Factor& x, const std::string& labels) {
  std::string others = x.labels;
  std::erase_if(others, [&](char label) { return labels.find(label) != std::string::npos; });
  Ints shape(others.size(), 0);
  shape.push_back(1);
  for (const char label : labels) shape.back() *= x.sizeOf(label).offset();
  return {build::reshape(s, aligned(s, x, others + labels), shape), others + labels.front()};
}

/// A MatMul sums over one axis, and broadcasts all but the last two. The caller sums over what else is not needed.
Factor productOf(Decomposer& s, Factor a, Factor b, const std::string& needed) {
  std::string inner;
  std::string fixedInner;
  for (const char label : a.labels) {
    if (!b.has(label) || needed.find(label) != std::string::npos) continue;
    inner += label;
    if (a.sizeOf(label) == b.sizeOf(label) && a.sizeOf(label).constant().value_or(0) > 1) fixedInner += label;
  }
  if (fixedInner.size() > 1) {
    a = merged(s, a, fixedInner);
    b = merged(s, b, fixedInner);
  }
  std::string outer = a.labels;
  std::ranges::copy_if(b.labels, std::back_inserter(outer), [&](char label) { return !a.has(label); });
  if (inner.empty()) return {s.add(Op::Mul, {aligned(s, a, outer), aligned(s, b, outer)}), outer};

  const auto lastOwnLabel = [](const Factor& x, const Factor& other, char standIn) {
    const size_t last = x.labels.find_last_not_of(other.labels);
    return last != std::string::npos ? x.labels[last] : standIn;
  };
  const char row = lastOwnLabel(a, b, '<');
  const char column = lastOwnLabel(b, a, '>');
  const char depth = fixedInner.empty() ? inner.back() : fixedInner.front();
  std::erase_if(outer, [&](char label) { return label == row || label == column || label == depth; });
  Value* left = aligned(s, a, outer + row + depth, 2);
  Value* right = aligned(s, b, outer + depth + column, 2);
  if (!Prover(*s.node().graph).equal(a.sizeOf(depth), b.sizeOf(depth))) {  // an Einsum broadcasts that axis too
    left = s.add(Op::Expand, {left, build::dimOf(s, right, -2)});
    right = s.add(Op::Expand, {right, build::concat(s, {build::dimOf(s, left, -1), s.list({1})}, 0)});
  }
  return {s.add(Op::MatMul, {left, right}), outer + row + column};
}

}  // namespace

Values einsum(Decomposer& s) {
  const auto equation = equationOf(s.node());
  if (!equation) throw Unconvertible("its equation is not known to fit its inputs");
  const std::vector<std::string>& terms = equation->operands;
  const auto neededFrom = [&](size_t first) {
    std::string labels = equation->result;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i];
    return labels;
  };
  Factor result = summedDownTo(s, withoutRepeats(s, {s.input(), terms[0]}), neededFrom(1));
  for (size_t i = 1; i < terms.size(); ++i) {
    const std::string needed = neededFrom(i + 1);
    const Factor next = summedDownTo(s, withoutRepeats(s, {s.input(i), terms[i]}), result.labels + needed);
    result = summedDownTo(s, productOf(s, result, next, needed), needed);
  }
  if (result.labels.size() != equation->result.size()) throw Unconvertible("its result repeats a label");
  return {aligned(s, result, equation->result)};
}

}  // namespace onnxslim::spell
