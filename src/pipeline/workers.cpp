#include "pipeline/workers.hpp"

#include <algorithm>

#include "platform/parallel.hpp"
#include "platform/process.hpp"

namespace onnxslim {

void Workers::run(size_t count, unsigned threads, const std::function<void(size_t)>& task) {
  constexpr size_t kMostThreads = 64;  // each holds a few files open
  const size_t wanted = std::min({count, kMostThreads, size_t{threads > 0 ? threads : usableCores()}});
  const auto runOne = [&](size_t index, size_t /*end*/) { task(index); };
  if (wanted < 2) return inParallel(count, 1, runOne, 1);
  const SignalPause pause;  // new threads inherit it
  inParallel(count, 1, runOne, wanted, [&] { deliverSignals(pause); });
}

void Workers::deliverSignals(const SignalPause& pause) {
  if (!pause.hasPending()) return;
  const std::scoped_lock queue(turnstile_);
  const std::scoped_lock alone(writers_);
  pause.deliverPending();
}

}  // namespace onnxslim
