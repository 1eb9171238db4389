#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <variant>

#include "runtime/looping_session.hpp"
#include "runtime/messages.hpp"

namespace onnxslim {

/// A model's file, or its encoding.
using ModelLocation = std::variant<std::filesystem::path, std::shared_ptr<const Bytes>>;

/// The process that ran a model has crashed, or has passed a limit. The next run loads the model again.
class RunAborted : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

class RunTooLong : public RunAborted {
 public:
  using RunAborted::RunAborted;
};

class RunTooLarge : public RunAborted {
 public:
  using RunAborted::RunAborted;
};

struct RunLimits {
  uint64_t memoryBytes = UINT64_MAX;
  /// For all outputs of one run, which this process has to hold.
  uint64_t outputBytes = UINT64_MAX;
  /// For one run. A run may also take 50 times as long as any before it.
  std::chrono::duration<double> runTime = std::chrono::hours(24);
  std::chrono::duration<double> loadTime = std::chrono::hours(24);
};

/// Starting a process takes far longer than loading a small model.
using IdleProcesses = std::array<std::unique_ptr<ChildProcess>, 2>;

/// A Session in a child process, so that no fault of the runtime harms this one. It must stay on one thread.
/// If this code is part of a shared library, a child would not have it, and the model runs in this process.
class IsolatedSession {
 public:
  /// `onWait` is called many times a second while the child works, and may throw. The model must outlive this.
  /// Throws RuntimeFailure if the model cannot be loaded. With `idle`, which must outlive this, it takes a process
  /// from there if it can, and leaves its own there in the end.
  IsolatedSession(ModelLocation model, RuntimeLevel level, const RunLimits& limits, std::function<void()> onWait,
                  IdleProcesses* idle = nullptr);
  IsolatedSession(IsolatedSession&&) = default;
  IsolatedSession& operator=(IsolatedSession&&) = default;
  ~IsolatedSession();

  /// The inputs that have no default. The type of one that is no tensor is undefined.
  const std::map<std::string, DataType>& inputs() const { return inputs_; }

  /// As `LoopingSession::run`.
  std::vector<std::vector<Tensor>> run(const std::vector<NamedTensor>& inputs, const std::vector<std::string>& outputs,
                                       const std::vector<Feedback>& feedback = {});
  /// As `Session::time`.
  double time(const std::vector<NamedTensor>& inputs);

 private:
  using Seconds = std::chrono::duration<double>;
  using Step = std::function<void(const Messages&)>;

  void start();
  /// Sends a request and reads its answer. Gives the time that this took.
  Seconds exchange(Seconds limit, const Step& ask, const Step& readAnswer);

  ModelLocation model_;
  RuntimeLevel level_;
  RunLimits limits_;
  std::function<void()> onWait_;
  IdleProcesses* idle_;
  std::map<std::string, DataType> inputs_;
  std::unique_ptr<ChildProcess> child_;
  std::optional<LoopingSession> local_;
};

}  // namespace onnxslim
