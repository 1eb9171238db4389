#pragma once

#include <chrono>
#include <cstdint>

namespace onnxslim::cli {

/// Whether stdout is a terminal whose user has not asked for plain text.
bool wantsColour();

/// Draws on stderr, if that is a terminal, once a write has taken a while. It leaves nothing behind.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(uint64_t done, uint64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool drawn_ = false;
  Clock::time_point nextDraw_;
};

}  // namespace onnxslim::cli
