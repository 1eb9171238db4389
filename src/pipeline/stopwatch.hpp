#pragma once

#include <algorithm>
#include <chrono>

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Books all time that passes to named stages.
class Stopwatch {
 public:
  explicit Stopwatch(Report& report) : report_(report) {}

  /// The time since the last lap was spent on this stage.
  void lap(std::string_view stage) {
    const Clock::time_point now = Clock::now();
    const double seconds = std::chrono::duration<double>(now - last_).count();
    last_ = now;
    report_.seconds += seconds;
    const auto known = std::ranges::find(report_.stages, stage, &StageTime::name);
    (known != report_.stages.end() ? *known : report_.stages.emplace_back(std::string(stage))).seconds += seconds;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Report& report_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace onnxslim
