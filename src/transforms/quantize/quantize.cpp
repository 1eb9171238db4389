#include "transforms/quantize/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/quantize/planner.hpp"

namespace onnxslim {
namespace quantize {
namespace {

KeptWeights weightsOf(const NamedNodes& named) {
  KeptWeights kept;
  for (const auto& [name, nodes] : named.groups()) {
    for (const Node* node : nodes) {
      for (const Value* input : node->inputs()) {
        const Value* constant = input != nullptr ? constantBehind(*input) : nullptr;
        if (constant != nullptr) kept.emplace(constant->id, "--keep-float names " + quote(name));
      }
    }
  }
  return kept;
}

bool hasWeightInFunction(Model& model) {
  return std::ranges::any_of(model.usedConstants(), [&](const Value* constant) {
    return isLargeWeight(*constant->constant) && std::ranges::any_of(constant->uses(), [&](const Use& use) {
             return use.node->op == Op::Call || !use.node->graph->isWithin(*model.graph);
           });
  });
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

TransformResult quantizeAll(Model& model, QuantizeSettings settings, QuantizeReport& report) {
  const QuantizeOptions& wanted = settings.options;
  if (wanted.blockSize && std::ranges::count(kBlockSizes, *wanted.blockSize) == 0)
    throw Error("no operator takes blocks of " + std::to_string(*wanted.blockSize));
  settings.kept.follow(model);
  settings.kept.requireKnown("--keep-float");
  const Listing listing = listWeights(model, weightsOf(settings.kept));

  Planner planner(model, listing.weights, wanted, settings.target, settings.plan);
  const SizeOfPlan sizeOf = [&](const Plan& plan) {
    const ModelClone clone = model.clone();
    return settings.measure(*clone.model, assembly(listing.weights, plan, settings.hasFixedOpset, &clone.toClone));
  };
  const Plan plan = wanted.fitSize ? planner.fitting(*wanted.fitSize, sizeOf)
                                   : planner.uniform(wanted.type == Quantization::Q4 ? 4 : 8);
  report = reportOn(listing, plan, planner);
  report.fitSize = wanted.fitSize;
  const bool fitsAsItIs = report.quantized.empty() && wanted.fitSize && sizeOf(plan) <= *wanted.fitSize;

  TransformResult result = planner.remarks();
  std::ranges::copy(applyTransform(assembly(listing.weights, plan, settings.hasFixedOpset), model).notes,
                    std::back_inserter(result.notes));
  if (!report.quantized.empty()) {
    result.notes.push_back(summaryOf(report));
  } else if (fitsAsItIs) {
    result.notes.emplace_back("The model fits without quantizing.");
  } else {
    result.warnings.emplace_back(report.keptFloat.empty() ? "no weight was quantized, since there is no float matrix"
                                                          : "no weight was quantized; --explain says why");
  }
  return result;
}

}  // namespace
}  // namespace quantize

Transform quantizeWeights(QuantizeSettings settings, QuantizeReport& report) {
  const auto change = [settings = std::move(settings), &report](Model& model) {
    return quantize::quantizeAll(model, settings, report);
  };
  return {"quantize", change, {.facts = true, .inlining = quantize::hasWeightInFunction}, true};
}

int opsetToQuantize(Model& model, const QuantizeOptions& options, const Profile& target, bool willBeHalf) {
  if (!options.isWanted() || (options.blockSize && std::ranges::count(kBlockSizes, *options.blockSize) == 0)) return 0;
  quantize::Listing listing = quantize::listWeights(model, {});
  const uint64_t bytes = listing.tensorBytes / (willBeHalf ? 2 : 1);
  if (bytes <= options.fitSize) return 0;
  const bool missesSizeAtEightBits = options.fitSize && listing.tensorBytes / 4 > *options.fitSize;
  const int bits = options.type == Quantization::Q4 || missesSizeAtEightBits ? 4 : 8;
  int opset = 0;
  for (quantize::Weight& weight : listing.weights) {
    for (quantize::Reader& reader : weight.readers) reader.type = willBeHalf ? DataType::Float16 : reader.type;
    const auto form = formOf(weight, bits, options.blockSize, target, model.opset());
    if (const auto* found = std::get_if<quantize::Form>(&form)) opset = std::max(opset, opsetFor(weight, *found));
  }
  return opset;
}

}  // namespace onnxslim
