#include "infer/context.hpp"

// ONNX Runtime's own operators. No schema has checked these nodes, so any input may be missing.
#include "ir/roles.hpp"

namespace onnxslim {
namespace {

std::optional<Shape> withLast(const Shape* shape, const Dim& last) {
  if (shape == nullptr || shape->empty()) return std::nullopt;
  Shape result = *shape;
  result.back() = last;
  return result;
}

/// The attention kernels fail on an empty batch or query.
void requireQueries(InferContext& context) {
  for (const int64_t axis : {0, 1}) context.prover.assumeAtLeast(context.dim(0, axis), 1);
}

void inferPackedAttention(InferContext& context, DataType type) {
  requireQueries(context);
  const Ints sizes = context.node.intsAttribute("qkv_hidden_sizes", {});
  context.giveAs(type, withLast(context.shape(), sizes.size() == 3 ? sizes[2] : floorDiv(context.dim(1, 1), 3)));
  context.giveAs(type, std::nullopt, 1);
}

void inferMultiHeadAttention(InferContext& context) {
  requireQueries(context);
  const Dim heads = context.node.intAttribute("num_heads", 0);
  const auto headSize = [&](size_t input) {
    if (context.fact(input).hasRank(4)) return context.dim(input, 3);
    return context.fact(input).hasRank(3) ? floorDiv(context.dim(input, 2), heads) : Dim::unknown();
  };
  context.give(Shape{context.dim(0, 0), context.dim(0, 1), heads * headSize(2)});
  const bool hasFixedCache = inputOf(context.node, Role::PastLength) != nullptr;
  const bool appends = context.fact(1).hasRank(3) && !hasFixedCache;
  const Dim total = appends ? context.pastLength() + context.dim(1, 1) : Dim::unknown();
  if (appends) context.requireFittingCache();
  const bool isSplit = context.fact(1).hasRank(4) && context.fact(2).hasRank(4) && context.pastLength() == 0;
  if (isSplit) context.prover.assumeEqual(context.dim(1, 2), context.dim(2, 2));
  const Value* addend = inputOf(context.node, Role::Addend);
  if ((appends || isSplit) && addend != nullptr && addend->fact.hasRank(4)) {  // it broadcasts over neither axis
    context.prover.assumeEqual((*addend->shape())[2], context.dim(0, 1));
    context.prover.assumeEqual((*addend->shape())[3], appends ? total : context.dim(1, 2));
  }
  for (const size_t i : {1UL, 2UL}) context.give(Shape{context.dim(0, 0), heads, total, headSize(i)}, i);
}

/// Its cache may be a buffer with room to spare, so the length of that says nothing about the tokens.
void inferGroupQueryAttention(InferContext& context) {
  requireQueries(context);
  const Dim heads = context.node.intAttribute("num_heads", 0);
  const Dim keyHeads = context.node.intAttribute("kv_num_heads", 0);
  context.requireFittingCache();
  const Dim headSize = floorDiv(context.dim(0, 2), context.node.input(1) != nullptr ? heads : heads + keyHeads * 2);
  context.give(withLast(context.shape(), heads * headSize));
  for (const auto& [output, past] : {std::pair(1UL, Role::PastKey), std::pair(2UL, Role::PastValue)}) {
    const size_t cache = *inputWith(context.node.op, past);
    if (context.fact(cache).hasRank(4) && context.type(cache) == context.type())  // a quantized one may be packed
      context.prover.assumeEqual(context.dim(cache, 3), headSize);
    context.giveAs(context.type(cache), Shape{context.dim(0, 0), keyHeads, Dim::unknown(), headSize}, output);
  }
}

std::optional<Shape> fusedMatMulShape(InferContext& context) {
  const Node& node = context.node;
  if (node.intAttribute("transBatchA", 0) != 0 || node.intAttribute("transBatchB", 0) != 0) return std::nullopt;
  const auto operand = [&](size_t input, const char* flag) {
    Shape shape = context.shape(input) != nullptr ? *context.shape(input) : Shape();
    if (shape.size() >= 2 && node.intAttribute(flag, 0) != 0) std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  const Shape a = operand(0, "transA");
  const Shape b = operand(1, "transB");
  return matMulShape(context, &a, &b);
}

std::optional<Shape> quantizedGatherShape(const InferContext& context) {
  const Shape* table = context.shape();
  if (table == nullptr || table->empty() || context.shape(1) == nullptr ||
      context.node.intAttribute("gather_axis", 0) != 0) {
    return std::nullopt;
  }
  Shape shape = *context.shape(1);
  shape.insert(shape.end(), table->begin() + 1, table->end());
  const int64_t bits = context.node.intAttribute("bits", 4);
  if (context.type() != DataType::Uint8) return shape;
  const bool isPlain = table->size() > 1 && (bits == 4 || bits == 8);
  return withLast(&shape, isPlain ? table->back() * (8 / bits) : Dim::unknown());
}

}  // namespace

bool inferMicrosoft(InferContext& context) {
  const Node& node = context.node;
  switch (node.op) {
    case Op::MsBiasGelu:
    case Op::MsFastGelu:
    case Op::MsGelu:
    case Op::MsQuickGelu:
    case Op::MsRotaryEmbedding:
      context.giveLikeInput();
      break;
    case Op::MsSkipLayerNormalization:
    case Op::MsSkipSimplifiedLayerNormalization:
      context.giveLikeInput();
      context.giveLikeInput(3);
      break;
    case Op::MsEmbedLayerNormalization:
      for (const size_t i : {0UL, 2UL})
        context.giveAs(context.type(2), Shape{context.dim(0, 0), context.dim(0, 1), context.dim(2, 1)}, i);
      context.giveAs(DataType::Int32, Shape{context.dim(0, 0)}, 1);
      break;
    case Op::MsAttention:
    case Op::MsQAttention:
      inferPackedAttention(context, context.type(node.op == Op::MsAttention ? 0 : 2));
      break;
    case Op::MsMultiHeadAttention:
      inferMultiHeadAttention(context);
      break;
    case Op::MsGroupQueryAttention:
      inferGroupQueryAttention(context);
      break;
    case Op::MsFusedConv:
      context.give(convShape(context, 1));
      break;
    case Op::MsFusedMatMul:
      context.give(fusedMatMulShape(context));
      break;
    case Op::MsDynamicQuantizeMatMul:
    case Op::MsMatMulIntegerToFloat:
      context.giveAs(context.type(2), matMulShape(context, context.shape(0), context.shape(1)));
      break;
    case Op::MsMatMulBnb4:
    case Op::MsMatMulNBits: {
      const bool isPlain = node.intAttribute("transB", 1) != 0 && node.intAttribute("N", -1) >= 0;
      context.give(withLast(context.shape(), isPlain ? Dim(node.intAttribute("N", 0)) : Dim::unknown()));
      break;
    }
    case Op::MsGatherBlockQuantized:
      context.giveAs(context.type(2), quantizedGatherShape(context));
      break;
    case Op::MsQuantizeLinear:
    case Op::MsDequantizeLinear:
      context.giveAs(context.type(node.op == Op::MsQuantizeLinear ? 2 : 1), context.fact(0).shape);
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace onnxslim
