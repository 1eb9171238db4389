#include "cost/chains.hpp"

#include <algorithm>
#include <cmath>

namespace onnxslim::cost {
namespace {

/// Keeps the search linear in the model. A chain from the first step has no limit, so the whole model can be one.
constexpr size_t kLongestChain = 128;
constexpr size_t kNever = SIZE_MAX;

/// A run of steps that grows at its end. A buffer that one of them wrote or read whole is held for the later ones.
class Chain {
 public:
  Chain(const Schedule& schedule, const std::vector<std::vector<Window>>& windows)
      : schedule_(schedule), windows_(windows), states_(schedule.buffers.size()) {}

  void restart(size_t first) {
    first_ = first;
    live_.clear();
    saved_ = tiled_ = peak_ = 0;
  }

  void extend() {
    const size_t index = first_ + live_.size();
    const Step& step = schedule_.steps[index];
    live_.push_back(0);
    const double lag = lagOf(index);
    const bool follows = std::ranges::any_of(step.reads, [&](const Read& read) { return isHeld(read); });
    for (size_t i = 0; i < step.reads.size(); ++i) {
      const Read& read = step.reads[i];
      if (isHeld(read)) {
        hold(read, windows_[index][i], lag, step.runs.number());
        continue;
      }
      if (follows) tiled_ += windows_[index][i].needed;  // or it would be fetched again for every tile
      if (read.bytes == schedule_.buffers[read.buffer].bytes) states_[read.buffer] = {first_, live_.size() - 1, lag};
    }
    for (const size_t buffer : step.writes) states_[buffer] = {first_, live_.size() - 1, lag, true};
  }

  double saved() const { return saved_; }
  /// The steps run either all at once in tiles, or one after another on whole tensors.
  double need() const { return std::round(std::min(tiled_, peak_)); }

 private:
  struct State {
    /// The first step of the chain that holds it.
    size_t chain = kNever;
    /// The first entry of `live_` to which its bytes have not been added yet.
    size_t countedTo = 0;
    /// How far its tiles trail the chain's start, as a share of a tensor.
    double lag = 0;
    bool isWritten = false;
    /// Its part of `tiled_`.
    double room = 0;
  };

  bool isHeld(const Read& read) const { return states_[read.buffer].chain == first_; }
  double bytesOf(const Read& read) const { return static_cast<double>(schedule_.buffers[read.buffer].bytes.offset()); }

  double lagOf(size_t index) const {
    double lag = 0;
    for (size_t i = 0; i < windows_[index].size(); ++i) {
      const Read& read = schedule_.steps[index].reads[i];
      const Window& window = windows_[index][i];
      if (!isHeld(read) || bytesOf(read) == 0) continue;
      // An operand that no step of the chain writes, such as a shared constant, causes no delay.
      const State& state = states_[read.buffer];
      if (state.isWritten) lag = std::max(lag, state.lag + (window.needed - window.tile) / bytesOf(read));
    }
    return lag;
  }

  void hold(const Read& read, const Window& window, double lag, double runs) {
    State& state = states_[read.buffer];
    const Buffer& buffer = schedule_.buffers[read.buffer];
    const double bytes = bytesOf(read);
    saved_ += static_cast<double>(read.bytes.offset()) * runs;
    if (state.isWritten && !buffer.leaves && buffer.last == first_ + live_.size() - 1) saved_ += bytes * runs;

    // A tensor that bypasses some steps is held until the tiles that pass through those steps arrive.
    const double waiting = window.tile + (lag - state.lag) * bytes;
    const double room = std::max(state.room, std::min(bytes, std::max(window.needed, waiting)));
    tiled_ += room - state.room;
    state.room = room;
    for (; state.countedTo < live_.size(); ++state.countedTo) peak_ = std::max(peak_, live_[state.countedTo] += bytes);
  }

  const Schedule& schedule_;
  const std::vector<std::vector<Window>>& windows_;
  std::vector<State> states_;
  size_t first_ = 0;
  /// The bytes of whole held tensors at each step.
  std::vector<double> live_;
  double saved_ = 0;
  double tiled_ = 0;
  double peak_ = 0;
};

/// The best way to run the steps before some point: what it saves, and where its last chain starts.
struct Best {
  double saved = -1;
  size_t start = 0;
};

}  // namespace

std::vector<ChainPlan> planChains(const Schedule& schedule, const std::vector<std::vector<Window>>& windows,
                                  const std::vector<uint64_t>& capacities) {
  const std::vector<Step>& steps = schedule.steps;
  const size_t width = capacities.size();
  std::vector<Best> best((steps.size() + 1) * width);
  std::fill_n(best.begin(), width, Best{0, 0});
  Chain chain(schedule, windows);
  for (size_t first = 0; first < steps.size(); ++first) {
    chain.restart(first);
    const size_t limit = first == 0 ? steps.size() : std::min(steps.size(), first + kLongestChain);
    for (size_t last = first; last < limit && steps[last].region == steps[first].region; ++last) {
      const double savedBefore = chain.saved();
      chain.extend();
      if (last > first && chain.saved() == savedBefore) continue;  // no chain ends in a step that saves nothing
      const double need = chain.need();
      for (size_t i = 0; i < width; ++i) {
        const double saved = best[first * width + i].saved + chain.saved();
        Best& rival = best[(last + 1) * width + i];
        if (need <= static_cast<double>(capacities[i]) && saved >= rival.saved) rival = {saved, first};
      }
    }
  }
  std::vector<ChainPlan> plans;
  for (size_t i = 0; i < width; ++i) {
    ChainPlan& plan =
        plans.emplace_back(ChainPlan{best[steps.size() * width + i].saved, std::vector<uint64_t>(steps.size())});
    uint64_t count = 0;
    for (size_t end = steps.size(); end > 0; end = best[end * width + i].start) {
      const size_t start = best[end * width + i].start;
      if (end - start > 1) std::ranges::fill(std::span(plan.chains).subspan(start, end - start), ++count);
    }
    for (uint64_t& number : plan.chains) number = number == 0 ? 0 : count + 1 - number;
  }
  return plans;
}

}  // namespace onnxslim::cost
