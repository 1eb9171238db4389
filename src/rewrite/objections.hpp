#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// The start of the reason for a patch whose rule is at fault.
constexpr std::string_view kContradiction = "the replacement contradicts what is known";

/// Why a patch must not be applied, whatever rule made it. Nothing if it may be.
std::optional<Verdict> objectionTo(const Patch& patch);

/// Whether the node turns a change in the last bit of its input into a large change in its result.
bool magnifiesRounding(const Node& node);

}  // namespace onnxslim
