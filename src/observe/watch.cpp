#include "observe/watch.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace onnxslim {

Watch::Watch(const std::filesystem::path& subject, std::optional<double> timeoutSeconds, StatusHandler onStatus)
    : subject_(quote(subject.string())), timeoutSeconds_(timeoutSeconds), onStatus_(std::move(onStatus)) {}

void Watch::beginTask(std::string task) {
  task_ = std::move(task);
  beginStep({});
}

void Watch::beginStep(std::string step) {
  step_ = std::move(step);
  tick();
}

void Watch::tick() {
  const Clock::time_point now = Clock::now();
  if (timeoutSeconds_ && std::chrono::duration<double>(now - start_).count() > *timeoutSeconds_) {
    throw CheckTimeout(fmt::format("the {} s of --check-timeout ran out while {}", *timeoutSeconds_, activity()));
  }
  if (!onStatus_ || now < nextStatus_) return;
  nextStatus_ = now + std::chrono::milliseconds(100);
  onStatus_(subject_ + ": " + activity());
}

std::string Watch::activity() const { return step_.empty() ? task_ : task_ + " (" + step_ + ")"; }

}  // namespace onnxslim
