#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/norm.hpp"
#include "fusion/operands.hpp"
#include "fusion/raw_data.hpp"
#include "infer/operands.hpp"
#include "rewrite/pattern.hpp"
#include "rewrite/size_reads.hpp"

namespace onnxslim {
namespace {

constexpr size_t kSumOutput = 3;

/// The kernel repeats the skip over the batch, and broadcasts nothing else.
bool fitsAsSkip(const Value& skip, const Value& sum, const Prover& prover) {
  if (prover.sameShape(skip, sum)) return true;
  const bool hasNoBatch = skip.fact.hasRank(2) || (skip.fact.hasRank(3) && skip.shape()->front() == 1);
  return hasNoBatch && sum.fact.hasRank(3) &&
         prover.equal(std::span(*skip.shape()).last(2), std::span(*sum.shape()).last(2));
}

/// Moves the bias of an operand that nothing else reads into the returned constant.
Value* takeBias(Value*& operand, const Node& add, Patch& patch) {
  const auto biased = onlyDataUse(*operand) && operand->graph == add.graph ? asBiased(*operand) : std::nullopt;
  if (!biased) return nullptr;
  patch.swallow(operand->producer);
  operand = biased->value;
  return patch.constant(biased->bias, biased->name);
}

bool isSumNeeded(const Norm& norm) {
  return std::ranges::any_of(norm.x->uses(), [&](const Use& use) {
    return use.node != norm.result->producer && std::ranges::count(norm.nodes, use.node) == 0;
  });
}

Verdict emit(const Norm& norm, Value* input, Value* skip, Value* bias, Patch& patch) {
  const bool givesSum = isSumNeeded(norm);
  const Op op = norm.subtractsMean ? Op::MsSkipLayerNormalization : Op::MsSkipSimplifiedLayerNormalization;
  const Values inputs =
      norm.subtractsMean ? Values{input, skip, norm.scale, norm.shift, bias} : Values{input, skip, norm.scale};
  Node& fused =
      patch.addNode(op, inputs, {{"epsilon", static_cast<float>(norm.epsilon)}}, givesSum ? kSumOutput + 1 : 1);
  patch.replace(norm.result, fused.output());
  if (givesSum) {
    fused.outputs[1] = fused.outputs[2] = nullptr;
    patch.replace(norm.x, fused.output(kSumOutput));
  }
  return Verdict::rewrite();
}

}  // namespace

// The norm of x + x is that of x, if epsilon is four times as large.
Value* addDoubledRmsNorm(Value* x, const Norm& norm, Patch& patch) {
  return patch.add(Op::MsSkipSimplifiedLayerNormalization, {x, x, norm.scale},
                   {{"epsilon", static_cast<float>(4 * norm.epsilon)}});
}

Verdict replaceWithSkipNorm(const Norm& norm, Patch& patch) {
  const Prover& prover = patch.prover();
  const Value& sum = *norm.x;
  const bool fits = (sum.fact.hasRank(2) || sum.fact.hasRank(3)) && norm.axes.size() == 1 && norm.scale->constant;
  const Node* add =
      fits && sum.graph == norm.result->graph && !sum.pinned && !asBiased(sum) ? sum.producedBy(Op::Add) : nullptr;
  if (add != nullptr && norm.subtractsMean && mayBeRawData(sum))
    return Verdict::decline(std::string(kRawDataLosesDigits));
  for (size_t side = 0; add != nullptr && side < 2; ++side) {
    Value* input = add->input(side);
    Value* skip = add->input(1 - side);
    if (!prover.sameShape(*input, sum) || !fitsAsSkip(*skip, sum, prover)) continue;
    // The RMS kernel misreads a bias in ONNX Runtime 1.19 and older, and on WebGPU.
    Value* bias = norm.subtractsMean ? takeBias(input, *add, patch) : nullptr;
    if (norm.subtractsMean && bias == nullptr) bias = takeBias(skip, *add, patch);
    return emit(norm, input, skip, bias, patch);
  }
  if (fits && !norm.subtractsMean && !patch.allows(Op::RMSNormalization) && sum.type() == DataType::Float) {
    patch.replace(norm.result, addDoubledRmsNorm(norm.x, norm, patch));
    return Verdict::rewrite();
  }
  return add != nullptr ? Verdict::decline("one addend may broadcast in a way that the kernel gets wrong")
                        : Verdict::noMatch();
}

Rule fuseSkipNorm() {
  const Capture x, scale, shift;
  const Pattern formula = (LayerNormalization | RMSNormalization)(x, scale.ofRank(1), ifGiven(shift.ofRank(1)))
                              .withDefault("stash_type", 1);
  return inexact(rule("fuse-skip-norm", formula, [=](const Match& match, Patch& patch) {
    const Node& node = match.root();
    const Value& sum = *match[x];
    if (!asRow(*match[scale], sum) || (match[shift] != nullptr && !asRow(*match[shift], sum)))
      return Verdict::noMatch();
    if (!patch.target().fuses(sum.type()) || match[scale]->type() != sum.type()) return Verdict::noMatch();
    const size_t last = sum.shape()->size() - 1;
    if (axisOf(node, -1) != last || node.usesExtraOutputs()) return Verdict::noMatch();
    const bool subtractsMean = node.op == Op::LayerNormalization;
    const double epsilon = node.floatAttribute("epsilon", 1e-5F);
    return replaceWithSkipNorm({match[x], subtractsMean, {last}, epsilon, match[scale], match[shift], node.output()},
                               patch);
  }));
}

}  // namespace onnxslim
