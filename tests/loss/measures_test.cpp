#include <gmock/gmock.h>

#include <cmath>

#include "check/loss/value_loss.hpp"
#include "infer/inference.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"
#include "transforms/lossy/budget.hpp"

namespace onnxslim::test {
namespace {

class ValueLosses : public testing::Test {
 protected:
  static std::unique_ptr<Model> maskedModel() {
    std::unique_ptr<Model> model = importText(atOpset(17, "g (bool[N,S] mask) => (bool[N,S] y) { y = Not(mask) }"));
    completeFacts(*model);
    return model;
  }

  void add(const Ints& dims, const std::vector<double>& expected, const std::vector<double>& actual,
           const InputSet& inputs = {}) {
    loss.add({Tensor::ofNumbers(DataType::Float, dims, expected)}, {Tensor::ofNumbers(DataType::Float, dims, actual)},
             inputs);
  }

  JudgedValue judged;
  Padding padding{*maskedModel()->graph};
  ValueLoss loss{judged, padding};
};

TEST_F(ValueLosses, TheCosineIsTheMeanOverSamples) {
  add({8}, {3, 4, 0, 0, 0, 0, 0, 0}, {4, 3, 0, 0, 0, 0, 0, 0});
  add({8}, {900, 0, 0, 0, 0, 0, 0, 0}, {900, 0, 0, 0, 0, 0, 0, 0});
  EXPECT_DOUBLE_EQ(loss.report({}).cosine.value(), 0.98);
  EXPECT_NEAR(loss.excessOver({.minCosine = 0.99}).factor, 2, 1e-6);
  EXPECT_EQ(loss.excessOver({.minCosine = 0.99}).complaint, "has a cosine of 0.98, below 0.99");
  EXPECT_EQ(loss.excessOver({.minCosine = 0.97}).complaint, "");
}

TEST_F(ValueLosses, SingleNumbersMakeOneVector) {
  add({1}, {3}, {4});
  add({1}, {4}, {3});
  EXPECT_DOUBLE_EQ(loss.report({}).cosine.value(), 0.96);
}

TEST_F(ValueLosses, AWrongScaleFailsThoughTheCosineIsOne) {
  add({2}, {3, 4}, {6, 8});
  EXPECT_DOUBLE_EQ(loss.report({}).cosine.value(), 1);
  EXPECT_THAT(loss.excessOver(LossLimits::forBits(8, {})).complaint, testing::HasSubstr("a relative error of 1,"));
}

TEST_F(ValueLosses, ASequenceIsPooledOverThePositionsThatCount) {
  const InputSet inputs{{"mask", Tensor::ofIntegers(DataType::Bool, {1, 3}, Ints{1, 1, 0})}};
  add({1, 3, 2}, {1, 0, 0, 1, 5, 5}, {0, 1, 1, 0, -5, NAN}, inputs);
  EXPECT_DOUBLE_EQ(loss.report({}).cosine.value(), 1);
  EXPECT_DOUBLE_EQ(loss.report({}).unpooledCosine.value(), 0);
  EXPECT_NE(loss.excessOver({.minCosine = 0.5}).complaint, "");
}

TEST_F(ValueLosses, ScoresGetTheMeanKlAndTop1OfTheirRows) {
  judged.scores = Scores::Probabilities;
  add({2, 2}, {0.75, 0.25, 0.5, 0.5}, {0.25, 0.75, 0.5, 0.5});
  EXPECT_NEAR(loss.report({}).klDivergence.value(), 0.5 * std::log(3) / 2, 1e-12);
  EXPECT_EQ(loss.report({}).top1Agreement, 0.5);
}

TEST_F(ValueLosses, NoLimitExcusesANanEvenInACache) {
  judged.kind = JudgedValue::Kind::Cache;
  add({2}, {1, 0}, {0, 1});
  EXPECT_EQ(loss.excessOver({.minCosine = 0.5}).factor, 0);
  add({2}, {1, 0}, {1, INFINITY});
  EXPECT_EQ(loss.excessOver({}).complaint, "has inf in place of 0");
}

TEST_F(ValueLosses, OnlySelectedRowsMayChangePlaces) {
  judged.kind = JudgedValue::Kind::Selection;
  add({2, 2}, {1, 0, 0, 1}, {0, 1, 1, 0});
  EXPECT_EQ(loss.report({}).cosine, 1);
  judged.kind = JudgedValue::Kind::Output;
  add({2, 2}, {1, 0, 0, 1}, {0, 1, 1, 0});
  EXPECT_DOUBLE_EQ(loss.report({}).cosine.value(), 0.5);
}

TEST_F(ValueLosses, AnotherSizeIsAFaultUnlessNumbersDecideIt) {
  const std::vector<Tensor> two{Tensor::ofNumbers(DataType::Float, {2}, std::vector{1.0, 1.0})};
  const std::vector<Tensor> one{Tensor::ofNumbers(DataType::Float, {1}, std::vector{-1.0})};
  judged.mayResize = true;
  loss.add(two, one, {});
  EXPECT_EQ(loss.report({}).cosine, -1);
  judged.mayResize = false;
  loss.add(two, one, {});
  EXPECT_EQ(loss.excessOver({}).complaint, "has shape [1] in place of [2]");
}

using Chosen = std::vector<size_t>;

TEST(Budget, SpendingSkipsAnOfferThatIsTooLargeAndTakesTheNext) {
  const std::vector<std::vector<Width>> widths{{{10, 100}, {60, 0}}, {{10, 3}, {20, 1}, {40, 0}}, {}};
  EXPECT_EQ(spendBytes(widths, 50), (Chosen{1, 0, 0}));
  EXPECT_EQ(spendBytes(widths, 49), (Chosen{0, 2, 0}));
  EXPECT_EQ(spendBytes(widths, 9), (Chosen{0, 0, 0}));
}

TEST(Budget, RemovingLossTakesBackWhatALargeStepMakesNeedless) {
  const std::vector<std::vector<Width>> widths{{{10, 100}, {1010, 0}}, {{10, 4}, {11, 1}, {13, 0}}};
  EXPECT_EQ(removeLoss(widths, 104), (Chosen{0, 0}));
  EXPECT_EQ(removeLoss(widths, 101), (Chosen{0, 1}));
  EXPECT_EQ(removeLoss(widths, 50), (Chosen{1, 0}));
  EXPECT_EQ(removeLoss(widths, 2), (Chosen{1, 1}));
  EXPECT_EQ(removeLoss(widths, 0), (Chosen{1, 2}));
}

}  // namespace
}  // namespace onnxslim::test
