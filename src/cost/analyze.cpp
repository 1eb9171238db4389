#include "cost/analyze.hpp"

#include <algorithm>

#include "cost/chains.hpp"
#include "cost/columns.hpp"

namespace onnxslim::cost {
namespace {

/// In the order of `kColumns`.
struct Sums {
  enum : uint8_t { kWeights = kComputeColumns, kInputs, kOutputs };

  std::array<Tally, kColumns.size()> tallies;
  uint64_t nodes = 0;

  void add(const Sums& other) {
    for (size_t i = 0; i < tallies.size(); ++i) tallies[i] += other.tallies[i];
    nodes += other.nodes;
  }

  Cost cost() const {
    Cost cost;
    for (size_t i = 0; i < tallies.size(); ++i) cost.*kColumns[i].count = tallies[i].count();
    return cost;
  }
};

/// For one run of the step.
Sums sumsOf(const Step& step, const Schedule& schedule) {
  const Dim unknown = Dim::unknown();
  const Work work = step.work.value_or(Work{unknown, unknown, unknown, unknown, unknown, unknown});
  Sums sums{{Tally(work.mac), Tally(work.alu), Tally(work.expLog), Tally(work.div), Tally(work.trig), Tally(work.sqrt)},
            1};
  for (const Read& read : step.reads) {
    const bool isWeight = schedule.buffers[read.buffer].kind == Buffer::Kind::Weight;
    sums.tallies[isWeight ? Sums::kWeights : Sums::kInputs] += Tally(read.bytes);
  }
  for (const size_t buffer : step.writes) sums.tallies[Sums::kOutputs] += Tally(schedule.buffers[buffer].bytes);
  return sums;
}

std::string describe(const Value* value, Sizes& sizes) {
  if (value == nullptr || value->type() == DataType::Undefined) return {};
  const auto& shape = sizes.shapeOf(*value);
  std::string dims;
  for (const Dim& dim : shape.value_or(Shape()))
    dims += (dims.empty() ? "" : ", ") + (dim.isKnown() ? Tally(dim).text() : "?");
  return std::string(nameOf(value->type())) + (shape ? "[" + dims + "]" : "");
}

/// Returns the traffic of all steps.
Tally countSteps(const Schedule& schedule, Sizes& sizes, CostReport& report) {
  std::map<std::string, Sums> operators;
  for (const Step& step : schedule.steps) {
    const Node& node = *step.node;
    const std::string name = node.name.empty() && node.output() != nullptr ? node.output()->name : node.name;
    NodeCost& row = report.nodes.emplace_back(
        NodeCost{name, operatorName(node), step.scope, describe(node.output(), sizes), step.runs.count()});
    Sums sums = sumsOf(step, schedule);
    if (!step.work || std::ranges::any_of(sums.tallies, &Tally::isPartial)) {
      row.gap = step.work ? "shape not known" : "no cost model";
      ++(step.work ? report.unshaped : report.unmodelled)[row.op];
    }
    for (Tally& tally : sums.tallies) tally = tally * step.runs;
    row.cost = sums.cost();
    operators[row.op].add(sums);
  }
  Sums total;
  for (const auto& [op, sums] : operators) {
    report.operators.push_back({op, sums.nodes, sums.cost()});
    total.add(sums);
  }
  report.total = total.cost();
  return total.tallies[Sums::kWeights] + total.tallies[Sums::kInputs] + total.tallies[Sums::kOutputs];
}

/// Returns the traffic that no step accounts for: what is loaded and never read, and outputs that are plain copies.
Tally countInterface(const Schedule& schedule, CostReport& report) {
  std::vector<bool> isRead(schedule.buffers.size());
  std::vector<bool> isWritten(schedule.buffers.size());
  for (const Step& step : schedule.steps) {
    for (const Read& read : step.reads) isRead[read.buffer] = true;
    for (const size_t buffer : step.writes) isWritten[buffer] = true;
  }
  Tally weights;
  Tally inputs;
  Tally outputs;
  Tally rest;
  for (size_t i = 0; i < schedule.buffers.size(); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    if (buffer.kind == Buffer::Kind::Activation) continue;
    (buffer.kind == Buffer::Kind::Weight ? weights : inputs) += Tally(buffer.bytes);
    if (!isRead[i]) rest += Tally(buffer.bytes);
  }
  for (const size_t output : schedule.outputs) {
    outputs += Tally(schedule.buffers[output].bytes);
    if (!isWritten[output]) rest += Tally(schedule.buffers[output].bytes);
    isWritten[output] = false;
  }
  report.modelWeightBytes = weights.count();
  report.modelInputBytes = inputs.count();
  report.modelOutputBytes = outputs.count();
  return rest;
}

/// If the figures are formulas, the step that needs the most memory may depend on the sizes.
Count largestOf(const std::vector<Tally>& amounts) {
  constexpr size_t kMostRivals = 12;
  std::vector<std::pair<double, const Tally*>> ranked;
  for (const Tally& amount : amounts) ranked.emplace_back(amount.typical(), &amount);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  bool partial = std::ranges::any_of(amounts, &Tally::isPartial);
  std::vector<const Tally*> rivals;
  for (const auto& entry : ranked) {
    if (std::ranges::any_of(rivals, [&](const Tally* rival) { return rival->covers(*entry.second); })) continue;
    partial |= rivals.size() == kMostRivals;
    if (rivals.size() == kMostRivals) break;
    rivals.push_back(entry.second);
  }
  Count largest = rivals.front()->count();
  if (rivals.size() > 1) {
    largest = {};
    for (const Tally* rival : rivals) largest.formula += (rival == rivals.front() ? "max(" : ", ") + rival->text();
    largest.formula += ")";
  }
  largest.partial |= partial;
  return largest;
}

void countLiveBytes(const Schedule& schedule, CostReport& report) {
  std::vector<Tally> live(schedule.steps.size() + 2);
  for (const Buffer& buffer : schedule.buffers) {
    if (buffer.kind == Buffer::Kind::Weight) continue;
    live[buffer.first] += Tally(buffer.bytes);
    live[buffer.last + 1] -= Tally(buffer.bytes);
  }
  live.pop_back();
  for (size_t i = 1; i < live.size(); ++i) live[i] += live[i - 1];
  for (size_t i = 0; i < report.nodes.size(); ++i) report.nodes[i].liveBytes = live[i].count();
  report.peakActivationBytes = largestOf(live);
}

void countLocalTraffic(const Schedule& schedule, Sizes& sizes, const CostOptions& options, CostReport& report) {
  constexpr unsigned kFirstPower = 10;
  constexpr unsigned kLastPower = 40;
  constexpr size_t kFewestPoints = 4;
  std::vector<uint64_t> capacities;
  for (unsigned power = kFirstPower; power <= kLastPower; ++power) capacities.push_back(uint64_t{1} << power);
  capacities.push_back(options.localMemory.value_or(0));
  const std::vector<ChainPlan> plans = planChains(schedule, windowsOf(schedule, sizes), capacities);
  std::vector<TrafficPoint>& curve = report.trafficCurve;
  for (size_t i = 0; i < plans.size(); ++i) {
    curve.push_back({capacities[i], report.trafficBytes.value - static_cast<uint64_t>(plans[i].saved)});
  }
  if (options.localMemory) {
    report.localTraffic = curve.back();
    for (size_t i = 0; i < report.nodes.size(); ++i) report.nodes[i].chain = plans.back().chains[i];
  }
  curve.pop_back();
  while (curve.size() > kFewestPoints && curve.back().bytes == curve[curve.size() - 2].bytes) curve.pop_back();
}

}  // namespace
}  // namespace onnxslim::cost

namespace onnxslim {

CostReport analyze(Model& model, const CostOptions& options) {
  constexpr double kMostExactBytes = 0x1p53;
  cost::Sizes sizes(model, options);
  const cost::Schedule schedule = cost::scheduleOf(model, sizes);
  CostReport report;
  report.notes = schedule.notes;
  const cost::Tally traffic = cost::countSteps(schedule, sizes, report) + cost::countInterface(schedule, report);
  report.trafficBytes = traffic.count();
  cost::countLiveBytes(schedule, report);
  if (traffic.isNumber() && traffic.number() < kMostExactBytes) {
    cost::countLocalTraffic(schedule, sizes, options, report);
  } else if (options.localMemory) {
    report.notes.emplace_back(traffic.isNumber() ? "The tensors are too large to plan local memory for."
                                                 : "Traffic with local memory needs a size for every dim.");
  }
  sizes.describeIn(report);
  if (traffic.isNumber() && report.total.mac.isNumber()) report.freeDims.clear();  // seen only in uncounted branches
  return report;
}

}  // namespace onnxslim
