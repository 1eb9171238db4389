#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Whole sentences for the user.
using Notes = std::vector<std::string>;

struct TransformResult {
  /// What the transform did that the user should know of.
  Notes notes;
  Notes warnings;
  /// Why the change cannot be made, if so. The model is then as it was, and the caller decides whether to go on.
  std::optional<std::string> obstacle;
  /// For the report, which counts them under the transform's name as it counts those of a rule.
  size_t rewrites = 0;

  /// Appends the notes and the warnings.
  void addTo(Report& report) const;
};

/// What a transform needs of the model. `applyTransform` provides it.
struct Needs {
  /// Facts for every value.
  bool facts = false;
  /// Whether the local functions must be inlined first. It is asked only of a model that calls some, and sees facts if
  /// the transform does.
  std::function<bool(Model&)> inlining;
};

inline bool forAnyCall(Model& /*model*/) { return true; }

/// A change to a whole model. Unlike a rule, it edits the graph directly, and may change the interface or the results.
struct Transform {
  /// For messages, and for the report's times.
  std::string_view name;
  /// Throws an Error that does not name the file if the input is at fault. The model is then of no further use.
  std::function<TransformResult(Model&)> change;
  Needs needs;
  /// It changes shapes or types, so that what was known may be false. Otherwise only its new nodes lack facts.
  bool outdatesFacts = false;
};

/// Provides what the transform needs, runs it, and then verifies the model in every kind of build.
/// Throws std::logic_error, naming the transform, if it has left the graph inconsistent.
TransformResult applyTransform(const Transform& transform, Model& model);

}  // namespace onnxslim
