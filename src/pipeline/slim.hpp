#pragma once

#include "io/writer.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

using Store = std::function<WriteResult(const Skeleton& result, const ModelFiles& input)>;

/// All of a run but the writing, which is up to `store`. Without an output, nothing is stored.
Report slimWith(const std::filesystem::path& input, const std::optional<std::filesystem::path>& output,
                const Options& options, const Store& store);

}  // namespace onnxslim
