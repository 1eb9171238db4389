#include "target/profile.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "target/converters.hpp"

namespace onnxslim {

std::span<const Profile> profiles() {
  static const std::vector<Profile> kProfiles{onnxProfile(),   onnxRuntimeProfile(), onnxRuntimeGenAiProfile(),
                                              tractProfile(),  mnnProfile(),         ncnnProfile(),
                                              openCvProfile(), openVinoProfile()};
  return kProfiles;
}

const Profile& profileOf(Target target) {
  const auto found = std::ranges::find(profiles(), target, &Profile::id);
  if (found == profiles().end())
    throw Error("there is no target with the number " + std::to_string(static_cast<int>(target)));
  return *found;
}

Profile profileFor(const Options& options) {
  Profile profile = profileOf(options.target);
  for (const std::string& type : options.forbiddenOps) {
    std::string name = lowerCase(type);
    if (const size_t colons = name.find("::"); colons != std::string::npos) name.replace(colons, 2, ".");
    profile.forbiddenOps.insert(std::move(name));
  }
  return profile;
}

bool Profile::forbids(std::string_view domain, std::string_view type) const {
  if (forbiddenOps.empty()) return false;
  const std::string name = lowerCase(std::string(type));
  return forbiddenOps.contains(name) ||
         forbiddenOps.contains(lowerCase(std::string(domain == kOnnx ? "ai.onnx" : domain)) + "." + name);
}

bool Profile::rejects(std::string_view domain, std::string_view type) const {
  if (forbids(domain, type)) return true;
  if (takenOps.empty()) return false;
  return domain == kOnnx ? !takenOps.contains(type) : !takenOps.contains(std::string(domain) + "." + std::string(type));
}

const Limit* Profile::limitBrokenBy(const Node& node) const {
  const auto broken = std::ranges::find_if(limits, [&](const Limit& limit) { return limit.isBrokenBy(node); });
  return broken != limits.end() ? &*broken : nullptr;
}

bool Profile::takes(Op op) const {
  if (rejects(domainOf(op), typeOf(op))) return false;
  return domainOf(op) == kOnnx ? std::ranges::count(lackedOps, op) == 0 : std::ranges::count(extraOps, op) > 0;
}

bool Profile::fuses(DataType type) const { return std::ranges::count(fusedTypes, type) > 0; }

}  // namespace onnxslim
