#pragma once

#include <string>
#include <string_view>

namespace onnxslim {

/// Escapes control characters, bidirectional overrides and invalid UTF-8, so that a name cannot drive a terminal.
std::string printable(std::string_view text);

/// `printable` in single quotes, cut short if very long.
std::string quote(std::string_view text);

/// Changes ASCII letters only.
std::string lowerCase(std::string text);

}  // namespace onnxslim
