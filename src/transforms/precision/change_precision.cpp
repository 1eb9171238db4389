#include "transforms/precision/change_precision.hpp"

#include <fmt/format.h>

#include "ir/walks.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/precision/calibrate.hpp"

namespace onnxslim {
namespace {

using precision::Exemptions;
using precision::Outcome;

TransformResult remarksOnConversion(const Outcome& outcome, bool halves) {
  TransformResult remarks;
  const std::string_view from = halves ? "fp32" : "fp16";
  if (!outcome.changedAnything && outcome.keptNodes.empty()) {
    remarks.notes.push_back(fmt::format("No node was in {}.", from));
  } else {
    remarks.notes.push_back(fmt::format(
        "Converted {} {}, with {}; {} stayed {}{}.", countOf(outcome.convertedOperators, "node"),
        halves ? "to fp16" : "from fp16 to fp32", countOf(outcome.casts, "new Cast"), outcome.keptNodes.size(), from,
        halves && !outcome.keptNodes.empty() ? " (--explain says why)" : ""));
  }
  for (const KeptNode& port : outcome.keptPorts)
    remarks.warnings.push_back(fmt::format("the input or output {} stays {}: {}", port.node, from, port.reason));
  return remarks;
}

class Halving final : public LossyStep {
 public:
  Halving(Model& model, HalvingSettings settings) : model_(model), settings_(std::move(settings)), ranges_(model) {
    settings_.kept.follow(model);
    settings_.kept.requireKnown("--keep-fp32");
    for (const auto& [name, nodes] : settings_.kept.groups()) {
      for (const Node* node : nodes) settings_.exemptions.nodes.emplace(node->id, "--keep-fp32 names " + quote(name));
    }
    if (settings_.calibration == nullptr) return;
    precision::calibrate(model, *settings_.calibration, settings_.watch, ranges_);
    findStretches();
  }

  const std::vector<Layer>& layers() const override { return layers_; }

  Trial trial(size_t layer, size_t /*form*/) override {
    const auto change = [this, layer](Model& segment, const IdMap& toSegment) {
      Exemptions exemptions{.allPorts = true, .areAll = true};
      for (const Node* node : nodesBelow(*segment.graph)) exemptions.nodes.emplace(node->id, "it is not on trial");
      for (const Node* node : stretches_[layer]) exemptions.nodes.erase(toSegment.nodes[node->id]);
      convert(segment, toSegment, exemptions);
      applyTransform(precision::emulateHalf(), segment);
    };
    return {stretches_[layer], change};
  }

  Transform change(const Forms& forms, const IdMap& toClone, Report& report) override {
    const auto halve = [this, &forms, &toClone, &report](Model& clone) {
      Outcome outcome = convert(clone, toClone, exemptionsFor(forms, toClone));
      TransformResult remarks = remarksOnConversion(outcome, true);
      if (settings_.calibration != nullptr && outcome.unmeasured > 0) {
        remarks.notes.push_back("Calibration did not reach " + countOf(outcome.unmeasured, "node") +
                                ", which only static rules guard; --data gives other samples.");
      }
      report.keptFp32 = std::move(outcome.keptNodes);
      return remarks;
    };
    return {"convert", halve, {.facts = true}, true};
  }

 private:
  Exemptions exemptionsFor(const Forms& forms, const IdMap& toClone) const {
    Exemptions exemptions{settings_.exemptions.allPorts, settings_.exemptions.ports};
    for (const auto& [node, reason] : settings_.exemptions.nodes) exemptions.nodes.emplace(toClone.nodes[node], reason);
    for (size_t i = 0; i < forms.size(); ++i) {
      if (forms[i] == 0) continue;
      for (const Node* node : stretches_[i]) exemptions.nodes.emplace(toClone.nodes[node->id], "the check needs it");
    }
    return exemptions;
  }

  Outcome convert(Model& clone, const IdMap& toClone, const Exemptions& exemptions) const {
    const precision::Ranges ranges = ranges_.mapped(toClone);
    Outcome outcome;
    applyTransform(convertToHalf(ranges, exemptions, settings_.target, outcome), clone);
    return outcome;
  }

  /// Divides the nodes that would be converted, since each layer costs a trial.
  void findStretches() {
    constexpr size_t kMostStretches = 64;
    constexpr uint64_t kBytesForNode = 1024;  // so that the fewer nodes stay where their weights do not decide
    const ModelClone clone = model_.clone();
    const std::vector<uint32_t> converted =
        convert(*clone.model, clone.toClone, exemptionsFor({}, clone.toClone)).converted;
    stretches_.resize(std::min(converted.size(), kMostStretches));
    for (size_t i = 0; i < converted.size(); ++i)
      stretches_[i * stretches_.size() / converted.size()].push_back(
          &model_.node(clone.toOriginal.nodes[converted[i]]));
    for (const std::vector<const Node*>& stretch : stretches_) {
      uint64_t bytes = 0;
      for (const Node* node : stretch) {
        bytes += kBytesForNode;
        for (const Value* input : node->inputs())
          bytes += input != nullptr && input->constant ? input->constant->byteSize() : 0;
      }
      const std::string others =
          stretch.size() > 1 ? " and the " + countOf(stretch.size() - 1, "node") + " after it" : "";
      layers_.push_back({stretch.front()->label() + others, {{"fp16", bytes / 2}, {"fp32", bytes}}});
    }
  }

  Model& model_;
  HalvingSettings settings_;
  precision::Ranges ranges_;
  /// In the same order.
  std::vector<std::vector<const Node*>> stretches_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<LossyStep> halvePrecision(Model& model, HalvingSettings settings) {
  return std::make_unique<Halving>(model, std::move(settings));
}

Transform doublePrecision(precision::Exemptions exemptions, bool& changedAnything) {
  const auto change = [exemptions = std::move(exemptions), &changedAnything](Model& model) {
    precision::Outcome outcome;
    applyTransform(convertToSingle(exemptions, outcome), model);
    changedAnything = outcome.changedAnything;
    return remarksOnConversion(outcome, false);
  };
  return {"convert", change, {.facts = true, .inlining = forAnyCall}, true};
}

}  // namespace onnxslim
