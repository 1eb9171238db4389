#include "samples/npy.hpp"

#include <gtest/gtest.h>

#include "check/numpy_files.hpp"

namespace onnxslim::test {
namespace {

SourcePtr sourceOf(std::string_view content) {
  const auto bytes = std::as_bytes(std::span(content));
  return ownBytes({bytes.begin(), bytes.end()});
}

Tensor arrayIn(std::string_view content) { return parseNpy(sourceOf(content)); }
std::vector<NamedTensor> arraysIn(std::string_view content) { return parseNpz(*sourceOf(content)); }

using Numbers = std::vector<double>;

TEST(Npy, ReadsEitherByteOrder) {
  EXPECT_EQ(arrayIn(npyFile("<i2", "(2,)", std::string("\1\0\0\1", 4))).numbers(), (Numbers{1, 256}));
  EXPECT_EQ(arrayIn(npyFile(">i2", "(2,)", std::string("\1\0\0\1", 4))).numbers(), (Numbers{256, 1}));
}

TEST(Npy, TurnsColumnsIntoRows) {
  const Tensor array = arrayIn(npyFile("|u1", "(2, 3)", "\1\4\2\5\3\6", true));
  EXPECT_EQ(array.dims(), (Ints{2, 3}));
  EXPECT_EQ(array.numbers(), (Numbers{1, 2, 3, 4, 5, 6}));
}

TEST(Npy, ReadsScalarsAndEmptyArrays) {
  EXPECT_EQ(arrayIn(npyFile("|b1", "()", "\1")).numbers(), Numbers{1});
  EXPECT_EQ(arrayIn(npyFile("<f4", "(3, 0)", "", true)).dims(), (Ints{3, 0}));
}

TEST(Npy, RefusesWhatItCannotRead) {
  for (const std::string& content : {npyFile("|O", "(1,)", "12345678"), npyFile("<f4", "(2,)", "1234"),
                                     npyFile("<f4", "(-1,)", "1234"), npyFile("<f4", "(4611686018427387904, 4)", ""),
                                     npyFile("<f4", "(1", "1234"), std::string("not an array at all")}) {
    EXPECT_THROW(arrayIn(content), Error) << content;
  }
}

TEST(Npz, ReadsWhatNumPyWrites) {
  for (const std::string& archive : {storedNpz(), compressedNpz()}) {
    const auto arrays = arraysIn(archive);
    ASSERT_EQ(arrays.size(), 2U);
    EXPECT_EQ(arrays[0].name, "x");
    EXPECT_TRUE(identical(arrays[0].tensor, Tensor::ofNumbers(DataType::Float, {2, 2}, Numbers{1, 2, 3, 4})));
    EXPECT_EQ(arrays[1].name, "n");
    EXPECT_TRUE(identical(arrays[1].tensor, Tensor::scalar(DataType::Int64, 7)));
  }
}

TEST(Npz, RefusesAnArchiveThatIsCutShortOrFailsItsChecksum) {
  for (std::string archive : {storedNpz(), compressedNpz()}) {
    for (size_t size = 0; size < archive.size(); ++size) EXPECT_THROW(arraysIn(archive.substr(0, size)), Error) << size;
    ++archive[archive.find("PK\1\2") + 16];
    EXPECT_THROW(arraysIn(archive), Error);
  }
}

}  // namespace
}  // namespace onnxslim::test
