#pragma once

#include "target/profile.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// Whether the model or one of its functions has a node that the target rejects.
bool holdsRejectedNode(Model& model, const Profile& target);

/// Writes each node that the target rejects with simpler operators, where that is possible. The notes say where it is
/// not. The model's facts must be up to date, and the target must outlive the transform.
Transform spellOutRejected(const Profile& target);

/// The nodes that a converter is known not to take. The model's facts must be up to date.
Obstacles findObstacles(Model& model, const Profile& target);

}  // namespace onnxslim
