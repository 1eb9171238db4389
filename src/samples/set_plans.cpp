#include "samples/set_plans.hpp"

#include <algorithm>
#include <array>

namespace onnxslim {
namespace {

/// Sizes that models with fixed strides, windows or position tables are built for.
constexpr auto kImageSizes =
    std::to_array<int64_t>({64, 32, 128, 224, 256, 96, 28, 16, 48, 56, 112, 192, 384, 336, 448, 512, 518, 640});
/// Whole seconds, and the chunks that streaming models take.
constexpr auto kSignalLengths = std::to_array<int64_t>({16000, 512, 576, 256, 288, 1280, 48000});

std::vector<SizePlan> simplificationsOf(SizePlan plan) {
  std::vector<SizePlan> simpler{plan};
  const auto then = [&](auto member, auto value) {
    plan.*member = value;
    simpler.push_back(plan);
  };
  then(&SizePlan::spread, false);
  simpler.emplace_back(plan).maskSpansPast = false;
  simpler.emplace_back(simpler.front()).sequence = 1;
  simpler.emplace_back(plan).sequence = 16;  // for models that cut a sequence into blocks
  simpler.push_back({plan.batch, plan.batch, plan.batch, plan.height, plan.width, false, false, plan.signal});
  then(&SizePlan::batch, 1);
  then(&SizePlan::sequence, 1);
  then(&SizePlan::past, 1);
  return simpler;
}

}  // namespace

std::vector<SetPlan> wantedSets(const std::vector<InputRole>& roles) {
  using enum ValuePlan::Padding;
  constexpr size_t kMostSets = 16;
  const auto usual = std::to_array<SetPlan>({
      {{.batch = 2, .sequence = 7, .past = 5, .height = 64, .width = 96, .signal = 4000}, Right, 0b111},
      {{.batch = 1, .sequence = 1, .past = 1, .height = 32, .width = 32, .signal = 2000}, None, 0b000},
      {{.batch = 3, .sequence = 12, .past = 0, .height = 96, .width = 64, .signal = 6400}, Left, 0b010},
      {{.batch = 2, .sequence = 1, .past = 9, .height = 64, .width = 64, .signal = 3333}, Holes, 0b101},
      {{.batch = 1, .sequence = 19, .past = 3, .height = 77, .width = 50, .signal = 16000}, Left, 0b100},
  });
  size_t combinations = 1;
  for (const InputRole& role : roles)
    combinations = std::min(combinations * (role.notableValues.size() + 1), kMostSets);
  std::vector<SetPlan> sets;
  for (size_t i = 0; i < std::max(usual.size(), combinations); ++i) {
    sets.push_back(usual.at(i % usual.size()));
    if (combinations > 1) sets.back().combination = i;
  }
  return sets;
}

// The inputs count like the digits of a number, and each also moves on with the digits before it. So all combinations
// come up in turn, and even the first few give each input several values.
std::vector<std::optional<double>> notableValuesIn(size_t combination, const std::vector<InputRole>& roles) {
  std::vector<std::optional<double>> values;
  size_t earlierDigits = 0;
  for (const InputRole& role : roles) {
    const size_t choices = role.notableValues.size() + 1;
    const size_t digit = combination % choices;
    const size_t choice = (digit + earlierDigits) % choices;
    values.push_back(choice + 1 < choices ? std::optional(role.notableValues[choice]) : std::nullopt);
    earlierDigits += digit;
    combination /= choices;
  }
  return values;
}

std::vector<SizePlan> sizesToTry(const SizePlan& wanted, std::optional<int64_t> likelyImage, bool longSignalsFirst) {
  Ints images(kImageSizes.begin(), kImageSizes.end());
  if (likelyImage) images.insert(images.begin() + 2, *likelyImage);
  std::vector<SizePlan> plans;
  for (SizePlan next : simplificationsOf(wanted)) {
    next.signal = 0;
    if (!longSignalsFirst) plans.push_back(next);
    plans.emplace_back(next).signal = wanted.signal;
    for (const int64_t length : kSignalLengths) plans.emplace_back(next).signal = length;
    plans.push_back(next);
    for (const int64_t size : images) {
      next.height = next.width = size;
      plans.push_back(next);
    }
  }
  return plans;
}

}  // namespace onnxslim
