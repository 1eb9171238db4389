#include "fusion/attention/block.hpp"

#include <algorithm>

#include "fusion/attention/mask_levels.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/supposition.hpp"

namespace onnxslim::attention {
namespace {

Shape shapeOf(const Factor& factor, const Prover& prover) {
  Shape shape;
  for (const int64_t axis : factor.permutation) shape.push_back((*factor.value->shape())[static_cast<size_t>(axis)]);
  return prover.resolve(shape);
}

std::span<const Dim> leadOf(const Shape& shape) { return std::span(shape).first(shape.size() - 2); }

/// Whether the graph goes on to reshape the context to this batch, and so takes the mask not to enlarge it.
bool isReshapedTo(const Dim& batch, const Value* value, const Prover& prover) {
  constexpr int kFarthest = 6;
  for (int step = 0; step < kFarthest && value->uses().size() == 1; ++step) {
    const Node& reader = *value->uses().front().node;
    if (!onlyLaysOut(reader.op) && reader.op != Op::MatMul && reader.op != Op::Gemm && !asBiased(*value)) break;
    value = reader.output();
    if (value == nullptr) break;
    if (reader.op == Op::Reshape && value->fact.hasRank(3) && prover.equal(value->shape()->front(), batch)) return true;
  }
  return false;
}

/// Where the inputs' dims have no names, nothing but a later Reshape says that the mask has the queries' batch. The
/// fused operator fails on a larger one.
void assumeBatchOfQuery(const Spelling& spelling, Learner& prover) {
  const Shape query = shapeOf(spelling.query, prover);
  const Shape result = resultShape(spelling, prover);
  const auto sharesBatch = [&](const Factor& factor) { return shapeOf(factor, prover).front() == query.front(); };
  const bool mayBeEnlarged = sharesBatch(spelling.key) && sharesBatch(spelling.value) && query.size() == 4 &&
                             result.size() == 4 && !query[0].isConstant() &&
                             operandsOf(result[0], Atom::Kind::Broadcast).size() > 1 &&
                             prover.broadcastsInto(std::span(query).first(1), std::span(result).first(1));
  if (mayBeEnlarged && isReshapedTo(query[0], spelling.context, prover)) prover.assumeEqual(result[0], query[0]);
}

/// A later Reshape to the queries' sizes shows that a mask has not enlarged the context, but only now that those sizes
/// are known not to be 0.
void learnFromLaterReshapes(const Value* value, Learner& prover) {
  constexpr int kFarthest = 6;
  for (int step = 0; step < kFarthest && value->uses().size() == 1; ++step) {
    const Node& reader = *value->uses().front().node;
    const Value* result = reader.output();
    if (reader.graph != value->graph || result == nullptr || result->shape() == nullptr) break;
    if (reader.op == Op::Reshape && reader.input(0) == value)
      prover.assumeEqual(product(prover.resolve(*value->shape())), product(prover.resolve(*result->shape())));
    value = result;
  }
}

/// Any count that divides the leading axes gives the right result. The one that the model had needs no Transpose.
int64_t countHeads(const Spelling& spelling, const Prover& prover) {
  const Shape query = shapeOf(spelling.query, prover);
  for (const Shape& frame : spelling.frames) {
    if (frame.size() >= 4) return prover.resolve(frame[frame.size() - 3]).constant().value_or(1);
  }
  int64_t heads = 1;
  for (const Layout& layout : layoutsOf(spelling.query.value, prover, Through::Scales)) {
    const Shape& source = *layout.source->shape();
    const auto count = source.empty() ? std::nullopt : divideExactly(prover.resolve(source.back()), query.back());
    if (count && count->constant() > 1 && divideExactly(query.front(), *count)) heads = count->offset();
  }
  return heads;
}

class Reader {
 public:
  Reader(Block& block, const Prover& prover) : block_(block), prover_(prover) {
    const auto isPlain = [&](const Shape& frame) { return frame.size() == 4 && prover.equal(frame[1], block.heads); };
    const auto reshapes = [](const Node* node) { return onlyReshapes(node->op); };
    broadcasts_ = std::ranges::all_of(block.spelling.frames, isPlain) && isPlain(resultShape(block.spelling, prover)) &&
                  std::ranges::none_of(block.spelling.nodes, reshapes);
  }

