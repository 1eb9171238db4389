#pragma once

#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// Shares out the files of `CheckOptions::data` among the models of a folder.
class FittingData {
 public:
  explicit FittingData(const Options& options);

  /// The files that fit the model, once the options' edits are made.
  std::vector<std::filesystem::path> filesFor(const std::filesystem::path& model, const Options& options);
  /// Throws an Error for a file that has fitted no model.
  void requireAllTaken(const std::filesystem::path& folder) const;

 private:
  std::vector<std::filesystem::path> files_;
  /// For each file, why it did not fit the first model, or an empty text once a model has taken it.
  std::vector<std::string> reasons_;
};

}  // namespace onnxslim
