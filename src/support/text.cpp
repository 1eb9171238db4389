#include "support/text.hpp"

#include <array>
#include <cstdint>

namespace onnxslim {
namespace {

bool isInvisibleControl(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

/// The length of the character that starts `text`, or 0 if it must be escaped.
size_t harmlessLength(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLowestOfLength{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return isInvisibleControl(lead) ? 0 : 1;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto bits = static_cast<unsigned char>(next);
    if ((bits & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (bits & 0x3FU);
  }
  const bool valid = code >= kLowestOfLength.at(length) && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return valid && !isInvisibleControl(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (const size_t length = harmlessLength(text)) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto bits = static_cast<unsigned char>(text[0]);
      result += {'\\', 'x', kDigits[bits >> 4U], kDigits[bits & 0xFU]};
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 200;
  return "'" + printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

std::string lowerCase(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace onnxslim
