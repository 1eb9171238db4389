#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnxslim/error.hpp"
#include "onnxslim/image.hpp"

namespace onnxslim {

/// No model passed the check, or nothing could be checked.
class CheckFailure : public Error {
 public:
  using Error::Error;
};

struct CheckOptions {
  /// Each is `name:1,3,224,224`, `name:file.npy` or `file.npz`. What they leave open is generated.
  std::vector<std::string> inputs;
  /// Real samples: .npz or .npy files whose first axis counts them, PNG and JPEG files, and folders of these.
  std::vector<std::filesystem::path> data;
  /// For the pictures among them.
  ImageFormat image;
  /// The defaults depend on the narrowest float type that an output is computed in.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// For `compare`: the second model is an fp16 form of the first, and each of its fp16 values is rounded.
  bool emulatesFp16 = false;
  /// Limits on the loss of a lossy result, as means over the samples. `compare` applies them in place of the
  /// tolerances. In a run without a lossy step, the cosine takes the place of the tolerances for the slimming.
  std::optional<double> minCosine;
  std::optional<double> maxKl;
  std::optional<double> minTop1;
  /// These options only serve a lossy step, and the slimming before it is not checked.
  bool onlyLoss = false;
  /// For all of the check of one model. When it has passed, CheckFailure is thrown.
  std::optional<double> timeoutSeconds;

  bool limitsLoss() const { return minCosine || maxKl || minTop1; }
};

/// Called several times a second while a model is checked or calibrated. The text says what goes on, and is safe to
/// print. Its wording may change.
using StatusHandler = std::function<void(const std::string& status)>;

/// How one output fared, over all input sets.
struct OutputCheck {
  /// The last three were not compared. `Empty` is for an output that never held a finite number, and `Resized` for
  /// one of a lossy result whose size always differed, as the number of detected objects may.
  enum class Status : uint8_t { Matches, Differs, Random, Empty, Resized };

  /// As it stands in the model.
  std::string name;
  Status status = Status::Matches;
  /// Infinite for a difference in type or shape, or in where the numbers are finite.
  double absoluteError = 0;
  double relativeError = 0;
  /// In a check, the lowest of any input set; in a loss, the mean. Absent if no numbers were compared.
  std::optional<double> cosine;
  /// In the loss of a sequence that has a mask, `cosine` is that of its mean, and this is that of all its positions.
  std::optional<double> unpooledCosine;
  /// Only for logits or probabilities: the share of rows whose largest entry is the same, and the mean KL divergence.
  std::optional<double> top1Agreement;
  std::optional<double> klDivergence;
  /// The relative error that the original shows against itself, if that is what let the output pass.
  std::optional<double> noise;
  /// In a loss: it is a decoder's cache, which no limit applies to, since it shows in the other outputs.
  bool isCache = false;
};

/// A rewrite that made the results differ.
struct LeftOutRewrite {
  std::string rule;
  std::string node;
  std::string symptom;
  /// The rule was at fault so often that it was left out everywhere.
  bool wholeRule = false;
};

/// A part of a lossy result that got a safer form, since the limits needed it. Both texts are safe to print.
struct SaferLayer {
  std::string name;
  /// As in "8 bits" or "float".
  std::string form;
};

/// All text but the outputs' names is safe to print.
struct CheckReport {
  /// Empty if the models agree, else the first disagreement.
  std::string mismatch;
  /// Only from `compare`: the first tensor of both models that differs, and how.
  std::string firstDifference;
  /// The shapes of each input set that was compared.
  std::vector<std::string> inputSets;
  /// For each set that the original could not run, its shapes and what went wrong.
  std::vector<std::string> dropReasons;
  std::vector<OutputCheck> outputs;
  std::vector<LeftOutRewrite> leftOut;
  /// No tolerance was applied to the errors.
  bool isLossy = false;
  /// The input sets hold the user's own arrays.
  bool hasRealSamples = false;
  /// Only in a loss. There was a single sample, which had to serve calibration too.
  bool sharesCalibrationSample = false;
  std::vector<SaferLayer> saferLayers;
  /// The dynamic dims that had only one size, as in "'batch' = 1".
  std::vector<std::string> unvariedDims;
  /// The branches and loop bodies of the original that no input set reached.
  std::vector<std::string> unreachedBranches;
  /// Why not all could be compared with ONNX Runtime's default optimizations on. Empty if all could.
  std::string defaultLevelGap;

  bool passed() const { return mismatch.empty(); }
};

/// Runs two models on the same inputs, which are made for the first. An output that is never compared is a mismatch.
/// Throws Error on bad input, and CheckFailure if nothing can be compared.
CheckReport compare(const std::filesystem::path& original, const std::filesystem::path& other,
                    const CheckOptions& options = {}, const StatusHandler& onStatus = {});

/// A sentence for each output that the check cannot vouch for, even if it passed. Safe to print.
std::vector<std::string> blindSpotsOf(const CheckReport& check);

/// Each output's errors, and the verdict. `withInputs` adds the shapes of each input set.
std::string formatCheck(const CheckReport& check, bool color = false, bool withInputs = false);

}  // namespace onnxslim
