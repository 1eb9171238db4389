// Where one of ONNX Runtime's kernels is wrong or missing.
#include <algorithm>

#include "infer/operands.hpp"
#include "infer/prover.hpp"
#include "ir/model.hpp"
#include "ir/roles.hpp"
#include "ir/symbols.hpp"
#include "target/detectors.hpp"

namespace onnxslim {
namespace {

bool isHalfAttention(const Node& node) {
  return node.op == Op::Attention && node.input(0)->type() == DataType::Float16;
}

bool followsReductionFromEnd(const Value& value, int& fuel) {
  const Node* node = value.producer;
  if (node == nullptr || value.shape() == nullptr || --fuel < 0) return false;
  if (isReduction(node->op)) return reducesFromEnd(*node);
  if (std::ranges::count(*value.shape(), Dim(1)) == 0 || !(isElementwise(node->op) || node->op == Op::Transpose))
    return false;
  return std::ranges::any_of(
      node->inputs(), [&](const Value* input) { return input != nullptr && followsReductionFromEnd(*input, fuel); });
}

}  // namespace

bool sharesTrainedStatistic(const Reading& read) {
  return read.node.op == Op::BatchNormalization && read.index >= 3 && !isDeterministic(read.node) &&
         read.operand.uses().size() > 1;
}

bool reducesFromEnd(const Node& node) {
  if (!isReduction(node.op)) return false;
  const auto axes = constantListOperand(node, "axes", 1);
  return !axes || std::ranges::any_of(*axes, [](int64_t axis) { return axis < 0; });
}

bool measuresReductionFromEnd(const Reading& read) {
  int fuel = 24;
  return read.node.op == Op::Shape && followsReductionFromEnd(read.operand, fuel);
}

/// The kernel takes the wrong entry of `pads` for the end of an axis. That matters if it is the smaller one.
bool averagesUnevenPadding(const Node& node) {
  if (node.op != Op::AveragePool || node.version < 19 || node.intAttribute("count_include_pad", 0) == 0) return false;
  const Ints pads = node.intsAttribute("pads", {});
  const size_t axes = pads.size() / 2;
  for (size_t axis = 0; axis < axes; ++axis) {
    if (pads[2 * axis + 1] < pads[axes + axis]) return true;
  }
  return false;
}

bool packsWithoutScales(const Reading& read) {
  constexpr int64_t kInt8Arithmetic = 4;
  const Value* scales = read.node.input(2);
  return read.node.op == Op::MsMatMulNBits && read.index == 1 && read.operand.constant && scales != nullptr &&
         !scales->constant && read.node.intAttribute("accuracy_level", 0) == kInt8Arithmetic;
}

bool givesCacheWithoutPast(const Node& node) {
  return node.op == Op::MsMultiHeadAttention && node.usesExtraOutputs() && inputOf(node, Role::PastKey) == nullptr;
}

bool sharesSkipAcrossBatch(const Node& node) {
  if (node.op != Op::MsSkipLayerNormalization && node.op != Op::MsSkipSimplifiedLayerNormalization) return false;
  const Shape* data = node.input(0)->shape();
  const Shape* skip = node.input(1) != nullptr ? node.input(1)->shape() : nullptr;
  return data != nullptr && data->size() == 3 && data->front() != 1 && skip != nullptr &&
         (skip->size() != 3 || skip->front() == 1);
}

bool multipliesByteBlocks(const Node& node) {
  return node.op == Op::MsMatMulNBits && node.intAttribute("bits", 4) == 8;
}

bool dequantizesAtOpset28(const Node& node) { return node.op == Op::DequantizeLinear && node.version >= 28; }

bool normalizesAtOpset22(const Node& node) { return node.op == Op::LpNormalization && node.version >= 22; }

bool reducesScatterInHalf(const Node& node) {
  return node.input(0)->type() == DataType::Float16 && hasAnyTrait(namesakeOf(node), kScatters) &&
         node.stringAttribute("reduction", "none") != "none";
}

bool hasOddHalfValueHeads(const Node& node) {
  if (!isHalfAttention(node)) return false;
  const int64_t heads = node.input(0)->fact.hasRank(4) ? 1 : std::max<int64_t>(node.intAttribute("kv_num_heads", 1), 1);
  const Shape* values = node.input(2)->shape();
  const auto width = values != nullptr && !values->empty() ? values->back().constant() : std::nullopt;
  return !width || *width / heads % 8 == 4;
}

bool groupsMergedHalfHeads(const Node& node) {
  return isHalfAttention(node) && !node.input(0)->fact.hasRank(4) &&
         node.intAttribute("q_num_heads", 1) != node.intAttribute("kv_num_heads", 1);
}

bool isStandardAttention(const Node& node) { return node.op == Op::Attention; }

bool capsMaskedScores(const Node& node) {
  return node.op == Op::Attention && inputOf(node, Role::Addend) != nullptr && node.floatAttribute("softcap", 0) > 0;
}

bool biasesSkipRmsNorm(const Node& node) {
  return node.op == Op::MsSkipSimplifiedLayerNormalization && inputOf(node, Role::Bias) != nullptr;
}

/// In a batch above 1, versions 1.20 and 1.21.0 misread a bias that only the heads share, and older ones a bias that
/// only the batch shares. The older ones refuse every other shared bias.
bool maySharePartOfBias(const Reading& read) {
  const Node& node = read.node;
  if ((node.op != Op::MsAttention && node.op != Op::MsMultiHeadAttention) ||
      roleOf(node.op, read.index) != Role::Addend)
    return false;
  if (node.input(0) == nullptr || !node.input(0)->fact.hasRank(3) || !read.operand.fact.hasRank(4)) return true;
  const Shape& bias = *read.operand.shape();
  const Dim& batch = node.input(0)->shape()->front();
  const bool hasAllHeads = bias[1] == node.intAttribute("num_heads", 0);
  if (batch == 1 || (bias[0] == 1 && bias[1] == 1 && !hasAllHeads)) return false;
  // Axes of one name that met in a fusion are checked to be equal, but a later run cannot prove that.
  const Prover prover(*node.graph);
  const Dim own = prover.resolve(bias[0]);
  const auto isCovered = [&](const Dim& size) {
    return std::ranges::any_of(operandsOf(own, Atom::Kind::Broadcast),
                               [&](const Dim& other) { return size == other || areNamesakes(size, other); });
  };
  const Dim wanted = prover.resolve(batch);
  return !hasAllHeads || !(std::ranges::all_of(operandsOf(wanted, Atom::Kind::Broadcast), isCovered) ||
                           prover.broadcastsInto({&wanted, 1}, {&own, 1}));
}

}  // namespace onnxslim
