#include "transforms/quantize/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "platform/process.hpp"
#include "support/checked.hpp"

namespace onnxslim::quantize {

void inParallel(int64_t count, int64_t step, const std::function<void(int64_t, int64_t)>& task) {
  constexpr int64_t kMostThreads = 8;  // these already read faster than a disk
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t first = next.fetch_add(step); first < count; first = next.fetch_add(step))
      task(first, std::min(first + step, count));
  };
  if (count <= step) return work();
  const int64_t threads = std::min({ceilDivide(count, step), int64_t{usableCores()}, kMostThreads});
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < threads) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

void ParallelSource::stream(const ByteSink& sink) const {
  constexpr uint64_t kPieceBytes = uint64_t{4} << 20U;
  const uint64_t capacity = std::min(size(), std::max(unit_, kPieceBytes / unit_ * unit_));
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(capacity);
  for (uint64_t offset = 0; offset < size(); offset += capacity) {
    const std::span piece(buffer.get(), std::min(capacity, size() - offset));
    read(offset, piece);
    sink(offset, piece);
  }
}

}  // namespace onnxslim::quantize
