#include "platform/parallel.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

namespace onnxslim {
namespace {

TEST(InParallel, GivesEachPieceOnce) {
  for (const int64_t threads : {0, 1, 3, 100}) {
    std::vector<int64_t> lengths(10);
    inParallel(10, 4, [&](int64_t first, int64_t end) { lengths.at(first) += end - first; }, threads);
    EXPECT_EQ(lengths, (std::vector<int64_t>{4, 0, 0, 0, 4, 0, 0, 0, 2, 0})) << threads;
  }
}

TEST(InParallel, ACallerThatWaitsTakesNoPiece) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> hasWaited = false;
  std::atomic<int> done = 0;
  const auto task = [&](int64_t, int64_t) {
    ASSERT_NE(std::this_thread::get_id(), caller);
    hasWaited.wait(false);
    ++done;
  };
  inParallel(5, 1, task, 2, [&] {
    hasWaited = true;
    hasWaited.notify_all();
  });
  EXPECT_EQ(done, 5);
}

TEST(InParallel, PassesOnWhatAnotherThreadThrows) {
  EXPECT_THROW(inParallel(2, 1, [](int64_t, int64_t) { throw std::range_error("piece"); }, 2, [] {}), std::range_error);
}

}  // namespace
}  // namespace onnxslim
