#include "transforms/quantize/reader_builder.hpp"

#include <algorithm>

#include "ir/roles.hpp"
#include "transforms/quantize/carriers.hpp"

namespace onnxslim::quantize {
namespace {

constexpr std::string_view kWidths = "qkv_hidden_sizes";

/// The bias gets an Add of its own: the runtime joins the two for each provider whose kernel takes a bias.
Value* gemmOf(ReaderBuilder& builder, const ReaderBuilder::Multiplier& multiply) {
  const Node& node = builder.node();
  const auto times = [&](Value* value, const char* attribute) {
    const float factor = node.floatAttribute(attribute, 1);
    return factor == 1 ? value : builder.add(Op::Mul, {value, builder.scalar(builder.reader().type, factor)});
  };
  Value* data = inputOf(node, Role::Data);
  if (node.intAttribute("transA", 0) != 0) data = build::transpose(builder, data, {1, 0});
  Value* product = times(multiply(data), "alpha");
  Value* bias = inputOf(node, Role::Bias);
  if (bias == nullptr || node.floatAttribute("beta", 1) == 0) return product;
  return builder.add(Op::Add, {product, times(bias, "beta")});
}

Value* attentionOf(ReaderBuilder& builder, const ReaderBuilder::Multiplier& multiply, int64_t channels) {
  const Node& node = builder.node();
  const Values parts =
      build::split(builder, multiply(inputOf(node, Role::Data)), -1, node.intsAttribute(kWidths, Ints(3, channels / 3)))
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

}  // namespace

bool canUnpackAttention(const Node& attention, const Profile& target) {
  const auto carriesOver = [&](const Attribute& attribute) {
    const std::string& name = attribute.name;
    return name == "num_heads" || name == "scale" || name == "mask_filter_value" || name == kWidths ||
           (name == "unidirectional" && attention.intAttribute(name, 1) == 0);
  };
  const Value* mask = inputOf(attention, Role::PaddingMask);
  const bool hasFlagForEachKey = mask == nullptr || (mask->fact.hasRank(2) && mask->shape()->back().constant() != 1);
  return target.takes(Op::MsMultiHeadAttention) && hasFlagForEachKey && inputOf(attention, Role::Past) == nullptr &&
         !attention.usesExtraOutputs() && std::ranges::all_of(attention.attributes, carriesOver);
}

StoredScales StoredScales::of(Model& model, const Weight& weight, const Form& form, const Rounded& rounded,
                              const std::function<Tensor(const Tensor&)>& layOut) {
  const std::string& name = weight.constant->name;
  if (!form.hasByteScales)
    return {&model.newConstant(layOut(rounded.scales), name + "_scales"), nullptr, rounded.scales.type()};
  return {&model.newConstant(layOut(scalesAsBytes(rounded, weight.depthAxis)), name + "_scales"),
          &model.newConstant(layOut(rounded.units.value()), name + "_units"), DataType::Float};
}

Value* ReaderBuilder::joinRows(Value* rows, size_t rank, int64_t length) {
  Ints shape(rank, 0);
  shape.push_back(length);
  return build::reshape(*this, rows, shape);
}

Value* ReaderBuilder::asReaderType(Value* value, DataType type) {
  return type == reader_.type ? value : &addCast(*value, reader_.type);
}

Value* ReaderBuilder::scalesAs(const StoredScales& stored, DataType type) {
  Value* scales = stored.scales;
  if (stored.units != nullptr) scales = add(Op::Mul, {build::cast(*this, scales, DataType::Float), stored.units});
  return stored.type == type ? scales : &addCast(*scales, type);
}

void ReaderBuilder::replaceResult(Value* result) const {
  Value& old = *node().output();
  result->name = old.name;
  result->fact = old.fact;
  result->producer->name = node().name;
  replaceAllUses(old, *result);
}

void ReaderBuilder::replaceProduct(const Multiplier& multiply) {
  if (node().op == Op::MatMul) return replaceResult(multiply(node().input(0)));
  replaceResult(node().op == Op::Gemm ? gemmOf(*this, multiply) : attentionOf(*this, multiply, channels_));
}

void ReaderBuilder::replaceLookup(const std::function<Value*(Value*, size_t)>& rowsAt) {
  if (node().op == Op::Gather) return replaceResult(rowsAt(node().input(1), node().input(1)->shape()->size()));
  // EmbedLayerNormalization takes only a float table. It gets one that holds just the rows of this run, in order.
  Value* ids = node().input(0);
  Value* count = build::cast(*this, add(Op::Size, {ids}), DataType::Int32);
  Value* places = add(Op::Range, {scalar(DataType::Int32, 0), count, scalar(DataType::Int32, 1)});
  node().setInput(reader_.input, rowsAt(build::reshape(*this, ids, {-1}), 1));
  node().setInput(0, add(Op::Reshape, {places, add(Op::Shape, {ids})}));
}

}  // namespace onnxslim::quantize
