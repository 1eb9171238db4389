#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "fold/evaluate.hpp"
#include "fold/fold.hpp"
#include "infer/quantized.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim {
namespace {

bool allConstant(const Values& values) {
  return std::ranges::all_of(values, [](const Value* value) { return value == nullptr || value->constant; });
}

bool isRead(const Value* value) { return value != nullptr && !value->uses().empty(); }

/// A runtime that disagrees with inference has a fault, or has met an invalid node.
bool fitsInference(const Tensor& result, const Value& output) {
  if (isKnown(output.type()) && result.type() != output.type()) return false;
  const auto fits = [](const Dim& dim, int64_t size) { return dim.constant().value_or(size) == size; };
  return output.shape() == nullptr || std::ranges::equal(*output.shape(), result.dims(), fits);
}

bool isFoldable(const Node& node) {
  // No schema has checked a com.microsoft node, and some of their kernels crash on bad input.
  return allConstant(node.inputs()) && node.domain != kMicrosoft && node.op != Op::Constant &&
         !marksQuantization(node) && isDeterministic(node) && allConstant(node.captures());
}

/// The bytes of the results that something reads, as far as their sizes are known.
double predictedBytes(const Node& node) {
  double total = 0;
  for (const Value* output : node.outputs) {
    const auto dims = isRead(output) ? output->fact.staticDims() : std::nullopt;
    if (!dims) continue;
    double bytes = static_cast<double>(std::max<size_t>(bitsOf(output->type()), 1)) / 8;
    for (const int64_t dim : *dims) bytes *= static_cast<double>(dim);
    total += bytes;
  }
  return total;
}

/// The bytes that folding `node` frees of one of its inputs. Nodes that cut a weight into parts each free their part.
double freedBytes(const Value& input, const Node& node) {
  constexpr size_t kMostParts = 64;
  const auto bytes = static_cast<double>(input.constant->byteSize());
  if (input.pinned || input.uses().size() > kMostParts) return 0;
  const auto isInside = [&](const Use& use) {
    return use.node == &node ||
           std::ranges::any_of(node.subgraphs(), [&](const Graph* graph) { return use.node->graph->isWithin(*graph); });
  };
  if (std::ranges::all_of(input.uses(), isInside)) return bytes;
  double parts = 0;
  for (const Use& use : input.uses()) {
    const Node& reader = *use.node;
    if (!hasRecipe(reader.op) || !allConstant(reader.inputs()) || !reader.output()->fact.staticDims()) return 0;
    parts += predictedBytes(reader);
  }
  return parts <= bytes ? predictedBytes(node) : 0;
}

double freedBytes(const Node& node) {
  Values inputs = node.captures();
  inputs.insert(inputs.end(), node.inputs().begin(), node.inputs().end());
  std::unordered_set<const Value*> counted{nullptr};
  double freed = 0;
  for (const Value* input : inputs) {
    if (counted.insert(input).second) freed += freedBytes(*input, node);
  }
  return freed;
}

/// One fold may add a hundredth of the weights to the file, or 16 KiB if that is more. All together may add that
/// hundredth and 1 MiB. The target's allowance comes on top of both.
class GrowthAccount {
 public:
  /// What the next fold may add.
  double allowance(const Patch& patch) {
    constexpr double kBase = 1 << 20;
    if (!left_) {
      double hundredth = 0;
      for (const Value* weight : patch.model().usedConstants())
        hundredth += static_cast<double>(weight->constant->byteSize()) / 100;
      const auto extra = static_cast<double>(patch.target().foldAllowance);
      left_ = kBase + hundredth + extra;
      mostAtOnce_ = std::max<double>(hundredth, kGrowthAllowance) + extra;
    }
    if (proposed_ != nullptr && !proposed_->isAttached()) *left_ -= growth_;
    proposed_ = nullptr;
    return std::clamp<double>(*left_, 0, mostAtOnce_);
  }

  /// It counts only once the node is gone, since the Rewriter may drop the patch.
  void propose(const Node& folded, double growth) {
    proposed_ = &folded;
    growth_ = growth;
  }

