#pragma once

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Limits on the models that a command has made or inspected.
struct Gates {
  std::optional<uint64_t> maxBytes;
  std::optional<uint64_t> maxNodes;
  /// Fails a model whose summary has no complete count of its MACs.
  std::optional<uint64_t> maxMacs;
  /// Operator types in any letter case: "Loop" in any domain, or "com.example.Warp" in that one. A name fails the gate
  /// if it is unknown and no model has it, unless it has a domain outside the standard.
  std::vector<std::string> forbiddenOps;
  /// A model must have the inputs and outputs of its counterpart here: the only one, or that with its path or name.
  std::vector<ModelSummary> baseline;
  /// By how much its bytes and its nodes may pass the baseline's.
  double maxGrowthPercent = 0;
  /// The folders whose models were all read. If there is one, a model of the baseline that has vanished fails.
  std::vector<std::filesystem::path> folders;
};

/// Enters each gate's verdict on each run's result, on its variants, and on each inspected model.
void applyGates(const Gates& gates, Outcome& outcome);

/// The resulting and the inspected models of a JSON report, with the figures that gates compare.
/// The text may be UTF-8 or UTF-16. Throws an Error that does not name the file.
std::vector<ModelSummary> parseBaseline(std::string_view report);

/// Reads a JSON report, a model or a folder of models. Throws Error.
std::vector<ModelSummary> readBaseline(const std::filesystem::path& path);

}  // namespace onnxslim
