#include "pipeline/passes.hpp"

#include "cleanup/cleanup.hpp"
#include "cleanup/repairs.hpp"
#include "fold/fold.hpp"
#include "fusion/fusion.hpp"
#include "shape/shape.hpp"

namespace onnxslim {

Phases makePhases() {
  const Pass simplify{"simplify", {shareSmallConstants(), foldKnownValues(),      removeNoOps(),
                                   removeRepeats(),       inlineConstantIf(),     mergeCommonSubexpressions(),
                                   foldConstants(),       foldSequences(),        resolveCastLike(),
                                   makeTargetsConstant(), dropAllowZero(),        unflattenLinear(),
                                   shortenLayouts(),      leaveToBroadcasting(),  cancelTransposes(),
                                   mergeSlices(),         flattenConcats(),       removeIndexGrids(),
                                   mergeCasts(),          simplifySelections(),   inlineSmallFunctions(),
                                   unrollLoops(),         foldOptionals(),        foldFills(),
                                   removeZeroStates(),    removeRequantization(), mergeReductions(),
                                   keepReducedAxes(),     simplifyResizes(),      readThroughConcats(),
                                   replaceEinsums(),      endBackwardSlices(),    collapseShapeArithmetic()}};
  const Pass fuse{
      "fuse",
      {fusePadConv(), fuseConvBatchNorm(), fuseConvAffine(), fuseBatchNormAffine(), fuseMatMulAdd(), fuseGemmAffine(),
       fuseGemmTranspose(), fuseMish(), fuseGelu(), fuseQuickGelu(), fuseHardSwish(), fuseBiasGelu(), fuseNorm(),
       fuseGroupNorm(), fuseInstanceNormAffine(), fuseSkipNorm(), fuseEmbedNorm(), fuseRotary(), fuseAttention()}};
  const Pass pack{"pack", {fuseAttentionCache(), fuseAttentionRotary(), fuseAttentionWeights(), fuseAttentionBias()}};
  const Pass tie{"tie", {tieWeights(), tieTransposedWeights()}};
  // These hide patterns, or rewrite weights that a fusion would leave alone.
  const Pass compact{"compact",
                     {absorbScales(), fuseChannelOrder(), fuseInputAffine(), fuseLinearAffine(), fuseResidualGate(),
                      mergeParallelConvs(), fusePadPool(), fusePRelu(), fuseHardSigmoid(), mergeClamps(),
                      fuseLogSoftmax(), fuseLpNormalization(), fusePartialRotary(), chooseLayouts(), fusePixelLayouts(),
                      unflattenBatches(), mergeGathers(), mergeIntoSplit(), expandAttentionBiases()}};
  const Pass tidy{"tidy", {shareSmallConstants(), mergeCommonSubexpressions(), mergeCasts()}};
  return {{simplify}, {fuse, simplify, tie}, {pack, compact, fuse, simplify, tie}, {tidy}};
}

Pass finalPass(Model& original) {
  Rules rules = repairFaults(original);
  rules.insert(rules.begin(), concealMisfits());
  rules.push_back(concealNegativeDims(original));
  return {"safeguard", std::move(rules)};
}

}  // namespace onnxslim
