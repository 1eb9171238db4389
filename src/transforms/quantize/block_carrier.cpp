#include <algorithm>

#include "ir/roles.hpp"
#include "tensor/view.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/packing.hpp"
#include "transforms/quantize/site.hpp"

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

  void serve(const Site& site) const {
    switch (site.node().op) {
      case Op::MatMul:
        return site.replaceResult(multiply(site, site.node().input(0)));
      case Op::Gemm:
        return site.replaceResult(gemm(site));
      case Op::MsAttention:
        return site.replaceResult(attention(site));
      default:
        return site.replaceLookup([&](Value* indices, size_t rank) { return rowsAt(site, indices, rank); });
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
  DataType typeAt(const Site& site) const { return hasSingleScales() ? DataType::Float : site.reader().type; }
  Value* scalesAt(const Site& site) const {
    return hasSingleScales() ? scales_ : site.asReaderType(scales_, DataType::Float16);
  }

  /// The integer kernel rounds the data to 8 bits in the same blocks, which is far faster. It gives wrong numbers
  /// unless its scales are float32 constants: the CPU provider casts fp16 ones after the kernel has looked for them.
  Value* multiply(const Site& site, Value* data) const {
    constexpr int64_t kInt8Arithmetic = 4;
    Attributes attributes{{"K", weight_.depth()},
                          {"N", weight_.channels()},
                          {"bits", int64_t{form_.bits}},
                          {"block_size", int64_t{*form_.blockSize}}};
    if (hasSingleScales()) attributes.push_back({"accuracy_level", kInt8Arithmetic});
    if (typeAt(site) != site.reader().type) data = site.cast(data, typeAt(site));
    return site.asReaderType(site.add(Op::MsMatMulNBits, {data, codes_, scalesAt(site)}, attributes), typeAt(site));
  }

  /// The bias gets an Add of its own: the runtime joins the two for each provider whose kernel takes a bias.
  Value* gemm(const Site& site) const {
    const Node& node = site.node();
    const auto times = [&](Value* value, const char* attribute) {
      const float factor = node.floatAttribute(attribute, 1);
      return factor == 1 ? value
                         : site.add(Op::Mul, {value, site.constant(Tensor::scalar(site.reader().type, factor))});
    };
    Value* data = inputOf(node, Role::Data);
    if (node.intAttribute("transA", 0) != 0) data = site.add(Op::Transpose, {data}, {{"perm", Ints{1, 0}}});
    Value* product = times(multiply(site, data), "alpha");
    Value* bias = inputOf(node, Role::Bias);
    if (bias == nullptr || node.floatAttribute("beta", 1) == 0) return product;
    return site.add(Op::Add, {product, times(bias, "beta")});
  }

  Value* attention(const Site& site) const {
    const Node& node = site.node();
    const Values parts = site.split(multiply(site, inputOf(node, Role::Data)),
                                    node.intsAttribute(kWidths, Ints(3, weight_.channels() / 3)));
    Values inputs = inputsByRole(Op::MsMultiHeadAttention, {{Role::Query, parts.at(0)},
                                                            {Role::Key, parts.at(1)},
                                                            {Role::Value, parts.at(2)},
                                                            {Role::Bias, inputOf(node, Role::Bias)},
                                                            {Role::PaddingMask, inputOf(node, Role::PaddingMask)},
                                                            {Role::Addend, inputOf(node, Role::Addend)}});
    while (inputs.back() == nullptr) inputs.pop_back();
    Attributes attributes = node.attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == kWidths; });
    return site.add(Op::MsMultiHeadAttention, inputs, attributes);
  }

  Value* rowsOfNibbles(const Site& site, Value* indices) const {
    Value* table = codes_->constant->rank() == 2 ? codes_ : site.add(Op::Reshape, {codes_, site.list(tableDims())});
    return site.add(Op::MsGatherBlockQuantized, {table, indices, scalesAt(site)},
                    {{"block_size", int64_t{*form_.blockSize}}});
  }

  /// In standard operators, since GatherBlockQuantized takes 8 bits only in later releases than MatMulNBits does.
  Value* rowsOfBytes(const Site& site, Value* indices, size_t rank) const {
    constexpr double kCodeOfZero = 128;
    Value* codes = site.cast(site.add(Op::Gather, {codes_, indices}), typeAt(site));
    Value* steps = site.add(Op::Sub, {codes, site.constant(Tensor::scalar(typeAt(site), kCodeOfZero))});
    Value* scales = site.add(Op::Unsqueeze, {site.add(Op::Gather, {scalesAt(site), indices}), site.list({-1})});
    return site.joinRows(site.add(Op::Mul, {steps, scales}), rank, filledDepth());
  }

  Value* rowsAt(const Site& site, Value* indices, size_t rank) const {
    Value* rows = site.asReaderType(form_.bits == 8 ? rowsOfBytes(site, indices, rank) : rowsOfNibbles(site, indices),
                                    typeAt(site));
    if (filledDepth() == weight_.depth()) return rows;
    return site.add(Op::Slice, {rows, site.list({0}), site.list({weight_.depth()}), site.list({-1})});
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
  for (const Reader& reader : weight.readers) carrier.serve(Site(model, weight, reader));
}

}  // namespace onnxslim::quantize
