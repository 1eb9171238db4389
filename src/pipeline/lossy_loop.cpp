#include "pipeline/lossy_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/wording.hpp"
#include "transforms/lossy/budget.hpp"

namespace onnxslim {
namespace {

/// Stands for the loss of a layer that gives a NaN, or does not run.
constexpr double kRuinous = 1e9;

class LossyLoop {
 public:
  LossyLoop(LossyStep& step, const LossyTools& tools, const CheckOptions& options)
      : step_(step), layers_(step.layers()), tools_(tools), options_(options), forms_(layers_.size()) {
    for (const Layer& layer : layers_) safest_.push_back(layer.forms.size() - 1);
  }

  LossyResult run(std::optional<uint64_t> fitSize) {
    constexpr int kMostRounds = 8;
    limits_ = LossLimits::forBits(narrowestBits(), options_);
    const bool fits = fitSize && fit(*fitSize);
    if (!fitSize) spendSpareBytes();
    if (!tools_.judge) return tools_.build(forms_);
    limits_ = LossLimits::forBits(narrowestBits(), options_);
    const Forms first = forms_;
    std::string firstComplaint;
    for (int round = 0;; ++round) {
      LossyResult result = tools_.build(forms_);
      const auto [report, excess] = tools_.judge(result, limits_);
      if (report.passed()) return describe(std::move(result), first, firstComplaint);
      if (fits) throw CheckFailure("within --fit-size, " + report.mismatch);
      // Without outputs it did not load or run, which no amount of rounding explains.
      if (forms_ == safest_ || report.outputs.empty())
        throw CheckFailure((round > 0 && forms_ == safest_ ? "even with every layer as it was, " : "") +
                           report.mismatch);
      if (round == 0) firstComplaint = report.mismatch;
      if (round < kMostRounds) {
        widen(excess, round);
      } else {
        forms_ = safest_;
      }
      if (forms_ == safest_ && options_.limitsLoss())
        throw CheckFailure("the limits hold only if every layer stays as it is: " + report.mismatch + ". Loosen them");
    }
  }

 private:
  int narrowestBits() const {
    int bits = 32;
    for (size_t i = 0; i < layers_.size(); ++i) bits = std::min(bits, layers_[i].forms[forms_[i]].bits);
    return bits;
  }

  void measureLayers() {
    std::vector<size_t> unmeasured;
    std::vector<Trial> trials;
    for (size_t i = 0; i < layers_.size() && tools_.measure; ++i) {
      if (forms_[i] == safest_[i] || losses_.contains({i, forms_[i]})) continue;
      unmeasured.push_back(i);
      trials.push_back(step_.trial(i, forms_[i]));
    }
    if (const auto measured = trials.empty() ? std::nullopt : tools_.measure(std::move(trials), limits_)) {
      for (size_t i = 0; i < unmeasured.size(); ++i)
        losses_[{unmeasured[i], forms_[unmeasured[i]]}] = (*measured)[i] < kRuinous ? (*measured)[i] : kRuinous;
    }
  }

  /// Each layer's widths from its present form on. Its loss in that form may have been measured, and the others are
  /// estimated.
  std::vector<std::vector<Width>> widthsFromHere() const {
    // The guesses decide only among layers that no measurement tells apart.
    constexpr double kWeightOfGuess = 1e-18;
    std::vector<std::vector<Width>> widths(layers_.size());
    for (size_t i = 0; i < layers_.size(); ++i) {
      const auto known = losses_.find({i, forms_[i]});
      double loss = kWeightOfGuess * layers_[i].guessedLoss + (known != losses_.end() ? known->second : 0);
      for (size_t form = forms_[i]; form <= safest_[i]; ++form) {
        const Layer::Form& each = layers_[i].forms[form];
        if (form > forms_[i] || form == safest_[i]) loss *= each.lossLeft;
        widths[i].push_back({each.bytes, loss});
      }
    }
    return widths;
  }

