#include "check/sensitive_inputs.hpp"

#include <algorithm>
#include <cmath>

#include "samples/input_roles.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

/// Rounds to fp16. Numbers beyond its range are kept, because an input that holds them remains fp32.
Tensor rounded(const Tensor& tensor) {
  const std::vector<double> exact = tensor.numbers();
  std::vector<double> numbers = Tensor::ofNumbers(DataType::Float16, tensor.dims(), exact).numbers();
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::isfinite(numbers[i]) ? numbers[i] : exact[i];
  return Tensor::ofNumbers(tensor.type(), tensor.dims(), numbers);
}

/// Only floats are compared, since rounding may change integers and shapes however small the inputs are.
Difference moveOf(const Outputs& from, const Outputs& to, const Tolerance& tolerance) {
  Difference move;
  for (size_t i = 0; i < from.size(); ++i) {
    const std::vector<Tensor>& x = from[i];
    const std::vector<Tensor>& y = to.at(i);
    if (x.size() == 1 && y.size() == 1 && isFloat(x[0].type()) && x[0].dims() == y[0].dims())
      move.add(differenceOf(x, y, tolerance));
  }
  return move;
}

Sample roundedRun(InputSet inputs, const Runner& run) {
  for (NamedTensor& input : inputs) {
    if (input.tensor.type() == DataType::Float) input.tensor = rounded(input.tensor);
  }
  Outputs outputs = run(inputs);
  return {std::move(inputs), std::move(outputs)};
}

}  // namespace

std::set<std::string> inputsOfFixedScale(const Graph& graph, const GivenInputs& given) {
  std::set<std::string> names;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& name = graph.inputPorts[i].name;
    if ((given.contains(name) && given.at(name).tensor) || !roleOf(*graph.inputs[i]).notableValues.empty())
      names.insert(name);
  }
  return names;
}

bool scaleInputs(InputSet& inputs, const std::set<std::string>& fixed, double factor, double largest) {
  bool changed = false;
  for (auto& [name, tensor] : inputs) {
    if (fixed.contains(name) || tensor.type() != DataType::Float || tensor.count() < 2) continue;
    std::vector<double> numbers = tensor.numbers();
    if (std::ranges::all_of(numbers, [](double number) { return number == std::round(number); })) continue;
    for (double& number : numbers) number = std::clamp(number * factor, -largest, largest);
    tensor = spilled(Tensor::ofNumbers(tensor.type(), tensor.dims(), numbers));
    changed = true;
  }
  return changed;
}

double scaleDownIfSensitive(Sample& sample, const std::set<std::string>& fixed, const Tolerance& stable, bool rounds,
                            const Runner& run) {
  constexpr double kStep = 0.25;
  constexpr int kMostSteps = 2;
  constexpr double kClearlySteadier = 10;
  const auto isSingle = [](const NamedTensor& input) { return input.tensor.type() == DataType::Float; };
  if (std::ranges::none_of(sample.inputs, isSingle)) return 1;
  Sample exact = sample;
  double keptMove = 0;
  double factor = 1;
  try {
    for (int step = 0;; ++step) {
      const Sample coarse = roundedRun(exact.inputs, run);
      const Difference move = moveOf(exact.outputs, coarse.outputs, stable);
      const bool isStable = move.complaint.empty();
      if (isStable || step == 0 || move.relative < keptMove / kClearlySteadier) {
        sample = rounds ? coarse : exact;
        keptMove = move.relative;
        factor = std::pow(kStep, step);
      }
      if (isStable || step == kMostSteps || !scaleInputs(exact.inputs, fixed, kStep)) return factor;
      exact.outputs = run(exact.inputs);
    }
  } catch (const RuntimeFailure&) {
    return factor;  // the sample stands as it is
  }
}

}  // namespace onnxslim
