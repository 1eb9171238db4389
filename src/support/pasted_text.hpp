#pragma once

#include <string>
#include <string_view>

namespace onnxslim {

/// A number or a list of them as one would type it. Text from a document or an input method has look-alikes of spaces,
/// dashes, digits and commas, which become the ASCII ones. Invisible marks go, and so do spaces at both ends.
std::string asTyped(std::string_view text);

}  // namespace onnxslim
