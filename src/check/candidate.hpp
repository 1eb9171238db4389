#pragma once

#include "observe/runnable_model.hpp"

namespace onnxslim {

/// A model to judge.
struct Candidate {
  const Skeleton& model;
  /// The file that it was read from, or else how it would be written.
  std::variant<Storage, std::filesystem::path> form = Storage(leanStorage);
  /// False for a model that only serves the check or a converter.
  bool meetsOptimizer = true;

  RunnableModel runnable(Watch& watch, Memory memory) const {
    return std::visit([&](const auto& way) { return RunnableModel(model, watch, memory, way); }, form);
  }
};

}  // namespace onnxslim
