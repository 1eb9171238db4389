#include "support/text.hpp"

#include "support/unicode.hpp"

namespace onnxslim {
namespace {

bool isInvisibleControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    const auto [bytes, code] = takeCharacter(text);
    if (code && !isInvisibleControl(*code)) {
      result += bytes;
      continue;
    }
    for (const unsigned char bits : bytes) result += {'\\', 'x', kDigits[bits >> 4U], kDigits[bits & 0xFU]};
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
