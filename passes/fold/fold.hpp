#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Replaces small integer results that inference has worked out.
Rule foldKnownValues();
Rule foldConstants();
Rule inlineConstantIf();
/// Reads through sequences whose items are known.
Rule foldSequences();
Rule foldOptionals();
/// A Cast or a reduction of a tensor whose elements are all equal.
Rule foldFills();
/// These two put copies of a body in the place of the node that runs it.
Rule unrollLoops();
Rule inlineSmallFunctions();

/// Keeps a runtime from seeing, when it loads the model, that a node in a branch or a loop body would fail.
/// It comes after all other rules, and cannot be skipped.
Rule concealMisfits();
/// Whether such a node lies in a function, where no rule reaches it.
bool callsMisfit(Model& model);

/// If ONNX's checker passes the original, keeps it from rejecting the result over an input's declared dim of -1.
/// It comes after all other rules, and cannot be skipped.
Rule concealNegativeDims(Model& original);

}  // namespace onnxslim
