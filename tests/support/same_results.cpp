#include "support/same_results.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

namespace onnxslim::test {
namespace {

DataType typeNamed(const std::string& name) {
  for (auto type = DataType::Float; isKnown(type); type = static_cast<DataType>(static_cast<int>(type) + 1)) {
    if (nameOf(type) == name) return type;
  }
  throw std::runtime_error("cannot make an input of type " + name);
}

std::set<std::string> dimNames(const std::vector<PortSummary>& inputs) {
  std::set<std::string> names;
  for (const PortSummary& input : inputs) {
    for (const PortSummary::Axis& axis : input.shape.value_or(std::vector<PortSummary::Axis>())) {
      if (const auto* name = std::get_if<std::string>(&axis)) names.insert(*name);
    }
  }
  return names;
}

void expectClose(const Tensor& expected, const Tensor& actual, double tolerance) {
  ASSERT_EQ(nameOf(expected.type()), nameOf(actual.type()));
  ASSERT_EQ(expected.dims(), actual.dims());
  if (!isFloat(expected.type())) {
    EXPECT_TRUE(identical(expected, actual));
    return;
  }
  const std::vector<double> wanted = expected.numbers();
  const std::vector<double> got = actual.numbers();
  constexpr double kMaskFill = 1e9;  // such numbers would hide any error in the others
  double magnitude = 1;
  for (const double number : wanted)
    magnitude = std::max(magnitude, std::abs(number) < kMaskFill ? std::abs(number) : 0);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    ASSERT_TRUE(std::isfinite(wanted[i])) << "element " << i << " is " << got[i] << ", not " << wanted[i];
    ASSERT_NEAR(wanted[i], got[i], tolerance * std::max(magnitude, std::abs(wanted[i]))) << "element " << i;
  }
}

}  // namespace

std::vector<Sizes> sizesToTry(const std::vector<PortSummary>& inputs, const Trials& trials) {
  if (!trials.sizes.empty()) return trials.sizes;
  std::vector<Sizes> all(3);
  int64_t next = 2;
  for (const std::string& name : dimNames(inputs)) {
    all[0][name] = next++;
    all[1][name] = 1;
    all[2][name] = 3;
  }
  for (const std::string& name : dimNames(inputs)) {
    for (int64_t size = trials.allowEmpty ? 0 : 1; size <= 1; ++size) {
      Sizes sizes = all[0];
      sizes[name] = size;
      all.push_back(std::move(sizes));
    }
  }
  return all;
}

std::vector<NamedTensor> randomInputs(const std::vector<PortSummary>& inputs, const Sizes& sizes, int64_t integerLimit,
                                      std::mt19937& random) {
  std::vector<NamedTensor> feeds;
  for (const PortSummary& input : inputs) {
    Ints dims;
    for (const PortSummary::Axis& axis : input.shape.value_or(std::vector<PortSummary::Axis>())) {
      const auto* name = std::get_if<std::string>(&axis);
      dims.push_back(name != nullptr ? sizes.at(*name) : std::get<int64_t>(axis));
    }
    const DataType type = typeNamed(input.type);
    std::uniform_int_distribution<int64_t> integer(0, type == DataType::Bool ? 1 : integerLimit - 1);
    std::normal_distribution<double> real;
    std::vector<double> numbers(static_cast<size_t>(elementCount(dims).value()));
    for (double& number : numbers) number = isFloat(type) ? real(random) : static_cast<double>(integer(random));
    feeds.push_back({input.name, Tensor::ofNumbers(type, dims, numbers)});
  }
  return feeds;
}

void expectSameResults(const Report& report, const Trials& trials) {
  const Session original = Session::ofFile(report.before.path);
  const Session slimmed = Session::ofFile(report.after.path);
  std::vector<std::string> outputs;
  for (const PortSummary& output : report.before.outputs) outputs.push_back(output.name);
  std::mt19937 random(2);
  size_t runs = 0;
  std::string refusal;
  for (const Sizes& sizes : sizesToTry(report.after.inputs, trials)) {
    SCOPED_TRACE(testing::PrintToString(sizes));
    const auto feeds = randomInputs(report.after.inputs, sizes, trials.integerLimit, random);
    std::vector<std::vector<Tensor>> expected;
    try {
      expected = original.run(feeds, outputs);
    } catch (const RuntimeFailure& failure) {
      refusal = failure.what();
      continue;
    }
    ++runs;
    std::vector<std::vector<Tensor>> actual;
    ASSERT_NO_THROW(actual = slimmed.run(feeds, outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      SCOPED_TRACE("output " + outputs[i]);
      ASSERT_EQ(expected[i].size(), actual[i].size());
      for (size_t item = 0; item < expected[i].size(); ++item) {
        expectClose(expected[i][item], actual[i][item], trials.tolerance);
      }
    }
  }
  EXPECT_GT(runs, 0U) << "the original never ran: " << refusal;
}

}  // namespace onnxslim::test
