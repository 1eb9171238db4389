#include <algorithm>

#include "ir/roles.hpp"
#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {
namespace {

constexpr std::string_view kWidths = "qkv_hidden_sizes";

/// Whether a product and a MultiHeadAttention do the same as this packed Attention.
bool canBeUnpacked(const Node& attention) {
  const auto carriesOver = [&](const Attribute& attribute) {
    const std::string& name = attribute.name;
    return name == "num_heads" || name == "scale" || name == "mask_filter_value" || name == kWidths ||
           (name == "unidirectional" && attention.intAttribute(name, 1) == 0);
  };
  const Value* mask = inputOf(attention, Role::PaddingMask);
  const bool hasFlagForEachKey = mask == nullptr || (mask->fact.hasRank(2) && mask->shape()->back().constant() != 1);
  return hasFlagForEachKey && inputOf(attention, Role::Past) == nullptr && !attention.usesExtraOutputs() &&
         std::ranges::all_of(attention.attributes, carriesOver);
}

class BlockCarrier {
 public:
  BlockCarrier(Model& model, const Weight& weight, const Form& form, const Rounded& rounded)
      : weight_(weight),
        form_(form),
        codes_(&model.newConstant(storedCodes(rounded.codes), weight.constant->name + "_codes")),
        scales_(&model.newConstant(channelFirst(rounded.scales), weight.constant->name + "_scales")) {}

  void serve(ReaderBuilder& builder) const {
    switch (builder.node().op) {
      case Op::MatMul:
        return builder.replaceResult(multiply(builder, builder.node().input(0)));
      case Op::Gemm:
        return builder.replaceResult(gemm(builder));
      case Op::MsAttention:
        return builder.replaceResult(attention(builder));
      default:
        return builder.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(builder, indices, rank); });
    }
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

  /// The bias gets an Add of its own: the runtime joins the two for each provider whose kernel takes a bias.
  Value* gemm(ReaderBuilder& builder) const {
    const Node& node = builder.node();
    const auto times = [&](Value* value, const char* attribute) {
      const float factor = node.floatAttribute(attribute, 1);
      return factor == 1 ? value : builder.add(Op::Mul, {value, builder.scalar(builder.reader().type, factor)});
    };
    Value* data = inputOf(node, Role::Data);
    if (node.intAttribute("transA", 0) != 0) data = build::transpose(builder, data, {1, 0});
    Value* product = times(multiply(builder, data), "alpha");
    Value* bias = inputOf(node, Role::Bias);
    if (bias == nullptr || node.floatAttribute("beta", 1) == 0) return product;
    return builder.add(Op::Add, {product, times(bias, "beta")});
  }

  Value* attention(ReaderBuilder& builder) const {
    const Node& node = builder.node();
    const Values parts = build::split(builder, multiply(builder, inputOf(node, Role::Data)), -1,
                                      node.intsAttribute(kWidths, Ints(3, weight_.channels() / 3)))
                             .outputs;
    Values inputs = inputsByRole(Op::MsMultiHeadAttention, {{Role::Query, parts.at(0)},
                                                            {Role::Key, parts.at(1)},
                                                            {Role::Value, parts.at(2)},
                                                            {Role::Bias, inputOf(node, Role::Bias)},
                                                            {Role::PaddingMask, inputOf(node, Role::PaddingMask)},
                                                            {Role::Addend, inputOf(node, Role::Addend)}});
    Attributes attributes = node.attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == kWidths; });
    return builder.add(Op::MsMultiHeadAttention, inputs, attributes);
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
  if (node.op == Op::MsAttention && !(canBeUnpacked(node) && target.takes(Op::MsMultiHeadAttention))) return false;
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
