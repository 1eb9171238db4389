#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxslim {

/// A character of UTF-8, or one byte that starts none. Such a byte has no code.
struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;
};

/// Removes it from the start of a text that is not empty.
Character takeCharacter(std::string_view& text);

/// Takes UTF-8, and UTF-16 that starts with ASCII or with a byte order mark, which stays. Nothing for other bytes.
std::optional<std::string> asUtf8(std::string_view bytes);

}  // namespace onnxslim
