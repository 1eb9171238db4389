#include "target/profile.hpp"

#include <algorithm>

#include "support/op_names.hpp"
#include "support/text.hpp"
#include "target/converters.hpp"

namespace onnxslim {

std::span<const Profile> profiles() {
  static const std::vector<Profile> kProfiles{
      onnxProfile(), onnxRuntimeProfile(), onnxRuntimeGenAiProfile(), tractProfile(),    mnnProfile(),
      ncnnProfile(), openCvProfile(),      openVinoProfile(),         tensorRtProfile(), transformersJsProfile()};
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
  for (const std::string& type : options.forbiddenOps) profile.forbiddenOps.insert(comparableOpName(type));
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

std::optional<Objection> Profile::objectionTo(const Node& node) const {
  const auto name = [&] { return printable(node.domain.empty() ? node.type : node.domain + "." + node.type); };
  if (rejects(node.domain, node.type)) return Objection{name()};
  std::optional<Objection> objection;
  for (const Fault& fault : faults) {
    if (!fault.isVeto() || !fault.strikesAt(node)) continue;
    if (fault.remedy == Remedy::Lower) return Objection{name() + " " + std::string(fault.reason), &fault};
    objection = Objection{std::string(fault.reason), &fault};
  }
  return objection;
}

bool Profile::rejects(const Node& node) const {
  const auto objection = objectionTo(node);
  return objection && objection->isLack();
}

bool Profile::takes(Op op) const {
  return !rejects(domainOf(op), typeOf(op)) && (domainOf(op) == kOnnx || std::ranges::count(extraOps, op) > 0);
}

bool Profile::misreads(const Reading& read) const {
  return std::ranges::any_of(faults, [&](const Fault& fault) {
    return (fault.remedy == Remedy::Ask || fault.remedy == Remedy::HideTarget) && fault.strikes(read);
  });
}

Profile Profile::withoutDemands() const {
  Profile lenient = *this;
  lenient.takenOps.clear();
  lenient.forbiddenOps.clear();
  std::erase_if(lenient.faults, [](const Fault& fault) { return fault.isVeto() && fault.remedy != Remedy::PadFirst; });
  return lenient;
}

bool Profile::fuses(DataType type) const { return std::ranges::count(fusedTypes, type) > 0; }

}  // namespace onnxslim
