#include "platform/signals.hpp"

#include <condition_variable>
#include <memory>
#include <mutex>

#include "platform/pending_file.hpp"
#include "platform/windows/handles.hpp"

namespace onnxslim {
namespace {

/// Windows calls the handler on a new thread, which waits here until no thread is in a pause.
struct Pauses {
  std::mutex mutex;
  std::condition_variable changed;
  int threadsInPause = 0;
  bool isEnding = false;
};

/// Never destroyed, since Ctrl-C may come while the process exits.
Pauses& pauses() {
  static Pauses* const kPauses = std::make_unique<Pauses>().release();
  return *kPauses;
}

bool& isThreadInPause() {
  thread_local bool isInPause = false;
  return isInPause;
}

BOOL WINAPI cleanUpAndEnd(DWORD /*event*/) {
  std::unique_lock lock(pauses().mutex);
  pauses().isEnding = true;
  pauses().changed.wait(lock, [] { return pauses().threadsInPause == 0; });
  removeTemporaryNames();
  ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
  return TRUE;
}

/// Does not return if the process is about to end and this was the last pause.
void leavePause(std::unique_lock<std::mutex>& lock) {
  --pauses().threadsInPause;
  pauses().changed.notify_all();
  pauses().changed.wait(lock, [] { return !pauses().isEnding || pauses().threadsInPause > 0; });
}

}  // namespace

void installSignalHandlers() { ::SetConsoleCtrlHandler(cleanUpAndEnd, TRUE); }

SignalPause::SignalPause() {
  if (std::exchange(isThreadInPause(), true)) return;
  paused_.set();
  const std::scoped_lock lock(pauses().mutex);
  ++pauses().threadsInPause;
}

SignalPause::~SignalPause() {
  if (paused_.none()) return;
  isThreadInPause() = false;
  std::unique_lock lock(pauses().mutex);
  leavePause(lock);
}

bool SignalPause::hasPending() const {
  const std::scoped_lock lock(pauses().mutex);
  return paused_.any() && pauses().isEnding;
}

void SignalPause::deliverPending() const {
  if (paused_.none()) return;
  std::unique_lock lock(pauses().mutex);
  leavePause(lock);
  ++pauses().threadsInPause;
}

}  // namespace onnxslim
