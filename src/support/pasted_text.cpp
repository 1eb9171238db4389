#include "support/pasted_text.hpp"

#include <algorithm>
#include <array>

namespace onnxslim {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

constexpr auto kSpaces = std::to_array<CodeRange>({{'\t', '\r'},
                                                   {0xA0, 0xA0},
                                                   {0x2000, 0x200A},
                                                   {0x2028, 0x2029},
                                                   {0x202F, 0x202F},
                                                   {0x205F, 0x205F},
                                                   {0x3000, 0x3000}});
constexpr auto kInvisibles =
    std::to_array<CodeRange>({{0xAD, 0xAD}, {0x200B, 0x200F}, {0x202A, 0x202E}, {0x2060, 0x2069}, {0xFEFF, 0xFEFF}});
constexpr auto kDashes = std::to_array<CodeRange>({{0x2010, 0x2015}, {0x2212, 0x2212}, {0xFE63, 0xFE63}});
constexpr CodeRange kFullWidth{0xFF01, 0xFF5E};

/// Unicode's blocks of punctuation and symbols, and the digits of the Arabic, Indian and Thai scripts and of formulas.
constexpr auto kSigns = std::to_array<CodeRange>({{0x80, 0xBF},
                                                  {0xD7, 0xD7},
                                                  {0x660, 0x66C},
                                                  {0x6F0, 0x6F9},
                                                  {0x966, 0x96F},
                                                  {0x9E6, 0x9EF},
                                                  {0xA66, 0xA6F},
                                                  {0xAE6, 0xAEF},
                                                  {0xB66, 0xB6F},
                                                  {0xBE6, 0xBEF},
                                                  {0xC66, 0xC6F},
                                                  {0xCE6, 0xCEF},
                                                  {0xD66, 0xD6F},
                                                  {0xE50, 0xE59},
                                                  {0x2000, 0x2BFF},
                                                  {0x3000, 0x303F},
                                                  {0xFE00, 0xFE6F},
                                                  {0x1D7CE, 0x1D7FF}});

template <size_t Count>
bool isAmong(char32_t code, const std::array<CodeRange, Count>& ranges) {
  return std::ranges::any_of(ranges, [&](const CodeRange& range) { return code >= range.first && code <= range.last; });
}

/// A first byte and the bytes that continue it in UTF-8.
std::string_view firstCharacter(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) ++length;
  return text.substr(0, length);
}

char32_t codeOf(std::string_view character) {
  char32_t code = static_cast<unsigned char>(character.front());
  if (character.size() == 1) return code;
  if (character.size() > 4 || code < 0xC0) return 0xFFFD;
  code &= 0x7FU >> character.size();
  for (const char byte : character.substr(1)) code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  return code;
}

}  // namespace

std::string asTyped(std::string_view text) {
  std::string typed;
  while (!text.empty()) {
    const std::string_view character = firstCharacter(text);
    text.remove_prefix(character.size());
    const char32_t code = codeOf(character);
    if (isAmong(code, kSpaces)) {
      typed += ' ';
    } else if (isAmong(code, kDashes)) {
      typed += '-';
    } else if (isAmong(code, std::array{kFullWidth})) {
      typed += static_cast<char>('!' + code - kFullWidth.first);
    } else if (!isAmong(code, kInvisibles)) {
      typed += character;
    }
  }
  typed.erase(0, typed.find_first_not_of(' '));
  typed.erase(typed.find_last_not_of(' ') + 1);
  return typed;
}

bool startsWithForeignSign(std::string_view text) {
  return !text.empty() && isAmong(codeOf(firstCharacter(text)), kSigns);
}

}  // namespace onnxslim
