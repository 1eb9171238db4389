#pragma once

#include <map>
#include <string>

#include "ir/op.hpp"
#include "target/profile.hpp"

namespace onnxslim {

/// How many fusions wait for each operator that the target lacks.
using MissedFusions = std::map<Op, uint64_t>;

/// The opset to which the target raises a model by itself for these fusions, or 0.
int opsetWorthRaisingTo(const MissedFusions& missed, const Profile& target);

/// One line that counts them and names the flags that would make them; empty if there are none.
std::string describeMissed(const MissedFusions& missed, const Profile& target);

}  // namespace onnxslim
