#pragma once

#include <string>
#include <string_view>

namespace onnxslim {

/// A quoted CSV cell that a spreadsheet shows as text.
std::string textCell(std::string_view raw);

}  // namespace onnxslim
