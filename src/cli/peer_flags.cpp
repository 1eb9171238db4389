#include "cli/peer_flags.hpp"

#include <algorithm>
#include <array>

namespace onnxslim::cli {

std::string_view expandOnnxslimFlag(std::string_view start) {
  // Only these, so that a flag added here never changes what a short form means.
  constexpr auto kFlags = std::to_array<std::string_view>(
      {"--dtype", "--dump-to-disk", "--help", "--input-shapes", "--inputs", "--inspect", "--model-check",
       "--model-check-inputs", "--no-shape-infer", "--outputs", "--save-as-external-data", "--size-threshold",
       "--skip-fusion-patterns", "--skip-optimizations", "--verbose", "--version"});
  const auto fits = [&](std::string_view flag) { return flag.starts_with(start); };
  return std::ranges::count_if(kFlags, fits) == 1 ? *std::ranges::find_if(kFlags, fits) : "";
}

std::string_view counterpartOfOnnxsimFlag(std::string_view name) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr auto kCounterparts = std::to_array<Pair>({
      {"--fp16-quantize", "--dtype fp16 --keep-io-types"},
      {"--input-data-path", "--model-check-inputs NAME:FILE.npy"},
      {"--list-default-optimizers", "--list-passes"},
      {"--no-large-tensor", "--size-threshold BYTES"},
      {"--overwrite-input-shape", "--input-shapes"},
      {"--skip-constant-folding", "--skip-optimizations constant_folding"},
      {"--skip-fuse-bn", "--skip-fusion-patterns fuse-conv-batchnorm"},
      {"--skip-optimizer", "--skip-optimizations"},
      {"--skip-shape-inference", "--no-shape-infer"},
      {"--target-opset", "--opset"},
      {"--test-input-shape", "--model-check-inputs"},
      {"--unused-output", "--outputs, with the outputs to keep"},
  });
  const auto* found = std::ranges::find(kCounterparts, name, &Pair::first);
  return found != kCounterparts.end() ? found->second : "";
}

}  // namespace onnxslim::cli
