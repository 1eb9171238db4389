#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx {
class ModelProto;
}  // namespace onnx

// A model's IR version and opsets may be newer than libonnx or ONNX Runtime while nothing in the model is.
namespace onnxslim {

/// The newest version of the default domain that the linked ONNX Runtime loads.
constexpr int kNewestRuntimeOpset = 25;

/// What this build cannot understand in a model with a newer stamp than libonnx has. Empty if there is nothing.
std::string whyTooNew(const onnx::ModelProto& model);

/// What the opsets that libonnx lacks did to a standard operator.
enum class Revision : uint8_t {
  None,
  /// It takes shapes that it did not take before. libonnx's inference still holds or fails, but rules must not match
  /// it.
  Widened,
  /// It may give other results, so it counts as unknown.
  Redefined,
};

Revision revisionOf(std::string_view type, int64_t opset);

bool isNewerThanRuntime(const onnx::ModelProto& model);
/// Lowers the stamps to those that the runtime loads, where the model then means the same or is rejected.
void stampForRuntime(onnx::ModelProto& model);

}  // namespace onnxslim
