#include "pipeline/missed_fusions.hpp"

#include "proto/schema.hpp"

namespace onnxslim {
namespace {

/// The first opset that has the operator with the meaning that the rules assume. 0 if no opset helps the target.
int firstOpsetWith(Op op, const Profile& target) {
  if (!target.takes(op)) return 0;
  for (int opset = 1; domainOf(op) == kOnnx && opset <= newestOpset(kOnnx).value_or(0); ++opset) {
    const int version = schemaVersion({}, std::string(typeOf(op)), opset);
    if (version > 0 && findOp(kOnnx, typeOf(op), version, Op::Foreign) == op) return opset;
  }
  return 0;
}

}  // namespace

int opsetWorthRaisingTo(const MissedFusions& missed, const Profile& target) {
  int opset = 0;
  for (const auto& [op, count] : missed) {
    if (const int first = firstOpsetWith(op, target); first <= target.highestUnaskedOpset)
      opset = std::max(opset, first);
  }
  return opset;
}

std::string describeMissed(const MissedFusions& missed, const Profile& target) {
  uint64_t byTarget = 0;
  uint64_t byOpset = 0;
  int opset = 0;
  for (const auto& [op, count] : missed) {
    if (target.rejects(domainOf(op), typeOf(op))) continue;
    const int first = firstOpsetWith(op, target);
    byTarget += target.richerTarget && op != Op::GroupNormalization ? count : 0;  // that one only an opset brings
    byOpset += first > 0 ? count : 0;
    opset = std::max(opset, first);
  }
  const std::string withTarget =
      byTarget > 0 ? std::to_string(byTarget) + " with --target " + std::string(profileOf(*target.richerTarget).name)
                   : "";
  const std::string withOpset = byOpset > 0 ? std::to_string(byOpset) + " with --opset " + std::to_string(opset) : "";
  if (byTarget + byOpset == 0) return {};
  return "More fusions are possible: " + withTarget + (byTarget > 0 && byOpset > 0 ? ", or " : "") + withOpset + ".";
}

}  // namespace onnxslim
