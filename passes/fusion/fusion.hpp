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

}  // namespace onnxslim
