#include "pipeline/passes.hpp"

#include "cleanup/cleanup.hpp"
#include "fold/fold.hpp"
#include "fusion/fusion.hpp"

namespace onnxslim {

std::vector<Phase> makePhases() {
  const Pass simplify{"simplify",
                      {shareSmallConstants(), foldKnownValues(), removeNoOps(), removeRepeats(), inlineConstantIf(),
                       mergeCommonSubexpressions(), foldConstants(), foldSequences()}};
  const Pass fuseLayers{"fuse-layers",
                        {fusePadConv(), fuseConvBatchNorm(), fuseConvAffine(), fuseBatchNormAffine(), fuseMatMulAdd(),
                         fuseGemmAffine(), fuseGemmTranspose(), fuseMish()}};
  const Pass tie{"tie", {tieWeights(), tieTransposedWeights()}};
  return {{simplify}, {fuseLayers, tie, simplify}};
}

}  // namespace onnxslim
