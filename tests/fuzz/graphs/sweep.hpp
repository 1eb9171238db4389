#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace onnxslim::fuzz {

struct Sweep {
  /// The graphs whose original ran in ONNX Runtime.
  uint64_t compared;
  uint64_t faults;
  /// Those that applied to no graph.
  std::vector<std::string> idleRules;
};

/// Tries the graphs in child processes, since some originals crash the runtime. Prints each graph that fails, and keeps
/// it as SEED.onnx if a folder is given.
Sweep sweep(uint64_t first, uint64_t count, const std::filesystem::path& keep = {});

}  // namespace onnxslim::fuzz
