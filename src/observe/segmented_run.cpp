#include "observe/segmented_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "infer/inference.hpp"
#include "observe/segments.hpp"
#include "proto/export.hpp"
#include "tensor/recipes.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

/// One sample on its way through the segments.
struct Lane {
  std::unordered_map<const Value*, Tensor> live;
  std::string failure;

  bool reaches(const Segment& segment) const {
    return failure.empty() && std::ranges::all_of(segment.conditions, [&](const Segment::Condition& condition) {
             return (live.at(condition.flag).numbers().at(0) != 0) == condition.holds;
           });
  }
};

/// One for each sample.
using Lanes = std::vector<Lane>;

/// A trial loads its segment again, so that should be a small part of the model.
uint64_t segmentBytesFor(Model& model, bool hasTrials) {
  constexpr uint64_t kMost = uint64_t{64} << 20U;
  constexpr uint64_t kLeast = uint64_t{1} << 20U;
  uint64_t bytes = 0;
  for (const Value* constant : model.usedConstants()) bytes += constant->constant->byteSize();
  return hasTrials ? std::clamp(bytes / 32, kLeast, kMost) : kMost;
}

class SegmentedRun {
 public:
  SegmentedRun(Model& model, std::span<const InputSet> samples, const Observation& observation, Watch& watch)
      : model_(model),
        observation_(observation),
        wanted_(observation.values.begin(), observation.values.end()),
        watch_(watch),
        forks_(observation.trials.size()) {
    for (const InputSet& sample : samples) lanes_.push_back(laneOf(sample));
  }

  RunFailures run() && {
    const std::vector<Segment> segments =
        cutIntoSegments(model_, observation_.values, segmentBytesFor(model_, !forks_.empty()));
    for (const Segment& segment : segments) {
      step_ = fmt::format("part {} of {}", &segment - segments.data() + 1, segments.size());
      runEverything(segment);
      forget(segment.expired, lanes_);
      for (Lanes& fork : forks_) forget(segment.expired, fork);
      session_.reset();
      if (!observation_.onComplete) continue;
      for (const Value* value : segment.completed) observation_.onComplete(*value);
    }
    RunFailures failures{{}, std::vector<std::string>(forks_.size())};
    for (size_t sample = 0; sample < lanes_.size(); ++sample) {
      failures.ofSamples.push_back(lanes_[sample].failure);
      for (size_t trial = 0; trial < forks_.size() && lanes_[sample].failure.empty(); ++trial) {
        if (!forks_[trial].empty() && failures.ofTrials[trial].empty())
          failures.ofTrials[trial] = forks_[trial][sample].failure;
      }
    }
    return failures;
  }

 private:
  /// A segment in the session. `feeds` holds the name of each input, and the model's value that it stands for.
  struct Loaded {
    RunnableModel runnable;
    std::vector<std::pair<std::string, const Value*>> feeds;
    std::vector<std::string> outputs;
  };

  Lane laneOf(const InputSet& sample) const {
    Lane lane;
    for (size_t i = 0; i < model_.graph->inputs.size(); ++i) {
      const Port& port = model_.graph->inputPorts[i];
      if (const auto given = std::ranges::find(sample, port.name, &NamedTensor::name); given != sample.end()) {
        lane.live.emplace(model_.graph->inputs[i], inPrecisionOf(port.declared.type, given->tensor));
      } else if (port.fallback && port.fallback->count() == 1) {  // it may be the flag of an If
        lane.live.emplace(model_.graph->inputs[i], *port.fallback);
      }
    }
    return lane;
  }

  static void forget(const std::vector<const Value*>& values, Lanes& lanes) {
    for (Lane& lane : lanes) {
      for (const Value* value : values) lane.live.erase(value);
    }
  }

  void runEverything(const Segment& segment) {
    const std::unordered_set<const Node*> members(segment.nodes.begin(), segment.nodes.end());
    const auto isInSegment = [&](const Node* node) {
      while (node != nullptr && !members.contains(node)) node = node->graph->owner;
      return node != nullptr;
    };
    std::vector<size_t> changing;
    std::vector<size_t> following;
    for (size_t trial = 0; trial < forks_.size(); ++trial) {
      const bool changes = std::ranges::any_of(observation_.trials[trial].nodes, isInSegment);
      if (changes && forks_[trial].empty()) forks_[trial] = lanes_;
      if (!forks_[trial].empty()) (changes ? changing : following).push_back(trial);
    }
    loaded_.reset();
    runLanes(segment, std::nullopt, nullptr);
    for (const size_t trial : following) runLanes(segment, trial, nullptr);
    for (const size_t trial : changing) {
      loaded_.reset();
      runLanes(segment, trial, &observation_.trials[trial]);
    }
  }

