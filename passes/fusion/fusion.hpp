#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

Rule fuseConvBatchNorm();
/// A per-channel Add, Sub, Mul or Div after a Conv or ConvTranspose.
Rule fuseConvAffine();
Rule fuseBatchNormAffine();
/// A scale, an offset or a norm before a Conv or a Gemm.
Rule fuseInputAffine();
/// A Gather that only reorders the channels before a Conv, as from RGB to BGR.
Rule fuseChannelOrder();
Rule fuseResidualGate();
Rule mergeParallelConvs();
Rule fusePadConv();
Rule fusePadPool();

Rule fuseMatMulAdd();
Rule fuseGemmAffine();
/// The same for a MatMul of a higher rank and its bias.
Rule fuseLinearAffine();
Rule fuseGemmTranspose();

/// Min, Max, Relu and Clip nodes in a row.
Rule mergeClamps();
Rule fuseHardSigmoid();
Rule fusePRelu();
Rule fuseLogSoftmax();
Rule fuseLpNormalization();
Rule fusePartialRotary();

Rule fuseMish();
Rule fuseGelu();
Rule fuseQuickGelu();
Rule fuseHardSwish();
Rule fuseBiasGelu();

/// LayerNormalization, and RMSNormalization or what the target has in its place.
Rule fuseNorm();
Rule fuseGroupNorm();
Rule fuseInstanceNormAffine();
Rule fuseSkipNorm();
Rule fuseEmbedNorm();

Rule fuseRotary();
Rule fuseAttention();
/// These take what surrounds a fused attention into it.
Rule fuseAttentionCache();
Rule fuseAttentionRotary();
Rule fuseAttentionWeights();
Rule fuseAttentionBias();

}  // namespace onnxslim
