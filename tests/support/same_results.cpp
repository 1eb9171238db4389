#include "support/same_results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/draws.hpp"
#include "support/loadings.hpp"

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

/// Empty if the tensors agree.
std::string complaintAbout(const Tensor& expected, const Tensor& actual, double tolerance) {
  if (expected.type() != actual.type())
    return fmt::format("the type is {}, not {}", nameOf(actual.type()), nameOf(expected.type()));
  if (expected.dims() != actual.dims()) return fmt::format("the shape is {}, not {}", actual.dims(), expected.dims());
  if (!isFloat(expected.type())) return identical(expected, actual) ? "" : "the elements differ";
  const std::vector<double> wanted = expected.numbers();
  const std::vector<double> got = actual.numbers();
  constexpr double kMaskFill = 1e9;  // such numbers would hide any error in the others
  double magnitude = 1;
  for (const double number : wanted)
    magnitude = std::max(magnitude, std::abs(number) < kMaskFill ? std::abs(number) : 0);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    const bool isNear = std::abs(wanted[i] - got[i]) <= tolerance * std::max(magnitude, std::abs(wanted[i]));
    if (!std::isfinite(wanted[i]) || !isNear) return fmt::format("element {} is {}, not {}", i, got[i], wanted[i]);
  }
  return {};
}

/// One run of the original without optimizations.
struct Run {
  Sizes sizes;
  std::vector<NamedTensor> feeds;
  std::vector<std::string> outputs;
  std::vector<std::vector<Tensor>> results;
};

/// Empty if the session gives the run's results.
std::string complaintAbout(const Session& session, const Run& run, double tolerance) {
  try {
    const auto actual = session.run(run.feeds, run.outputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i].size() != run.results[i].size()) return run.outputs[i] + ": the number of items differs";
      for (size_t item = 0; item < actual[i].size(); ++item) {
        const std::string complaint = complaintAbout(run.results[i][item], actual[i][item], tolerance);
        if (!complaint.empty()) return run.outputs[i] + ": " + complaint;
      }
    }
  } catch (const RuntimeFailure& failure) {
    return failure.what();
  }
  return {};
}

std::vector<Run> runOriginal(const Report& report, const Trials& trials) {
  const Session original = Session::ofFile(report.before.path);
  std::vector<std::string> outputs;
  for (const PortSummary& output : report.before.outputs) outputs.push_back(output.name);
  std::mt19937 random(2);
  std::vector<Run> runs;
  std::string refusal;
  bool isOddRun = false;
  for (const Sizes& sizes : sizesToTry(report.after.inputs, trials)) {
    auto feeds = randomInputs(report.after.inputs, sizes, trials.integerLimit, random);
    // By chance, a condition could take the same branch in every run.
    const auto condition = std::ranges::find_if(feeds, [](const NamedTensor& feed) {
      return feed.tensor.type() == DataType::Bool && feed.tensor.dims().empty();
    });
    isOddRun = !isOddRun;
    if (condition != feeds.end()) condition->tensor = Tensor::scalar(DataType::Bool, isOddRun ? 0 : 1);
    try {
      auto results = original.run(feeds, outputs);
      runs.push_back({sizes, feeds, outputs, std::move(results)});
    } catch (const RuntimeFailure& failure) {
      refusal = failure.what();
    }
  }
  EXPECT_FALSE(runs.empty()) << "the original never ran: " << refusal;
  return runs;
}

/// The runs whose results the original also gives at the runtime's default level.
std::vector<Run> survivorsOf(std::vector<Run> runs, const std::filesystem::path& original, double tolerance) {
  try {
    const Session session = Session::ofFile(original, RuntimeLevel::Default);
    std::erase_if(runs, [&](const Run& run) { return !complaintAbout(session, run, tolerance).empty(); });
    return runs;
  } catch (const RuntimeFailure&) {
    return {};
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
    const int64_t largest = type == DataType::Bool ? 1 : integerLimit - 1;
    std::vector<double> numbers(static_cast<size_t>(elementCount(dims).value()));
    for (double& number : numbers)
      number = isFloat(type) ? drawNormal(random) : static_cast<double>(drawInteger(0, largest, random));
    feeds.push_back({input.name, Tensor::ofNumbers(type, dims, numbers)});
  }
  return feeds;
}

/// At the default level the result owes only what the original gives there.
void expectSameResults(const Report& report, const Trials& trials) {
  const std::vector<Run> runs = runOriginal(report, trials);
  const std::vector<Run> survivors = survivorsOf(runs, report.before.path, trials.tolerance);
  for (const Loading& loading : loadingsOf(report.after.path, !survivors.empty())) {
    SCOPED_TRACE(loading.label);
    const Session slimmed = loading.open();
    for (const Run& run : loading.level == RuntimeLevel::Default ? survivors : runs) {
      EXPECT_EQ(complaintAbout(slimmed, run, trials.tolerance), "") << testing::PrintToString(run.sizes);
    }
  }
}

}  // namespace onnxslim::test
