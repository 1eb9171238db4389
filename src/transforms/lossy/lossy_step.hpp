#pragma once

#include "observe/segmented_run.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// A part of a model that loses precision by itself, such as one weight.
struct Layer {
  struct Form {
    /// As in "8 bits".
    std::string name;
    /// A form that is slower than the one before it counts as larger than it is.
    uint64_t bytes = 0;
    /// Roughly the share of the loss of the form before it that is left.
    double lossLeft = 0;
    int bits = 32;
  };

  /// Safe to print.
  std::string name;
  /// From the smallest to the safest. The last leaves the layer as it is.
  std::vector<Form> forms;
  /// Its loss in the first form, relative to the other layers', as far as the graph shows.
  double guessedLoss = 1;
};

/// The index of each layer's form.
using Forms = std::vector<size_t>;

/// The ways to make one inferred model lose precision. The pipeline picks among them by what it measures.
class LossyStep {
 public:
  LossyStep() = default;
  LossyStep(const LossyStep&) = delete;
  LossyStep& operator=(const LossyStep&) = delete;
  virtual ~LossyStep() = default;

  virtual const std::vector<Layer>& layers() const = 0;
  /// The bytes that are meant for giving 8 bits to layers that start with 4.
  virtual uint64_t spareBytes() const { return 0; }
  /// Gives one layer one form, and changes nothing else. It must not outlive this.
  virtual Trial trial(size_t layer, size_t form) = 0;
  /// For the clone that `toClone` leads to. It enters its part in the report, and must not outlive the arguments.
  virtual Transform change(const Forms& forms, const IdMap& toClone, Report& report) = 0;
};

}  // namespace onnxslim
