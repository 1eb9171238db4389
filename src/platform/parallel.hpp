#pragma once

#include <cstdint>
#include <functional>

namespace onnxslim {

/// Cuts the range from 0 to `count` into pieces of `step`, and calls `task` on each. Passes on what a task throws.
/// 0 `threads` means one for each core, up to 8. The caller's thread is one of them, unless there is an `onWait`: then
/// it only waits, and calls that many times a second.
void inParallel(int64_t count, int64_t step, const std::function<void(int64_t first, int64_t end)>& task,
                int64_t threads = 0, const std::function<void()>& onWait = {});

}  // namespace onnxslim
