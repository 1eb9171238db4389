#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "transforms/quantize/algebra/compensation.hpp"

namespace onnxslim::quantize {
namespace {

using Numbers = std::vector<double>;

Tensor floatMatrix(int64_t rows, const Numbers& numbers) {
  return Tensor::ofNumbers(DataType::Float, {rows, std::ssize(numbers) / rows}, numbers);
}

/// A weight of one channel.
Weight channelOf(const Numbers& numbers) { return {.matrix = floatMatrix(std::ssize(numbers), numbers)}; }

Rounded compensated(const Weight& weight, const Form& form, const std::vector<Tensor>& inputs) {
  return roundWithCompensation(weight, form, *momentsOf(inputs, [] {}), [] {});
}

/// So many copies of the rows that they are almost fully trusted.
std::vector<Tensor> often(const Tensor& rows) { return std::vector(300, rows); }

/// At 8 bits, where a last number of 127 makes the scale 1. `inputs` has three rows.
Numbers codesFor(const Numbers& numbers, const Numbers& inputs) {
  return compensated(channelOf(numbers), {.bits = 8}, often(floatMatrix(3, inputs))).codes.numbers();
}

TEST(Rounding, TheExtremeGetsTheLowestCodeAndTiesGoToTheEvenOne) {
  const Weight weight = channelOf({4, -4, 0.25, 0.75, -2, 0.5, 0, 0, 0});
  const Form form{.bits = 4, .blockSize = 4};
  const Rounded rounded = roundToNearest(weight, form).value();
  EXPECT_EQ(rounded.scales.numbers(), (Numbers{0.5, 0.25, 1}));
  EXPECT_EQ(rounded.codes.numbers(), (Numbers{7, -8, 0, 2, -8, 2, 0, 0, 0}));
}

TEST(Rounding, AByteScaleIsAMultipleOfItsChannelsUnitAndNever0) {
  const Weight weight = channelOf({-8 * 254, 8 * 6.4, -8 * 6.8, 0});
  const Rounded rounded = roundToNearest(weight, {.bits = 4, .blockSize = 1, .hasByteScales = true}).value();
  EXPECT_EQ(rounded.units.value().numbers(), Numbers{2});
  EXPECT_EQ(rounded.scales.numbers(), (Numbers{254, -6, 8, -2}));
  EXPECT_EQ(scalesAsBytes(rounded, 0).numbers(), (Numbers{127, -3, 4, -1}));
  EXPECT_EQ(rounded.codes.numbers(), (Numbers{-8, -8, -7, 0}));
}

// The numbers are read 16384 at a time, and 2^18 make a task.
TEST(Rounding, BlocksKeepTheirScalesAcrossBuffersAndTasks) {
  constexpr int64_t kRows = 17;
  constexpr int64_t kColumns = 16384 + 21;
  for (const size_t depthAxis : {0, 1}) {
    std::minstd_rand random(3);
    Numbers codes;
    Numbers numbers;
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      const int64_t k = depthAxis == 0 ? i / kColumns : i % kColumns;
      const int64_t channel = depthAxis == 0 ? i % kColumns : i / kColumns;
      codes.push_back(k % 16 == 0 ? -8 : static_cast<int>(random() % 15) - 7);
      numbers.push_back(codes.back() * static_cast<double>(1 + (k / 16 + 3 * channel) % 11));
    }
    const Weight weight{.matrix = floatMatrix(kRows, numbers), .depthAxis = depthAxis};
    const Form form{.bits = 4, .blockSize = 16};
    EXPECT_TRUE(roundToNearest(weight, form).value().codes.numbers() == codes) << depthAxis;
  }
}

TEST(Compensation, MovesAnErrorOnlyToAnInputThatGoesWithItsOwn) {
  const Numbers independent{1, 0, 0, 0, 1, 0, 0, 0, 1};
  const Numbers equal{1, 1, 0, 0, 0, 1, 0, 0, 0};
  const Numbers opposite{1, -1, 0, 0, 0, 1, 0, 0, 0};
  EXPECT_EQ(codesFor({0.4, 0.4, 127}, independent), (Numbers{0, 0, 127}));
  EXPECT_EQ(codesFor({0.4, 0.4, 127}, equal), (Numbers{1, 0, 127}));
  EXPECT_EQ(codesFor({0.4, 0.4, 127}, opposite), (Numbers{0, 0, 127}));
  EXPECT_EQ(codesFor({-0.4, 0.4, 127}, opposite), (Numbers{-1, 0, 127}));
}

TEST(Compensation, RoundsTheRowOfTheLargestInputFirst) {
  EXPECT_EQ(codesFor({0.4, 0.4, 127}, {3, 1, 0, 0, 0, 1, 0, 0, 0}), (Numbers{0, 1, 127}));
  EXPECT_EQ(codesFor({0.4, 0.4, 127}, {1, 3, 0, 0, 0, 1, 0, 0, 0}), (Numbers{1, 0, 127}));
}

// Of an error of 0.41, three inputs for three rows let 0.41 / (4 + 0.05) = 0.101 through, and six 0.41 / (2.5 + 0.05) =
// 0.161.
TEST(Compensation, TrustsFewInputsLess) {
  const auto firstCode = [](double first, size_t copies) {
    const std::vector inputs(copies, floatMatrix(3, {1, 1, 0, 0, 0, 1, 0, 0, 0}));
    return compensated(channelOf({first, 0.41, 127}), {.bits = 8}, inputs).codes.numbers().at(0);
  };
  EXPECT_EQ(firstCode(0.398, 1), 0);
  EXPECT_EQ(firstCode(0.4, 1), 1);
  EXPECT_EQ(firstCode(0.338, 2), 0);
  EXPECT_EQ(firstCode(0.34, 2), 1);
}

TEST(Compensation, ClipsANumberWhoseInputIsAlwaysZeroSoThatTheOthersLieOnSteps) {
  Numbers inputs(7 * 8);
  for (size_t row = 0; row < 7; ++row) inputs[row * 8 + row + 1] = 1;
  const Rounded rounded =
      compensated(channelOf({-8 / 0.9, 7, -7, 5, -5, 3, -3, 1}), {.bits = 4}, {floatMatrix(7, inputs)});
  EXPECT_NEAR(rounded.scales.numbers().at(0), 1, 1e-6);
  EXPECT_EQ(rounded.codes.numbers(), (Numbers{-8, 7, -7, 5, -5, 3, -3, 1}));
}

TEST(Compensation, HasNoMomentsOfZerosOrOfWhatIsNotFinite) {
  for (const double number : {0.0, 1e30, std::nan("")})
    EXPECT_EQ(momentsOf({floatMatrix(1, {0, number})}, [] {}), nullptr);
}

/// Rows k and k + `half` meet the same input, so the error of the second goes to the first.
void expectPairsCompensate(int64_t half, int64_t channels, size_t depthAxis) {
  const int64_t depth = 2 * half;
  Numbers inputs(half * depth);
  for (int64_t k = 0; k < half; ++k) inputs[k * depth + k] = inputs[k * depth + k + half] = 1;
  const auto at = [&](int64_t k, int64_t channel) {
    return depthAxis == 0 ? k * channels + channel : channel * depth + k;
  };
  std::minstd_rand random(5);
  const auto draw = [&] { return static_cast<int>(random() % 200) - 100 + (static_cast<int>(random() % 5) - 2) * 0.2; };
  Numbers numbers(depth * channels);
  Numbers codes(numbers.size());
  Numbers scales;
  for (int64_t channel = 0; channel < channels; ++channel) {
    scales.push_back(static_cast<double>(1 + channel % 5));
    for (int64_t k = 0; k < half; ++k) {
      const double first = draw();
      const double second = k == 0 ? 127 : draw();
      numbers[at(k, channel)] = first * scales.back();
      numbers[at(k + half, channel)] = second * scales.back();
      codes[at(k, channel)] = std::round(first + (second - std::round(second)) / (1.05 + 3.0 / 10));
      codes[at(k + half, channel)] = std::round(second);
    }
  }
  const Weight weight{.matrix = floatMatrix(depthAxis == 0 ? depth : channels, numbers), .depthAxis = depthAxis};
  const Rounded rounded = compensated(weight, {.bits = 8}, std::vector(20, floatMatrix(half, inputs)));
  EXPECT_TRUE(rounded.scales.numbers() == scales);
  EXPECT_TRUE(rounded.codes.numbers() == codes);
}

TEST(Compensation, ADeepLayerIsRoundedInSpansThatShareNoError) {
  constexpr size_t kDepth = 65536;  // which has spans of 256
  Numbers numbers(kDepth);
  Numbers inputs(2 * kDepth);
  numbers.back() = 127;
  for (const size_t row : {300, 301, 511, 512}) numbers[row] = 0.45;
  inputs[300] = inputs[301] = inputs[kDepth + 511] = inputs[kDepth + 512] = 1;
  const Numbers codes =
      compensated(channelOf(numbers), {.bits = 8}, std::vector(100, floatMatrix(2, inputs))).codes.numbers();
  EXPECT_EQ(codes[300] + codes[301], 1);
  EXPECT_EQ(codes[511] + codes[512], 0);
}

// Rows are rounded in groups of 24, and channels in strips of 128 and turns of 4096.
TEST(Compensation, CarriesErrorsAcrossGroupsInEveryStripAndTurn) {
  for (const size_t depthAxis : {0, 1}) {
    SCOPED_TRACE(depthAxis);
    expectPairsCompensate(70, 131, depthAxis);
    expectPairsCompensate(3, 4096 + 131, depthAxis);
  }
}

}  // namespace
}  // namespace onnxslim::quantize
