#pragma once

#include <map>
#include <string>

#include "ir/op.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// How many fusions wait for each operator that the target lacks.
using MissedFusions = std::map<Op, uint64_t>;

/// The opset to which `Target::OnnxRuntime` raises a model by itself for these fusions, or 0.
int opsetWorthRaisingTo(const MissedFusions& missed);

/// One line that counts them and names the flags that would make them; empty if there are none.
std::string describeMissed(const MissedFusions& missed, Target target);

}  // namespace onnxslim
