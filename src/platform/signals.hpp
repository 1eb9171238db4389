#pragma once

#include <bitset>

// The signals that ask the program to end: Ctrl-C, Ctrl-\, `kill`, and the closing of the terminal.
namespace onnxslim {

/// Makes those signals delete every TemporaryName before they end the process.
void installSignalHandlers();

/// Holds those signals back from this thread, and from the threads that it starts, while several files change together.
class SignalPause {
 public:
  SignalPause();
  SignalPause(const SignalPause&) = delete;
  SignalPause& operator=(const SignalPause&) = delete;
  ~SignalPause();

  /// Whether a signal has come that only this pause holds back.
  bool hasPending() const;
  /// Lets such signals through, and then pauses again.
  void deliverPending() const;

 private:
  /// One bit for each signal that was not held back before this pause.
  std::bitset<4> paused_;
};

}  // namespace onnxslim
