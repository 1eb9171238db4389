#include "pipeline/passes.hpp"

#include "cleanup/cleanup.hpp"
#include "fold/fold.hpp"
#include "fusion/fusion.hpp"
#include "shape/shape.hpp"

namespace onnxslim {

std::vector<Phase> makePhases() {
  const Pass simplify{"simplify",
                      {shareSmallConstants(),    foldKnownValues(),           removeNoOps(),      removeRepeats(),
                       inlineConstantIf(),       mergeCommonSubexpressions(), foldConstants(),    foldSequences(),
                       resolveCastLike(),        makeTargetsConstant(),       dropAllowZero(),    unflattenLinear(),
                       shortenLayouts(),         leaveToBroadcasting(),       cancelTransposes(), mergeSlices(),
                       flattenConcats(),         removeIndexGrids(),          mergeCasts(),       simplifySelections(),
                       collapseShapeArithmetic()}};
  const Pass fuseLayers{"fuse-layers",
                        {fusePadConv(), fuseConvBatchNorm(), fuseConvAffine(), fuseBatchNormAffine(), fuseMatMulAdd(),
                         fuseGemmAffine(), fuseGemmTranspose(), fuseMish()}};
  const Pass tie{"tie", {tieWeights(), tieTransposedWeights()}};
  const Pass compact{"compact", {absorbScales(), mergeIntoSplit()}};
  return {{simplify}, {fuseLayers, tie, simplify}, {compact, simplify}};
}

}  // namespace onnxslim
