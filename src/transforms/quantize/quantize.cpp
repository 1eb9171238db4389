#include "transforms/quantize/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "infer/inference.hpp"
#include "ir/walks.hpp"
#include "proto/import.hpp"
#include "rewrite/dead_code.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/edit/inline.hpp"
#include "transforms/quantize/planner.hpp"

namespace onnxslim {
namespace quantize {
namespace {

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

/// Inlining brings up nodes that the names could not reach before.
void keepWeightsOfInlined(Model& model, const std::vector<std::string>& names, KeptWeights& kept) {
  for (const Node* node : nodesBelow(*model.graph)) {
    for (const std::string& name : names) {
      if (isNamed(*node, name)) keepWeightsOf(*node, name, kept);
    }
  }
}

QuantizeReport reportOn(const Listing& listing, const Plan& plan, const Planner& planner) {
  QuantizeReport report{{}, listing.keptFloat, listing.tensorBytes};
  for (size_t i = 0; i < plan.size(); ++i) {
    const Weight& weight = listing.weights[i];
    if (const std::optional<Choice>& choice = plan[i]) {
      report.quantized.push_back({weight.constant->name, choice->form.bits, choice->form.blockSize,
                                  weight.matrix.byteSize(), storedBytes(weight, choice->form)});
    } else {
      report.keptFloat.push_back({weight.constant->name, weight.matrix.byteSize(), planner.reasonFor(i)});
    }
  }
  std::ranges::stable_sort(report.keptFloat, std::greater(), &FloatWeight::bytes);
  return report;
}

std::string summaryOf(const QuantizeReport& report) {
  const size_t count = report.quantized.size();
  const auto narrow = static_cast<size_t>(std::ranges::count(report.quantized, 4, &QuantizedWeight::bits));
  const auto permille = static_cast<int>(std::floor(report.share() * 1000));
  std::string note = "Quantized " + countOf(count, "weight");
  if (narrow > 0 && narrow < count)
    note += " (" + std::to_string(narrow) + " to 4 bits and " + std::to_string(count - narrow) + " to 8)";
  note +=
      ", which held " + std::to_string(permille / 10) + "." + std::to_string(permille % 10) + "% of the tensors' bytes";
  if (!report.keptFloat.empty())
    note += "; " + std::to_string(report.keptFloat.size()) + " stayed float (--explain says why)";
  return note + ".";
}

}  // namespace
}  // namespace quantize

Skeleton quantizeModel(Skeleton finished, quantize::KeptWeights kept, const Options& options, const CheckPlan& check,
                       const Safeguard& safeguard, const SizeOfModel& sizeOf, Report& report) {
  using namespace quantize;  // NOLINT(google-build-using-namespace): nearly every line needs it
  const QuantizeOptions& wanted = options.quantize;
  if (wanted.blockSize && std::ranges::count(kBlockSizes, *wanted.blockSize) == 0)
    throw Error("no operator takes blocks of " + std::to_string(*wanted.blockSize));
  if (const std::string why = whyOpaque(finished); !why.empty()) throw Error(why);
  const std::unique_ptr<Model> model = importExported(std::move(finished), options.mutableInitializers);
  if (hasWeightInFunction(*model)) {
    applyTransform(inlineFunctions(), *model);
    eraseDead(*model);
    applyTransform(safeguard(*model), *model);
    report.notes.emplace_back("Local functions are inlined, so that their weights can be quantized.");
  }
  keepWeightsOfInlined(*model, wanted.keepFloat, kept);
  completeFacts(*model);
  const Listing listing = listWeights(*model, kept);

  Planner planner(*model, listing.weights, options, check);
  const SizeOfPlan sizeOfPlan = [&](const Plan& plan) {
    return sizeOf(assemble(*model, listing.weights, plan, options, safeguard).skeleton);
  };
  const Plan plan = wanted.fitSize ? planner.fitting(*wanted.fitSize, sizeOfPlan)
                                   : planner.uniform(wanted.type == Quantization::Q4 ? 4 : 8);
  Assembled result = assemble(*model, listing.weights, plan, options, safeguard);
  planner.remarks().addTo(report);
  result.remarks.addTo(report);

  QuantizeReport& outcome = report.quantization.emplace(reportOn(listing, plan, planner));
  outcome.fitSize = wanted.fitSize;
  if (!outcome.quantized.empty()) {
    report.notes.push_back(summaryOf(outcome));
  } else if (wanted.fitSize && sizeOf(result.skeleton) <= *wanted.fitSize) {
    report.notes.emplace_back("The model fits without quantizing.");
  } else {
    report.warnings.emplace_back(outcome.keptFloat.empty() ? "no weight was quantized, since there is no float matrix"
                                                           : "no weight was quantized; --explain says why");
  }
  return std::move(result.skeleton);
}

quantize::KeptWeights weightsOf(NamedNodes named, const Skeleton& slimmed, const Options& options,
                                const Report& report) {
  quantize::KeptWeights kept;
  if (named.groups().empty()) return kept;
  named.moveTo(importExported(deepCopy(slimmed), options.mutableInitializers));
  withContext(cannot("quantize", report.before.path), [&] { named.requireKnown("--keep-float"); });
  for (const auto& [name, nodes] : named.groups()) {
    for (const Node* node : nodes) quantize::keepWeightsOf(*node, name, kept);
  }
  return kept;
}

}  // namespace onnxslim
