#pragma once

#include <optional>
#include <string_view>

namespace onnxslim {

class Conversion;

/// Null where an old node means the same as it stands.
using Adapter = void (*)(Conversion&);

/// What takes a node to this version of its operator from the one before. Nothing if there is no known way.
std::optional<Adapter> findAdapter(std::string_view type, int version);
/// The same from this version back to the one before, for the versions after 11.
std::optional<Adapter> findReverseAdapter(std::string_view type, int version);

}  // namespace onnxslim
