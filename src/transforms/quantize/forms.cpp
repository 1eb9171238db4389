#include "transforms/quantize/forms.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"
#include "proto/schema.hpp"
#include "transforms/quantize/carriers.hpp"

namespace onnxslim::quantize {
namespace {

constexpr int kUsualBlock = 32;
constexpr int64_t kUnitBytes = sizeof(float);
/// Those that rebuild scales from bytes, with their names and declared shapes.
constexpr int64_t kBytesOfNodes = 1024;

/// From the best to the last resort.
std::vector<Form> candidatesFor(const Weight& weight, int bits, const FormPolicy& policy) {
  const Form cast{8, std::nullopt, Carrier::Cast};
  const Form dequantized{8, std::nullopt, Carrier::Dequantize};
  const bool folds = policy.target.foldsCastWeights;
  std::vector<Form> byChannel = folds ? std::vector{cast, dequantized} : std::vector{dequantized, cast};
  if (weight.hasReader(Reader::Kind::Convolution)) return byChannel;
  if (weight.hasReader(Reader::Kind::Other)) return folds ? std::vector{cast} : std::vector<Form>();
  const bool isTable = weight.hasReader(Reader::Kind::Lookup);
  const int block = policy.blockSize.value_or(kUsualBlock);
  const auto takesBlocks = [&](const Reader& reader) { return takesBlockOperators(reader, policy.target); };
  std::vector<Form> forms;
  // At 8 bits, the kernel on blocks beats floats only for a few rows. Long blocks would let one huge activation flatten
  // many others.
  const bool gainsFromBlocks = bits == 4 || (policy.takesTokenByToken && weight.hasReader(Reader::Kind::Product));
  if (gainsFromBlocks && std::ranges::all_of(weight.readers, takesBlocks))
    forms.push_back({bits, block, Carrier::Blocks});
  if (bits == 4) forms.push_back({4, block, Carrier::Dequantize});
  if (bits == 8 && policy.blockSize && (folds || isTable) && weight.depth() % block == 0 &&
      weight.constant->constant->rank() == 2)
    forms.push_back({8, block, Carrier::Cast});
  if (bits == 8 && policy.blockSize) forms.push_back({8, block, Carrier::Dequantize});
  if (isTable) {
    forms.insert(forms.end(), {cast, {8, kUsualBlock, Carrier::Dequantize}});
  } else {
    forms.insert(forms.end(), byChannel.begin(), byChannel.end());
  }
  return forms;
}

/// The operators whose types do not matter, among those that the carrier adds.
std::vector<Op> helpersOf(const Weight& weight, const Form& form) {
  std::vector<Op> ops;
  const auto need = [&](bool isNeeded, std::initializer_list<Op> more) {
    if (isNeeded) ops.insert(ops.end(), more);
  };
  const bool isTable = weight.hasReader(Reader::Kind::Lookup);
  const bool isInBlockOperators = form.carrier == Carrier::Blocks;
  need(form.carrier == Carrier::Cast, {Op::Cast, Op::Mul});
  need(form.carrier == Carrier::Cast && (form.blockSize || weight.hasReader(Reader::Kind::Other)), {Op::Reshape});
  need(isTable && form.carrier == Carrier::Dequantize && form.bits == 4, {Op::Cast, Op::Reshape});
  need(isTable && !isInBlockOperators && weight.hasReader(Reader::Kind::Product), {Op::Transpose});
  need(isTable && isInBlockOperators, {Op::Cast, Op::Expand, Op::Unsqueeze, Op::Mul, Op::Reshape});
  need(isTable && isInBlockOperators && weight.depth() % *form.blockSize != 0, {Op::Slice});
  for (const Reader& reader : weight.readers) {
    need(isInBlockOperators && reader.node->op == Op::MsAttention, {Op::Split});
    need(isInBlockOperators && reader.node->op == Op::Gemm && reader.node->input(2) != nullptr, {Op::Add});
  }
  return ops;
}

/// Asks the target about drafts of the nodes that read the codes of one channel.
bool isLegal(const Weight& weight, const Form& form, const Profile& target, int opset) {
  Model scratch;
  const auto takes = [&](Op op, DataType codeType, DataType otherType, Attributes attributes) {
    const Values inputs{&scratch.newValue(), &scratch.newValue()};
    inputs[0]->fact = Fact::tensor(codeType, Shape{weight.depth()});
    inputs[1]->fact = Fact::tensor(otherType, std::nullopt);
    const int version = schemaVersion({}, std::string(typeOf(op)), std::max(opset, opsetFor(weight, form)));
    return !target.objectionTo(NodeBuilder(scratch).draft(op, version, inputs, std::move(attributes)));
  };
  if (weight.hasReader(Reader::Kind::Lookup) && !takes(Op::Gather, DataType::Int8, DataType::Int64, {})) {
    return false;
  }
  if (form.carrier == Carrier::Blocks &&
      !takes(Op::MsMatMulNBits, DataType::Float, DataType::Uint8, {{"bits", int64_t{form.bits}}}))
    return false;
  if (form.carrier == Carrier::Dequantize &&
      !takes(Op::DequantizeLinear, form.bits == 4 ? DataType::Int4 : DataType::Int8, form.scaleType(weight),
             {{"axis", int64_t{0}}, {"block_size", int64_t{form.blockSize.value_or(0)}}})) {
    return false;
  }
  return std::ranges::all_of(helpersOf(weight, form), [&](Op op) { return target.takes(op); });
}

}  // namespace

bool Form::roundsActivations(const Weight& weight) const {
  return multipliesIntegers() || (carrier != Carrier::Cast && weight.hasReader(Reader::Kind::Product));
}

DataType Form::scaleType(const Weight& weight) const {
  // At 8 bits, ONNX Runtime 1.22 has only the integer kernel of MatMulNBits, and that one needs float32 scales.
  if (carrier == Carrier::Blocks && bits == 8 && weight.hasReader(Reader::Kind::Product)) return DataType::Float;
  return std::ranges::count(weight.readers, DataType::Float16, &Reader::type) > 0 ? DataType::Float16 : DataType::Float;
}

std::variant<Form, std::string> formOf(const Weight& weight, int bits, const FormPolicy& policy) {
  const std::vector<Form> candidates = candidatesFor(weight, bits, policy);
  const auto legal = std::ranges::find_if(
      candidates, [&](const Form& form) { return isLegal(weight, form, policy.target, policy.opset); });
  if (candidates.empty()) return "the target takes it only as floats";
  if (legal == candidates.end()) return "each of its quantized forms needs an operator that is lacked or forbidden";
  Form form = *legal;
  const auto floatBytes = static_cast<int64_t>(bytesOf(form.scaleType(weight))) * form.blocksPerChannel(weight);
  form.hasByteScales = form.blockSize && form.carrier != Carrier::Cast && policy.target.foldsCastWeights &&
                       policy.target.takes(Op::Cast) && policy.target.takes(Op::Mul) &&
                       policy.target.takes(Op::Reshape) &&
                       (floatBytes - form.blocksPerChannel(weight) - kUnitBytes) * weight.channels() > kBytesOfNodes;
  const Ints& dims = weight.constant->constant->dims();
  if (form.bits == 4 && form.carrier != Carrier::Blocks && weight.hasReader(Reader::Kind::Lookup) &&
      weight.depth() % 2 != 0)
    return "at 4 bits, its rows do not fill whole bytes";
  if (dims.size() > 2 && form.blockSize && dims[dims.size() - 2] % *form.blockSize != 0)
    return "it is a stack of matrices whose height the block size does not divide";
  if (storedBytes(weight, form) >= weight.matrix.byteSize()) return "it would not get smaller";
  return form;
}

std::optional<Form> integerFormOf(const Weight& weight, const FormPolicy& policy,
                                  const std::unordered_set<const Value*>* staticWeights) {
  using enum Op;
  constexpr int64_t kDeepest = 1 << 16;  // the sums then leave half of an int32 to the bias
  constexpr int64_t kNarrowest = 32;
  const Profile& target = policy.target;
  const auto takesAll = [&](std::initializer_list<Op> ops) {
    return std::ranges::all_of(ops, [&](Op op) { return target.takes(op); });
  };
  const auto suits = [&](const Reader& reader) {
    const bool isPlain = reader.node->op != MsAttention || canUnpackAttention(*reader.node, target);
    return reader.type == DataType::Float && isPlain;
  };
  if (target.int8Style == Int8Style::None || weight.depth() > kDeepest || !std::ranges::all_of(weight.readers, suits))
    return std::nullopt;
  const bool takesPairs = staticWeights != nullptr && takesAll({QuantizeLinear, DequantizeLinear});
  if (weight.hasReader(Reader::Kind::Convolution)) {
    const bool isChosen = takesPairs && staticWeights->contains(weight.constant) && weight.readers.size() == 1;
    return isChosen ? std::optional(Form{8, std::nullopt, Carrier::Static}) : std::nullopt;
  }
  const bool isMatrix =
      weight.constant->constant->rank() == 2 && std::min(weight.depth(), weight.channels()) >= kNarrowest;
  if (!weight.hasReader(Reader::Kind::Product) || !isMatrix || !takesAll({Mul, Add, Cast, Transpose, Split}) ||
      !isLegal(weight, {8, std::nullopt, Carrier::Cast}, target, policy.opset))
    return std::nullopt;
  if (target.int8Style != Int8Style::Groups)
    return takesPairs ? std::optional(Form{8, std::nullopt, Carrier::Static}) : std::nullopt;
  const bool hasProduct = target.takes(MsDynamicQuantizeMatMul) || takesAll({DynamicQuantizeLinear, MatMulInteger});
  return hasProduct && takesAll({Abs, ReduceMax, Div}) ? std::optional(Form{8, std::nullopt, Carrier::Dynamic})
                                                       : std::nullopt;
}

std::vector<Form> saferFormsThan(const Form& first, const Weight& weight, const FormPolicy& policy) {
  const FormPolicy usual{policy.target, policy.opset, std::nullopt, policy.takesTokenByToken};
  const FormPolicy exact{policy.target, policy.opset, kUsualBlock};
  std::vector<Form> forms{first};
  for (const FormPolicy* each : {&usual, &exact}) {
    const auto found = formOf(weight, 8, *each);
    const Form* form = std::get_if<Form>(&found);
    if (form == nullptr || opsetFor(weight, *form) > std::max(policy.opset, opsetFor(weight, first))) continue;
    // A weight that becomes floats as it loads would slow each token down.
    if (forms.back().bits == 4 && form->carrier == Carrier::Cast && policy.takesTokenByToken &&
        !policy.target.mayLackIntegerProducts) {
      if (const std::optional<Form> integer = integerFormOf(weight, policy, nullptr)) forms.push_back(*integer);
    }
    const Form& last = forms.back();
    const bool hasShorterBlocks = form->blockLength(weight) < last.blockLength(weight);
    if (last.codeBits() < 8 || hasShorterBlocks || (last.roundsActivations(weight) && !form->roundsActivations(weight)))
      forms.push_back(*form);
  }
  return {forms.begin() + 1, forms.end()};
}

bool isWorthWhitening(const Weight& weight, const Profile& target) {
  constexpr int64_t kLeastChannelsPerDepth = 32;
  constexpr int64_t kShallowest = 32;
  const auto suits = [&](const Reader& reader) {
    const Node& node = *reader.node;
    const bool isPlainGemm =
        node.op == Op::Gemm && node.intAttribute("transA", 0) == 0 && node.floatAttribute("alpha", 1) == 1;
    return reader.kind == Reader::Kind::Lookup ||
           (reader.kind == Reader::Kind::Product && (node.op == Op::MatMul || isPlainGemm));
  };
  return weight.constant->constant->rank() == 2 && weight.hasReader(Reader::Kind::Product) &&
         weight.depth() >= kShallowest && weight.channels() >= kLeastChannelsPerDepth * weight.depth() &&
         std::ranges::all_of(weight.readers, suits) && target.foldsCastWeights &&
         std::ranges::all_of(std::array{Op::MatMul, Op::Add, Op::Transpose, Op::Cast},
                             [&](Op op) { return target.takes(op); });
}

uint64_t storedBytes(const Weight& weight, const Form& form) {
  const int64_t blocks = weight.channels() * form.blocksPerChannel(weight);
  const int64_t codes = form.carrier == Carrier::Blocks ? blocks * *form.blockSize : weight.matrix.count();
  const uint64_t scales =
      form.hasByteScales ? blocks + weight.channels() * kUnitBytes : blocks * bytesOf(form.scaleType(weight));
  const uint64_t basis = weight.basis ? weight.basis->axes.byteSize() + weight.basis->mean.byteSize() : 0;
  return ceilDivide(codes * form.bits, 8) + scales + basis;
}

int64_t bytesBelowPlain(const Weight& weight, const Form& form) {
  Weight plain = weight;
  plain.basis.reset();
  const auto saved =
      static_cast<int64_t>(storedBytes(plain, {form.bits, form.blockSize, form.carrier}) - storedBytes(weight, form));
  return saved - (form.hasByteScales ? kBytesOfNodes : 0);
}

int opsetFor(const Weight& weight, const Form& form) {
  constexpr int kWithChannelScales = 13;  // the nodes around the other carriers are written in this form too
  constexpr int kWithHalfScales = 19;
  constexpr int kWithBlocks = 21;
  if (form.carrier != Carrier::Dequantize) return kWithChannelScales;
  if (form.blockSize) return kWithBlocks;
  return form.scaleType(weight) == DataType::Float16 ? kWithHalfScales : kWithChannelScales;
}

}  // namespace onnxslim::quantize
