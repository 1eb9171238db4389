#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxslim/edits.hpp"

// What one run of a model computes and moves. docs/analysis.md defines each figure.
namespace onnxslim {

struct ModelSummary;

struct CostOptions {
  /// Sizes for the analysis alone. Names that the model lacks are listed in `CostReport::unusedNames`.
  std::vector<DimSize> dims;
  std::vector<InputShape> inputShapes;
  /// In bytes.
  std::optional<uint64_t> localMemory;
};

/// A number, or a formula in the names of dims that have no size.
struct Count {
  /// Means nothing if there is a formula.
  uint64_t value = 0;
  std::string formula;
  /// Something that belongs to it could not be counted, so the true figure may be higher.
  bool partial = false;

  bool isNumber() const { return formula.empty(); }
  bool operator==(const Count&) const = default;
};

struct Cost {
  Count mac;
  Count alu;
  Count expLog;
  Count div;
  Count trig;
  Count sqrt;
  /// Read from constants, read from other tensors, and written. Their sum is the traffic with no local memory.
  Count weightBytes;
  Count inputBytes;
  Count outputBytes;
};

struct NodeCost {
  /// The node's name, or else that of its first output.
  std::string name;
  /// With its domain in front, unless that is the default one.
  std::string op;
  /// The If, Loop and Scan nodes and the calls around it, outermost first.
  std::string scope;
  /// Of its first output, as in "float32[1, 64]".
  std::string shape;
  /// How often it runs. `cost` covers all of these.
  Count runs;
  Cost cost;
  /// All live activations while it runs.
  Count liveBytes;
  /// Nodes with one number run together in the given local memory. 0 for a node that runs alone.
  uint64_t chain = 0;
  /// Why part of its cost is missing; empty if none is.
  std::string gap;
};

struct OperatorCost {
  std::string op;
  uint64_t nodes = 0;
  Cost cost;
};

struct TrafficPoint {
  uint64_t localMemory = 0;
  uint64_t bytes = 0;
};

/// Names from the model stand here as they are, in formulas too; the formatters escape them.
struct CostReport {
  /// In the order in which they run.
  std::vector<NodeCost> nodes;
  /// By name.
  std::vector<OperatorCost> operators;
  Cost total;

  /// Each weight once, and the model's own inputs and outputs. Traffic is never below their sum.
  Count modelWeightBytes;
  Count modelInputBytes;
  Count modelOutputBytes;
  Count peakActivationBytes;
  /// To and from system memory, with no local memory.
  Count trafficBytes;
  /// With `CostOptions::localMemory`. Like the curve, it needs sizes for all dims.
  std::optional<TrafficPoint> localTraffic;
  /// At powers of two, up to the size beyond which nothing is gained.
  std::vector<TrafficPoint> trafficCurve;

  /// Node counts of the operators that have no cost model, and of those whose shapes are not known.
  std::map<std::string, uint64_t> unmodelled;
  std::map<std::string, uint64_t> unshaped;
  /// The dims that got a size, those that still need one, and the given names that match nothing.
  std::vector<DimSize> givenDims;
  std::vector<std::string> freeDims;
  std::vector<std::string> unusedNames;
  /// What the figures assume, such as the branch of an If. Safe to print.
  std::vector<std::string> notes;
};

/// One column of a report. The formatters take one of these, or two: before and after.
struct AnalyzedModel {
  const ModelSummary& summary;
  const CostReport& cost;
};

/// As in "512KiB", "1.5 MB" or "4096". Throws Error on a text that it cannot read.
uint64_t parseByteSize(std::string_view text);

/// Tables for a terminal. With `color` they hold ANSI escapes.
std::string formatCostTable(const CostReport& cost, bool color = false);
std::string formatCostTable(const CostReport& before, const CostReport& after, bool color = false);
/// One JSON object. A count is a number, or a string that holds a formula.
std::string formatCostJson(const CostReport& cost);
/// A row for each node.
std::string formatCostCsv(const CostReport& cost);
/// A page that needs no other file.
std::string formatCostHtml(const AnalyzedModel& model);
std::string formatCostHtml(const AnalyzedModel& before, const AnalyzedModel& after);

}  // namespace onnxslim
