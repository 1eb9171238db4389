#include "runtime/isolated_session.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

namespace onnxslim {
namespace {

/// Each question starts with one of these.
enum class Question : uint8_t { Load, Run, Time };
/// Each answer starts with one of these. A message follows all but the first.
enum class Answer : uint8_t { Done, Refused, Broken };

Session openSession(const ModelLocation& model, RuntimeLevel level) {
  if (const auto* path = std::get_if<std::filesystem::path>(&model)) return Session::ofFile(*path, level);
  return Session::ofModel(*std::get<std::shared_ptr<const Bytes>>(model), level);
}

std::string inMebibytes(uint64_t bytes) { return std::to_string(bytes >> 20U) + " MiB"; }

void sendInputs(const Messages& child, Question question, const std::vector<NamedTensor>& inputs) {
  child.sendNumber(static_cast<uint64_t>(question));
  child.sendNumber(inputs.size());
  for (const NamedTensor& input : inputs) {
    child.sendText(input.name);
    child.sendTensor(input.tensor);
  }
}

/// The child's side: it loads and runs one model after another, until its parent is gone.
class SessionServer {
 public:
  explicit SessionServer(const Channel& channel) : parent_(channel) {}

  [[noreturn]] void serve() {
    while (true) {
      try {
        const auto question = static_cast<Question>(parent_.receiveNumber());
        if (question == Question::Load) answerLoad();
        if (question == Question::Run) answerRun();
        if (question == Question::Time) answerTime();
      } catch (const Disconnected&) {
        std::_Exit(0);
      } catch (const RuntimeFailure& failure) {
        fail(Answer::Refused, failure.what());
      } catch (const std::bad_alloc&) {
        fail(Answer::Refused, "there is not enough memory");
      } catch (const Error& failure) {
        fail(Answer::Broken, failure.what());
      }
    }
  }

 private:
  void fail(Answer answer, std::string_view message) const {
    parent_.sendNumber(static_cast<uint64_t>(answer));
    parent_.sendText(message);
  }

  void answerLoad() {
    session_.reset();
    const auto level = static_cast<RuntimeLevel>(parent_.receiveNumber());
    mostOutputBytes_ = parent_.receiveNumber();
    const bool isFile = parent_.receiveNumber() != 0;
    session_.emplace(openSession(isFile ? ModelLocation(std::filesystem::path(parent_.receiveText()))
                                        : ModelLocation(std::make_shared<const Bytes>(parent_.receiveBytes())),
                                 level));
    const std::map<std::string, DataType> inputs = session_->inputs();
    parent_.sendNumber(static_cast<uint64_t>(Answer::Done));
    parent_.sendNumber(inputs.size());
    for (const auto& [name, type] : inputs) {
      parent_.sendText(name);
      parent_.sendNumber(static_cast<uint64_t>(type));
    }
  }

  std::vector<NamedTensor> receiveInputs() const {
    std::vector<NamedTensor> inputs;
    for (uint64_t left = parent_.receiveNumber(); left > 0; --left)
      inputs.push_back({parent_.receiveText(), parent_.receiveTensor()});
    return inputs;
  }

  void answerTime() {
    const double seconds = session_->time(receiveInputs());
    parent_.sendNumber(static_cast<uint64_t>(Answer::Done));
    parent_.sendNumber(std::bit_cast<uint64_t>(seconds));
  }

  void answerRun() {
    std::vector<NamedTensor> inputs = receiveInputs();
    std::vector<std::string> names(parent_.receiveNumber());
    for (std::string& name : names) name = parent_.receiveText();
    std::vector<Feedback> feedback(parent_.receiveNumber());
    for (Feedback& link : feedback) link = {parent_.receiveText(), parent_.receiveText()};

    const std::vector<std::vector<Tensor>> outputs = session_->run(std::move(inputs), std::move(names), feedback);
    uint64_t bytes = 0;
    for (const std::vector<Tensor>& items : outputs) {
      for (const Tensor& item : items) bytes += item.byteSize();
    }
    if (bytes > mostOutputBytes_) throw RuntimeFailure("the outputs take more than " + inMebibytes(mostOutputBytes_));
    parent_.sendNumber(static_cast<uint64_t>(Answer::Done));
    for (const std::vector<Tensor>& items : outputs) {
      parent_.sendNumber(items.size());
      for (const Tensor& item : items) parent_.sendTensor(item);
    }
  }

