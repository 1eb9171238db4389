#pragma once

#include "onnxslim/onnxslim.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// Calls `work`, and puts "cannot VERB 'path': " before the message of an Error that it throws.
void namingFile(std::string_view verb, const std::filesystem::path& path, const std::function<void()>& work);

/// Everything but the size on disk. `path` also names the model in messages.
ModelSummary describeModel(const Skeleton& skeleton, const std::filesystem::path& path,
                           const std::optional<CostOptions>& cost);

/// What an exception of any kind means for this file.
Failure failureOf(const std::exception& fault, std::string_view verb, const std::filesystem::path& path);

}  // namespace onnxslim