  /// The layers' losses add up only roughly, so they decide the order, and the verdict decides how far to go.
  void widen(double excess, int round) {
    measureLayers();
    const std::vector<std::vector<Width>> widths = widthsFromHere();
    double total = 0;
    for (const std::vector<Width>& layer : widths) total += layer.front().loss;
    const double margin = std::pow(0.8, round + 1);
    const double share = margin * (std::isfinite(excess) ? 1 / std::max(excess, 1.0) : 0.5);
    const std::vector<size_t> steps = removeLoss(widths, total >= kRuinous ? kRuinous * 0.9 : total * share);
    for (size_t i = 0; i < forms_.size(); ++i) forms_[i] += steps[i];
  }

  void spendSpareBytes() {
    const uint64_t spare = step_.spareBytes();
    if (spare == 0) return;
    double work = 0;  // each trial runs a good part of the model
    for (const Layer& layer : layers_) work += static_cast<double>(layer.forms.back().bytes * layers_.size());
    if (tools_.measure && tools_.isWorthMeasuring(work)) measureLayers();
    std::vector<std::vector<Width>> widths = widthsFromHere();
    for (size_t i = 0; i < layers_.size(); ++i)
      widths[i].resize(layers_[i].forms[0].bits == 4 && layers_[i].forms[1].bits == 8 ? 2 : 1);
    forms_ = spendBytes(widths, spare);
  }

  /// False if not even the smallest forms fit.
  bool fit(uint64_t bytes) {
    const auto sizeOf = [&](const Forms& forms) { return tools_.weigh(tools_.build(forms)); };
    if (sizeOf(safest_) <= bytes) {
      forms_ = safest_;
      return true;
    }
    const uint64_t smallest = sizeOf(forms_);
    if (smallest > bytes) return false;
    measureLayers();
    const std::vector<std::vector<Width>> widths = widthsFromHere();
    // The nodes and the gaps between tensors differ a little from choice to choice, so each is measured.
    for (uint64_t spare = bytes - smallest; spare > 0;) {
      const Forms chosen = spendBytes(widths, spare);
      const uint64_t size = sizeOf(chosen);
      if (size <= bytes) {
        forms_ = chosen;
        break;
      }
      spare -= std::min(spare, std::max(size - bytes, spare / 256));
    }
    return true;
  }

  LossyResult describe(LossyResult result, const Forms& first, const std::string& complaint) const {
    constexpr size_t kMostNamed = 3;
    std::vector<size_t> changed;
    for (size_t i = 0; i < forms_.size(); ++i) {
      if (forms_[i] != first[i]) changed.push_back(i);
    }
    if (changed.empty()) return result;
    std::ranges::stable_sort(changed, std::greater(),
                             [&](size_t i) { return losses_.contains({i, 0}) ? losses_.at({i, 0}) : 0; });
    std::vector<std::string> names;
    for (const size_t i : changed) {
      const SaferLayer& safer = result.report.loss.value().saferLayers.emplace_back(
          SaferLayer{layers_[i].name, layers_[i].forms[forms_[i]].name});
      names.push_back(fmt::format("{} ({})", safer.name, safer.form));
    }
    result.report.notes.push_back(fmt::format("Gave {} a safer form: {}. Without that, {}.",
                                              countOf(changed.size(), "layer"), listOf(names, kMostNamed), complaint));
    return result;
  }

  LossyStep& step_;
  const std::vector<Layer>& layers_;
  const LossyTools& tools_;
  const CheckOptions& options_;
  LossLimits limits_;
  Forms forms_;
  Forms safest_;
  /// By layer and form.
  std::map<std::pair<size_t, size_t>, double> losses_;
};

}  // namespace

LossyResult meetLimits(LossyStep& step, const LossyTools& tools, const CheckOptions& options,
                       std::optional<uint64_t> fitSize) {
  return LossyLoop(step, tools, options).run(fitSize);
}

}  // namespace onnxslim
