#pragma once

#include "ir/model.hpp"
#include "samples/class_scores.hpp"

namespace onnxslim {

/// A value by which the loss of a model is measured.
struct JudgedValue {
  enum class Kind : uint8_t {
    Output,
    /// A decoder's cache shows in its other outputs, so it only has to be finite.
    Cache,
    /// An output after an ArgMax, a TopK or the like. The least rounding may change which rows it holds.
    Selection,
    /// What such an operator chooses by, which changes smoothly. It is no output.
    Ranking,
  };

  Value* value = nullptr;
  /// As it stands in the model.
  std::string name;
  Kind kind = Kind::Output;
  Scores scores = Scores::None;
  /// Its sizes may follow from numbers that a lossy result changes.
  bool mayResize = false;
  /// For a selection: a ranking stands for it, so its integers need not agree.
  bool hasRanking = false;
  bool isRandom = false;
};

/// The outputs in their order, and then the rankings. With `needsScores`, the first float output counts as logits if no
/// value is known to hold scores. The model must have been inferred.
std::vector<JudgedValue> judgedValuesOf(Model& model, bool needsScores);

}  // namespace onnxslim
