#include <cmath>

#include "ir/attention_window.hpp"
#include "ir/roles.hpp"
#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

/// As [batch, heads, length, size].
Value* withHeads(Decomposer& s, Value* x, std::string_view headsAttribute) {
  if (Decomposer::shapeOf(x).size() == 4) return x;
  const int64_t heads = s.node().intAttribute(headsAttribute, 0);
  if (heads <= 0) throw Unconvertible("it does not say how many heads it has");
  return build::transpose(s, build::reshape(s, x, {0, 0, heads, Decomposer::fixedSizeOf(x, 2) / heads}), {0, 2, 1, 3});
}

Value* afterCache(Decomposer& s, Role cache, Value* x) {
  Value* past = inputOf(s.node(), cache);
  return past != nullptr ? build::concat(s, {past, x}, 2) : x;
}

Value* repeatHeads(Decomposer& s, Value* x, int64_t wanted) {
  const int64_t heads = Decomposer::fixedSizeOf(x, 1);
  if (heads == wanted) return x;
  if (wanted % heads != 0) throw Unconvertible("its heads of keys do not divide those of queries");
  Ints sources;
  for (int64_t head = 0; head < wanted; ++head) sources.push_back(head / (wanted / heads));
  return s.add(Op::Gather, {x, s.list(sources)}, {{"axis", int64_t{1}}});
}

/// Which keys lie after each query, or null if that does not matter.
Value* futureKeys(Decomposer& s, Value* query, Value* keys) {
  if (s.node().intAttribute("is_causal", 0) == 0) return nullptr;
  Value* rows = build::unsqueeze(s, s.positionsAlong(query, 2), {1});
  if (Value* past = inputOf(s.node(), Role::PastKey)) rows = s.add(Op::Add, {rows, s.sizeOf(past, 2)});
  return s.add(Op::Greater, {s.positionsAlong(keys, 2), rows});
}

/// Either may be null.
struct Masking {
  /// Added to the scores. It is finite, so the Softmax gives no NaN.
  Value* bias = nullptr;
  /// 1 for a query that sees a key, and 0 for one that sees none.
  Value* sight = nullptr;
};

Masking maskingOf(Decomposer& s, Value* query, Value* keys) {
  const auto number = [&](double value) { return s.number(value, query); };
  Value* isFuture = futureKeys(s, query, keys);
  const auto withFuture = [&](double filler, Value* x) {
    return isFuture != nullptr ? s.add(Op::Where, {isFuture, number(filler), x}) : x;
  };
  const bool isHalf = query->type() == DataType::Float16;  // in which a score plus the lowest number overflows
  const double lowest = -largestFinite(query->type());
  const double hidden = isHalf ? lowest / 2 : lowest;
  Value* mask = inputOf(s.node(), Role::Addend);
  if (mask == nullptr) return {isFuture != nullptr ? withFuture(hidden, number(0)) : nullptr};

  const Shape& shape = Decomposer::shapeOf(mask);
  if (!shape.empty() && Prover(*s.node().graph).differs(shape.back(), Decomposer::shapeOf(keys)[2]))
    throw Unconvertible("its mask is shorter than its keys");
  const auto highestOfRow = [&](Value* x) { return x->fact.hasRank(0) ? x : build::reduce(s, Op::ReduceMax, x, {-1}); };
  Value* numbers = s.cast(mask, query->type());
  if (mask->type() == DataType::Bool) {
    return {withFuture(hidden, s.add(Op::Where, {mask, number(0), number(hidden)})),
            highestOfRow(withFuture(0, numbers))};
  }
  // As in ONNX Runtime, the lowest number hides a key just as -inf does. The next one is far more than 1 above it.
  Value* bias = withFuture(lowest, s.add(Op::Clip, {numbers, number(lowest)}));
  Value* sight = s.add(Op::Clip, {s.add(Op::Sub, {highestOfRow(bias), number(lowest)}), number(0), number(1)});
  return {isHalf ? s.add(Op::Mul, {bias, sight}) : bias, sight};
}

}  // namespace

Values attention(Decomposer& s) {
  constexpr size_t kKnownInputs = 6;
  const Node& node = s.node();
  if (node.input(kKnownInputs) != nullptr) throw Unconvertible("it has a cache of fixed size");
  if (hasSlidingWindow(node)) throw Unconvertible("it has a sliding window");
  if (!isFloat(s.input()->type())) throw Unconvertible("the type of its input is unknown");
  Value* query = withHeads(s, s.input(), "q_num_heads");
  Value* keys = afterCache(s, Role::PastKey, withHeads(s, s.input(1), "kv_num_heads"));
  Value* values = afterCache(s, Role::PastValue, withHeads(s, s.input(2), "kv_num_heads"));
  const int64_t heads = Decomposer::fixedSizeOf(query, 1);
  const auto* given = node.attribute<float>("scale");
  const double scale =
      given != nullptr ? *given : 1 / std::sqrt(static_cast<double>(Decomposer::fixedSizeOf(query, 3)));
  Value* scores = s.add(Op::MatMul, {s.add(Op::Mul, {query, s.number(scale, query)}),
                                     build::transpose(s, repeatHeads(s, keys, heads), {0, 1, 3, 2})});
  const auto [bias, sight] = maskingOf(s, query, keys);
  if (const float cap = node.floatAttribute("softcap", 0); cap > 0) {
    if (bias != nullptr) throw Unconvertible("runtimes disagree on whether its cap comes before its mask");
    scores = s.add(Op::Mul, {s.add(Op::Tanh, {s.add(Op::Div, {scores, s.number(cap, query)})}), s.number(cap, query)});
  }
  if (bias != nullptr) scores = s.add(Op::Add, {scores, bias});
  Value* weights = s.cast(s.add(Op::Softmax, {scores}, {{"axis", int64_t{3}}}), values->type());
  Value* result = s.add(Op::MatMul, {weights, repeatHeads(s, values, heads)});
  if (sight != nullptr) result = s.add(Op::Mul, {result, s.cast(sight, values->type())});
  if (Decomposer::shapeOf(s.input()).size() == 3) {
    const Ints merged{0, 0, heads * Decomposer::fixedSizeOf(values, 3)};
    result = build::reshape(s, build::transpose(s, result, {0, 2, 1, 3}), merged);
  }
  return {result, keys, values};
}

}  // namespace onnxslim::spell
