#include "cli/terminal.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <iostream>

#include "platform/process.hpp"

namespace onnxslim::cli {
namespace {

using namespace std::chrono_literals;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

constexpr auto kLogInterval = 10s;

bool takesEscapes(StandardStream stream) { return isTerminal(stream) && environment("TERM") != "dumb"; }

}  // namespace

bool wantsColour() { return takesEscapes(StandardStream::Output) && environment("NO_COLOR").empty(); }

Progress::Progress()
    : redraws_(takesEscapes(StandardStream::Error)), nextDraw_(start_ + (redraws_ ? 500ms : kLogInterval)) {}

Progress::~Progress() {
  if (drawn_) std::cerr << "\r\033[K" << std::flush;
}

void Progress::showStatus(const std::string& status) {
  show(fmt::format("[{} s] {}", std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_).count(),
                   status));
}

void Progress::showWritten(uint64_t done, uint64_t total) {
  constexpr uint64_t kWidth = 30;
  if (!redraws_ || total == 0) return;
  show(fmt::format("Writing [{:<{}}] {:3}%", std::string(done * kWidth / total, '#'), kWidth, done * 100 / total));
}

void Progress::show(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (Clock::now() < nextDraw_) return;
  nextDraw_ = Clock::now() + (redraws_ ? 100ms : kLogInterval);
  drawn_ = redraws_;
  // The terminal is told not to wrap, since a carriage return cannot go back to an earlier row.
  std::cerr << (redraws_ ? "\r\033[K\033[?7l" + text + "\033[?7h" : "onnxslim-cpp: " + text + "\n") << std::flush;
}

}  // namespace onnxslim::cli
