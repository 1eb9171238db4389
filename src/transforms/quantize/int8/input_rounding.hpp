#pragma once

#include "transforms/quantize/choice.hpp"

// How a layer of integers prepares its input, going by what calibration has seen. `inputs` holds a matrix of vectors
// for each sample.
namespace onnxslim::quantize {

/// Widens the range of each place along `axis`. `positions` says which vectors along the last axis count, if any do
/// not.
void addChannelRanges(const Tensor& input, size_t axis, const std::vector<bool>& positions, std::vector<Range>& ranges);

/// The inputs have been smoothed, and the ranges have not. There are none for dynamic products.
InputRounding roundingForProducts(const std::vector<Range>& columnRanges, const std::vector<Tensor>& inputs,
                                  const Weight& weight);

/// For a convolution whose input comes from floats, where a Mul breaks no group. All that read one input get the same.
/// It smooths the inputs and the weights in place. Nothing if the channels are alike.
std::optional<InputRounding> roundingForConvolution(const std::vector<Range>& channelRanges,
                                                    std::vector<Tensor>& inputs, std::vector<Weight>& weights);

}  // namespace onnxslim::quantize
