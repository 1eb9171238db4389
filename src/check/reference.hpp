#pragma once

#include "check/difference.hpp"
#include "check/lineage.hpp"
#include "check/samples.hpp"
#include "onnxslim/check.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// Across precisions, ports may be fp16 in one model and fp32 in the other, and the tolerances allow for fp16.
enum class Comparison : uint8_t { SamePrecision, AcrossPrecisions };

/// A model's results on several input sets, to judge other models by. Only one model is loaded at any time.
class Reference {
 public:
  /// `file` is where the skeleton lies exactly as it is, or empty for one that was edited.
  /// Throws CheckFailure if nothing can be compared, and Error if the options' inputs do not fit.
  Reference(Skeleton original, const std::filesystem::path& file, CheckOptions options,
            Comparison comparison = Comparison::SamePrecision);

  const std::vector<Sample>& samples() const { return samples_.kept; }

  /// Runs `candidate` on every sample. That it cannot be loaded or run is a mismatch too.
  CheckReport judge(const Skeleton& candidate, const std::filesystem::path& file = {}) const;

  /// Describes the first tensor that has one name in both models, differs, and goes into an output that differs.
  /// Empty if there is none.
  std::string firstDifference(const Skeleton& candidate) const;

 private:
  struct Findings {
    std::vector<Difference> outputs;
    std::string mismatch;
    /// Where the first differing output was found.
    std::optional<std::pair<const Sample*, size_t>> place;
  };

  void requireComparable() const;
  Findings examine(const Skeleton& candidate, const std::filesystem::path& file) const;
  Outputs runLike(const Session& session, const Sample& sample) const;
  const Lineage& lineageOf(size_t output) const { return lineages_[model_->graph->outputs()[output]->id]; }
  Tolerance toleranceFor(const Value& value) const;

  Skeleton original_;
  CheckOptions options_;
  Comparison comparison_;
  std::unique_ptr<Model> model_;
  std::vector<Lineage> lineages_;
  std::vector<std::string> outputNames_;
  Samples samples_;
};

}  // namespace onnxslim
