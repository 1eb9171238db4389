#include "support/unicode.hpp"

#include <gtest/gtest.h>

#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using std::string_view_literals::operator""sv;

TEST(Unicode, OnlyTheBytesThatAreNoCharacterAreEscaped) {
  EXPECT_EQ(printable("é\xFF😀\x80"), "é\\xff😀\\x80");
  EXPECT_EQ(printable("\xF0\x9F\x98é"), "\\xf0\\x9f\\x98é");
  EXPECT_EQ(printable("\xED\xA0\x80"), "\\xed\\xa0\\x80");           // a surrogate
  EXPECT_EQ(printable("\xF4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");  // past the last code
}

TEST(Unicode, PastedTextKeepsBytesThatAreNoCharacter) {
  EXPECT_EQ(asTyped("\xA0x\xAD\uFF12"), "\xA0x\xAD" + std::string("2"));
}

TEST(Unicode, Utf16IsReadInBothOrders) {
  EXPECT_EQ(asUtf8("[\0\xE9\0\x3D\xD8\0\xDE"sv), "[é😀");
  EXPECT_EQ(asUtf8("\0[\0\xE9\xD8\x3D\xDE\0"sv), "[é😀");
  EXPECT_EQ(asUtf8("\xFF\xFE[\0"sv), "\uFEFF[");
  EXPECT_EQ(asUtf8("\xFE\xFF\0["sv), "\uFEFF[");
  EXPECT_EQ(asUtf8("[é😀"), "[é😀");
}

TEST(Unicode, BrokenTextIsRefused) {
  for (const std::string_view bytes : {"[\0]"sv, "[\0\x3D\xD8"sv, "[\0\0\xDE]\0"sv, "[\xE9]"sv})
    EXPECT_EQ(asUtf8(bytes), std::nullopt) << printable(bytes);
}

}  // namespace
}  // namespace onnxslim
