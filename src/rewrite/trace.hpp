#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Lines that say what a patch is about to do: the nodes that go, those that come, and the values that are replaced.
std::string describeRewrite(size_t number, const Rule& rule, const Patch& patch);

}  // namespace onnxslim
