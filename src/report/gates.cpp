#include "onnxslim/gates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "proto/operator_names.hpp"
#include "proto/schema.hpp"
#include "report/baseline.hpp"
#include "report/changes.hpp"
#include "report/counterparts.hpp"
#include "report/port_rows.hpp"
#include "support/nearest_names.hpp"
#include "support/op_names.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"

namespace onnxslim {
namespace {

using Ports = std::vector<PortSummary>;

/// A message lists at most this many items, so that it fits on one line.
constexpr size_t kMostListed = 5;

std::string plainNumber(uint64_t number) { return std::to_string(number); }

/// Adds the exact number of bytes, because a rounded size could look the same as its limit.
std::string exactBytes(uint64_t bytes) {
  return bytes < 1000 ? formatBytes(bytes) : fmt::format("{} ({} bytes)", formatBytes(bytes), bytes);
}

/// A figure of a model, and how to spell it.
struct Figure {
  const char* title;
  uint64_t value;
  std::string (*spell)(uint64_t);
};

std::string grownOperators(const ModelSummary& base, const ModelSummary& model) {
  std::multimap<uint64_t, std::string, std::greater<>> grown;
  for (const auto& [op, counts] : operatorCounts(base, model)) {
    if (counts.second > counts.first) grown.emplace(counts.second - counts.first, op);
  }
  std::vector<std::string> items;
  for (const auto& [growth, op] : grown) items.push_back(fmt::format("{} +{}", op, growth));
  return items.empty() ? "" : ": " + listOf(items, kMostListed);
}

/// Removes the dim names that exporters generate, since they may differ between two exports of one interface.
Ports comparable(Ports ports) {
  for (PortSummary& port : ports) {
    port.name = asReported(port.name);
    if (!port.shape) continue;
    for (PortSummary::Axis& axis : *port.shape) {
      auto* name = std::get_if<std::string>(&axis);
      if (name != nullptr) *name = isPlaceholder(*name) || name->starts_with("unk__") ? "" : asReported(*name);
    }
  }
  return ports;
}

void comparePorts(const std::string& side, const Ports& old, const Ports& now, std::vector<std::string>& changes) {
  const size_t known = changes.size();
  for (const PortSummary& port : old) {
    const auto match = std::ranges::find(now, port.name, &PortSummary::name);
    if (match == now.end()) {
      changes.push_back(fmt::format("the {} {} is gone", side, quote(port.name)));
    } else if (*match != port) {
      changes.push_back(fmt::format("the {} {} changed from {} to {}", side, quote(port.name),
                                    printable(describePort(port)), printable(describePort(*match))));
    }
  }
  for (const PortSummary& port : now) {
    if (std::ranges::count(old, port.name, &PortSummary::name) == 0)
      changes.push_back(fmt::format("the {} {} is new", side, quote(port.name)));
  }
  if (changes.size() == known && old != now) changes.push_back(fmt::format("the order of the {}s changed", side));
}

std::string whyUncounted(const CostReport& cost) {
  std::vector<std::string> operators;
  for (const OperatorCost& each : cost.operators) {
    if (each.cost.mac.partial) operators.push_back(each.op);
  }
  return "the MACs of " + listOf(operators, kMostListed) +
         " cannot be counted, and --analyze says why; give the missing shapes with --input-shapes, gate a part that "
         "--inputs or --outputs cuts out, or use --max-nodes or --max-size in its place";
}

/// Judges one model.
class Judge {
 public:
  Judge(const Gates& gates, const std::vector<std::string>& unknownOps, const ModelSummary& model, Outcome& outcome)
      : gates_(gates), unknownOps_(unknownOps), model_(model), outcome_(outcome) {}

  void applyLimits() {
    if (gates_.maxBytes) limit("max-size", size(), *gates_.maxBytes);
    if (gates_.maxNodes) limit("max-nodes", nodes(), *gates_.maxNodes);
    if (gates_.maxMacs) limitMacs();
    if (!gates_.forbiddenOps.empty()) forbidOps();
  }

  void run(const ModelSummary* counterpart) {
    applyLimits();
    if (!gates_.baseline.empty()) compareWithBaseline(counterpart);
  }

  void requireFit(uint64_t bytes) {
    limit("fit-size", {model_.bytes > bytes ? "the smallest size" : "the size", model_.bytes, exactBytes}, bytes);
  }

 private:
  Figure size() const { return {"the size", model_.bytes, exactBytes}; }
  Figure nodes() const { return {"the node count", model_.nodes, plainNumber}; }

  void enter(const char* gate, bool passed, std::string message) {
    outcome_.gates.push_back({gate, model_.name, passed, std::move(message)});
  }

  void limit(const char* gate, const Figure& figure, uint64_t most) {
    const bool passed = figure.value <= most;
    const std::string standing = passed ? "within" : figure.spell(figure.value - most) + " over";
    enter(gate, passed,
          fmt::format("{} is {}, {} the limit of {}", figure.title, figure.spell(figure.value), standing,
                      figure.spell(most)));
  }

  void limitMacs() {
    if (!model_.cost) return enter("max-macs", false, "its MACs were not counted");
    const Count& macs = model_.cost->total.mac;
    if (!macs.isNumber()) {
      return enter("max-macs", false,
                   "the MAC count depends on dims that have no size; give --dim NAME=SIZE for " +
                       listOf(model_.cost->freeDims, kMostListed));
    }
    if (macs.partial && macs.value <= *gates_.maxMacs) return enter("max-macs", false, whyUncounted(*model_.cost));
    limit("max-macs", {macs.partial ? "the known part of the MAC count" : "the MAC count", macs.value, plainNumber},
          *gates_.maxMacs);
  }

