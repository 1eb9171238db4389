#include "pipeline/workers.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "platform/pending_file.hpp"

namespace onnxslim {
namespace {

/// Those that this process may use, which in a container are fewer than the machine has.
unsigned coreCount() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof(cores), &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
}

}  // namespace

void Workers::run(size_t count, unsigned threads, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) task(index);
  };
  constexpr size_t kMostThreads = 64;  // each holds a few files open
  const size_t wanted = std::min({count, kMostThreads, size_t{threads > 0 ? threads : coreCount()}});
  if (wanted < 2) return work();

  sigset_t callers;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &callers);
  const SignalPause pause;  // new threads inherit it
  std::vector<std::future<void>> running;
  while (running.size() < wanted) {
    try {
      running.push_back(std::async(std::launch::async, work));
    } catch (const std::system_error&) {
      if (running.empty()) throw;
      break;  // fewer threads do the same work
    }
  }
  for (const std::future<void>& worker : running) {
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) deliverSignals(callers);
  }
}

void Workers::deliverSignals(const sigset_t& callers) {
  sigset_t signals;
  ::sigpending(&signals);
  const auto isDue = [&](int signal) {
    return sigismember(&signals, signal) == 1 && sigismember(&callers, signal) == 0;
  };
  if (std::ranges::none_of(kEndingSignals, isDue)) return;
  const std::scoped_lock queue(turnstile_);
  const std::scoped_lock alone(writers_);
  ::pthread_sigmask(SIG_SETMASK, &callers, &signals);
  ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

}  // namespace onnxslim
