#include "platform/signals.hpp"

#include <array>
#include <csignal>
#include <tuple>

#include "platform/pending_file.hpp"

namespace onnxslim {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
using SignalBits = std::bitset<kEndingSignals.size()>;

SignalBits bitsOf(const sigset_t& signals) {
  SignalBits bits;
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = sigismember(&signals, kEndingSignals[i]) == 1;
  return bits;
}

/// `how` is SIG_BLOCK or SIG_UNBLOCK. Returns the signals that were blocked before.
SignalBits changeSignalMask(int how, SignalBits bits) noexcept {
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t i = 0; i < bits.size(); ++i) {
    if (bits[i]) sigaddset(&signals, kEndingSignals[i]);
  }
  sigset_t before;
  ::pthread_sigmask(how, &signals, &before);
  return bitsOf(before);
}

void cleanUpAndDie(int signal) {
  removeTemporaryNames();
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

void installSignalHandlers() {
  for (const int signal : kEndingSignals) {
    if (std::signal(signal, cleanUpAndDie) == SIG_IGN) std::ignore = std::signal(signal, SIG_IGN);  // as under nohup
  }
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails the write, with a message
}

SignalPause::SignalPause() : paused_(~changeSignalMask(SIG_BLOCK, SignalBits().set())) {}

SignalPause::~SignalPause() { changeSignalMask(SIG_UNBLOCK, paused_); }

bool SignalPause::hasPending() const {
  sigset_t pending;
  sigpending(&pending);
  return (bitsOf(pending) & paused_).any();
}

void SignalPause::deliverPending() const {
  changeSignalMask(SIG_UNBLOCK, paused_);
  changeSignalMask(SIG_BLOCK, paused_);
}

}  // namespace onnxslim
