#include "transforms/quantize/quantize.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "infer/inference.hpp"
#include "ir/walks.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "rewrite/dead_code.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/edit/inline.hpp"
#include "transforms/opset/int8_pairs.hpp"
#include "transforms/opset/opset.hpp"
#include "transforms/quantize/carriers.hpp"

namespace onnxslim {
namespace quantize {
namespace {

/// What becomes of one weight.
struct Choice {
  Weight weight;
  Form form;
  std::optional<Rounded> rounded;
};

void keepWeightsOf(const Node& node, const std::string& name, KeptWeights& kept) {
  for (const Value* input : node.inputs()) {
    const Value* constant = input != nullptr ? constantBehind(*input) : nullptr;
    if (constant != nullptr) kept.emplace(constant->name, "--keep-float names " + quote(name));
  }
}

bool hasWeightInFunction(Model& model) {
  return std::ranges::any_of(model.usedConstants(), [&](const Value* constant) {
    return isLargeWeight(*constant->constant) && std::ranges::any_of(constant->uses(), [&](const Use& use) {
             return use.node->op == Op::Call || !use.node->graph->isWithin(*model.graph);
           });
  });
}

class Quantizer {
 public:
  Quantizer(Model& model, const Options& options, KeptWeights kept, QuantizeReport& report)
      : model_(model), options_(options), kept_(std::move(kept)), report_(report), inference_(model) {}

  TransformResult run() {
    if (hasWeightInFunction(model_)) inlineCalls();
    inference_.run();
    Listing listing = listWeights(model_, kept_);
    report_ = {{}, std::move(listing.keptFloat), listing.tensorBytes};
    chooseForms(listing.weights);
    round();
    raiseOpsetForForms();
    carry();
    describe();
    return std::move(result_);
  }

 private:
  void apply(const Transform& transform) {
    const TransformResult result = applyTransform(transform, model_);
    result_.notes.insert(result_.notes.end(), result.notes.begin(), result.notes.end());
    result_.warnings.insert(result_.warnings.end(), result.warnings.begin(), result.warnings.end());
  }

  void inlineCalls() {
    applyTransform(inlineFunctions(), model_);
    eraseDead(model_);
    result_.notes.emplace_back("Local functions are inlined, so that their weights can be quantized.");
    for (const Node* node : nodesBelow(*model_.graph)) {
      for (const std::string& name : options_.quantize.keepFloat) {
        if (node->type == name) keepWeightsOf(*node, name, kept_);
      }
    }
  }

  void keepFloat(const Weight& weight, std::string reason) {
    report_.keptFloat.push_back({weight.constant->name, weight.matrix.byteSize(), std::move(reason)});
  }

  /// Each weight may have a width of its own.
  void chooseForms(const std::vector<Weight>& weights) {
    const int bits = options_.quantize.type == Quantization::Q4 ? 4 : 8;
    for (const Weight& weight : weights) {
      const auto form = formOf(weight, bits, options_.quantize.blockSize, profileOf(options_.target));
      if (const auto* reason = std::get_if<std::string>(&form)) {
        keepFloat(weight, *reason);
      } else {
        choices_.push_back({weight, std::get<Form>(form)});
      }
    }
  }

  /// The model is still as it was, and can be run.
  void round() {
    for (auto& [weight, form, rounded] : choices_) {
      if (const std::optional<Tensor> scales = measureScales(weight, form)) {
        rounded = {nearestCodes(weight, form, *scales), *scales};
      } else {
        keepFloat(weight, "it holds a number that is not finite, or almost too large for its type");
      }
    }
    std::erase_if(choices_, [](const Choice& choice) { return !choice.rounded; });
  }

