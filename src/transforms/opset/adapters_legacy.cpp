// Changes up to opset 7.
#include <algorithm>
#include <numeric>

#include "transforms/opset/adapters.hpp"

namespace onnxslim::adapt {

void dropConsumedInputs(Conversion& c) { c.drop("consumed_inputs"); }

void concat4(Conversion& c) { c.set("axis", c.get<int64_t>("axis", 1)); }

void reshape5(Conversion& c) {
  dropConsumedInputs(c);
  c.setInput(1, takeList(c, "shape"));
}

void selu6(Conversion& c) {
  dropConsumedInputs(c);
  c.set("alpha", c.get("alpha", 1.6732F));
  c.set("gamma", c.get("gamma", 1.0507F));
}

/// `axis` placed the second operand's dims among the first's; now they line up at the end.
void broadcast7(Conversion& c) {
  const auto* axis = c.get<int64_t>("broadcast", 0) != 0 ? c.find<int64_t>("axis") : nullptr;
  if (axis != nullptr) {
    const auto whole = c.fact(0).shape;
    const auto part = c.fact(1).shape;
    if (!whole || !part) throw Unconvertible("it broadcasts along an axis, and the ranks of its inputs are unknown");
    const auto first = normalizeAxis(*axis, whole->size());
    if (!first || *first + part->size() > whole->size()) throw Unconvertible("its axis is out of range");
    Ints trailing(whole->size() - *first - part->size());
    std::iota(trailing.begin(), trailing.end(), std::ssize(*part));
    c.setInput(1, build::unsqueeze(c, c.node().input(1), trailing));
  }
  c.drop("axis");
  c.drop("broadcast");
}

void gemm7(Conversion& c) { c.drop("broadcast"); }

void prelu7(Conversion& c) {
  const auto slope = c.fact(1).shape;
  if (slope && (product(*slope) == 1 || c.fact(0).hasRank(slope->size()))) return;
  throw Unconvertible("before opset 7 nothing says along which axis its slope runs");
}

void recurrent7(Conversion& c) { c.drop("output_sequence"); }

void batchNorm7(Conversion& c) {
  if (c.get<int64_t>("is_test", 0) != 0) keepFirstOutput(c, "its statistics are read in test mode");
  c.drop("is_test");
}

void dropout7(Conversion& c) {
  if (c.get<int64_t>("is_test", 0) == 0) throw Unconvertible("it is in training mode");
  c.drop("is_test");
}

}  // namespace onnxslim::adapt
