#include "transforms/precision/emulation.hpp"

#include "infer/inference.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "transforms/precision/precision.hpp"

namespace onnxslim {

Skeleton withHalfEmulated(const Skeleton& skeleton) {
  if (!whyOpaque(skeleton).empty()) return skeleton;
  const std::unique_ptr<Model> model = importExported(deepCopy(skeleton), false);
  applyTransform(precision::emulateHalf(), *model);
  return exportModel(*model, false);
}

CheckReport judgeInHalf(Reference& reference, const Candidate& candidate) {
  CheckReport emulated = reference.judge({.model = withHalfEmulated(candidate.model), .isShipped = false});
  if (!emulated.passed()) return emulated;
  CheckReport written = reference.judge(candidate);
  if (!written.passed()) return written;
  emulated.defaultLevelGap = std::move(written.defaultLevelGap);
  return emulated;
}

}  // namespace onnxslim
