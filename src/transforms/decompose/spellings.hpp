#pragma once

#include "transforms/decompose/decomposer.hpp"

// How an operator is written with simpler ones. Each function gives a value for each output that is read.
// They tell operators apart by their type, because a node whose domain the model does not import has no `op`.
namespace onnxslim::spell {

/// By a function below if there is one, and else by the standard's own definition.
Values anyNode(Decomposer& s);
/// The same operator between Casts, for a type of at most 16 bits on which that gives the same results.
Values inWiderType(Decomposer& s);

// The standard's bodies of these take the variance as a difference of means, which loses digits, or have none.
Values layerNorm(Decomposer& s);
Values rmsNorm(Decomposer& s);
Values skipNorm(Decomposer& s);
Values groupNorm(Decomposer& s);
Values instanceNorm(Decomposer& s);
Values meanVarianceNorm(Decomposer& s);
Values batchNorm(Decomposer& s);
/// The standard's body overflows in fp16, and takes the root of a float64 in float32.
Values euclideanNorm(Decomposer& s);

/// In the form that fusions and converters know, and without infinities.
Values attention(Decomposer& s);
/// With constant bounds, where the standard's body computes them.
Values rotaryEmbedding(Decomposer& s);

/// The standard's body overflows from 89 on.
Values softplus(Decomposer& s);
/// The standard's body rounds the attributes to the input's type, and kernels do not.
Values shrink(Decomposer& s);
/// With a Clip, which is the form that converters recognize.
Values hardSigmoid(Decomposer& s);
Values microsoftGelu(Decomposer& s);
Values quickGelu(Decomposer& s);
Values extremum(Decomposer& s);
Values sumOrMean(Decomposer& s);
Values negation(Decomposer& s);
Values reciprocal(Decomposer& s);
Values smallPower(Decomposer& s);
Values sign(Decomposer& s);
Values isNaN(Decomposer& s);
Values isInf(Decomposer& s);
Values exclusiveOr(Decomposer& s);
Values gemm(Decomposer& s);
Values einsum(Decomposer& s);

Values triangle(Decomposer& s);
/// As swaps of neighboring blocks of axes, each of which needs only 4 axes.
Values wideTranspose(Decomposer& s);
/// A Slice that takes every n-th element of whole axes, as a Slice without steps.
Values steppedSlice(Decomposer& s);
Values circularPad(Decomposer& s);
Values split(Decomposer& s);
Values asReshape(Decomposer& s);
Values depthToSpace(Decomposer& s);
Values spaceToDepth(Decomposer& s);
Values globalPool(Decomposer& s);

// The steps that scikit-learn's pipelines put around a model.
Values scaler(Decomposer& s);
Values imputer(Decomposer& s);
Values featureExtractor(Decomposer& s);

}  // namespace onnxslim::spell
