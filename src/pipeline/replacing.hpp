#pragma once

#include "onnxslim/onnxslim.hpp"
#include "proto/skeleton.hpp"

// Which models a run may replace. The writer has the rule for data files.
namespace onnxslim {

/// Marks the model as a result of a run with these options.
void stampAsResult(Skeleton& model, const Options& options);

bool isStampedModel(const std::filesystem::path& path);

/// Throws unless the options force it, or each place that the run writes a model to is free, or holds an earlier
/// result. The output may also be the input.
void requireOnlyResultsReplaced(const ModelSummary& input, const std::filesystem::path& output, const Options& options);

}  // namespace onnxslim
