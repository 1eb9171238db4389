#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// A computed Reshape or Expand target becomes a constant.
Rule makeTargetsConstant();
Rule dropAllowZero();
/// All of a graph's remaining shape arithmetic is built anew, if that takes fewer nodes.
Rule collapseShapeArithmetic();

Rule shortenLayouts();
Rule cancelTransposes();
/// An Expand, a ConstantOfShape or added leading axes, where the readers broadcast anyway.
Rule leaveToBroadcasting();
/// Reshape to a matrix, Gemm or MatMul, and Reshape back.
Rule unflattenLinear();

Rule mergeSlices();
Rule mergeIntoSplit();
Rule flattenConcats();
/// A Gather, GatherND or ScatterND whose indices only count through the tensor.
Rule removeIndexGrids();

Rule mergeCasts();
Rule resolveCastLike();
Rule simplifySelections();

/// A scalar factor moves into another one, or into a weight, before or after it.
Rule absorbScales();

}  // namespace onnxslim
