#include "transforms/quantize/forms.hpp"

#include <algorithm>

#include "transforms/quantize/carriers.hpp"

namespace onnxslim::quantize {
namespace {

constexpr int kUsualBlock = 32;

/// MatMulNBits fills up a channel's last block, so at 8 bits the longest block is not always the smallest form.
Form smallestInBlocks(const Weight& weight) {
  const auto formWith = [](int blockSize) { return Form{8, blockSize, Carrier::Blocks}; };
  return formWith(std::ranges::min({kUsualBlock, 64, 128}, {},
                                   [&](int blockSize) { return storedBytes(weight, formWith(blockSize)); }));
}

Form bestForm(const Weight& weight, int bits, std::optional<int> blockSize, const Profile& target) {
  if (weight.hasReader(Reader::Kind::Convolution))
    return {bits, std::nullopt, target.foldsCastWeights ? Carrier::Cast : Carrier::Dequantize};
  if (bits == 4) blockSize = blockSize.value_or(kUsualBlock);
  const auto takesBlocks = [&](const Reader& reader) { return hasBlockOperator(reader, target); };
  if (!std::ranges::all_of(weight.readers, takesBlocks)) {
    // An output head decides each token, and runtimes fuse no DequantizeLinear with one that is also a table.
    const bool isTied = weight.hasReader(Reader::Kind::Lookup) && weight.hasReader(Reader::Kind::Product);
    if (isTied && !blockSize && weight.depth() % kUsualBlock == 0) return {bits, kUsualBlock, Carrier::Cast};
    return {bits, blockSize, Carrier::Dequantize};
  }
  return blockSize ? Form{bits, blockSize, Carrier::Blocks} : smallestInBlocks(weight);
}

}  // namespace

DataType Form::scaleType(const Weight& weight) const {
  // At 8 bits, ONNX Runtime 1.22 has only the integer kernel of MatMulNBits, and that one needs float32 scales.
  if (carrier == Carrier::Blocks && bits == 8 && weight.hasReader(Reader::Kind::Product)) return DataType::Float;
  return std::ranges::count(weight.readers, DataType::Float16, &Reader::type) > 0 ? DataType::Float16 : DataType::Float;
}

std::variant<Form, std::string> formOf(const Weight& weight, int bits, std::optional<int> blockSize,
                                       const Profile& target) {
  const Form form = bestForm(weight, bits, blockSize, target);
  const Ints& dims = weight.constant->constant->dims();
  if (bits == 4 && weight.hasReader(Reader::Kind::Convolution)) return "a convolution is quantized only to 8 bits";
  if (bits == 4 && form.carrier != Carrier::Blocks && weight.hasReader(Reader::Kind::Lookup) && weight.depth() % 2 != 0)
    return "at 4 bits, its rows do not fill whole bytes";
  if (dims.size() > 2 && form.blockSize && dims[dims.size() - 2] % *form.blockSize != 0)
    return "it is a stack of matrices whose height the block size does not divide";
  if (storedBytes(weight, form) >= weight.matrix.byteSize()) return "it would not get smaller";
  return form;
}

uint64_t storedBytes(const Weight& weight, const Form& form) {
  const int64_t blocks = weight.channels() * form.blocksPerChannel(weight);
  const int64_t codes = form.carrier == Carrier::Blocks ? blocks * *form.blockSize : weight.matrix.count();
  return static_cast<uint64_t>(ceilDivide(codes * form.bits, 8)) +
         static_cast<uint64_t>(blocks) * bytesOf(form.scaleType(weight));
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
