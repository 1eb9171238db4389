#pragma once

#include <Eigen/Core>

#include "tensor/spill.hpp"
#include "transforms/quantize/weights.hpp"

// Products and factors that are the same on every processor, which Eigen's own are not. They use AVX2 where there is
// some.
namespace onnxslim::quantize {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

/// A part of a float matrix.
Matrix readPart(const Tensor& matrix, int64_t top, int64_t height, int64_t left, int64_t width);
Matrix readWhole(const Tensor& matrix);
Tensor tensorOf(const Matrix& matrix, DataType type);

/// Some channels of a weight, as columns.
Matrix readChannels(const Weight& weight, int64_t first, int64_t count);
/// Stores such columns in a matrix that is laid out like the weight's.
void writeChannels(const Matrix& columns, const Weight& weight, int64_t first, DataType type, Spill& spill);

/// sums += a b
void addProduct(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b, Eigen::Ref<Matrix> sums);

/// Takes [G B], where G is square and only its upper triangle counts. Leaves [R X], with R upper triangular, R' R = G
/// and R' X = B. False unless G is positive definite.
bool factorizeCholesky(Matrix& matrix);

}  // namespace onnxslim::quantize
