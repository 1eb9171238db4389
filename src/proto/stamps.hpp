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
constexpr int kNewestRuntimeOpset = 28;

/// What this build cannot understand in a model with a newer stamp than libonnx has. Empty if there is nothing.
std::string whyTooNew(const onnx::ModelProto& model);

/// Whether a standard operator takes or does more in this opset than the rules know, so that none may match it.
bool isRevised(std::string_view type, int64_t opset);

/// Whether ScatterND and ScatterElements had this reduction before opset 29.
bool isOldScatterReduction(std::string_view reduction);

bool isNewerThanRuntime(const onnx::ModelProto& model);
/// Lowers the stamps to those that the runtime loads, where the model then means the same or is rejected.
void stampForRuntime(onnx::ModelProto& model);

}  // namespace onnxslim