  void runLanes(const Segment& segment, std::optional<size_t> trial, const Trial* change) {
    Lanes& lanes = trial ? forks_[*trial] : lanes_;
    for (size_t sample = 0; sample < lanes.size(); ++sample) {
      Lane& lane = lanes[sample];
      if (!lane.reaches(segment)) continue;
      watch_.beginStep(fmt::format("{}, sample {} of {}", step_, sample + 1, lanes.size()));
      Outputs outputs;
      try {
        if (!loaded_) load(segment, lane, change);
        outputs = session_->run(inputsOf(lane), loaded_->outputs);
      } catch (const RunAborted&) {
        throw;
      } catch (const RuntimeFailure& failure) {
        if (!loaded_ && change == nullptr) throw;
        lane.failure = failure.what();
      }
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Value* value = segment.results[i].to;
        if (wanted_.contains(value)) observation_.onSighting({*value, sample, trial, outputs[i]});
        const bool isReadLater = std::ranges::count(segment.expired, value) == 0;
        if (isReadLater && outputs[i].size() == 1) lane.live.insert_or_assign(value, spilled(outputs[i][0]));
        outputs[i].clear();
      }
    }
  }

  InputSet inputsOf(const Lane& lane) const {
    InputSet inputs;
    for (const auto& [name, value] : loaded_->feeds) {
      if (const auto found = lane.live.find(value); found != lane.live.end()) inputs.push_back({name, found->second});
    }
    return inputs;
  }

  /// The lane shows the types that inference could not.
  Port portFor(const Value& value, const Lane& lane) const {
    const Values& inputs = model_.graph->inputs;
    if (const auto input = std::ranges::find(inputs, &value); input != inputs.end())
      return model_.graph->inputPorts[input - inputs.begin()];
    const auto found = lane.live.find(&value);
    if (found == lane.live.end()) throw RuntimeFailure("it cannot be cut at a value that is no tensor");
    Port port{fmt::format("segment input {}", value.id), {Fact::Kind::Tensor, found->second.type()}};
    if (value.shape() == nullptr) return port;
    port.declared.axes.emplace();
    for (const Dim& dim : *value.shape()) port.declared.axes->push_back({dim.constant().value_or(-1)});
    return port;
  }

  void load(const Segment& segment, const Lane& lane, const Trial* trial) {
    Values outputs;
    for (const Segment::Result& result : segment.results) outputs.push_back(result.from);
    const ModelClone part = model_.clonePart(segment.nodes, outputs);
    Graph& graph = *part.model->graph;
    decltype(Loaded::feeds) feeds;
    for (const Value* input : graph.inputs) {
      const Value& original = model_.value(part.toOriginal.values[input->id]);
      feeds.emplace_back(graph.inputPorts.emplace_back(portFor(original, lane)).name, &original);
    }
    std::vector<std::string> names;
    for (const Value* output : outputs) {
      const Fact& fact = output->fact;
      graph.outputPorts.push_back({names.emplace_back(fmt::format("segment output {}", names.size())),
                                   fact.isTensor() ? DeclaredType{fact.kind, fact.type} : DeclaredType()});
    }
    if (trial != nullptr) {
      forgetFacts(*part.model);
      trial->change(*part.model, part.toClone);
      completeFacts(*part.model);
    }
    Loaded loaded{{exportModel(*part.model, false), watch_, observation_.memory}, std::move(feeds), std::move(names)};
    session_.reset();
    session_.emplace(loaded.runnable.open(observation_.level));
    loaded_.emplace(std::move(loaded));
  }

  Model& model_;
  const Observation& observation_;
  std::unordered_set<const Value*> wanted_;
  Watch& watch_;
  std::string step_;
  Lanes lanes_;
  /// Each trial's lanes. There are none until its first segment.
  std::vector<Lanes> forks_;
  std::optional<Loaded> loaded_;
  std::optional<IsolatedSession> session_;
};

}  // namespace

RunFailures runInSegments(Model& model, std::span<const InputSet> samples, const Observation& observation,
                          Watch& watch) {
  return SegmentedRun(model, samples, observation, watch).run();
}

Tensor inPrecisionOf(DataType type, const Tensor& tensor) {
  const auto isHalfOrSingle = [](DataType each) { return each == DataType::Float16 || each == DataType::Float; };
  return tensor.type() != type && isHalfOrSingle(tensor.type()) && isHalfOrSingle(type) ? converted(tensor, type)
                                                                                        : tensor;
}

}  // namespace onnxslim
