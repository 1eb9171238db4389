#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// The facts about a value's ancestors that decide how it is compared.
struct Lineage {
  bool isRandom = false;
  /// The least precise float type on the way.
  DataType narrowest = DataType::Double;
};

/// By value id, for the values of the main graph. The model must have been inferred.
std::vector<Lineage> traceLineage(Model& model);

/// The node results of the main graph that go into `value`, itself included, in an order that can run.
Values ancestorsOf(Model& model, Value& value);

}  // namespace onnxslim
