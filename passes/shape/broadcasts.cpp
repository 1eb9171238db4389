#include <algorithm>
#include <map>
#include <unordered_map>

#include "infer/operands.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// The value that the node only broadcasts, or null.
Value* narrowSource(const Node& node, Patch& patch) {
  if (node.op == Op::Expand) return node.input(0);
  if (node.op == Op::ConstantOfShape) {
    const auto* fill = node.attribute<Tensor>("value");
    if (fill == nullptr) return patch.scalar(DataType::Float, 0);
    return fill->count() == 1 ? patch.constant(fill->reshaped({})) : nullptr;
  }
  const Shape* from = node.input(0)->shape();
  const Shape* to = node.output()->shape();
  if (from == nullptr || to == nullptr || to->size() <= from->size()) return nullptr;
  const auto added = std::span(*to).first(to->size() - from->size());
  const bool onlyAddsOnes = std::ranges::all_of(added, [](const Dim& dim) { return dim == 1; }) &&
                            patch.prover().equal(std::span(*to).last(from->size()), *from);
  return onlyAddsOnes ? node.input(0) : nullptr;
}

/// MatMul broadcasts only its batch axes, and ONNX Runtime's does not broadcast 1 to 0.
bool differsOnlyInBatch(const Value& wide, const Value& narrow, const Prover& prover) {
  const auto isMatrices = [](const Value& value) { return value.shape() != nullptr && value.shape()->size() >= 2; };
  if (!isMatrices(wide) || !isMatrices(narrow)) return false;
  const std::span<const Dim> dims(*wide.shape());
  return prover.equal(dims.last(2), std::span(*narrow.shape()).last(2)) &&
         std::ranges::all_of(dims.first(dims.size() - 2), [&](const Dim& dim) { return prover.atLeast(dim, 1); });
}

/// An integer division with an empty result divides nothing by zero. With narrower operands it might.
bool mayStartToFail(const Node& reader, const Values& narrowInputs, const Prover& prover) {
  if ((reader.op != Op::Div && reader.op != Op::Mod) || isFloat(reader.output()->type())) return false;
  const Shape* shape = reader.output()->shape();
  return uniformOf(narrowInputs[1]) <= 0 && (shape == nullptr || !prover.atLeast(product(*shape), 1));
}

/// Follows a narrow value down through elementwise readers, until each path ends in one whose result keeps its shape.
class Narrowing {
 public:
  explicit Narrowing(Patch& patch) : patch_(patch) {}

  bool run(const Value& wide, Value* narrow) {
    if (!add(wide, narrow)) return false;
    while (!readers_.empty()) {
      if (!visit(*readers_.extract(readers_.begin()).mapped())) return false;
    }
    return true;
  }

 private:
  bool add(const Value& wide, Value* narrow) {
    constexpr size_t kMostNarrowed = 16;
    narrowOf_[&wide] = narrow;
    for (const Use& use : wide.uses()) {
      const Op op = use.node->op;
      const bool broadcastsIt = isElementwise(op) || (op == Op::Expand && use.index == 0) ||
                                (op == Op::MatMul && differsOnlyInBatch(wide, *narrow, patch_.prover()));
      if (!broadcastsIt) return false;
      readers_.emplace(std::pair(use.node->position, use.node->id), use.node);
    }
    return narrowOf_.size() <= kMostNarrowed;
  }

  bool visit(Node& reader) {
    if (!visited_.insert(&reader).second) return false;  // it was visited before one of its inputs
    Values inputs = reader.inputs();
    for (Value*& input : inputs) input = narrowOf_.contains(input) ? narrowOf_.at(input) : input;
    if (mayStartToFail(reader, inputs, patch_.prover())) return false;
    Value* result = patch_.addLike(reader, inputs).output();
    if (!patch_.prover().sameShape(*result, *reader.output())) {
      return reader.graph == &patch_.prover().scope() && isElementwise(reader.op) && add(*reader.output(), result);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != reader.input(i)) patch_.rewire(reader, i, inputs[i]);
    }
    return true;
  }

  Patch& patch_;
  std::unordered_map<const Value*, Value*> narrowOf_;
  std::map<std::pair<uint32_t, uint32_t>, Node*> readers_;
  std::unordered_set<const Node*> visited_;
};

Verdict narrowReaders(Node& node, Patch& patch) {
  Value* narrow = narrowSource(node, patch);
  const bool gains = narrow != nullptr && Narrowing(patch).run(*node.output(), narrow) && patch.gain() > 0;
  return gains ? Verdict::rewrite() : Verdict::noMatch();
}

}  // namespace

Rule leaveToBroadcasting() {
  return shapeBased(
      {"leave-to-broadcasting", {Op::Expand, Op::ConstantOfShape, Op::Unsqueeze, Op::Reshape}, narrowReaders});
}

}  // namespace onnxslim
