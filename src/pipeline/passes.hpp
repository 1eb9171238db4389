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

/// Rules may remember what they have seen, so these serve one model.
struct Phases {
  Phase simplify;
  Phase fuse;
  /// What hides patterns, and so comes best last.
  Phase compact;
  /// What is safe after a lossy step: it folds no weight, and moves no node.
  Phase tidy;

  std::array<Phase*, 4> all() { return {&simplify, &fuse, &compact, &tidy}; }
};

Phases makePhases();

/// The rules that keep the result loadable. They come after all phases, and cannot be skipped.
/// Some compare the model with what it was, so make the pass before any rule runs.
Pass finalPass(Model& original);

}  // namespace onnxslim
