#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// A computed Reshape or Expand target becomes a constant.
Rule makeTargetsConstant();
Rule dropAllowZero();
/// All of a graph's remaining shape arithmetic is built anew, if that takes fewer nodes.
Rule collapseShapeArithmetic();

Rule shortenLayouts();
/// Both give a group of nodes the layout that needs the fewest layout nodes. The first one disturbs no pattern. The
/// second also crosses operators that have axes, and also cancels Reshape nodes.
Rule cancelTransposes();
Rule chooseLayouts();
/// DepthToSpace, SpaceToDepth and upsampling.
Rule fusePixelLayouts();
/// An Expand, a ConstantOfShape or added leading axes, where the readers broadcast anyway.
Rule leaveToBroadcasting();
/// Reshape to a matrix, Gemm or MatMul, and Reshape back.
Rule unflattenLinear();
/// Reshape nodes around a MatMul that takes the operands as they were.
Rule unflattenBatches();
Rule replaceEinsums();

/// Reductions in a row, or over axes of size 1.
Rule mergeReductions();
/// A layout node that does what `keepdims` would.
Rule keepReducedAxes();
Rule simplifyResizes();

Rule mergeSlices();
Rule mergeIntoSplit();
Rule flattenConcats();
/// Parts of a Concat's result that lie within one of its inputs.
Rule readThroughConcats();
Rule mergeGathers();
/// A Gather, GatherND or ScatterND whose indices only count through the tensor, or through a part of it.
Rule removeIndexGrids();

Rule mergeCasts();
Rule resolveCastLike();
Rule simplifySelections();

/// A scalar factor moves into another one, or into a weight, before or after it.
Rule absorbScales();

}  // namespace onnxslim
