#include <algorithm>
#include <unordered_map>

#include "infer/operands.hpp"
#include "rewrite/builders.hpp"
#include "shape/shape.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

Ints inverseOf(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i)
    inverse[static_cast<size_t>(permutation[i])] = static_cast<int64_t>(i);
  return inverse;
}

/// A Softmax over the last axis stays there, where runtimes are fast at it and attention is recognized.
bool worksAlongOneAxis(const Node& node) {
  if (node.op != Op::Softmax && node.op != Op::LogSoftmax) return node.op == Op::Concat;
  const auto axis = axisOf(node, -1);
  return node.version >= 13 && axis && *axis + 1 < node.input(0)->shape()->size();
}

/// Treats each row along the last axis alike, wherever it stands.
bool worksOnRows(const Node& node) {
  return node.op == Op::MatMul && node.input(1)->constant && node.input(1)->fact.hasRank(2);
}

bool ignoresLayout(const Node& node) {
  return worksOnRows(node) || isElementwise(node.op) || node.op == Op::Clip || worksAlongOneAxis(node);
}

/// Computes values transposed, by moving the Transpose up through the nodes that make them.
class Lifter {
 public:
  Lifter(Patch& patch, Ints permutation) : patch_(patch), permutation_(std::move(permutation)) {}

  /// Null if that cannot be done.
  Value* transposed(Value* value) {
    if (const auto known = done_.find(value); known != done_.end()) return known->second;
    return done_[value] = transposedAnew(value);
  }

  Value* throughProducer(const Node& node) {
    if (worksOnRows(node)) {
      Value* rows = keepsRows() ? transposed(node.input(0)) : nullptr;
      return rows != nullptr ? patch_.addLike(node, {rows, node.input(1)}).output() : nullptr;
    }
    Values inputs;
    for (Value* input : node.inputs()) {
      inputs.push_back(input != nullptr ? transposed(input) : nullptr);
      if (input != nullptr && inputs.back() == nullptr) return nullptr;
    }
    if (!worksAlongOneAxis(node)) return patch_.addLike(node, inputs).output();
    const auto axis = axisOf(node, -1);
    return axis ? patch_.addLike(node, inputs, {{"axis", inverseOf(permutation_)[*axis]}}).output() : nullptr;
  }

  bool metTranspose() const { return metTranspose_; }

 private:
  bool keepsRows() const { return !permutation_.empty() && permutation_.back() + 1 == std::ssize(permutation_); }

  Value* transposedAnew(Value* value) {
    const Shape* shape = value->shape();
    if (shape == nullptr || shape->size() > permutation_.size()) return nullptr;
    if (std::ranges::all_of(*shape, [](const Dim& dim) { return dim == 1; })) return value;
    if (shape->size() == 1 && keepsRows()) return value;
    if (value->constant) return transposedConstant(*value);
    if (shape->size() < permutation_.size()) return nullptr;
    const Node* node = value->producer;
    if (auto first = node != nullptr && node->op == Op::Transpose ? permutationOf(*node) : std::nullopt) {
      metTranspose_ = true;
      Ints both = permutation_;
      for (int64_t& axis : both) axis = (*first)[static_cast<size_t>(axis)];
      return build::transpose(patch_, node->input(0), both);
    }
    const bool goesOn = node != nullptr && ignoresLayout(*node) && (keepsRows() || !worksOnRows(*node)) &&
                        node->graph == &patch_.prover().scope() && isBehindTranspose(*node, 0) && --fuel_ >= 0;
    return goesOn ? throughProducer(*node) : build::transpose(patch_, value, permutation_);
  }

  static bool isBehindTranspose(const Node& node, int depth) {
    constexpr int kDeepest = 6;
    return std::ranges::any_of(
        std::span(node.inputs()).first(std::min<size_t>(node.inputs().size(), 3)), [&](const Value* input) {
          const Node* inner = input != nullptr ? input->producer : nullptr;
          return inner != nullptr && (inner->op == Op::Transpose || (depth < kDeepest && ignoresLayout(*inner) &&
                                                                     isBehindTranspose(*inner, depth + 1)));
        });
  }

  Value* transposedConstant(const Value& value) {
    const Tensor& tensor = *value.constant;
    if (tensor.byteSize() > kGrowthAllowance || bytesOf(tensor.type()) == 0) return nullptr;
    Ints dims = tensor.dims();
    dims.insert(dims.begin(), permutation_.size() - dims.size(), 1);
    Tensor result = viewed(tensor.reshaped(dims), View::whole(dims).permuted(permutation_));
    return patch_.constant(result, value.name);
  }

  Patch& patch_;
  Ints permutation_;
  std::unordered_map<const Value*, Value*> done_;
  int fuel_ = 16;
  bool metTranspose_ = false;
};

/// A Transpose moves up to meet others.
Verdict lift(Node& transpose, Patch& patch) {
  const Node* inner = transpose.input(0)->producer;
  const auto permutation = permutationOf(transpose);
  if (inner == nullptr || !ignoresLayout(*inner) || !permutation || transpose.input(0)->shape() == nullptr)
    return Verdict::noMatch();
  Lifter lifter(patch, *permutation);
  Value* lifted = lifter.throughProducer(*inner);
  const bool fits =
      lifted != nullptr && lifter.metTranspose() && patch.prover().sameShape(*lifted, *transpose.output());
  return fits ? replaceIfGains(transpose, lifted, patch) : Verdict::noMatch();
}

/// Equal Transposes of several operands become one of the result.
Verdict sink(Node& node, Patch& patch) {
  std::vector<const Node*> transposes;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->producedBy(Op::Transpose) != nullptr) transposes.push_back(input->producer);
  }
  const auto permutation = transposes.size() > 1 ? permutationOf(*transposes[0]) : std::nullopt;
  if (!permutation || !node.output()->fact.hasRank(permutation->size())) return Verdict::noMatch();
  Value* inner = Lifter(patch, inverseOf(*permutation)).throughProducer(node);
  return inner != nullptr ? replaceIfGains(node, build::transpose(patch, inner, *permutation), patch)
                          : Verdict::noMatch();
}

}  // namespace

Rule cancelTransposes() {
  return {"cancel-transposes", {}, [](Node& node, Patch& patch) {
            if (node.op == Op::Transpose) return lift(node, patch);
            return broadcasts(node.op) || node.op == Op::Concat ? sink(node, patch) : Verdict::noMatch();
          }};
}

}  // namespace onnxslim
