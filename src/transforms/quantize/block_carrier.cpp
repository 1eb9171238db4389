#include <cmath>

#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {
namespace {

class BlockCarrier {
 public:
  BlockCarrier(Model& model, const Weight& weight, const Form& form, const Rounded& rounded, const Profile& target)
      : target_(target),
        weight_(weight),
        form_(form),
        codes_(&model.newConstant(storedCodes(rounded.codes), weight.constant->name + "_codes")),
        scales_(
            StoredScales::of(model, weight, form, rounded, [&](const Tensor& each) { return channelFirst(each); })) {}

  void serve(ReaderBuilder& builder) const {
    if (builder.reader().kind == Reader::Kind::Product)
      return builder.replaceProduct([&](Value* data) { return multiply(builder, data); });
    builder.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(builder, indices, rank); });
  }

 private:
  int64_t filledDepth() const { return form_.blocksPerChannel(weight_) * *form_.blockSize; }
  int64_t blockBytes() const { return *form_.blockSize * form_.bits / 8; }
  Ints tableDims() const { return {weight_.channels(), filledDepth() * form_.bits / 8}; }

  Tensor storedCodes(const Tensor& codes) const {
    const Tensor blocks = packedInBlocks(codes, weight_.depthAxis, form_.bits, *form_.blockSize);
    // Where the runtime does not fold the scales, it must not take the codes for constant either, or it packs them
    // wrongly.
    const bool isTable = form_.bits == 4 && weight_.hasReader(Reader::Kind::Lookup);
    return isTable || form_.hasByteScales ? blocks.reshaped(tableDims()) : blocks;
  }

  Tensor channelFirst(const Tensor& scales) const {
    return weight_.depthAxis == 1 ? scales : viewed(scales, View::whole(scales.dims()).permuted({1, 0}));
  }

  bool hasSingleScales() const { return form_.scaleType(weight_) == DataType::Float; }
  /// The type in which an operator on blocks computes: the wider of the reader's and that of the scales.
  DataType typeAt(const ReaderBuilder& builder) const {
    return hasSingleScales() ? DataType::Float : builder.reader().type;
  }
  Value* scalesAt(ReaderBuilder& builder) const { return builder.scalesAs(scales_, typeAt(builder)); }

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
    const Ints blockDims{weight_.channels(), form_.blocksPerChannel(weight_), blockBytes()};
    Value* blocks = codes_->constant->rank() == 3 ? codes_ : build::reshape(builder, codes_, blockDims);
    return builder.asReaderType(builder.add(Op::MsMatMulNBits, {data, blocks, scalesAt(builder)}, attributes),
                                typeAt(builder));
  }

  Value* rowsOfNibbles(ReaderBuilder& builder, Value* indices) const {
    // Some providers take absent zero points for 0, and not for 8.
    constexpr double kTwoCodesOfZero = 0x88;
    Value* zeros =
        builder.add(Op::Expand, {builder.scalar(DataType::Uint8, kTwoCodesOfZero),
                                 builder.list({weight_.channels(), ceilDivide(form_.blocksPerChannel(weight_), 2)})});
    return builder.add(Op::MsGatherBlockQuantized, {codes_, indices, scalesAt(builder), zeros},
                       {{"block_size", int64_t{*form_.blockSize}}});
  }

  /// A table of what each byte stands for takes the codes apart.
  Value* rowsInStandardOperators(ReaderBuilder& builder, Value* indices, size_t rank) const {
    std::vector<double> steps;
    for (int byte = 0; byte < 256; ++byte) {
      if (form_.bits == 8) steps.push_back(byte - 128);
      if (form_.bits == 4) steps.insert(steps.end(), {byte % 16 - 8.0, std::floor(byte / 16.0) - 8});
    }
    Value* table = builder.constant(Tensor::ofNumbers(typeAt(builder), {256, 8 / form_.bits}, steps));
    Value* bytes = build::cast(builder, builder.add(Op::Gather, {codes_, indices}), DataType::Int32);
    Ints blockDims(rank, 0);
    blockDims.insert(blockDims.end(), {form_.blocksPerChannel(weight_), *form_.blockSize});
    Value* blocks = build::reshape(builder, builder.add(Op::Gather, {table, bytes}), blockDims);
    Value* scales = build::unsqueeze(builder, builder.add(Op::Gather, {scalesAt(builder), indices}), {-1});
    return builder.joinRows(builder.add(Op::Mul, {blocks, scales}), rank, filledDepth());
  }

  Value* rowsAt(ReaderBuilder& builder, Value* indices, size_t rank) const {
    // GatherBlockQuantized takes 8 bits only in later releases than MatMulNBits does.
    const bool hasOperator = form_.bits == 4 && target_.takes(Op::MsGatherBlockQuantized);
    Value* rows = builder.asReaderType(
        hasOperator ? rowsOfNibbles(builder, indices) : rowsInStandardOperators(builder, indices, rank),
        typeAt(builder));
    if (filledDepth() == weight_.depth()) return rows;
    return build::slice(builder, rows, {0}, {weight_.depth()}, {-1});
  }

  const Profile& target_;
  const Weight& weight_;
  const Form& form_;
  Value* codes_;
  StoredScales scales_;
};

}  // namespace

bool takesBlockOperators(const Reader& reader, const Profile& target) {
  const Node& node = *reader.node;
  if (reader.kind == Reader::Kind::Lookup) return target.takes(Op::MsMatMulNBits);
  if (node.op == Op::MsAttention && !canUnpackAttention(node, target)) return false;
  return reader.kind == Reader::Kind::Product && node.input(reader.input)->fact.hasRank(2) &&
         target.takes(Op::MsMatMulNBits);
}

void carryInBlockOperators(Model& model, const Weight& weight, const Form& form, const Rounded& rounded,
                           const Profile& target) {
  const BlockCarrier carrier(model, weight, form, rounded, target);
  Inference inference(model);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model, inference, weight, reader);
    carrier.serve(builder);
  }
}

}  // namespace onnxslim::quantize
