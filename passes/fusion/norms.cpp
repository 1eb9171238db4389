#include <algorithm>

#include "fusion/fusion.hpp"
#include "fusion/norm.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"

namespace onnxslim {
namespace {

Value* withDims(Value* parameter, const Ints& dims, Patch& patch) {
  const bool hasMoreAxes = parameter != nullptr && parameter->constant && parameter->constant->dims() != dims;
  return hasMoreAxes ? patch.constant(parameter->constant->reshaped(dims), parameter->name) : parameter;
}

Verdict fuseStandardNorm(Node& root, Patch& patch) {
  auto norm = normAt(root, patch.prover());
  if (!norm) return Verdict::noMatch();
  const Shape& shape = *norm->x->shape();
  const DataType type = norm->x->type();
  const auto dims = constants(std::span(shape).last(norm->axes.size()));
  if (norm->axes.front() + norm->axes.size() != shape.size())
    return Verdict::decline("it does not normalise the last axes");
  if (!dims || elementCount(*dims).value_or(0) == 0) return Verdict::decline("the normalised axes are not static");
  if (!hasFusedKernels(type)) return Verdict::decline("the fused operator computes in float32");
  if (norm->scale == nullptr) {
    if (storageBytes(type, *dims) > 4 * kGrowthAllowance)
      return Verdict::decline("it has no scale, and one of ones would be large");
    norm->scale = patch.constant(filled(type, *dims, 1), "ones");
  }
  norm->scale = withDims(norm->scale, *dims, patch);
  norm->shift = withDims(norm->shift, *dims, patch);
  patch.swallow(norm->nodes);
  if (!norm->subtractsMean && patch.settings().microsoftOps) {
    const Verdict verdict = replaceWithSkipNorm(*norm, patch);
    if (verdict.rewrites) return verdict;
  }
  const Attributes attributes{{"axis", -std::ssize(*dims)}, {"epsilon", static_cast<float>(norm->epsilon)}};
  const Op op = norm->subtractsMean ? Op::LayerNormalization : Op::RMSNormalization;
  patch.replace(norm->result, patch.add(op, {norm->x, norm->scale, norm->shift}, attributes));
  return Verdict::rewrite();
}

/// The constant of a Mul or Add that alone reads `result`, if it has one number for each channel. Moves `result` on.
Value* takeChannelwise(Op op, Value*& result, Patch& patch) {
  if (result->uses().size() != 1) return nullptr;
  const auto [reader, index] = result->uses().front();
  const Value* operand = reader->op == op && reader->graph == result->graph ? reader->input(1 - index) : nullptr;
  const size_t rank = result->shape()->size();
  if (operand == nullptr || !operand->constant || operand->constant->rank() + 1 < rank ||
      operand->constant->rank() > rank)
    return nullptr;
  const Tensor& numbers = *operand->constant;
  if ((*result->shape())[1] != numbers.count() || numbers.dims()[numbers.rank() + 1 - rank] != numbers.count())
    return nullptr;
  result = reader->output();
  return patch.constant(numbers.reshaped({numbers.count()}), operand->name);
}

/// PyTorch's form: Reshape to [N, groups, -1], InstanceNormalization, and Reshape back.
Verdict fuseGroups(Node& back, Patch& patch) {
  const Prover& prover = patch.prover();
  Node* norm = back.input(0)->producedBy(Op::InstanceNormalization);
  const Node* grouping = norm != nullptr ? norm->input(0)->producedBy(Op::Reshape) : nullptr;
  if (grouping == nullptr || !prover.sameShape(*grouping->input(0), *back.output()) || !norm->input(0)->fact.hasRank(3))
    return Verdict::noMatch();
  Value* x = grouping->input(0);
  const Shape& shape = *x->shape();
  const Shape& grouped = *norm->input(0)->shape();
  const int64_t groups = grouped[1].constant().value_or(0);
  const int64_t channels = shape.size() >= 3 ? shape[1].constant().value_or(0) : 0;
  if (groups < 1 || channels < 1 || channels % groups != 0 || !prover.equal(shape[0], grouped[0]) ||
      !hasFusedKernels(x->type())) {
    return Verdict::noMatch();
  }
  if (uniformOf(norm->input(1)) != 1 || uniformOf(norm->input(2)) != 0)
    return Verdict::decline("it scales or shifts whole groups");
  if (!std::ranges::all_of(shape, [&](const Dim& dim) { return prover.atLeast(dim, 1); })) {
    return Verdict::decline("its input may be empty, on which the fused operator fails");
  }
  Value* result = back.output();
  Value* scale = takeChannelwise(Op::Mul, result, patch);
  Value* shift = takeChannelwise(Op::Add, result, patch);
  const Values inputs{x, scale != nullptr ? scale : patch.constant(filled(x->type(), {channels}, 1), "ones"),
                      shift != nullptr ? shift : patch.constant(filled(x->type(), {channels}, 0), "zeros")};
  patch.swallow(norm);
  patch.replace(result, patch.add(Op::GroupNormalization, inputs,
                                  {{"num_groups", groups}, {"epsilon", norm->floatAttribute("epsilon", 1e-5F)}}));
  return Verdict::rewrite();
}

}  // namespace

Rule fuseNorm() { return inexact({"fuse-norm", {Op::Div, Op::Mul, Op::Add}, fuseStandardNorm}); }
Rule fuseGroupNorm() { return inexact({"fuse-group-norm", {Op::Reshape}, fuseGroups}); }

}  // namespace onnxslim
