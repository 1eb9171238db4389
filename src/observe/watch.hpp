#pragma once

#include <chrono>

#include "onnxslim/check.hpp"
#include "runtime/isolated_session.hpp"

namespace onnxslim {

/// The check's time is over. Code that passes over other failures must let this one through.
class CheckTimeout : public CheckFailure {
 public:
  using CheckFailure::CheckFailure;
};

/// Goes along with all the work that runs one model: it keeps the time limit, says what goes on, and hands
/// processes on from one session to the next.
class Watch {
 public:
  /// The time counts from now. `subject` is the model's file.
  explicit Watch(const std::filesystem::path& subject = {}, std::optional<double> timeoutSeconds = std::nullopt,
                 StatusHandler onStatus = {});

  /// `task` is a word such as "checking". It stays until the next one.
  void beginTask(std::string task);
  void beginStep(std::string step);
  /// To be called often. Throws CheckTimeout.
  void tick();

  std::optional<double> timeoutSeconds() const { return timeoutSeconds_; }
  IdleProcesses* idleProcesses() { return &idleProcesses_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::string activity() const;

  std::string subject_;
  std::optional<double> timeoutSeconds_;
  StatusHandler onStatus_;
  std::string task_ = "checking";
  std::string step_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point nextStatus_;
  IdleProcesses idleProcesses_;
};

}  // namespace onnxslim
