#pragma once

#include "io/writer.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// Where a result or one of its variants goes. In a dry run, only the name counts.
struct Destination {
  std::filesystem::path path;
  /// Without the callbacks.
  WriteOptions options;
};

/// Gets the variants, and last the result.
using Store = std::function<std::vector<WriteResult>(std::vector<ModelOutput> outputs, const ModelFiles& input)>;

/// All of a run but the writing, which is up to `store`. Without an output, nothing is stored.
Report slimWith(const std::filesystem::path& input, const std::optional<std::filesystem::path>& output,
                const Options& options, const Store& store);

}  // namespace onnxslim
