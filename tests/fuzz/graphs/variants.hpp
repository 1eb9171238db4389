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

/// Each target, and then either fp16 or the input shapes of `inputs`. Some skip a random set of rules.
std::vector<Variant> variantsFor(uint64_t seed, const InputSet& inputs);

}  // namespace onnxslim::fuzz
