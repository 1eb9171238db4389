#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "infer/learner.hpp"
#include "support/dims.hpp"

namespace onnxslim::test {
namespace {

/// An expression, with its value at each of a fixed set of points, computed with plain integers.
struct Sample {
  Dim dim;
  Ints values;
};

class DimProperties : public testing::Test {
 protected:
  static constexpr uint32_t kSymbols = 3;

  DimProperties() {
    const Ints sizes{0, 1, 2, 5, 12};
    for (const int64_t a : sizes) {
      for (const int64_t b : sizes) {
        for (const int64_t c : sizes) points.push_back({{0, a}, {1, b}, {2, c}});
      }
    }
  }

  Sample leaf() {
    const auto id = static_cast<uint32_t>(random() % (kSymbols + 2));
    const int64_t number = static_cast<int64_t>(random() % 9) - 3;
    Sample sample{id < kSymbols ? Dim::symbol(id) : Dim(number), {}};
    for (const SymbolSizes& point : points) sample.values.push_back(id < kSymbols ? point.at(id) : number);
    return sample;
  }

  static Sample joined(Dim dim, const Sample& a, const Sample& b,
                       const std::function<int64_t(int64_t, int64_t)>& join) {
    Sample sample{std::move(dim), Ints(a.values.size())};
    std::ranges::transform(a.values, b.values, sample.values.begin(), join);
    return sample;
  }

  Sample expression(int depth) {
    if (depth == 0) return leaf();
    const Sample a = expression(depth - 1);
    const Sample b = expression(static_cast<int>(random() % static_cast<unsigned>(depth)));
    const int64_t divisor = 1 + static_cast<int64_t>(random() % 6);
    switch (random() % 7) {
      case 0:
        return joined(a.dim + b.dim, a, b, std::plus());
      case 1:
        return joined(a.dim - b.dim, a, b, std::minus());
      case 2:
        return joined(a.dim * b.dim, a, b, std::multiplies());
      case 3:
        return joined(floorDiv(a.dim, divisor), a, b, [&](int64_t x, int64_t) { return floorDivide(x, divisor); });
      case 4:
        return joined(floorMod(a.dim, divisor), a, b,
                      [&](int64_t x, int64_t) { return (x % divisor + divisor) % divisor; });
      case 5:
        return joined(prover.min(a.dim, b.dim), a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
      default:
        return joined(prover.max(a.dim, b.dim), a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
    }
  }

  std::mt19937 random{5};
  std::vector<SymbolSizes> points;
  Graph scope;
  Prover prover{scope};
};

TEST_F(DimProperties, ExpressionsKeepTheirValues) {
  int known = 0;
  for (int round = 0; round < 600; ++round) {
    const Sample sample = expression(3);
    known += sample.dim.isKnown() ? 1 : 0;
    for (size_t i = 0; sample.dim.isKnown() && i < points.size(); ++i) {
      ASSERT_EQ(evaluate(prover.resolve(sample.dim), points[i]), sample.values[i]) << sample.dim.toString();
    }
  }
  EXPECT_GT(known, 550);
}

TEST_F(DimProperties, TheFormIsCanonical) {
  for (int round = 0; round < 300; ++round) {
    const Shape dims{expression(1).dim, expression(1).dim, expression(1).dim};
    EXPECT_TRUE(dims[0] * (dims[1] + dims[2]) == dims[2] * dims[0] + dims[0] * dims[1]);
    EXPECT_TRUE(dims[0] + dims[1] - dims[0] == dims[1]);
    if (const auto quotient = divideExactly(dims[0], dims[1])) {
      EXPECT_TRUE(*quotient * dims[1] == dims[0]);
    }
  }
}

TEST_F(DimProperties, WhatIsProvenHoldsEverywhere) {
  int proofs = 0;
  for (int round = 0; round < 2000; ++round) {
    const Sample a = expression(2);
    const Sample b = expression(2);
    const bool atLeast = prover.atLeast(a.dim, b.dim);
    const bool zeroImplies = prover.zeroImplies(a.dim, b.dim);
    proofs += atLeast ? 1 : 0;
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_TRUE(!atLeast || a.values[i] >= b.values[i]) << a.dim.toString() << " >= " << b.dim.toString();
      ASSERT_TRUE(!zeroImplies || a.values[i] != 0 || b.values[i] == 0) << a.dim.toString() << ", " << b.dim.toString();
    }
  }
  EXPECT_GT(proofs, 200);
}

TEST_F(DimProperties, WhatIsLearntHoldsWhereItsPremiseDoes) {
  for (int round = 0; round < 1000; ++round) {
    const std::vector<Sample> samples{expression(2), expression(1), expression(2), expression(1)};
    Graph graph;
    size_t assumptionCount = 0;
    Learner learner(graph, &assumptionCount);
    const bool equates = round % 2 == 0;
    if (equates) learner.assumeEqual(samples[0].dim, samples[1].dim);
    if (!equates) learner.assumeAtLeast(samples[0].dim - samples[1].dim, 1);
    const Dim resolved = learner.resolve(samples[2].dim);
    const bool atLeast = learner.atLeast(samples[2].dim, samples[3].dim);
    for (size_t i = 0; resolved.isKnown() && i < points.size(); ++i) {
      if (equates ? samples[0].values[i] != samples[1].values[i] : samples[0].values[i] <= samples[1].values[i])
        continue;
      ASSERT_EQ(evaluate(resolved, points[i]), samples[2].values[i]) << "round " << round;
      ASSERT_TRUE(!atLeast || samples[2].values[i] >= samples[3].values[i]) << "round " << round;
    }
  }
}

TEST(Dim, CancelsSymbolsInADivision) {
  const Dim batch = Dim::symbol(0);
  const Dim length = Dim::symbol(1) + Dim::symbol(2);
  EXPECT_TRUE(floorDiv(batch * length * 64, batch * 16) == length * 4);
  EXPECT_FALSE(divideExactly(batch * 6 + 1, 2));
}

TEST(Dim, IsUnknownAfterAnOverflowAndThenEqualsNothing) {
  const Dim overflowed = Dim::symbol(0) * INT64_MAX * 2;
  EXPECT_FALSE(overflowed.isKnown());
  EXPECT_FALSE(overflowed == Dim::unknown());
}

}  // namespace
}  // namespace onnxslim::test