  /// Whether every node between the products sees the same scores, at most with a batch that is still 1.
  bool keepsScores() const {
    return std::ranges::all_of(block_.spelling.frames, [&](const Shape& frame) {
      return prover_.equal(std::span(frame).last(2), Shape{block_.queries, block_.keys}) &&
             (broadcasts_ || prover_.equal(product(leadOf(frame)), block_.batch * block_.heads));
    });
  }

  Operand operand(const Factor& factor, Through through) const {
    Shape shape = shapeOf(factor, prover_);
    if (broadcasts_ && shape.size() <= 4) {
      shape.insert(shape.begin(), 4 - shape.size(), 1);
    } else if (prover_.equal(product(leadOf(shape)), block_.batch * block_.heads)) {
      shape = {block_.batch, block_.heads, shape[shape.size() - 2], shape.back()};
    } else {
      return {};
    }
    Operand layouts;
    for (Layout& layout : layoutsOf(factor.value, prover_, through)) {
      const auto map = layout.map.transposed(factor.permutation).reshaped(shape);
      if (map) layouts.emplace_back(std::move(layout)).map = *map;
    }
    return layouts;
  }

 private:
  Block& block_;
  const Prover& prover_;
  bool broadcasts_;
};

/// The layouts in which the operand has this many heads, each of which it may repeat.
Operand withHeads(const Operand& operand, int64_t heads) {
  Operand kept;
  for (Layout layout : operand) {
    layout.map = layout.map.withoutInnerRepeat(1).value_or(layout.map);
    if (!layout.map.repeats() && layout.map.shape()[1] == heads) kept.push_back(std::move(layout));
  }
  return kept;
}

bool groupHeads(Block& block) {
  block.query = withHeads(block.query, block.heads);
  for (int64_t heads = 1; heads <= block.heads; ++heads) {
    Operand key = block.heads % heads == 0 ? withHeads(block.key, heads) : Operand();
    Operand value = key.empty() ? Operand() : withHeads(block.value, heads);
    if (value.empty()) continue;
    block.key = std::move(key);
    block.value = std::move(value);
    block.keyHeads = heads;
    return !block.query.empty();
  }
  return false;
}

}  // namespace

Shape resultShape(const Spelling& spelling, const Prover& prover) {
  Shape shape(spelling.contextPermutation.size());
  for (size_t i = 0; i < shape.size(); ++i)
    shape[static_cast<size_t>(spelling.contextPermutation[i])] = (*spelling.context->shape())[i];
  return prover.resolve(shape);
}

std::variant<Block, Verdict> blockOf(Spelling spelling, Learner& prover, const Profile& target) {
  constexpr int64_t kMostHeads = 4096;
  const DataType type = spelling.query.value->type();
  if (!target.fuses(type)) return Verdict::decline("the fused operator is only for float32 and float16");
  if (!prover.atLeast(shapeOf(spelling.query, prover).back(), 1) ||
      !prover.atLeast(shapeOf(spelling.value, prover).back(), 1)) {
    return Verdict::decline("its heads may be empty");
  }
  if (target.mayDemandEqualSizes) assumeBatchOfQuery(spelling, prover);
  for (const Factor* factor : {&spelling.query, &spelling.key}) {
    for (const Dim& dim : *factor->value->shape()) prover.assumeAtLeast(dim, 1);
  }
  for (const Dim& dim : *spelling.context->shape()) prover.assumeAtLeast(dim, 1);
  learnFromLaterReshapes(spelling.context, prover);

  const Shape result = resultShape(spelling, prover);
  const Shape query = shapeOf(spelling.query, prover);
  const Shape key = shapeOf(spelling.key, prover);
  const Shape value = shapeOf(spelling.value, prover);
  Block block{std::move(spelling)};
  block.heads = countHeads(block.spelling, prover);
  if (block.heads < 1 || block.heads > kMostHeads) return Verdict::noMatch();
  block.batch = divideExactly(product(leadOf(result)), block.heads).value_or(Dim::unknown());
  block.queries = query[query.size() - 2];
  block.keys = key[key.size() - 2];
  const Reader reader(block, prover);
  if (!block.batch.isKnown() || !reader.keepsScores() || query.back() != key.back() ||
      value[value.size() - 2] != block.keys) {
    return Verdict::decline("a mask or a Reshape may change the shape of the scores");
  }
  block.query = reader.operand(block.spelling.query, Through::Scales);
  block.key = reader.operand(block.spelling.key, Through::Scales);
  block.value = reader.operand(block.spelling.value, Through::Nothing);
  if (!groupHeads(block)) return Verdict::decline("the heads of the queries, keys and values do not pair up");
  return block;
}

namespace {

/// That operator reads the number of tokens off the mask, so the mask is taken to be as long as the keys.
Verdict fuseAsGroupQuery(Spelling spelling, Node& root, Patch& patch) {
  unifyTypes(spelling, patch);
  Supposition supposed(root);
  auto found = blockOf(spelling, supposed.prover(), patch.target());
  if (const auto* block = std::get_if<Block>(&found)) {
    Values terms;
    for (const Step& step : spelling.steps) terms.insert(terms.end(), {step.term, step.condition});
    if (const Value* mask = inputBehindMask(terms)) supposed.prover().define(mask->shape()->back(), block->keys);
    found = blockOf(std::move(spelling), supposed.prover(), patch.target());
  }
  if (const auto* verdict = std::get_if<Verdict>(&found)) return *verdict;
  return lowerToGroupQueryAttention(std::get<Block>(found), supposed.prover(), patch);
}

Verdict fuseExactly(Spelling spelling, Node& root, Patch& patch) {
  if (spelling.sinks) return Verdict::decline("only GroupQueryAttention has a place for its sinks");
  unifyTypes(spelling, patch);
  Supposition supposed(root);
  const auto found = blockOf(std::move(spelling), supposed.prover(), patch.target());
  if (const auto* verdict = std::get_if<Verdict>(&found)) return *verdict;
  const auto& block = std::get<Block>(found);
  // MultiHeadAttention has no cap, and needs each shared head repeated, in the whole cache too.
  const bool isCapped = std::ranges::count(block.spelling.steps, Step::Kind::Tanh, &Step::kind) > 0;
  const bool prefersStandard = isCapped || (block.keyHeads != block.heads && patch.allows(Op::Attention));
  if (patch.allows(Op::MsMultiHeadAttention) && !prefersStandard)
    return lowerToMultiHeadAttention(block, supposed.prover(), patch);
  const bool isMasked =
      std::ranges::any_of(block.spelling.steps, [](const Step& step) { return step.term != nullptr; });
  if (isCapped && isMasked && !patch.allows(Op::MsMultiHeadAttention))
    return Verdict::decline("runtimes disagree on whether the standard operator caps the scores before it masks them");
  if (patch.allows(Op::Attention)) return lowerToStandardAttention(block, supposed.prover(), patch);
  return Verdict::lacks(Op::Attention);
}

Verdict fuseBlock(Node& root, Patch& patch) {
  if (root.op == Op::Attention) {
    const auto spelling = patch.allows(Op::MsGroupQueryAttention) ? spellingOf(root, patch) : std::nullopt;
    return spelling ? fuseAsGroupQuery(*spelling, root, patch) : Verdict::noMatch();
  }
  const auto found = spellingAt(root);
  if (const auto* verdict = std::get_if<Verdict>(&found)) return *verdict;
  const auto& spelling = std::get<Spelling>(found);
  if (!patch.allows(Op::MsGroupQueryAttention)) return fuseExactly(spelling, root, patch);
  Verdict first = fuseAsGroupQuery(spelling, root, patch);
  if (first.rewrites || spelling.sinks) return first;
  patch.clear();
  Verdict second = fuseExactly(spelling, root, patch);
  if (second.rewrites && !first.reason.empty())
    second.reason = "fused, but not as GroupQueryAttention: " + first.reason;
  return second;
}

}  // namespace
}  // namespace onnxslim::attention

namespace onnxslim {

Rule fuseAttention() { return inexact({"fuse-attention", {Op::Softmax, Op::Attention}, attention::fuseBlock}); }

}  // namespace onnxslim