  void forbidOps() {
    const auto isForbidden = [&](const std::string& op) {
      return std::ranges::count(gates_.forbiddenOps, comparableOpName(op), comparableOpName) > 0;
    };
    std::vector<std::string> found;
    for (const auto* counts : {&model_.ops, &model_.opsWithDomains}) {
      for (const auto& [op, count] : *counts) {
        if (isForbidden(op)) found.push_back(countOf(count, op + " node"));
      }
    }
    std::vector<std::string> faults = unknownOps_;
    if (!found.empty()) faults.insert(faults.begin(), "it has " + listOf(found, kMostListed));
    enter("forbid-op", faults.empty(),
          faults.empty() ? "it has no forbidden operator" : listOf(faults, SIZE_MAX, "; "));
  }

  void compareWithBaseline(const ModelSummary* base) {
    if (base == nullptr) return enter("baseline", false, "the baseline has no single model of this path or name");
    limitGrowth(size(), base->bytes, "");
    limitGrowth(nodes(), base->nodes, grownOperators(*base, model_));
    std::vector<std::string> changes;
    comparePorts("input", comparable(base->inputs), comparable(model_.inputs), changes);
    comparePorts("output", comparable(base->outputs), comparable(model_.outputs), changes);
    enter("baseline", changes.empty(),
          changes.empty() ? "the inputs and outputs are the same" : listOf(changes, kMostListed, "; "));
  }

  void limitGrowth(const Figure& figure, uint64_t base, const std::string& detail) {
    if (figure.value <= base) {
      return enter("baseline", true,
                   figure.value == base ? fmt::format("{} is still {}", figure.title, figure.spell(base))
                                        : fmt::format("{} fell from {} to {}", figure.title, figure.spell(base),
                                                      figure.spell(figure.value)));
    }
    constexpr double kRounding = 1 + 1e-12;  // growth of exactly the limit passes
    const uint64_t growth = figure.value - base;
    const double share = base > 0 ? 100 * static_cast<double>(growth) / static_cast<double>(base) : HUGE_VAL;
    const std::string shareText = share < 1 ? fmt::format("{:.2g}", share) : fmt::format("{:.2f}", share);
    enter("baseline", share <= gates_.maxGrowthPercent * kRounding,
          fmt::format("{} grew by {} from {} to {}, which is {}% where {}% is allowed{}", figure.title,
                      figure.spell(growth), figure.spell(base), figure.spell(figure.value), shareText,
                      gates_.maxGrowthPercent, detail));
  }

  const Gates& gates_;
  /// What is wrong with the names of the forbidden operators.
  const std::vector<std::string>& unknownOps_;
  const ModelSummary& model_;
  Outcome& outcome_;
};

/// A misspelt operator would never fail the gate. One with a domain outside the standard is taken at its word.
std::vector<std::string> complaintsAboutOps(const std::vector<std::string>& names, const Outcome& outcome) {
  if (names.empty()) return {};
  std::set<std::string> known = knownOperatorNames();
  for (const std::string& name : std::vector(known.begin(), known.end()))
    known.insert(name.substr(name.rfind('.') + 1));
  const auto addOpsOf = [&](const ModelSummary& model) {
    for (const auto* counts : {&model.ops, &model.opsWithDomains}) {
      for (const auto& [op, count] : *counts) known.insert(op);
    }
  };
  for (const Report& run : outcome.runs) {
    addOpsOf(run.before);
    addOpsOf(run.after);
  }
  std::ranges::for_each(outcome.inspected, addOpsOf);
  std::vector<std::string> complaints;
  for (const std::string& name : names) {
    const std::string wanted = comparableOpName(name);
    const size_t dot = wanted.rfind('.');
    const bool hasDomain = dot != std::string::npos && dot > 0 && dot + 1 < wanted.size();
    if (hasDomain && !newestOpset(canonicalDomain(wanted.substr(0, dot)))) continue;
    if (std::ranges::count(known, wanted, comparableOpName) > 0) continue;
    complaints.push_back(quote(name) +
                         " is no known operator (give a custom one with its domain, as in com.example.Op)" +
                         didYouMean(name, std::vector(known.begin(), known.end())));
  }
  return complaints;
}

}  // namespace

void applyGates(const Gates& gates, Outcome& outcome) {
  Counterparts counterparts(gates.baseline);
  const std::vector<std::string> unknownOps = complaintsAboutOps(gates.forbiddenOps, outcome);
  for (const Report& run : outcome.runs) {
    Judge judge(gates, unknownOps, run.after, outcome);
    const ModelSummary* base = counterparts.match(run.after, run.before.path);
    judge.run(base);
    if (run.quantization && run.quantization->fitSize) judge.requireFit(*run.quantization->fitSize);
    for (const Report& variant : run.variants) {
      Judge ofVariant(gates, unknownOps, variant.after, outcome);
      const ModelSummary* earlier = counterparts.matchVariant(variant.after, run.after, base);
      earlier != nullptr ? ofVariant.run(earlier) : ofVariant.applyLimits();
    }
  }
  for (const ModelSummary& model : outcome.inspected)
    Judge(gates, unknownOps, model, outcome).run(counterparts.match(model, model.path));
  if (!gates.folders.empty()) {
    for (const ModelSummary* base : counterparts.vanishedFrom(gates.folders))
      outcome.gates.push_back({"baseline", base->name, false, "it is in the baseline, but no longer in the folder"});
  }
}

}  // namespace onnxslim
