#include "transforms/quantize/int8/pairs.hpp"

#include <algorithm>
#include <cmath>

namespace onnxslim::quantize {

Grading Grading::of(const Range& range, Int8Style style) {
  // Of a value that was always 0, nothing is known.
  const auto usable = [](double scale) { return static_cast<float>(scale >= 1e-20 ? scale : 1.0 / 255); };
  if (style == Int8Style::SymmetricInputs)
    return {usable(std::max(-range.lowest, range.highest) / 127.0), 0, DataType::Int8};
  const float scale = usable((double{range.highest} - range.lowest) / 255);
  return {scale, static_cast<int>(std::lround(-range.lowest / scale)), DataType::Uint8};
}

Value* addPair(NodeBuilder& builder, Value* value, const Grading& grading) {
  Value* scale = builder.scalar(DataType::Float, grading.scale);
  Value* zeroPoint = builder.scalar(grading.type, grading.zeroPoint);
  return builder.add(Op::DequantizeLinear,
                     {builder.add(Op::QuantizeLinear, {value, scale, zeroPoint}), scale, zeroPoint});
}

// ONNX Runtime makes no integer kernel of a group whose zero points are left out.
Value* addDequantized(NodeBuilder& builder, Value* codes, Value* scales, int64_t axis) {
  const Tensor zeros = Tensor::ofIntegers(DataType::Int8, scales->constant->dims(), Ints(scales->constant->count()));
  return builder.add(Op::DequantizeLinear, {codes, scales, builder.constant(zeros)}, {{"axis", axis}});
}

}  // namespace onnxslim::quantize
