#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "proto/dim_labels.hpp"

namespace onnxslim {

/// Decides which types and dims a written model states. Consumers compute from them, so each must be true on every
/// input.
class StatedTypes {
 public:
  /// Without `withShapes`, values inside a graph get no inferred type.
  StatedTypes(Graph& root, bool withShapes);

  DeclaredType ofInput(const Graph& graph, size_t index);
  DeclaredType ofOutput(const Graph& graph, size_t index);
  /// Nothing if no inferred type is to be written for it.
  std::optional<DeclaredType> ofInnerValue(const Value& value);

  /// Whether the output keeps a declaration that may be false, and that other readers of its value must not see.
  static bool mustStandApart(const Graph& graph, size_t index);

 private:
  DeclaredType corrected(DeclaredType declared, const Value& value, bool isReadInside);
  DeclaredType::Axis corrected(const DeclaredType::Axis& declared, const Dim& dim, bool isReadInside);
  DeclaredType::Axis axisFor(const Dim& dim);
  bool followsFromInputs(const Dim& dim) const;
  bool claimName(const std::string& name, const Dim& dim);

  const Graph& root_;
  bool withShapes_;
  DimLabels labels_;
  /// Each symbol in the inputs' shapes, by id, and the first one of the same name.
  std::map<uint32_t, AtomPtr> inputSymbols_;
  /// What each name of a port stands for, in terms of those first symbols.
  std::unordered_map<std::string, Dim> meanings_;
};

}  // namespace onnxslim
