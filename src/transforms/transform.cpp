#include "transforms/transform.hpp"

#include <algorithm>
#include <stdexcept>

#include "infer/inference.hpp"
#include "ir/verify.hpp"
#include "ir/walks.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {

void TransformResult::addTo(Report& report) const {
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
}

TransformResult applyTransform(const Transform& transform, Model& model) {
  const auto& [needsFacts, needsInlining] = transform.needs;
  if (needsFacts) completeFacts(model);
  const bool inlines = needsInlining && !calledFunctions(model, *model.graph).empty() && needsInlining(model);
  if (inlines) {
    applyTransform(inlineFunctions(), model);
    if (needsFacts) completeFacts(model);
  }
  TransformResult result = transform.change(model);
  if (inlines) result.notes.insert(result.notes.begin(), "Local functions are inlined.");
  model.facts = std::min(model.facts, FactState::Partial);
  if (transform.outdatesFacts) forgetFacts(model);
  try {
    verify(model);
  } catch (const std::logic_error& fault) {
    throw std::logic_error("after the transform " + std::string(transform.name) + ", " + fault.what());
  }
  return result;
}

}  // namespace onnxslim
