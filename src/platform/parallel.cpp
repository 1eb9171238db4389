#include "platform/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "platform/process.hpp"
#include "support/checked.hpp"

namespace onnxslim {

void inParallel(int64_t count, int64_t step, const std::function<void(int64_t, int64_t)>& task, int64_t threads,
                const std::function<void()>& onWait) {
  constexpr unsigned kUsualMost = 8;  // these already read faster than a disk
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t first = next.fetch_add(step); first < count; first = next.fetch_add(step))
      task(first, std::min(first + step, count));
  };
  if (count <= step && !onWait) return work();
  threads = std::min(threads > 0 ? threads : std::min(usableCores(), kUsualMost), ceilDivide(count, step));
  std::vector<std::future<void>> helpers;
  try {
    while (std::ssize(helpers) < threads - (onWait ? 0 : 1)) helpers.push_back(std::async(std::launch::async, work));
  } catch (const std::system_error&) {
    if (onWait && helpers.empty()) throw;  // otherwise fewer threads do the same work
  }
  if (!onWait) work();
  for (std::future<void>& helper : helpers) {
    while (onWait && helper.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) onWait();
    helper.get();
  }
}

}  // namespace onnxslim
