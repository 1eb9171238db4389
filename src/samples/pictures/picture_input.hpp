#pragma once

#include "ir/graph.hpp"
#include "onnxslim/image.hpp"
#include "samples/pictures/picture.hpp"

namespace onnxslim {

/// An input that takes a batch of pictures, in color or in gray.
struct PictureInput {
  /// Among the graph's inputs.
  size_t index = 0;
  /// 1 for NCHW, and 3 for NHWC.
  size_t channelAxis = 1;
  int64_t channels = 3;
};

/// Nothing unless the inferred graph has exactly one.
std::optional<PictureInput> pictureInputOf(Graph& graph);

/// The picture as the input takes it. `dims` holds the input's sizes, or -1. If only one side is open, it keeps the
/// picture's proportions; if both are, they come from the format, or are 224.
Tensor tensorOf(const Picture& picture, const PictureInput& input, DataType type, Ints dims, const ImageFormat& format);

}  // namespace onnxslim
