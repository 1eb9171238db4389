#pragma once

#include <map>
#include <random>

#include "onnxslim/report.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim::test {

/// The size of each named dim.
using Sizes = std::map<std::string, int64_t>;

/// How to run two models side by side. Runs that the original rejects are dropped, but one must remain.
struct Trials {
  /// If empty: all dims 1, all 3, all different, and each in turn 1 and 0.
  std::vector<Sizes> sizes;
  bool allowEmpty = true;
  /// Integer inputs lie from 0 up to, but not including, this.
  int64_t integerLimit = 2;
  /// Relative to the largest magnitude in an output, or to 1 if that is smaller.
  double tolerance = 2e-5;
};

std::vector<Sizes> sizesToTry(const std::vector<PortSummary>& inputs, const Trials& trials);
std::vector<NamedTensor> randomInputs(const std::vector<PortSummary>& inputs, const Sizes& sizes, int64_t integerLimit,
                                      std::mt19937& random);

/// Runs the models before and after in ONNX Runtime.
void expectSameResults(const Report& report, const Trials& trials = {});

}  // namespace onnxslim::test
