#include "check/difference.hpp"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

namespace onnxslim {
namespace {

Difference between(const Tensor& expected, const Tensor& actual,
                   Tolerance tolerance = defaultTolerance(DataType::Float)) {
  return differenceOf({&expected, 1}, {&actual, 1}, tolerance);
}

Tensor floats(const std::vector<double>& numbers) {
  return Tensor::ofNumbers(DataType::Float, {std::ssize(numbers)}, numbers);
}

bool passes(const std::vector<double>& expected, const std::vector<double>& actual) {
  return between(floats(expected), floats(actual)).complaint.empty();
}

TEST(Difference, GivesTheLargestErrors) {
  const Difference difference = between(floats({2, 4, 6}), floats({3, 4, 7.25}), {});
  EXPECT_EQ(difference.absolute, 1.25);
  EXPECT_EQ(difference.relative, 0.25);  // of the mean, 4
  EXPECT_EQ(difference.complaint, "has 7.25 in place of 6");
}

TEST(Difference, ForgivesRoundingNearZeroButNoRealError) {
  EXPECT_TRUE(passes({100, 0, -100}, {100, 1e-3, -100}));
  EXPECT_FALSE(passes({100, 0, -100}, {100, 1, -100}));
  EXPECT_FALSE(passes({1e-4, 2e-4}, {2e-4, 1e-4}));
}

TEST(Difference, MaskFillsHideNothing) {
  for (const double fill : {-1e4, -1e9, -double{FLT_MAX}})
    EXPECT_FALSE(passes({fill, fill, 1}, {fill, fill, 1.01})) << fill;
}

TEST(Difference, WhatIsNotFiniteMustBeTheSame) {
  EXPECT_TRUE(passes({NAN, -INFINITY}, {NAN, -INFINITY}));
  EXPECT_FALSE(passes({1}, {NAN}));
  EXPECT_FALSE(passes({NAN}, {1}));
  EXPECT_FALSE(passes({INFINITY}, {-INFINITY}));
  EXPECT_FALSE(passes({INFINITY}, {FLT_MAX}));
}

TEST(Difference, IntegersShapesAndTypesMustBeEqual) {
  constexpr Tolerance kLoose{10, 10};
  constexpr int64_t kHuge = int64_t{1} << 60;
  EXPECT_NE(between(Tensor::list({1}), Tensor::list({2}), kLoose).complaint, "");
  EXPECT_NE(between(Tensor::list({kHuge}), Tensor::list({kHuge + 1}), kLoose).complaint, "");
  EXPECT_NE(between(Tensor::list({1}), floats({1}), kLoose).complaint, "");
  EXPECT_NE(between(floats({1}), floats({1}).reshaped({1, 1}), kLoose).complaint, "");
}

}  // namespace
}  // namespace onnxslim
