#include <algorithm>

#include "tensor/recipes.hpp"
#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {
namespace {

/// For each byte, the two int4 codes in it.
Tensor codesOfEachByte() {
  Ints codes;
  for (unsigned byte = 0; byte < 256; ++byte) {
    for (const unsigned half : {byte & 15U, byte >> 4U}) codes.push_back(int64_t{half ^ 8U} - 8);
  }
  return Tensor::ofIntegers(DataType::Int8, {256, 2}, codes);
}

/// Stores a table row by row, and any other matrix depth first, which is the form that runtimes fuse with a product.
/// Each reader gets a DequantizeLinear of its own for the same reason.
class StandardCarrier {
 public:
  StandardCarrier(Model& model, const Weight& weight, const Form& form, const Rounded& rounded)
      : weight_(weight),
        form_(form),
        isTable_(weight.hasReader(Reader::Kind::Lookup)),
        codes_(&model.newConstant(storedCodes(rounded.codes), weight.constant->name + "_codes")),
        scales_(
            StoredScales::of(model, weight, form, rounded, [&](const Tensor& each) { return storedScales(each); })) {}

  void serve(ReaderBuilder& builder) const {
    switch (builder.reader().kind) {
      case Reader::Kind::Product:
        std::erase_if(builder.node().attributes, [](const Attribute& attribute) { return attribute.name == "transB"; });
        return builder.node().setInput(builder.reader().input, depthFirstWeight(builder));
      case Reader::Kind::Convolution:
        return builder.node().setInput(builder.reader().input, kernel(builder));
      case Reader::Kind::Other: {
        const Ints& whole = weight_.constant->constant->dims();
        Value* matrix = kernel(builder);
        return builder.node().setInput(builder.reader().input,
                                       whole == dims() ? matrix : build::reshape(builder, matrix, whole));
      }
      case Reader::Kind::Lookup:
        return builder.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(builder, indices, rank); });
    }
  }

 private:
  bool isRebuilt() const { return weight_.hasReader(Reader::Kind::Other); }
  const Ints& dims() const { return isRebuilt() ? weight_.matrix.dims() : weight_.constant->constant->dims(); }
  Value* scalesAt(ReaderBuilder& builder) const { return builder.scalesAs(scales_, builder.reader().type); }

  /// The weight then has an axis for its blocks, over which the scales broadcast.
  bool isCastInBlocks() const { return form_.carrier == Carrier::Cast && form_.blockSize; }
  Ints dimsInBlocks(int64_t blockLength) const {
    const int64_t blocks = form_.blocksPerChannel(weight_);
    return isTable_ ? Ints{weight_.channels(), blocks, blockLength} : Ints{blocks, blockLength, weight_.channels()};
  }

  /// Takes the codes or the scales.
  Tensor inStoredOrder(const Tensor& matrix) const {
    if (dims().size() > 2 || isRebuilt() || weight_.depthAxis == (isTable_ ? 1 : 0)) return matrix;
    return viewed(matrix, View::whole(matrix.dims()).permuted({1, 0}));
  }

  /// Gather takes no int4, so a table holds the same bytes as uint8.
  Tensor storedCodes(const Tensor& matrix) const {
    Tensor codes = dims().size() > 2 ? matrix.reshaped(dims()) : inStoredOrder(matrix);
    if (isCastInBlocks()) return codes.reshaped(dimsInBlocks(*form_.blockSize));
    if (form_.bits == 8) return codes;
    const Tensor packed = packedAsInt4(codes);
    return isTable_ ? Tensor(DataType::Uint8, {weight_.channels(), weight_.depth() / 2}, packed.source()) : packed;
  }

  Tensor storedScales(const Tensor& matrix) const {
    if (!form_.blockSize) {
      const bool isChannelFirst = isTable_ || isRebuilt() || weight_.hasReader(Reader::Kind::Convolution);
      Ints shape(form_.carrier == Carrier::Cast && isChannelFirst ? dims().size() : 1, 1);
      shape[0] = weight_.channels();
      return matrix.reshaped(shape);
    }
    if (isCastInBlocks()) return inStoredOrder(matrix).reshaped(dimsInBlocks(1));
    if (dims().size() == 2 || matrix.count() == weight_.channels()) return inStoredOrder(matrix);
    Ints stack = dims();
    stack[stack.size() - 2] /= *form_.blockSize;
    return matrix.reshaped(stack);
  }

  Value* dequantize(ReaderBuilder& builder, Value* codes, Value* scales, int64_t axis) const {
    Attributes attributes{{"axis", axis}};
    if (form_.blockSize) attributes.push_back({"block_size", int64_t{*form_.blockSize}});
    return builder.add(Op::DequantizeLinear, {codes, scales}, attributes);
  }

  static Value* castAndScale(ReaderBuilder& builder, Value* codes, Value* scales) {
    return builder.add(Op::Mul, {build::cast(builder, codes, builder.reader().type), scales});
  }

  /// Rows of a table that come after `rank` other axes, as int8.
  Value* unpack(ReaderBuilder& builder, Value* rows, size_t rank) const {
    if (form_.bits == 8) return rows;
    return builder.joinRows(
        builder.add(Op::Gather, {builder.constant(codesOfEachByte()), build::cast(builder, rows, DataType::Int32)}),
        rank, weight_.depth());
  }

  /// ONNX Runtime fuses a DequantizeLinear and a product into a MatMulNBits of integers, unless the axis is negative.
  /// That kernel is wrong in fp16, and does not load with a weight of an outer graph.
  bool mayBeFused(const ReaderBuilder& builder) const {
    const auto isHere = [&](const Reader& reader) { return reader.node->graph == builder.node().graph; };
    return builder.reader().type == DataType::Float &&
           (builder.node().graph->owner == nullptr || std::ranges::all_of(weight_.readers, isHere));
  }

  /// A table is turned before it is dequantized, since runtimes then do that only once.
  Value* depthFirstWeight(ReaderBuilder& builder) const {
    const auto turn = [&](Value* matrix) { return build::transpose(builder, matrix, {1, 0}); };
    if (isCastInBlocks()) {
      return isTable_ ? turn(builder.joinRows(kernel(builder), 1, weight_.depth()))
                      : build::reshape(builder, kernel(builder), {weight_.depth(), weight_.channels()});
    }
    if (form_.carrier == Carrier::Cast) return isTable_ ? turn(kernel(builder)) : kernel(builder);
    return dequantize(builder, isTable_ ? turn(unpack(builder, codes_, 1)) : codes_,
                      isTable_ ? turn(scalesAt(builder)) : scalesAt(builder),
                      (mayBeFused(builder) ? std::ssize(dims()) : 0) - (form_.blockSize ? 2 : 1));
  }

  Value* kernel(ReaderBuilder& builder) const {
    return form_.carrier == Carrier::Cast ? castAndScale(builder, codes_, scalesAt(builder))
                                          : dequantize(builder, codes_, scalesAt(builder), 0);
  }

  Value* rowsAt(ReaderBuilder& builder, Value* indices, size_t rank) const {
    Value* codes = unpack(builder, builder.add(Op::Gather, {codes_, indices}), rank);
    Value* scales = builder.add(Op::Gather, {scalesAt(builder), indices});
    if (isCastInBlocks()) return builder.joinRows(castAndScale(builder, codes, scales), rank, weight_.depth());
    if (form_.blockSize) return dequantize(builder, codes, scales, static_cast<int64_t>(rank));
    // Without blocks, the scales of a DequantizeLinear vary along one axis only.
    return castAndScale(builder, codes, scales);
  }

  const Weight& weight_;
  const Form& form_;
  bool isTable_;
  Value* codes_;
  StoredScales scales_;
};

}  // namespace

void carryInStandardOperators(Model& model, const Weight& weight, const Choice& choice) {
  const StandardCarrier carrier(model, weight, choice.form, choice.rounded);
  Inference inference(model);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model, inference, weight, reader);
    carrier.serve(builder);
    if (choice.input == nullptr) continue;
    Value* factors =
        builder.constant(converted(choice.input->smoothing.value(), reader.type), weight.constant->name + "_smoothing");
    reader.node->setInput(reader.input, builder.add(Op::Mul, {reader.node->input(reader.input), factors}));
  }
}

}  // namespace onnxslim::quantize
