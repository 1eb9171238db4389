#include <algorithm>

#include "support/text.hpp"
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
  std::string choices;
  for (const std::string& choice : targetNames()) choices += (choices.empty() ? "neither " : " nor ") + choice;
  throw Error(quote(name) + " is " + choices);
}

}  // namespace onnxslim
