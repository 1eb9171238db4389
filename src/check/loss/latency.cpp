#include "check/loss/latency.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

double medianOf(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

class TimedModel {
 public:
  TimedModel(const Candidate& candidate, const InputSet& inputs, const SampleRunner::Settings& running)
      : runnable_(candidate.runnable(running.watch, running.memory)),
        session_(runnable_.open(RuntimeLevel::Timed)),
        inputs_(StandIn(running.original, true).fitted(session_, inputs)) {
    session_.time(inputs_);  // the first run allocates
  }

  double time() { return seconds_.emplace_back(session_.time(inputs_)); }
  double median() const { return medianOf(seconds_); }

 private:
  RunnableModel runnable_;
  IsolatedSession session_;
  InputSet inputs_;
  std::vector<double> seconds_;
};

}  // namespace

Latency measureLatency(const Candidate& before, const Candidate& after, const InputSet& inputs,
                       const SampleRunner::Settings& running, bool mayAbort) {
  constexpr size_t kFewestPairs = 3;
  constexpr size_t kMostPairs = 15;
  constexpr double kEnoughSeconds = 1;
  try {
    running.watch.beginStep("loading both models");
    TimedModel first(before, inputs, running);
    TimedModel second(after, inputs, running);
    running.watch.beginStep("running them in turn");
    std::vector<double> ratios;
    for (double spent = 0; ratios.size() < (spent < kEnoughSeconds ? kMostPairs : kFewestPairs);) {
      const double old = first.time();
      const double now = second.time();
      ratios.push_back(now / old);
      spent += old + now;
      if (std::max(old, now) < Latency::kLeastGap) spent = kEnoughSeconds;  // no count of pairs would show a gap
    }
    return {{}, describe(inputs), first.median(), second.median(), medianOf(ratios)};
  } catch (const RuntimeFailure& failure) {
    if (!mayAbort && dynamic_cast<const RunAborted*>(&failure) != nullptr) throw;
    return {.whyUntimed = std::string("ONNX Runtime fails at its default level: ") + failure.what()};
  }
}

}  // namespace onnxslim
