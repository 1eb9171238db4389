#pragma once

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "platform/signals.hpp"

namespace onnxslim {

/// Runs tasks on several threads. A writer holds back Ctrl-C while files change together, but only for its own
/// thread. So here no worker takes such signals, and the caller takes them once every writer is at a safe point.
class Workers {
 public:
  /// While one lives, signals get through only within `allowSignals`.
  class Writing {
   public:
    explicit Writing(Workers& workers) : workers_(workers), lock_(workers.writers_, std::defer_lock) { enter(); }

    void allowSignals() {
      lock_.unlock();
      enter();
    }

   private:
    void enter() {
      const std::scoped_lock queue(workers_.turnstile_);
      lock_.lock();
    }

    Workers& workers_;
    std::shared_lock<std::shared_mutex> lock_;
  };

  /// Calls `task`, which must not throw, with each index below `count`. 0 `threads` means one for each core.
  void run(size_t count, unsigned threads, const std::function<void(size_t index)>& task);

 private:
  void deliverSignals(const SignalPause& pause);

  /// Keeps writers from coming back in while a signal waits for the rest.
  std::mutex turnstile_;
  std::shared_mutex writers_;
};

}  // namespace onnxslim
