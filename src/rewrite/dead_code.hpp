#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Erases those of `candidates` whose results nothing reads, then whatever only they read. Returns how many went.
size_t eraseDead(std::vector<Node*> candidates);

/// The same for every node of the model.
size_t eraseDead(Model& model);

}  // namespace onnxslim
