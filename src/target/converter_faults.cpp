#include <algorithm>

#include "infer/operands.hpp"
#include "target/detectors.hpp"

namespace onnxslim {
namespace {

// A tensor of ncnn has up to 4 axes beside the batch.
constexpr size_t kMostAxesWithBatch = 5;

bool hasTooManyAxes(const Value* value) {
  return value != nullptr && value->shape() != nullptr && value->shape()->size() > kMostAxesWithBatch;
}

/// Five axes between two Reshape nodes, of which none can be a batch of 1.
bool hasLostBatch(const Node& transpose) {
  const auto mayBeBatch = [](const Dim& dim) { return dim.constant().value_or(1) == 1; };
  const auto reshapes = [](const Use& use) { return onlyReshapes(use.node->op); };
  const Value& result = *transpose.output();
  return result.fact.hasRank(kMostAxesWithBatch) && std::ranges::none_of(*result.shape(), mayBeBatch) &&
         std::ranges::all_of(result.uses(), reshapes);
}

/// pnnx makes one layer of the Reshape, Transpose and Reshape that PyTorch writes for these.
bool shufflesPixels(const Node& transpose) {
  const Node* before = transpose.input(0)->producer;
  const std::vector<Use>& readers = transpose.output()->uses();
  if (before == nullptr || before->op != Op::Reshape || readers.size() != 1 || readers[0].node->op != Op::Reshape)
    return false;
  const Value& source = *before->input(0);
  const Value& result = *readers[0].node->output();
  if (!source.fact.hasRank(4) || !result.fact.hasRank(4) || !transpose.input(0)->fact.hasRank(6)) return false;
  const Shape& dims = *transpose.input(0)->shape();
  const auto holdsBlocks = [&](const Value& deep, const Value& wide, const Dim& block, const Dim& otherBlock) {
    return block == otherBlock && (*wide.shape())[1] == dims[1] && (*deep.shape())[1] == dims[1] * block * block;
  };
  const auto permutation = permutationOf(transpose);
  return (permutation == Ints{0, 1, 4, 2, 5, 3} && holdsBlocks(source, result, dims[2], dims[3])) ||
         (permutation == Ints{0, 1, 3, 5, 2, 4} && holdsBlocks(result, source, dims[3], dims[5]));
}

}  // namespace

bool transposesTooManyAxes(const Node& node) {
  return node.op == Op::Transpose && (hasTooManyAxes(node.output()) || hasLostBatch(node)) && !shufflesPixels(node);
}

bool computesOnTooManyAxes(const Node& node) {
  return !onlyLaysOut(node.op) &&
         (std::ranges::any_of(node.inputs(), hasTooManyAxes) || std::ranges::any_of(node.outputs, hasTooManyAxes));
}

bool slicesWithSteps(const Node& node) {
  const auto axes = node.op == Op::Slice ? slicedAxes(node) : std::nullopt;
  return axes && std::ranges::any_of(*axes, [](const SlicedAxis& axis) { return axis.step > 1; });
}

bool readsConstantBooleans(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input != nullptr && input->constant && input->type() == DataType::Bool;
  });
}

bool isGruWithoutState(const Node& node) { return node.op == Op::GRU && node.input(5) == nullptr; }

bool recursOverComputedLengths(const Node& node) {
  const Value* lengths = hasAnyTrait(node.op, kRecurs) ? node.input(4) : nullptr;
  return lengths != nullptr && !lengths->constant;
}

bool gathersBytes(const Node& node) {
  return node.op == Op::Gather && isInteger(node.input(0)->type()) && bitsOf(node.input(0)->type()) == 8;
}

bool isHalfGemm(const Node& node) { return node.op == Op::Gemm && node.input(0)->type() == DataType::Float16; }

bool dequantizesToHalf(const Node& node) {
  return node.op == Op::DequantizeLinear && node.input(1)->type() == DataType::Float16;
}

bool dequantizesBlocksOrNibbles(const Node& node) {
  const DataType type = node.input(0)->type();
  return node.op == Op::DequantizeLinear &&
         (node.intAttribute("block_size", 0) > 0 || (isKnown(type) && bitsOf(type) < 8));
}

bool quantizesAsymmetrically(const Node& node) {
  if (node.op != Op::QuantizeLinear && node.op != Op::DequantizeLinear) return false;
  const Value* codes = node.op == Op::QuantizeLinear ? node.output() : node.input(0);
  if (codes != nullptr && (codes->type() == DataType::Uint8 || codes->type() == DataType::Int32)) return true;
  const auto arePositive = [](int64_t /*first*/, std::span<const double> scales) {
    return std::ranges::min(scales) > 0;
  };
  const std::optional<Tensor>& scales = node.input(1)->constant;
  return (node.input(2) != nullptr && uniformOf(node.input(2)) != 0) || (scales && !scales->allChunks(arePositive));
}

bool dequantizesShortBlock(const Node& node) {
  const int64_t block = node.op == Op::DequantizeLinear ? node.intAttribute("block_size", 0) : 0;
  const auto axis = block > 0 ? axisOf(node, 1) : std::nullopt;
  return axis && (*node.input(0)->shape())[*axis].constant().value_or(0) % block != 0;
}

bool startsLoopWithNothing(const Reading& read) {
  return read.node.op == Op::Loop && read.index >= 2 && read.operand.constant && read.operand.constant->count() == 0;
}

}  // namespace onnxslim
