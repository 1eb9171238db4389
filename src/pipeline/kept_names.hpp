#pragma once

#include <filesystem>
#include <vector>

#include "onnxslim/onnxslim.hpp"

// The names of --keep-fp32 and --keep-float in a run on a folder, where each need only be in one of the models.
namespace onnxslim {

/// Throws if a name is misspelled for all these models, which are given by their paths below the folder.
void requireKeptNames(const Options& options, const std::filesystem::path& folder,
                      const std::vector<std::filesystem::path>& models);

/// Removes the names that are meant for other models than this one.
void narrowKeptNames(Options& options, const std::filesystem::path& model);

}  // namespace onnxslim
