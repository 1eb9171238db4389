#include "check/settle.hpp"

#include <algorithm>
#include <cmath>

namespace onnxslim {
namespace {

/// What fp16 cannot hold stays as it is: such an input remains fp32.
Tensor rounded(const Tensor& tensor) {
  const std::vector<double> exact = tensor.numbers();
  std::vector<double> numbers = Tensor::ofNumbers(DataType::Float16, tensor.dims(), exact).numbers();
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::isfinite(numbers[i]) ? numbers[i] : exact[i];
  return Tensor::ofNumbers(tensor.type(), tensor.dims(), numbers);
}

/// Masks, counts and lone numbers mean something, so they stay.
bool weaken(InputSet& inputs, const GivenInputs& given) {
  bool changed = false;
  for (auto& [name, tensor] : inputs) {
    const bool isGiven = given.contains(name) && given.at(name).tensor;
    if (isGiven || tensor.type() != DataType::Float || tensor.count() < 2) continue;
    std::vector<double> numbers = tensor.numbers();
    if (std::ranges::all_of(numbers, [](double number) { return number == std::round(number); })) continue;
    for (double& number : numbers) number /= 4;
    tensor = Tensor::ofNumbers(tensor.type(), tensor.dims(), numbers);
    changed = true;
  }
  return changed;
}

bool agree(const Outputs& a, const Outputs& b, const Tolerance& tolerance) {
  return std::ranges::equal(a, b, [&](const std::vector<Tensor>& x, const std::vector<Tensor>& y) {
    return differenceOf(x, y, tolerance).complaint.empty();
  });
}

}  // namespace

void settleForHalf(Sample& sample, const GivenInputs& given, const Tolerance& tolerance, const Runner& run) {
  constexpr int kMostSteps = 2;
  // The inputs are one of the hundreds of values that an fp16 model rounds.
  const Tolerance share{tolerance.relative / 16, tolerance.absolute};
  const auto isSingle = [](const NamedTensor& input) { return input.tensor.type() == DataType::Float; };
  if (std::ranges::none_of(sample.inputs, isSingle)) return;
  Sample exact = sample;
  try {
    for (int step = 0;; ++step) {
      InputSet inputs = exact.inputs;
      for (NamedTensor& input : inputs) input.tensor = isSingle(input) ? rounded(input.tensor) : input.tensor;
      Outputs outputs = run(inputs);
      sample = {std::move(inputs), std::move(outputs)};
      if (agree(exact.outputs, sample.outputs, share) || step == kMostSteps || !weaken(exact.inputs, given)) return;
      exact.outputs = run(exact.inputs);
    }
  } catch (const RuntimeFailure&) {
    return;  // the last set that ran stands
  }
}

}  // namespace onnxslim
