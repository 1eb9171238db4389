#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Replaces small integer results that inference has worked out.
Rule foldKnownValues();
Rule foldConstants();
Rule inlineConstantIf();
/// Reads through sequences whose items are known.
Rule foldSequences();

}  // namespace onnxslim
