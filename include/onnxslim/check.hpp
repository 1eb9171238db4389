#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnxslim/error.hpp"

namespace onnxslim {

/// No model passed the check, or nothing could be checked.
class CheckFailure : public Error {
 public:
  using Error::Error;
};

struct CheckOptions {
  /// Each is `name:1,3,224,224`, `name:file.npy` or `file.npz`. What they leave open is generated.
  std::vector<std::string> inputs;
  /// The defaults depend on the narrowest float type that an output is computed in.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// For `compare`: the second model is an fp16 form of the first, and each of its fp16 values is rounded.
  bool emulatesFp16 = false;
  /// Each output's cosine similarity must reach this, in place of the tolerances. If the run has a lossy step, that is
  /// the test of the last such step, and the steps before it keep their tolerances.
  std::optional<double> minCosine;
  /// For all of the check of one model. When it has passed, CheckFailure is thrown.
  std::optional<double> timeoutSeconds;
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
  /// The lowest of any input set. Absent if no numbers were compared.
  std::optional<double> cosine;
  /// Only for logits or probabilities: the share of rows whose largest entry is the same, and the mean KL divergence.
  std::optional<double> top1Agreement;
  std::optional<double> klDivergence;
  /// The relative error that the original shows against itself, if that is what let the output pass.
  std::optional<double> noise;
};

/// A rewrite that made the results differ.
struct LeftOutRewrite {
  std::string rule;
  std::string node;
  std::string symptom;
  /// The rule was at fault so often that it was left out everywhere.
  bool wholeRule = false;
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
