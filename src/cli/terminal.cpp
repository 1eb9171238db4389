#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "onnxslim/onnxslim.hpp"
#include "platform/pending_file.hpp"

namespace onnxslim::cli {
namespace {

using namespace std::chrono_literals;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takesEscapes(int descriptor) { return ::isatty(descriptor) != 0 && environment("TERM") != "dumb"; }

void cleanUpAndDie(int signal) {
  removeTemporaryFiles();
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

bool wantsColour() { return takesEscapes(STDOUT_FILENO) && environment("NO_COLOR").empty(); }

ProgressBar::ProgressBar() : enabled_(takesEscapes(STDERR_FILENO)), nextDraw_(Clock::now() + 500ms) {}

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

void installSignalHandlers() {
  for (const int signal : kEndingSignals) {
    if (std::signal(signal, cleanUpAndDie) == SIG_IGN) std::ignore = std::signal(signal, SIG_IGN);  // as under nohup
  }
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails the write, with a message
}

}  // namespace onnxslim::cli
