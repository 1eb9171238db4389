#include "pipeline/missed_fusions.hpp"

#include "proto/schema.hpp"

namespace onnxslim {
namespace {

/// Every ONNX Runtime that has the fused operators runs this opset too.
constexpr int kHighestUnasked = 18;

/// The first opset that has the operator with the meaning that the rules assume; 0 for another domain's.
int firstOpsetWith(Op op) {
  for (int opset = 1; domainOf(op) == kOnnx && opset <= newestOpset(kOnnx).value_or(0); ++opset) {
    const int version = schemaVersion({}, std::string(typeOf(op)), opset);
    if (version > 0 && findOp(kOnnx, typeOf(op), version, Op::Foreign) == op) return opset;
  }
  return 0;
}

}  // namespace

int opsetWorthRaisingTo(const MissedFusions& missed) {
  int opset = 0;
  for (const auto& [op, count] : missed) {
    if (const int first = firstOpsetWith(op); first <= kHighestUnasked) opset = std::max(opset, first);
  }
  return opset;
}

std::string describeMissed(const MissedFusions& missed, Target target) {
  uint64_t byTarget = 0;
  uint64_t byOpset = 0;
  int opset = 0;
  for (const auto& [op, count] : missed) {
    const int first = firstOpsetWith(op);
    byTarget += target == Target::Onnx && op != Op::GroupNormalization ? count : 0;
    byOpset += first > 0 ? count : 0;
    opset = std::max(opset, first);
  }
  const std::string withTarget = byTarget > 0 ? std::to_string(byTarget) + " with --target onnxruntime" : "";
  const std::string withOpset = byOpset > 0 ? std::to_string(byOpset) + " with --opset " + std::to_string(opset) : "";
  if (byTarget + byOpset == 0) return {};
  return "More fusions are possible: " + withTarget + (byTarget > 0 && byOpset > 0 ? ", or " : "") + withOpset + ".";
}

}  // namespace onnxslim
