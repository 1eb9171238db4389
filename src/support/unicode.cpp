#include "support/unicode.hpp"

#include <utf8.h>

namespace onnxslim {

Character takeCharacter(std::string_view& text) {
  constexpr size_t kLongest = 4;
  Character first{text.substr(0, 1)};
  if (utf8::find_invalid(text.substr(0, kLongest)) != 0) {
    auto end = text.begin();
    first.code = utf8::next(end, text.end());
    first.bytes = {text.begin(), end};
  }
  text.remove_prefix(first.bytes.size());
  return first;
}

std::optional<std::string> asUtf8(std::string_view bytes) {
  const bool isBigEndian = bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0');
  const bool isLittleEndian = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0');
  if (!isBigEndian && !isLittleEndian) return utf8::is_valid(bytes) ? std::optional(std::string(bytes)) : std::nullopt;
  if (bytes.size() % 2 != 0) return std::nullopt;
  std::u16string units;
  for (size_t high = isBigEndian ? 0 : 1; high < bytes.size(); high += 2)
    units += static_cast<char16_t>(static_cast<uint8_t>(bytes[high]) << 8U | static_cast<uint8_t>(bytes[high ^ 1U]));
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    return std::nullopt;
  }
}

}  // namespace onnxslim
