#include "samples/input_values.hpp"

#include <algorithm>
#include <array>

#include "support/draws.hpp"

namespace onnxslim {
namespace {

int64_t between(int64_t low, int64_t high, std::mt19937& random) {
  return drawInteger(low, std::max(low, high), random);
}

/// The first of several rows gets no padding, and every row keeps at least one position unmasked.
void fillMask(std::span<double> numbers, int64_t length, ValuePlan::Padding padding, std::mt19937& random) {
  using enum ValuePlan::Padding;
  std::ranges::fill(numbers, 1);
  if (padding == None || length < 2) return;
  const auto width = static_cast<size_t>(length);
  for (size_t start = numbers.size() > width ? width : 0; start < numbers.size(); start += width) {
    const auto row = numbers.subspan(start, width);
    std::ranges::fill(row.last(static_cast<size_t>(between(1, length - 1, random))), 0);
    if (padding == Left) std::ranges::reverse(row);
    if (padding == Holes) shuffleNumbers(row.subspan(1), random);
  }
}

void fillData(std::span<double> numbers, DataType type, bool positive, std::mt19937& random) {
  const int64_t largest = type == DataType::Uint8 ? UINT8_MAX : INT8_MAX;
  for (double& number : numbers) {
    if (isFloat(type)) {
      number = positive ? 0.25 + 0.75 * drawFraction(random) : drawNormal(random);
    } else {
      number = static_cast<double>(between(1, largest, random));
    }
  }
}

Tensor makeWords(const Ints& dims, size_t count, std::mt19937& random) {
  constexpr std::array kWords{"the", "a", "red fox", "Slim", "42"};
  std::vector<std::string> words(count);
  for (std::string& word : words) word = kWords.at(random() % kWords.size());
  return Tensor::ofStrings(dims, words);
}

}  // namespace

Tensor makeInput(DataType type, const Ints& dims, const InputRole& role, const ValuePlan& plan, std::mt19937& random) {
  const auto count = static_cast<size_t>(elementCount(dims).value_or(0));
  if (type == DataType::String) return makeWords(dims, count, random);
  if (!isFloat(type) && !isInteger(type) && type != DataType::Bool) {
    return {type, dims, ownBytes(Bytes(storageBytes(type, dims).value_or(0)))};
  }
  std::vector<double> numbers(count);
  const auto fillBetween = [&](int64_t low, int64_t high) {
    high = std::min<int64_t>(high, bitsOf(type) <= 16 ? INT8_MAX : INT32_MAX);
    for (double& number : numbers) number = static_cast<double>(between(low, plan.onlySafeValues ? low : high, random));
  };
  switch (role.kind) {
    case InputRole::Kind::Data:  // a lone number is mostly a scale or a rate
      fillData(numbers, type, plan.onlySafeValues || count == 1, random);
      break;
    case InputRole::Kind::Index:
      fillBetween(0, role.limit - 1);
      break;
    case InputRole::Kind::Mask:
      fillMask(numbers, dims.empty() ? 1 : dims.back(), plan.onlySafeValues ? ValuePlan::Padding::None : plan.padding,
               random);
      break;
    case InputRole::Kind::Flag:
      std::ranges::fill(numbers, plan.flag ? 1 : 0);
      break;
    case InputRole::Kind::Count:
      fillBetween(bitsOf(type) <= 16 ? 1 : plan.smallestCount, plan.largestCount);
      break;
  }
  for (size_t i = 0; plan.notableValue && i < count; ++i) {
    if (i == 0 || random() % 3 == 0) numbers[i] = *plan.notableValue;
  }
  return Tensor::ofNumbers(type, dims, numbers);
}

}  // namespace onnxslim
