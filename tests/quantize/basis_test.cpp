#include <gmock/gmock.h>

#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "observe/runnable_model.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "rewrite/dead_code.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"
#include "transforms/quantize/algebra/matrices.hpp"
#include "transforms/quantize/algebra/smoothing.hpp"
#include "transforms/quantize/algebra/whitening.hpp"
#include "transforms/quantize/undoing.hpp"

namespace onnxslim::quantize {
namespace {

using Numbers = std::vector<double>;

Matrix smallIntegers(int64_t rows, int64_t columns) {
  return Matrix::NullaryExpr(rows, columns, [](Eigen::Index row, Eigen::Index column) {
    return static_cast<float>((row * row + 5 * column + row * column) % 7 - 3);
  });
}

TEST(Matrices, AProductIsAddedExactlyWhateverItsEdges) {
  for (const auto& [rows, depth, columns] : {std::tuple(1, 1, 1), {6, 9, 16}, {13, 40, 35}}) {
    const Matrix a = smallIntegers(rows, depth);
    const Matrix b = smallIntegers(depth, columns);
    Matrix sums = Matrix::Ones(rows, columns);
    addProduct(a, b, sums);
    EXPECT_EQ(sums, a.lazyProduct(b) + Matrix::Ones(rows, columns));
  }
}

// The square is 1 + 2^-11 + 2^-24. Only a fused multiplication and addition would keep the last term.
TEST(Matrices, EachProductIsRoundedBeforeItIsAdded) {
  constexpr float kNumber = 1 + 0x1p-12F;
  Matrix sum = Matrix::Zero(1, 1);
  addProduct(Matrix{{-1.0F, kNumber}}, Matrix{{1.0F}, {kNumber}}, sum);
  EXPECT_EQ(sum(0, 0), 0x1p-11F);
}

TEST(Matrices, CholeskyGivesTheFactorAndSolvesWithIt) {
  constexpr int64_t kSize = 101;  // three bands
  const Matrix factor =
      Matrix(smallIntegers(kSize, kSize).triangularView<Eigen::StrictlyUpper>()) + 4 * Matrix::Identity(kSize, kSize);
  const Matrix solution = smallIntegers(kSize, 3);
  Matrix matrix(kSize, kSize + 3);
  matrix << factor.transpose().lazyProduct(factor), factor.transpose().lazyProduct(solution);
  ASSERT_TRUE(factorizeCholesky(matrix));
  EXPECT_EQ(matrix.leftCols(kSize), factor);
  EXPECT_EQ(matrix.rightCols(3), solution);
  Matrix indefinite{{1, 2}, {2, 1}};
  EXPECT_FALSE(factorizeCholesky(indefinite));
}

/// The rows share a large mean and a loud direction.
const std::string kSkewedTable = R"(g (int64[N] ids, float[2000,48] Noise, float[2000,1] Size, float[48] Direction,
    float[2000] Bias) => (float[N,2000] y) <float loud = {30}> {
      direction = Mul(Direction, loud)  along = Mul(Size, direction)  spread = Add(Noise, along)  table = Add(spread, direction) )";

class ExactChanges : public testing::TestWithParam<const char*> {
 protected:
  ExactChanges() {
    test::writeText(folder_ / "raw.onnx", test::atOpset(17, kSkewedTable + GetParam() + "}"));
    slim(folder_ / "raw.onnx", folder_ / "slim.onnx", {.sizeThreshold = 1 << 20, .skip = {"graph_fusion"}});
    model = importModel(readModel(folder_ / "slim.onnx").skeleton, false).model;
    completeFacts(*model);
    weight = listWeights(*model, {}).weights.back();
  }

  Numbers logits() {
    Watch watch;
    const RunnableModel runnable(exportModel(*model, false), watch, Memory::Unlimited);
    return runnable.open(RuntimeLevel::Unoptimized).run({{"ids", Tensor::list({0, 7, 1999})}}, {"y"})[0][0].numbers();
  }

  /// Gives the model the changed numbers, without rounding them.
  void expectSameLogits() {
    const Numbers before = logits();
    Undoing undoing(*model);
    undoing.add(weight, weight);
    weight.constant->constant = weight.matrix;
    eraseDead(*model);
    undoing.foldSmoothing();
    EXPECT_THAT(logits(), testing::Pointwise(testing::DoubleNear(2e-5 * std::ranges::max(before)), before));
  }

  void smoothWeight() {
    Numbers factors;
    for (int i = 0; i < 48; ++i) factors.push_back(0.25 + i % 5);
    std::vector<Tensor> noInputs;
    std::vector weights{weight};
    ASSERT_TRUE(smooth(factors, noInputs, weights));
    weight.matrix = weights[0].matrix;
    weight.smoothing = std::make_shared<Tensor>(Tensor::ofNumbers(DataType::Float, {48}, factors));
  }

  std::unique_ptr<Model> model;
  Weight weight{.matrix = Tensor::list({})};

 private:
  test::TempDir folder_;
};

TEST_P(ExactChanges, WhiteningKeepsTheLogitsWithTheirOffset) {
  whiten(weight);
  ASSERT_TRUE(weight.basis);
  const Matrix white = readChannels(weight, 0, weight.channels());
  const Eigen::VectorXf spreads = white.rowwise().norm();
  EXPECT_LT(spreads.maxCoeff() / spreads.minCoeff(), 2);
  EXPECT_LT(white.rowwise().sum().norm() / std::sqrt(2000.0F), 3 * spreads.norm());
  expectSameLogits();
}

TEST_P(ExactChanges, SoDoesSmoothing) {
  smoothWeight();
  expectSameLogits();
}

TEST_P(ExactChanges, SoDoBoth) {
  whiten(weight);
  smoothWeight();
  expectSameLogits();
}

INSTANTIATE_TEST_SUITE_P(
    , ExactChanges,
    testing::Values(
        "rows = Gather(table, ids)  h = Tanh(rows)  head = Transpose(table)  y = MatMul(h, head)",
        "rows = Gather(table, ids)  h = LayerNormalization(rows, Direction)  y = Gemm<transB = 1>(h, table, Bias)",
        "h = Gather(Noise, ids)  head = Transpose(table)  y = MatMul(h, head)"),
    [](const auto& row) { return std::to_string(row.index); });

}  // namespace
}  // namespace onnxslim::quantize
