#include "transforms/quantize/planner.hpp"

#include <algorithm>

#include "support/wording.hpp"
#include "transforms/quantize/algebra/compensation.hpp"
#include "transforms/quantize/budget.hpp"
#include "transforms/quantize/losses.hpp"

namespace onnxslim::quantize {

Plan Planner::nearestAt(int bits) {
  Plan plan(weights_.size());
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto verdict = formOf(weights_[i], bits, options_.blockSize, target_, model_.opset());
    const Form* form = std::get_if<Form>(&verdict);
    if (form == nullptr) {
      reasons_[i] = std::get<std::string>(verdict);
    } else if (const std::optional<Tensor> scales = measureScales(weights_[i], *form)) {
      plan[i] = {*form, {nearestCodes(weights_[i], *form, *scales), *scales}};
    } else {
      reasons_[i] = "it holds a number that is not finite, or almost too large for its type";
    }
  }
  return plan;
}

std::vector<size_t> Planner::chosenIn(const Plan& plan) const {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (plan[i]) chosen.push_back(i);
  }
  return chosen;
}

void Planner::calibrate() {
  try {
    activations_ = recordActivations(model_, weights_, check_);
  } catch (const RuntimeFailure& failure) {
    remarks_.warnings.push_back(
        std::string("the model could not be run for calibration, so each weight is rounded to the nearest step: ") +
        failure.what());
    return;
  }
  const auto isReached = [&](const Weight& weight) { return !activations_->inputsOf(weight).empty(); };
  remarks_.notes.push_back("Calibrated " + countOf(std::ranges::count_if(weights_, isReached), "weight") + " on " +
                           activations_->source + ".");
}

/// Weights that share their inputs are rounded one after the other, so only one matrix of moments is held at a time.
void Planner::compensate(Plan& plan, const std::vector<size_t>& weights) {
  if (!activations_) return;
  check_.watch.beginTask("rounding");
  std::map<std::vector<uint32_t>, std::vector<size_t>> byInputs;
  for (const size_t weight : weights) byInputs[activations_->inputsOf(weights_[weight])].push_back(weight);
  byInputs.erase(std::vector<uint32_t>());
  size_t done = 0;
  for (const auto& [ids, sharers] : byInputs) {
    check_.watch.beginStep("layer " + std::to_string(++done) + " of " + std::to_string(byInputs.size()));
    std::vector<Tensor> inputs;
    for (const uint32_t id : ids) inputs.push_back(activations_->rows.at(id));
    const std::shared_ptr<const Moments> moments = momentsOf(inputs);
    if (moments == nullptr) continue;
    for (const size_t weight : sharers) {
      Choice& choice = plan[weight].value();
      choice.rounded = roundWithCompensation(weights_[weight], choice.form, *moments, [&] { check_.watch.tick(); });
    }
  }
}

Plan Planner::uniform(int bits) {
  Plan plan = nearestAt(bits);
  if (const auto wider =
          std::ranges::count_if(plan, [&](const auto& choice) { return choice && choice->form.bits > bits; }))
    remarks_.notes.push_back(countOf(wider, "weight") + " got 8 bits, since the target runs no 4-bit form for that.");
  if (!options_.calibrate || chosenIn(plan).empty()) return plan;
  calibrate();
  compensate(plan, chosenIn(plan));
  return plan;
}

/// Without a measurement all weights count the same, which widens the small ones first.
std::vector<double> Planner::lossesUnder(const Plan& plan) {
  try {
    if (activations_) return measureLosses(model_, weights_, plan, activations_->example, check_.watch);
  } catch (const RuntimeFailure& failure) {
    remarks_.warnings.push_back(std::string("the loss from each weight could not be measured: ") + failure.what());
  }
  std::vector<double> equal(weights_.size(), 1);
  return equal;
}

Plan Planner::fitting(uint64_t bytes, const SizeOfPlan& sizeOf) {
  constexpr const char* kHasRoom = "--fit-size leaves room for it";
  if (Plan floats(weights_.size()); sizeOf(floats) <= bytes) {
    std::ranges::fill(reasons_, kHasRoom);
    return floats;
  }
  Plan narrow = nearestAt(4);
  const Plan wide = nearestAt(8);
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto bytesUnder = [&](const Plan& plan) { return storedBytes(weights_[i], plan[i]->form); };
    if (!narrow[i] || (wide[i] && bytesUnder(wide) <= bytesUnder(narrow))) narrow[i] = wide[i];
  }
  const uint64_t smallest = sizeOf(narrow);
  if (smallest > bytes) return narrow;
  calibrate();
  compensate(narrow, chosenIn(narrow));
  const std::vector<double> losses = lossesUnder(narrow);

  constexpr double kLossAtEightBits = 1.0 / 256;  // of that at 4 bits, since it goes with the square of a step
  std::vector<Plan> candidates(weights_.size());
  std::vector<std::vector<Width>> widths(weights_.size());
  for (const size_t i : chosenIn(narrow)) {
    const auto offer = [&](const std::optional<Choice>& choice, double loss) {
      candidates[i].push_back(choice);
      widths[i].push_back({choice ? storedBytes(weights_[i], choice->form) : weights_[i].matrix.byteSize(), loss});
    };
    offer(narrow[i], losses[i]);
    if (narrow[i]->form.bits == 4 && wide[i]) offer(wide[i], losses[i] * kLossAtEightBits);
    offer(std::nullopt, 0);
    reasons_[i] = kHasRoom;
  }
  // The nodes and the gaps between tensors differ a little from plan to plan, so each is measured.
  for (uint64_t spare = bytes - smallest; spare > 0;) {
    const std::vector<size_t> chosen = spendBytes(widths, spare);
    Plan plan = narrow;
    std::vector<size_t> widened;
    for (const size_t i : chosenIn(narrow)) {
      plan[i] = candidates[i][chosen[i]];
      if (plan[i] && chosen[i] > 0) widened.push_back(i);
    }
    if (const uint64_t size = sizeOf(plan); size > bytes) {
      spare -= std::min(spare, std::max(size - bytes, spare / 256));
      continue;
    }
    compensate(plan, widened);
    return plan;
  }
  return narrow;
}

}  // namespace onnxslim::quantize
