#include "check/sensitive_inputs.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace onnxslim::test {
namespace {

/// By how much the check divides the inputs of a model that applies `curve` to each number.
double divisorFor(double (*curve)(double), const Tolerance& stable) {
  constexpr int64_t kCount = 64;
  std::vector<double> numbers(kCount);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = 0.5001 + 0.007 * static_cast<double>(i);
  const Runner run = [&](const InputSet& inputs) {
    std::vector<double> results = inputs.at(0).tensor.numbers();
    for (double& result : results) result = curve(result);
    return Outputs{{Tensor::ofNumbers(DataType::Float, {kCount}, results)}};
  };
  const InputSet inputs{{"x", Tensor::ofNumbers(DataType::Float, {kCount}, numbers)}};
  Sample sample{inputs, run(inputs)};
  scaleDownIfSensitive(sample, {}, stable, false, run);
  EXPECT_EQ(sample.outputs.at(0).at(0).numbers(), run(sample.inputs).at(0).at(0).numbers());
  return inputs.at(0).tensor.numbers().at(0) / sample.inputs.at(0).tensor.numbers().at(0);
}

double chaosAtAnyStrength(double x) { return std::sin(1e9 * x); }
double chaosThatFades(double x) { return 1 + 0.5 * x * x * x * chaosAtAnyStrength(x); }

TEST(SensitiveInputs, WeakensInputsUntilTheModelIsSteady) {
  EXPECT_EQ(divisorFor([](double x) { return x; }, {0.05, 0}), 1);
  EXPECT_EQ(divisorFor(chaosThatFades, {0.05, 0}), 4);
}

TEST(SensitiveInputs, AModelThatIsNeverSteadyGetsWeakerInputsOnlyIfThatClearlyHelps) {
  EXPECT_EQ(divisorFor(chaosThatFades, {0, 0}), 16);
  EXPECT_EQ(divisorFor(chaosAtAnyStrength, {0, 0}), 1);
}

}  // namespace
}  // namespace onnxslim::test
