#include "target/converters.hpp"

#include <algorithm>

namespace onnxslim {

Profile converterProfile(Target id, std::string_view name, std::string_view consumer, std::string_view operators) {
  constexpr uint64_t kFoldAllowance = uint64_t{16} << 20U;
  Profile profile{.id = id, .name = name, .consumer = consumer, .faults = faultsOf(id)};
  for (std::string_view rest = operators; !rest.empty();) {
    const std::string_view type = rest.substr(0, rest.find(' '));
    profile.takenOps.emplace(type);
    rest.remove_prefix(std::min(type.size() + 1, rest.size()));
  }
  profile.foldAllowance = kFoldAllowance;  // a node that is left to compute a constant may be one that it lacks
  return profile;
}

}  // namespace onnxslim
