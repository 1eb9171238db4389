#include "support/pasted_text.hpp"

#include <algorithm>
#include <array>

#include "support/unicode.hpp"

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

template <size_t Count>
bool isAmong(char32_t code, const std::array<CodeRange, Count>& ranges) {
  return std::ranges::any_of(ranges, [&](const CodeRange& range) { return code >= range.first && code <= range.last; });
}

}  // namespace

std::string asTyped(std::string_view text) {
  std::string typed;
  while (!text.empty()) {
    const Character character = takeCharacter(text);
    const char32_t code = character.code.value_or(U'\uFFFD');
    if (isAmong(code, kSpaces)) {
      typed += ' ';
    } else if (isAmong(code, kDashes)) {
      typed += '-';
    } else if (isAmong(code, std::array{kFullWidth})) {
      typed += static_cast<char>('!' + code - kFullWidth.first);
    } else if (!isAmong(code, kInvisibles)) {
      typed += character.bytes;
    }
  }
  typed.erase(0, typed.find_first_not_of(' '));
  typed.erase(typed.find_last_not_of(' ') + 1);
  return typed;
}

}  // namespace onnxslim
