#include <algorithm>

#include "support/text.hpp"
#include "support/wording.hpp"
#include "target/profile.hpp"

namespace onnxslim {

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const Profile& profile : profiles()) names.emplace_back(profile.name);
  return names;
}

Target targetNamed(std::string_view name) {
  const auto found = std::ranges::find(profiles(), name, &Profile::name);
  if (found != profiles().end()) return found->id;
  throw Error("there is no target " + quote(name) + "; the targets are " + listOf(targetNames(), SIZE_MAX, " and "));
}

}  // namespace onnxslim
