#include "target/profile.hpp"

namespace onnxslim {

Profile onnxRuntimeProfile() {
  using enum Op;
  Profile profile = onnxProfile();
  profile.id = Target::OnnxRuntime;
  profile.name = "onnxruntime";
  profile.extraOps = {MsAttention,
                      MsBiasGelu,
                      MsEmbedLayerNormalization,
                      MsFastGelu,
                      MsGelu,
                      MsMultiHeadAttention,
                      MsQuickGelu,
                      MsRotaryEmbedding,
                      MsSkipLayerNormalization,
                      MsSkipSimplifiedLayerNormalization};
  profile.highestUnaskedOpset = 18;  // every release that has the operators above runs it
  profile.extraOps.insert(profile.extraOps.end(),
                          {MsDynamicQuantizeMatMul, MsGatherBlockQuantized, MsMatMulNBits});  // for --quantize
  profile.mayDemandEqualSizes = true;
  profile.richerTarget.reset();
  profile.guardsRounding = false;  // the runtime's own optimizer changes the rounding before them anyway
  return profile;
}

}  // namespace onnxslim
