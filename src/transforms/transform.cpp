#include "transforms/transform.hpp"

#include <stdexcept>

#include "ir/verify.hpp"

namespace onnxslim {

void TransformResult::addTo(Report& report) const {
  report.notes.insert(report.notes.end(), notes.begin(), notes.end());
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
}

TransformResult applyTransform(const Transform& transform, Model& model) {
  TransformResult result = transform.change(model);
  try {
    verify(model);
  } catch (const std::logic_error& fault) {
    throw std::logic_error("after the transform " + std::string(transform.name) + ", " + fault.what());
  }
  return result;
}

}  // namespace onnxslim
