#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxslim/check.hpp"
#include "onnxslim/precision.hpp"

namespace onnxslim {

/// An input or output of a model.
struct PortSummary {
  /// A size, or the name of a dynamic dim, which may be empty.
  using Axis = std::variant<int64_t, std::string>;

  std::string name;
  std::string type;
  /// Absent where the file states no rank.
  std::optional<std::vector<Axis>> shape;

  bool operator==(const PortSummary&) const = default;
};

/// What a model file holds.
struct ModelSummary {
  std::filesystem::path path;
  /// On disk, data files included.
  uint64_t bytes = 0;
  /// Subgraphs, local functions and Constant nodes count too.
  uint64_t nodes = 0;
  std::map<std::string, uint64_t> ops;
  /// By domain; the default domain is "ai.onnx".
  std::map<std::string, int64_t> opsets;
  std::vector<PortSummary> inputs;
  std::vector<PortSummary> outputs;
};

/// A place where a rule recognised its pattern and still left it alone.
struct NearMiss {
  std::string node;
  std::string rule;
  std::string reason;
};

struct StageTime {
  std::string name;
  double seconds = 0;
};

/// What one run did. Names from the model stand in the summaries as they are; all other text is safe to print.
struct Report {
  ModelSummary before;
  ModelSummary after;
  /// How often each rule fired.
  std::map<std::string, uint64_t> rewrites;
  std::vector<NearMiss> nearMisses;
  /// Fusions that need an operator which the target lacks, by that operator.
  std::map<std::string, uint64_t> missedFusions;
  /// What a conversion to fp16 left in fp32.
  std::vector<KeptNode> keptFp32;
  /// Present if the result was checked.
  std::optional<CheckReport> check;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<StageTime> stages;
  double seconds = 0;
};

/// The before/after table. With `colour` it holds ANSI escapes.
std::string formatTable(const Report& report, bool colour = false);
/// The rewrites of each rule and the time of each stage.
std::string formatDetails(const Report& report);
/// Each near miss: the node, the rule, and why it declined.
std::string formatNearMisses(const Report& report);

}  // namespace onnxslim
