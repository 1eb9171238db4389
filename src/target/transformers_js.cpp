// Version 3 runs ONNX Runtime 1.21 and the JS kernels for WebGPU. Version 4 runs 1.24, and the WebGPU provider of 1.26.
#include <algorithm>

#include "target/profile.hpp"

namespace onnxslim {

// Those kernels misread or reject the inputs of the fused attentions and skip norms in several ways, so it gets none.
Profile transformersJsProfile() {
  Profile profile = onnxProfile();
  profile.id = Target::TransformersJs;
  profile.name = "transformers.js";
  profile.consumer = "Transformers.js";
  profile.extraOps = {Op::MsMatMulNBits};
  std::ranges::copy_if(allFaults(), std::back_inserter(profile.faults),
                       [](const Fault& fault) { return fault.consumer == Target::TransformersJs; });
  profile.highestUnaskedOpset = 18;
  profile.highestOpset = 22;
  profile.loadsWebFolders = true;
  profile.mayLackIntegerProducts = true;  // on WebGPU
  profile.richerTarget.reset();
  return profile;
}

}  // namespace onnxslim
