#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

Rule fuseConvBatchNorm();
/// A per-channel Add, Sub, Mul or Div after a Conv or ConvTranspose.
Rule fuseConvAffine();
Rule fuseBatchNormAffine();
Rule fusePadConv();

Rule fuseMatMulAdd();
Rule fuseGemmAffine();
Rule fuseGemmTranspose();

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
