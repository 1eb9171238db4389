#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "onnxslim/error.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Where the result has to run.
enum class Target : uint8_t {
  /// Anywhere that the model's opset does: only standard operators are added.
  Onnx,
  /// In ONNX Runtime: com.microsoft operators may be added, and the opset rises as far as 18 if a fusion needs it.
  OnnxRuntime,
};

struct Options {
  Target target = Target::Onnx;
  /// Raises the model to this opset. `slim` throws if that cannot be done.
  std::optional<int> opset;
  /// Writes the weights to a data file even if the model would fit in one file.
  bool saveAsExternalData = false;
  /// Keeps initializers that are also listed as inputs overridable, in place of treating them as constants.
  bool mutableInitializers = false;
  /// Folds every result up to this many bytes. Without it, no fold makes the file more than 16 KiB larger.
  std::optional<uint64_t> sizeThreshold;
  PrecisionOptions precision;
  /// Compares the result with the original before it is written, and leaves out the rewrites that make them differ.
  std::optional<CheckOptions> check;
  /// Checks the graph's invariants after each pass, which is slow. Debug builds always do.
  bool verifyPasses = false;
  /// Called now and then while the output is written.
  std::function<void(uint64_t doneBytes, uint64_t totalBytes)> onProgress;
};

/// Slims the model at `input` into `output`, which may be the same path.
/// Throws Error on bad input or an I/O failure, and CheckFailure if no result passes; `output` is then as it was.
Report slim(const std::filesystem::path& input, const std::filesystem::path& output, const Options& options = {});

/// Deletes the half-written files of every running `slim`. Safe to call from a signal handler.
void removeTemporaryFiles() noexcept;

std::string_view version();

}  // namespace onnxslim