  void raiseOpsetForForms() {
    const int from = model_.opset();
    int to = from;
    for (const Choice& choice : choices_) to = std::max(to, opsetFor(choice.weight, choice.form));
    if (to == from) return;
    const std::string need = "its quantized weights need opset " + std::to_string(to);
    if (options_.opset) throw Error(need + ", and --opset asks for " + std::to_string(*options_.opset));
    if (const auto obstacle = applyTransform(raiseOpset(to), model_).obstacle)
      throw Error(need + ", which it cannot be raised to: " + *obstacle);
    result_.notes.push_back("Raised the opset from " + std::to_string(from) + " to " + std::to_string(to) +
                            " for the quantized weights.");
    inference_.run();
    if (lacksInt8Pairs(model_)) apply(addInt8Pairs());
    findReadersAgain();
  }

  /// Raising the opset may have replaced nodes.
  void findReadersAgain() {
    std::unordered_map<const Value*, std::vector<Reader>> readers;
    for (Weight& weight : listWeights(model_, kept_).weights) readers[weight.constant] = std::move(weight.readers);
    for (Choice& choice : choices_) choice.weight.readers = std::move(readers.at(choice.weight.constant));
  }

  void carry() {
    for (const auto& [weight, form, rounded] : choices_) {
      const auto carrier = form.carrier == Carrier::Blocks ? carryInBlockOperators : carryInStandardOperators;
      carrier(model_, weight, form, *rounded);
      report_.quantized.push_back(
          {weight.constant->name, form.bits, form.blockSize, weight.matrix.byteSize(), storedBytes(weight, form)});
    }
    eraseDead(model_);
    inference_.run();
  }

  void describe() {
    std::ranges::stable_sort(report_.keptFloat, std::greater(), &FloatWeight::bytes);
    if (choices_.empty()) {
      result_.warnings.emplace_back(report_.keptFloat.empty()
                                        ? "no weight was quantized, since there is no float matrix"
                                        : "no weight was quantized; --explain says why");
      return;
    }
    const auto permille = static_cast<int>(std::floor(report_.share() * 1000));
    std::string note = "Quantized " + countOf(choices_.size(), "weight") + ", which held " +
                       std::to_string(permille / 10) + "." + std::to_string(permille % 10) + "% of the tensors' bytes";
    if (!report_.keptFloat.empty())
      note += "; " + std::to_string(report_.keptFloat.size()) + " stayed float (--explain says why)";
    result_.notes.push_back(note + ".");
  }

  Model& model_;
  const Options& options_;
  KeptWeights kept_;
  QuantizeReport& report_;
  Inference inference_;
  std::vector<Choice> choices_;
  TransformResult result_;
};

}  // namespace
}  // namespace quantize

Transform quantizeWeights(const Options& options, const quantize::KeptWeights& kept, QuantizeReport& report) {
  return {"quantize", [&](Model& model) { return quantize::Quantizer(model, options, kept, report).run(); }};
}

Skeleton quantizeModel(Skeleton finished, const quantize::KeptWeights& kept, const Options& options, Report& report) {
  if (const auto size = options.quantize.blockSize; size && std::ranges::count(kBlockSizes, *size) == 0)
    throw Error("no operator takes blocks of " + std::to_string(*size));
  if (const std::string why = whyOpaque(finished); !why.empty()) throw Error(why);
  const std::unique_ptr<Model> model = importModel(std::move(finished), options.mutableInitializers).model;
  applyTransform(quantizeWeights(options, kept, report.quantization.emplace()), *model).addTo(report);
  return exportModel(*model, options.inferShapes);
}

quantize::KeptWeights weightsOf(NamedNodes named, const Skeleton& slimmed, const Options& options, Report& report) {
  quantize::KeptWeights kept;
  if (named.groups().empty()) return kept;
  named.moveTo(importModel(deepCopy(slimmed), options.mutableInitializers).model);
  for (const auto& [name, nodes] : named.groups()) {
    if (nodes.empty()) report.warnings.push_back("--keep-float: no node has the type or name " + quote(name));
    for (const Node* node : nodes) quantize::keepWeightsOf(*node, name, kept);
  }
  return kept;
}

}  // namespace onnxslim
