#pragma once

#include <functional>

#include "ir/attribute.hpp"

namespace onnx {
class AttributeProto;
class GraphProto;
class TensorProto;
}  // namespace onnx

namespace onnxslim {

using TensorEncoder = std::function<void(onnx::TensorProto&, const Tensor&)>;
using GraphEncoder = std::function<void(onnx::GraphProto&, Graph&)>;
using GraphDecoder = std::function<Graph*(onnx::GraphProto&)>;

/// Takes from `proto` what the IR models, and keeps the rest as extras.
Attribute decodeAttribute(onnx::AttributeProto& proto, const std::vector<Tensor>& tensors,
                          const GraphDecoder& decodeGraph);

void encodeAttribute(const Attribute& attribute, onnx::AttributeProto& proto, const TensorEncoder& encodeTensor,
                     const GraphEncoder& encodeGraph);

/// The encoded fields of a stub that say nothing of its name, type, dims or data.
std::string takeTensorExtras(onnx::TensorProto& stub);

}  // namespace onnxslim
