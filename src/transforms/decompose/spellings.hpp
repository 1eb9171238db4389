#pragma once

#include "transforms/decompose/sketch.hpp"

// How an operator is written with simpler ones. Each function gives a value for each output that is read.
// They tell operators apart by their type, because a node whose domain the model does not import has no `op`.
namespace onnxslim::spell {

/// By a function below if there is one, and else by the standard's own definition.
Values anyNode(Sketch& s);

// The standard's bodies of these take the variance as a difference of means, which loses digits, or have none.
Values layerNorm(Sketch& s);
Values rmsNorm(Sketch& s);
Values skipNorm(Sketch& s);
Values groupNorm(Sketch& s);
Values instanceNorm(Sketch& s);
Values meanVarianceNorm(Sketch& s);
Values batchNorm(Sketch& s);
/// The standard's body overflows in fp16, and takes the root of a float64 in float32.
Values euclideanNorm(Sketch& s);

/// In the form that fusions and converters know, and without infinities.
Values attention(Sketch& s);
/// With constant bounds, where the standard's body computes them.
Values rotaryEmbedding(Sketch& s);

/// The standard's body overflows from 89 on.
Values softplus(Sketch& s);
/// The standard's body rounds the attributes to the input's type, and kernels do not.
Values shrink(Sketch& s);
/// With a Clip, which is the form that converters recognize.
Values hardSigmoid(Sketch& s);
Values microsoftGelu(Sketch& s);
Values quickGelu(Sketch& s);
Values extremum(Sketch& s);
Values sumOrMean(Sketch& s);
Values negation(Sketch& s);
Values reciprocal(Sketch& s);
Values smallPower(Sketch& s);
Values sign(Sketch& s);
Values isNaN(Sketch& s);
Values isInf(Sketch& s);
Values exclusiveOr(Sketch& s);
Values gemm(Sketch& s);

Values triangle(Sketch& s);
/// As swaps of neighboring blocks of axes, each of which needs only 4 axes.
Values wideTranspose(Sketch& s);
/// A Slice that takes every n-th element of whole axes, as a Slice without steps.
Values steppedSlice(Sketch& s);
Values split(Sketch& s);
Values asReshape(Sketch& s);
Values depthToSpace(Sketch& s);
Values spaceToDepth(Sketch& s);
Values globalPool(Sketch& s);

// The steps that scikit-learn's pipelines put around a model.
Values scaler(Sketch& s);
Values imputer(Sketch& s);
Values featureExtractor(Sketch& s);

}  // namespace onnxslim::spell
