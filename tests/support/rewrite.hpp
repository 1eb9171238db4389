#pragma once

#include <gtest/gtest.h>

#include "onnxslim/onnxslim.hpp"
#include "support/same_results.hpp"

// Tests of rules. Models are written as text_model.hpp describes.
namespace onnxslim::test {

/// Operator types, once for each node, in any order.
using Ops = std::vector<std::string>;

struct Slimmed {
  Report report;
  /// The result as text.
  std::string text;

  uint64_t count(const std::string& op) const { return report.after.ops.contains(op) ? report.after.ops.at(op) : 0; }
};

/// Slims a model with the IR verified after each pass. Expects the same interface, a result that passes ONNX's checker
/// if the original does, the same results, and nothing left for a second run.
Slimmed slimSoundly(const std::string& text, const Options& options = {}, const Trials& trials = {});

/// The same, and exactly these nodes remain.
Slimmed expectRewrite(const std::string& text, Ops remaining, const Options& options = {}, const Trials& trials = {});
/// The same, and every node remains.
Slimmed expectUnchanged(const std::string& text, const Options& options = {}, const Trials& trials = {});
/// The same, and `rule` never fires: it finds its pattern, and declines for a reason that holds these words.
Slimmed expectDeclined(const std::string& text, const std::string& rule, const std::string& reason,
                       const Options& options = {}, const Trials& trials = {});
/// The same, and `rule` does not even find its pattern.
Slimmed expectNoMatch(const std::string& text, const std::string& rule, const Options& options = {},
                      const Trials& trials = {});

inline const Options kRuntime{.target = Target::OnnxRuntime};
inline const Options kOpset23{.opset = 23};

/// Puts the header for this opset of the default domain before a graph.
inline std::string atOpset(int opset, const std::string& graph) {
  return "<opset_import: [\"\" : " + std::to_string(opset) + "]>\n" + graph;
}

}  // namespace onnxslim::test