 private:
  std::optional<double> left_;
  double mostAtOnce_ = 0;
  const Node* proposed_ = nullptr;
  double growth_ = 0;
};

/// For a fold whose results have `bytes`, and which makes the file larger by `growth`.
Verdict tooLargeToFold(double bytes, double growth) {
  constexpr double kMostCounted = 1e19;
  const auto whole = [&](double count) {
    return std::to_string(static_cast<uint64_t>(std::clamp(std::ceil(count), 0.0, kMostCounted)));
  };
  return Verdict::decline("it would add " + whole(growth) + " bytes, and needs --size-threshold " + whole(bytes));
}

class ConstantEvaluator {
 public:
  Verdict apply(Node& node, Patch& patch) {
    if (!isFoldable(node)) return Verdict::noMatch();
    const auto threshold = patch.settings().sizeThreshold;
    const double budget = threshold ? static_cast<double>(*threshold) : freedBytes(node) + account_.allowance(patch);
    if (const double bytes = predictedBytes(node); bytes > budget)
      return tooLargeToFold(bytes, bytes - freedBytes(node));
    if (const auto failure = failures_.find(&node); failure != failures_.end()) return failure->second;
    Verdict verdict = fold(node, budget, patch);
    if (!verdict.rewrites) failures_.emplace(&node, verdict);
    return verdict;
  }

 private:
  Verdict fold(Node& node, double budget, Patch& patch) {
    constexpr uint64_t kMemoryLimit = uint64_t{48} << 20U;
    Results results = evaluateAsRecipe(node);
    try {
      const uint64_t limit = std::max(kMemoryLimit, patch.settings().sizeThreshold.value_or(0));
      if (results.empty()) results = evaluateInRuntime(patch.model(), node, limit);
    } catch (const RuntimeFailure& failure) {
      return Verdict::decline(std::string("it could not be evaluated: ") + failure.what());
    }
    double bytes = 0;
    double growth = -freedBytes(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!isRead(node.outputs[i])) continue;
      const Tensor& result = results[i].value();
      if (!fitsInference(result, *node.outputs[i]))
        return Verdict::decline("its result has another type or shape than was inferred");
      Value* constant = patch.constant(result);
      bytes += static_cast<double>(result.byteSize());
      if (!isRead(constant)) growth += static_cast<double>(result.byteSize());  // or it is stored already
      patch.replace(node.outputs[i], constant);
    }
    account_.propose(node, growth);
    return bytes <= budget ? Verdict::rewrite() : tooLargeToFold(bytes, growth);
  }

  /// So that no node is run a second time in a later round.
  std::unordered_map<const Node*, Verdict> failures_;
  GrowthAccount account_;
};

Verdict foldKnownValue(Node& node, Patch& patch) {
  Verdict verdict;
  for (Value* output : node.outputs) {
    const auto elements = isRead(output) ? output->fact.constantElements() : std::nullopt;
    const auto dims = elements ? output->fact.staticDims() : std::nullopt;
    if (!dims) continue;
    const Tensor known = Tensor::ofIntegers(output->type(), *dims, *elements);
    if (known.byteSize() > patch.settings().sizeThreshold.value_or(UINT64_MAX)) {
      const auto bytes = static_cast<double>(known.byteSize());
      if (!verdict.rewrites && !isFoldable(node)) verdict = tooLargeToFold(bytes, bytes);  // or fold-constant says so
      continue;
    }
    patch.replace(output, patch.constant(known));
    verdict = Verdict::rewrite();
  }
  return verdict;
}

}  // namespace

Rule foldConstants() {
  const auto apply = [evaluator = std::make_shared<ConstantEvaluator>()](Node& node, Patch& patch) {
    return evaluator->apply(node, patch);
  };
  return {"fold-constant", {}, apply, Rule::Group::Folding};
}

Rule foldKnownValues() { return shapeBased({"fold-known-value", {}, foldKnownValue, Rule::Group::Folding}); }

}  // namespace onnxslim
