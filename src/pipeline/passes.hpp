#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Rules that go over the graph together.
struct Pass {
  std::string_view name;
  Rules rules;
};

/// Passes that are repeated until none of them changes anything.
using Phase = std::vector<Pass>;

/// Every pass, in three phases: simplifying, fusing, and what comes best last.
/// Rules may remember what they have seen, so a list serves one model.
std::vector<Phase> makePhases();

/// The rules that keep the result loadable. They come after all phases, and cannot be skipped.
/// Some compare the model with what it was, so make the pass before any rule runs.
Pass finalPass(Model& original);

}  // namespace onnxslim
