#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace onnxslim::cli {

/// Whether stdout is a terminal whose user has not asked for plain text.
bool wantsColour();

/// Shows on stderr what a long run is doing. On a terminal that is one line, which is redrawn and leaves nothing
/// behind. In a log it is a plain line every ten seconds. Several threads may use one.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void showStatus(const std::string& status);
  /// Only on a terminal.
  void showWritten(uint64_t done, uint64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  void show(const std::string& text);

  bool redraws_;
  std::mutex mutex_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point nextDraw_;
};

}  // namespace onnxslim::cli
