#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxslim {

class Conversion;

/// Null where an old node means the same as it stands.
using Adapter = void (*)(Conversion&);

/// What takes a node to this version of its operator from the one before. Nothing if there is no known way.
std::optional<Adapter> findAdapter(std::string_view type, int version);

/// The operator's next version on its way from `version` to the opset, which may be older or newer. 0 if there is none.
int stepTowards(int opset, const std::string& type, int version);

/// Takes the draft, change by change, to the version that the conversion's opset has. Throws Unconvertible.
void adaptToOpset(Conversion& conversion);

}  // namespace onnxslim
