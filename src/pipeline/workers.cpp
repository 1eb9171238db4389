#include "pipeline/workers.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "platform/process.hpp"

namespace onnxslim {

void Workers::run(size_t count, unsigned threads, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) task(index);
  };
  constexpr size_t kMostThreads = 64;  // each holds a few files open
  const size_t wanted = std::min({count, kMostThreads, size_t{threads > 0 ? threads : usableCores()}});
  if (wanted < 2) return work();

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
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) deliverSignals(pause);
  }
}

void Workers::deliverSignals(const SignalPause& pause) {
  if (!pause.hasPending()) return;
  const std::scoped_lock queue(turnstile_);
  const std::scoped_lock alone(writers_);
  pause.deliverPending();
}

}  // namespace onnxslim
