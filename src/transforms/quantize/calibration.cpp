#include "transforms/quantize/calibration.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "observe/segmented_run.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"
#include "transforms/quantize/algebra/compensation.hpp"

namespace onnxslim::quantize {
namespace {

bool liesOnlyInBranches(const Graph& graph) {
  return graph.owner == nullptr || (graph.owner->op == Op::If && liesOnlyInBranches(*graph.parent()));
}

/// The computed values whose last axis is multiplied by a weight of two dims, each once.
Values multiplicandsOf(const Weight& weight) {
  Values values;
  for (const Reader& reader : weight.readers) {
    Value* data = reader.node->input(0);
    if (reader.kind != Reader::Kind::Product || weight.constant->constant->rank() != 2 || data->constant) continue;
    if (reader.node->intAttribute("transA", 0) == 0 && liesOnlyInBranches(*data->graph)) values.push_back(data);
  }
  std::ranges::sort(values, {}, &Value::id);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

/// A few thousand of one value's rows, drawn evenly from all samples. They lie in a scratch file.
class RowSample {
 public:
  explicit RowSample(int64_t depth) : depth_(depth), room_(std::clamp<int64_t>(kMostNumbers / depth, 64, kMostRows)) {}

  /// `positions` says which rows count, or is empty if all do.
  void add(const Tensor& tensor, const std::vector<bool>& positions, int64_t samplesLeft) {
    Ints offered(tensor.count() / depth_);
    std::iota(offered.begin(), offered.end(), 0);
    if (!positions.empty()) std::erase_if(offered, [&](int64_t row) { return !positions[row]; });
    const int64_t taken = std::min<int64_t>(std::ssize(offered), ceilDivide(room_, samplesLeft));
    const uint64_t rowBytes = depth_ * bytesOf(tensor.type());
    Spill spill(taken * rowBytes);
    Bytes bytes(rowBytes);
    for (int64_t row = 0; row < taken; ++row) {
      tensor.source()->read(offered[row * std::ssize(offered) / taken] * rowBytes, bytes);
      spill.write(row * rowBytes, bytes);
    }
    room_ -= taken;
    if (taken > 0) parts_.emplace_back(tensor.type(), Ints{taken, depth_}, std::move(spill).finish());
  }

  const std::vector<Tensor>& parts() const { return parts_; }

 private:
  static constexpr int64_t kMostRows = 4096;
  static constexpr int64_t kMostNumbers = int64_t{1} << 25U;

  int64_t depth_;
  int64_t room_;
  std::vector<Tensor> parts_;
};

class Calibrator {
 public:
  Calibrator(const std::vector<std::pair<const Weight*, Choice*>>& choices, Watch& watch) : watch_(watch) {
    for (const auto& [weight, choice] : choices) {
      Values inputs = multiplicandsOf(*weight);
      if (inputs.empty()) continue;
      for (Value* input : inputs) {
        if (rows_.try_emplace(input, weight->depth()).second) observed_.push_back(input);
      }
      auto group = std::ranges::find(waiting_, inputs, &Group::inputs);
      if (group == waiting_.end()) group = waiting_.insert(group, {std::move(inputs)});
      group->members.emplace_back(weight, choice);
    }
  }

  size_t run(Model& model, SamplePool& pool) {
    if (observed_.empty()) return 0;
    const std::vector<InputSet> samples = pool.forCalibration(SamplePool::kMostCalibrating);
    const auto onSighting = [&](const Sighting& seen) {
      const Tensor& tensor = seen.tensors.at(0);
      rows_.at(&seen.value)
          .add(tensor, pool.padding().positionsIn(tensor.dims(), samples[seen.sample]),
               static_cast<int64_t>(samples.size() - seen.sample));
    };
    const auto onComplete = [&](const Value& value) { roundWhatWaitedFor(value); };
    const RunFailures failures = runInSegments(
        model, samples, {observed_, onSighting, onComplete, {}, RuntimeLevel::Unoptimized, pool.memory()}, watch_);
    if (std::ranges::none_of(failures.ofSamples, &std::string::empty)) throw RuntimeFailure(failures.ofSamples.front());
    return reached_;
  }

 private:
  /// Weights that share their inputs, and so their moments.
  struct Group {
    Values inputs;
    std::vector<std::pair<const Weight*, Choice*>> members;
  };

  void roundWhatWaitedFor(const Value& value) {
    complete_.insert(&value);
    const auto isReady = [&](const Group& group) {
      return std::ranges::all_of(group.inputs, [&](const Value* input) { return complete_.contains(input); });
    };
    for (const Group& group : waiting_) {
      if (isReady(group)) round(group);
    }
    std::erase_if(waiting_, isReady);
    std::unordered_set<const Value*> needed;
    for (const Group& group : waiting_) needed.insert(group.inputs.begin(), group.inputs.end());
    std::erase_if(rows_, [&](const auto& entry) { return !needed.contains(entry.first); });
  }

  void round(const Group& group) {
    std::vector<Tensor> inputs;
    for (const Value* input : group.inputs) std::ranges::copy(rows_.at(input).parts(), std::back_inserter(inputs));
    if (inputs.empty()) return;
    const auto tick = [&] { watch_.tick(); };
    watch_.beginStep("rounding " + quote(group.members.front().first->constant->name));
    const std::shared_ptr<const Moments> moments = momentsOf(inputs, tick);
    if (moments == nullptr) return;
    for (const auto& [weight, choice] : group.members)
      choice->rounded = roundWithCompensation(*weight, choice->form, *moments, tick);
    reached_ += group.members.size();
  }

  Watch& watch_;
  Values observed_;
  std::unordered_map<const Value*, RowSample> rows_;
  std::unordered_set<const Value*> complete_;
  std::vector<Group> waiting_;
  size_t reached_ = 0;
};

}  // namespace

size_t calibrate(Model& model, const std::vector<std::pair<const Weight*, Choice*>>& choices, SamplePool& samples,
                 Watch& watch) {
  watch.beginTask("calibrating");
  return failingOnAbort([&] { return Calibrator(choices, watch).run(model, samples); });
}

}  // namespace onnxslim::quantize
