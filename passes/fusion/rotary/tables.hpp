#pragma once

#include "rewrite/patch.hpp"

// Exports hold each cosine and sine twice, once for each element of a pair. The fused operators want it once.
namespace onnxslim::rotary {

/// The first half of the last axis, if the second half is provably the same. Or null.
Value* firstHalfOf(Value* table, Patch& patch);

/// Every other element of the last axis, if each is provably the same as the next. Or null.
Value* everyOtherOf(Value* table, Patch& patch);

}  // namespace onnxslim::rotary
