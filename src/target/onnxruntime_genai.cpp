#include "target/profile.hpp"

namespace onnxslim {

Profile onnxRuntimeGenAiProfile() {
  Profile profile = onnxRuntimeProfile();
  profile.id = Target::OnnxRuntimeGenAi;
  profile.name = "onnxruntime-genai";
  profile.extraOps.push_back(Op::MsGroupQueryAttention);
  profile.wantsGenAiConfig = true;
  return profile;
}

}  // namespace onnxslim
