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

bool takesEscapes(StandardStream stream) { return isTerminal(stream) && environment("TERM") != "dumb"; }

}  // namespace

bool wantsColour() { return takesEscapes(StandardStream::Output) && environment("NO_COLOR").empty(); }

ProgressBar::ProgressBar() : enabled_(takesEscapes(StandardStream::Error)), nextDraw_(Clock::now() + 500ms) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::cerr << "\r\033[K" << std::flush;
}

void ProgressBar::update(uint64_t done, uint64_t total) {
  constexpr uint64_t kWidth = 30;
  if (!enabled_ || total == 0 || Clock::now() < nextDraw_) return;
  nextDraw_ = Clock::now() + 100ms;
  drawn_ = true;
  std::cerr << fmt::format("\rWriting [{:<{}}] {:3}%", std::string(done * kWidth / total, '#'), kWidth,
                           done * 100 / total)
            << std::flush;
}

}  // namespace onnxslim::cli
