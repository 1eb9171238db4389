#include "transforms/quantize/int8/products.hpp"

#include "tensor/view.hpp"
#include "transforms/quantize/int8/pairs.hpp"

namespace onnxslim::quantize {

void IntegerProducts::carry(const Weight& weight, const Choice& choice) {
  // A table is stored row by row, and turned for its products as the model loads.
  const bool isTable = weight.hasReader(Reader::Kind::Lookup);
  const Tensor& matrix = choice.rounded.codes;
  const std::string& name = weight.constant->name;
  Value* codes = &model_.newConstant(
      weight.depthAxis == (isTable ? 1 : 0) ? matrix : viewed(matrix, View::whole(matrix.dims()).permuted({1, 0})),
      name + "_codes");
  Value* scales = &model_.newConstant(choice.rounded.scales.reshaped({weight.channels()}), name + "_scales");
  Inference inference(model_);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model_, inference, weight, reader);
    if (reader.kind == Reader::Kind::Lookup) {
      builder.replaceLookup([&](Value* indices, size_t /*rank*/) {
        return builder.add(Op::Mul, {build::cast(builder, builder.add(Op::Gather, {codes, indices}), DataType::Float),
                                     build::unsqueeze(builder, builder.add(Op::Gather, {scales, indices}), {-1})});
      });
      continue;
    }
    builder.replaceProduct([&](Value* data) {
      Input& input = prepare(builder, data, choice);
      Value* depthFirst = isTable ? build::transpose(builder, codes, {1, 0}) : codes;
      if (choice.form.carrier == Carrier::Dynamic) return multiplyDynamic(builder, input, depthFirst, scales);
      return builder.add(Op::MatMul, {input.floats, addDequantized(builder, depthFirst, scales, 1)});
    });
  }
}

IntegerProducts::Input& IntegerProducts::prepare(ReaderBuilder& builder, Value* data, const Choice& choice) {
  constexpr double kLeastRowSize = 1e-20;  // for a row of zeros
  Input& input = inputs_[{builder.node().graph, data, choice.input.get()}];
  if (input.floats != nullptr) return input;
  const InputRounding rounding = choice.input ? *choice.input : InputRounding();
  if (choice.form.carrier == Carrier::Static) {
    data = addPair(builder, data, Grading::of(rounding.range, target_.int8Style));
  } else if (rounding.scalesRows) {
    Value* peaks = build::reduce(builder, Op::ReduceMax, builder.add(Op::Abs, {data}), {-1});
    input.rowSizes = builder.add(Op::Add, {peaks, builder.scalar(DataType::Float, kLeastRowSize)});
    data = builder.add(Op::Div, {data, input.rowSizes});
  }
  input.floats = data;
  return input;
}

Value* IntegerProducts::multiplyDynamic(ReaderBuilder& builder, Input& input, Value* codes, Value* scales) const {
  Value* product = nullptr;
  if (target_.takes(Op::MsDynamicQuantizeMatMul)) {
    product = builder.add(Op::MsDynamicQuantizeMatMul, {input.floats, codes, scales});
  } else {  // in the form that ONNX Runtime fuses into that operator
    if (input.rounded.empty())
      input.rounded = builder.addNode(Op::DynamicQuantizeLinear, {input.floats}, {}, 3).outputs;
    Value* sums = builder.add(Op::MatMulInteger, {input.rounded[0], codes, input.rounded[2]});
    product = builder.add(
        Op::Mul, {build::cast(builder, sums, DataType::Float), builder.add(Op::Mul, {input.rounded[1], scales})});
  }
  return input.rowSizes != nullptr ? builder.add(Op::Mul, {product, input.rowSizes}) : product;
}

}  // namespace onnxslim::quantize