  Messages parent_;
  std::optional<LoopingSession> session_;
  uint64_t mostOutputBytes_ = 0;
};

/// Runs before `main` and before the program's other initializers, so that any program that links this library can be
/// its own child.
[[gnu::constructor(101)]] void serveIfChild() {
  if (const std::optional<Channel> channel = channelToParent()) SessionServer(*channel).serve();
}

}  // namespace

IsolatedSession::IsolatedSession(ModelLocation model, RuntimeLevel level, const RunLimits& limits,
                                 std::function<void()> onWait, IdleProcesses* idle)
    : model_(std::move(model)), level_(level), limits_(limits), onWait_(std::move(onWait)), idle_(idle) {
  if (liesInProgram(reinterpret_cast<const void*>(&serveIfChild))) {
    start();
  } else {
    inputs_ = local_.emplace(openSession(model_, level_)).inputs();
  }
}

IsolatedSession::~IsolatedSession() {
  constexpr uint64_t kMostIdleBytes = uint64_t{96} << 20U;
  // A process keeps its model until it gets the next, so it must be small and hold no file open.
  if (idle_ == nullptr || !child_ || !std::holds_alternative<std::shared_ptr<const Bytes>>(model_)) return;
  const auto place = std::ranges::find(*idle_, nullptr, &std::unique_ptr<ChildProcess>::get);
  if (place != idle_->end() && child_->memoryBytes() <= kMostIdleBytes) *place = std::move(child_);
}

void IsolatedSession::start() {
  for (size_t i = 0; idle_ != nullptr && !child_ && i < idle_->size(); ++i) child_ = std::move(idle_->at(i));
  if (!child_) child_ = std::make_unique<ChildProcess>();
  const Step ask = [&](const Messages& child) {
    const auto* path = std::get_if<std::filesystem::path>(&model_);
    child.sendNumber(static_cast<uint64_t>(Question::Load));
    child.sendNumber(static_cast<uint64_t>(level_));
    child.sendNumber(limits_.outputBytes);
    child.sendNumber(path != nullptr ? 1 : 0);
    path != nullptr ? child.sendText(path->string()) : child.sendBytes(*std::get<std::shared_ptr<const Bytes>>(model_));
  };
  try {
    exchange(limits_.loadTime, ask, [&](const Messages& child) {
      for (uint64_t left = child.receiveNumber(); left > 0; --left) {
        const std::string name = child.receiveText();
        inputs_[name] = static_cast<DataType>(child.receiveNumber());
      }
    });
  } catch (...) {
    child_.reset();
    throw;
  }
}

std::vector<std::vector<Tensor>> IsolatedSession::run(const std::vector<NamedTensor>& inputs,
                                                      const std::vector<std::string>& outputs,
                                                      const std::vector<Feedback>& feedback) {
  if (local_) return local_->run(inputs, outputs, feedback);
  if (!child_) start();
  const Step ask = [&](const Messages& child) {
    sendInputs(child, Question::Run, inputs);
    child.sendNumber(outputs.size());
    for (const std::string& name : outputs) child.sendText(name);
    child.sendNumber(feedback.size());
    for (const Feedback& link : feedback) {
      child.sendText(link.output);
      child.sendText(link.input);
    }
  };
  std::vector<std::vector<Tensor>> results(outputs.size());
  const Seconds time = exchange(limits_.runTime, ask, [&](const Messages& child) {
    for (std::vector<Tensor>& items : results) {
      for (uint64_t left = child.receiveNumber(); left > 0; --left) items.push_back(child.receiveTensor());
    }
  });
  limits_.runTime = std::max(limits_.runTime, 50 * time);
  return results;
}

double IsolatedSession::time(const std::vector<NamedTensor>& inputs) {
  if (local_) return local_->time(inputs);
  if (!child_) start();
  double seconds = 0;
  exchange(
      limits_.runTime, [&](const Messages& child) { sendInputs(child, Question::Time, inputs); },
      [&](const Messages& child) { seconds = std::bit_cast<double>(child.receiveNumber()); });
  return seconds;
}

IsolatedSession::Seconds IsolatedSession::exchange(Seconds limit, const Step& ask, const Step& readAnswer) {
  using Clock = std::chrono::steady_clock;
  std::unique_ptr<ChildProcess> child = std::move(child_);  // any exception on the way ends it
  Seconds spent{};
  Clock::time_point lastLook = Clock::now();
  const Messages messages(child->channel(), [&] {
    const Seconds gap = Clock::now() - lastLook;
    if (gap < std::chrono::milliseconds(20)) return;
    lastLook = Clock::now();
    spent += std::min(gap, Seconds(1));  // in a longer gap, both processes were suspended
    onWait_();
    if (spent > limit) throw RunTooLong("it did not finish in " + std::to_string(std::lround(limit.count())) + " s");
    if (child->memoryBytes() > limits_.memoryBytes)
      throw RunTooLarge("it took more than " + inMebibytes(limits_.memoryBytes) + " of memory");
  });
  Answer answer{};
  std::string message;
  try {
    ask(messages);
    answer = static_cast<Answer>(messages.receiveNumber());
    if (answer == Answer::Done) {
      readAnswer(messages);
    } else {
      message = messages.receiveText();
    }
  } catch (const Disconnected&) {
    throw RunAborted("its process crashed (" + child->finish() + ")");
  }
  if (answer == Answer::Broken) throw Error(message);
  child_ = std::move(child);
  if (answer == Answer::Refused) throw RuntimeFailure(message);
  return spent;
}

}  // namespace onnxslim
