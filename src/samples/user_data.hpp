#pragma once

#include "onnxslim/check.hpp"
#include "samples/samples.hpp"

// The samples of --data. The graphs must have been inferred.
namespace onnxslim {

struct DataSample {
  /// As in "sample 3 of 'a.npz'". Safe to print.
  std::string label;
  InputSet inputs;
};

using Paths = std::vector<std::filesystem::path>;

struct SampleFiles {
  Paths files;
  /// How many other files the folders hold.
  size_t skipped = 0;
};

/// The files themselves, and those below the folders that hold samples. Throws Error for a folder that has none.
SampleFiles listDataFiles(const Paths& paths);

/// At most so many of the files' samples, in a seeded random order. Their numbers stay on the disk. Arrays in `given`
/// stand in for those that a file lacks. Throws an Error that names the first sample that does not fit.
std::vector<DataSample> readData(const CheckOptions& options, Graph& graph, const GivenInputs& given, size_t most);

/// For each file, why its samples do not fit, or an empty text. Throws Error for a file that cannot be read.
std::vector<std::string> whyDataMisfits(const Paths& files, Graph& graph);

}  // namespace onnxslim
