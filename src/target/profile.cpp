#include "target/profile.hpp"

#include <algorithm>

namespace onnxslim {

std::span<const Profile> profiles() {
  static const std::vector<Profile> kProfiles{onnxProfile(), onnxRuntimeProfile(), onnxRuntimeGenAiProfile()};
  return kProfiles;
}

const Profile& profileOf(Target target) {
  const auto found = std::ranges::find(profiles(), target, &Profile::id);
  if (found == profiles().end())
    throw Error("there is no target with the number " + std::to_string(static_cast<int>(target)));
  return *found;
}

bool Profile::takes(Op op) const {
  return domainOf(op) == kOnnx ? std::ranges::count(lackedOps, op) == 0 : std::ranges::count(extraOps, op) > 0;
}

bool Profile::fuses(DataType type) const { return std::ranges::count(fusedTypes, type) > 0; }

}  // namespace onnxslim
