#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace onnxslim::fuzz {

struct Trial {
  /// Why the original ran on no input set, or empty.
  std::string refusal;
  /// What went wrong, under which flags and through which rule. Empty if nothing did.
  std::string fault;
  std::map<std::string, uint64_t> rewrites;
};

/// Slims the seed's graph in each of its variants, in `folder`, and compares the results.
/// `onSlimming` is called once the original has run: a crash before that is ONNX Runtime's own.
Trial tryRandomGraph(uint64_t seed, const std::filesystem::path& folder, const std::function<void()>& onSlimming);

}  // namespace onnxslim::fuzz
