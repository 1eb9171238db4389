#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {
namespace {

class BlockCarrier {
 public:
  BlockCarrier(Model& model, const Weight& weight, const Form& form, const Rounded& rounded)
      : weight_(weight),
        form_(form),
        codes_(&model.newConstant(storedCodes(rounded.codes), weight.constant->name + "_codes")),
        scales_(&model.newConstant(channelFirst(rounded.scales), weight.constant->name + "_scales")) {}

  void serve(ReaderBuilder& builder) const {
    if (builder.reader().kind == Reader::Kind::Product)
      return builder.replaceProduct([&](Value* data) { return multiply(builder, data); });
    builder.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(builder, indices, rank); });
  }

 private:
  int64_t filledDepth() const { return form_.blocksPerChannel(weight_) * *form_.blockSize; }
  Ints tableDims() const { return {weight_.channels(), filledDepth() * form_.bits / 8}; }

  Tensor storedCodes(const Tensor& codes) const {
    const Tensor blocks = packedInBlocks(codes, weight_.depthAxis, form_.bits, *form_.blockSize);
    return form_.bits == 8 || weight_.hasReader(Reader::Kind::Product) ? blocks : blocks.reshaped(tableDims());
  }

  Tensor channelFirst(const Tensor& scales) const {
    return weight_.depthAxis == 1 ? scales : viewed(scales, View::whole(scales.dims()).permuted({1, 0}));
  }

  bool hasSingleScales() const { return form_.scaleType(weight_) == DataType::Float; }
  /// The type in which an operator on blocks computes: the wider of the reader's and that of the scales.
  DataType typeAt(const ReaderBuilder& builder) const {
    return hasSingleScales() ? DataType::Float : builder.reader().type;
  }
  Value* scalesAt(ReaderBuilder& builder) const {
    return hasSingleScales() ? scales_ : builder.asReaderType(scales_, DataType::Float16);
  }

  /// The integer kernel rounds the data to 8 bits in the same blocks, which is far faster. It gives wrong numbers
  /// unless its scales are float32 constants: the CPU provider casts fp16 ones after the kernel has looked for them.
  Value* multiply(ReaderBuilder& builder, Value* data) const {
    constexpr int64_t kInt8Arithmetic = 4;
    Attributes attributes{{"K", weight_.depth()},
                          {"N", weight_.channels()},
                          {"bits", int64_t{form_.bits}},
                          {"block_size", int64_t{*form_.blockSize}}};
    if (hasSingleScales()) attributes.push_back({"accuracy_level", kInt8Arithmetic});
    if (typeAt(builder) != builder.reader().type) data = build::cast(builder, data, typeAt(builder));
    return builder.asReaderType(builder.add(Op::MsMatMulNBits, {data, codes_, scalesAt(builder)}, attributes),
                                typeAt(builder));
  }

  Value* rowsOfNibbles(ReaderBuilder& builder, Value* indices) const {
    Value* table = codes_->constant->rank() == 2 ? codes_ : build::reshape(builder, codes_, tableDims());
    return builder.add(Op::MsGatherBlockQuantized, {table, indices, scalesAt(builder)},
                       {{"block_size", int64_t{*form_.blockSize}}});
  }

  /// In standard operators, since GatherBlockQuantized takes 8 bits only in later releases than MatMulNBits does.
  Value* rowsOfBytes(ReaderBuilder& builder, Value* indices, size_t rank) const {
    constexpr double kCodeOfZero = 128;
    Value* codes = build::cast(builder, builder.add(Op::Gather, {codes_, indices}), typeAt(builder));
    Value* steps = builder.add(Op::Sub, {codes, builder.scalar(typeAt(builder), kCodeOfZero)});
    Value* scales = build::unsqueeze(builder, builder.add(Op::Gather, {scalesAt(builder), indices}), {-1});
    return builder.joinRows(builder.add(Op::Mul, {steps, scales}), rank, filledDepth());
  }

  Value* rowsAt(ReaderBuilder& builder, Value* indices, size_t rank) const {
    Value* rows = builder.asReaderType(
        form_.bits == 8 ? rowsOfBytes(builder, indices, rank) : rowsOfNibbles(builder, indices), typeAt(builder));
    if (filledDepth() == weight_.depth()) return rows;
    return build::slice(builder, rows, {0}, {weight_.depth()}, {-1});
  }

  const Weight& weight_;
  const Form& form_;
  Value* codes_;
  Value* scales_;
};

}  // namespace

bool hasBlockOperator(const Reader& reader, const Profile& target) {
  const Node& node = *reader.node;
  if (reader.kind == Reader::Kind::Lookup) return target.takes(Op::MsGatherBlockQuantized);
  if (node.op == Op::MsAttention && !canUnpackAttention(node, target)) return false;
  return reader.kind == Reader::Kind::Product && node.input(reader.input)->fact.hasRank(2) &&
         target.takes(Op::MsMatMulNBits);
}

void carryInBlockOperators(Model& model, const Weight& weight, const Form& form, const Rounded& rounded) {
  const BlockCarrier carrier(model, weight, form, rounded);
  Inference inference(model);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model, inference, weight, reader);
    carrier.serve(builder);
  }
}

}  // namespace onnxslim::quantize
