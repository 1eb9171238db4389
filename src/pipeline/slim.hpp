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

using Store = std::function<WriteResult(const Skeleton& result, const ModelFiles& input, Destination destination)>;

/// All of a run but the writing, which is up to `store`. Without an output, nothing is stored.
Report slimWith(const std::filesystem::path& input, const std::optional<std::filesystem::path>& output,
                const Options& options, const Store& store);

}  // namespace onnxslim
