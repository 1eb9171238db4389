#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "ir/model.hpp"
#include "onnxslim/cost.hpp"

namespace onnxslim::cost {

/// Gives a model's dims the sizes that the user asks for, and states its shapes in the names of the others.
/// Unlike the passes, it assumes that dims with the same name are equal.
class Sizes {
 public:
  /// Writes the sizes into the inputs and infers the model, which must not have been inferred before.
  Sizes(Model& model, const CostOptions& options);

  /// A size that depends on data is named after the first tensor that is seen to have it, as in "boxes[0]".
  const std::optional<Shape>& shapeOf(const Value& value);
  /// The element of a tensor that holds one integer; unknown if it is not known.
  Dim scalarOf(const Value* value);
  /// Unknown unless the type and the shape are known. A sequence only refers to tensors, and has none.
  Dim bytesOf(const Value& value);

  /// From now on, the dims that inference invented for `value` stand for those of `source`.
  void follow(const Value& value, const Value& source);

  void describeIn(CostReport& report) const;

 private:
  void applyShape(Port& port, const InputShape& shape);
  void applyDims(Port& port);
  Dim named(const std::string& name);
  Dim translate(const Dim& dim);
  Dim translate(const Atom& atom);

  std::map<std::string, int64_t> given_;
  std::set<std::string> unused_;
  std::vector<DimSize> used_;
  std::set<std::string> declared_;
  std::map<std::string, Dim> symbols_;
  std::vector<std::string> free_;
  std::unordered_map<uint32_t, std::string> madeUpNames_;
  std::unordered_map<uint32_t, Dim> followed_;
  std::unordered_map<Dim, Dim, DimHash> translated_;
  std::unordered_map<const Value*, std::optional<Shape>> shapes_;
};

}  // namespace onnxslim::cost
