#pragma once

#include "graphs/random_graph.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim::fuzz {

/// One way to slim a graph.
struct Variant {
  /// The options as a command line.
  std::string flags;
  Options options;
};

/// The defaults, and three random combinations of a target, an opset, a precision, quantizing, edits and skipped rules.
/// Fixed shapes are those of `inputs`.
std::vector<Variant> variantsFor(uint64_t seed, const InputSet& inputs);

}  // namespace onnxslim::fuzz
