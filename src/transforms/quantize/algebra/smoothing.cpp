#include "transforms/quantize/algebra/smoothing.hpp"

#include <algorithm>

#include "tensor/recipes.hpp"
#include "transforms/quantize/algebra/matrices.hpp"

namespace onnxslim::quantize {
namespace {

/// For each place in the depth, the sum of the squares over all channels.
Row squaresOf(const Weight& weight) {
  constexpr int64_t kRowsAtOnce = 256;
  const Ints& dims = weight.matrix.dims();
  Row energies = Row::Zero(weight.depth());
  for (int64_t top = 0; top < dims[0]; top += kRowsAtOnce) {
    const Matrix part = readPart(weight.matrix, top, std::min(kRowsAtOnce, dims[0] - top), 0, dims[1]);
    if (weight.depthAxis == 0) {
      energies.segment(top, part.rows()) = part.rowwise().squaredNorm().transpose();
    } else {
      energies += part.colwise().squaredNorm().array();
    }
  }
  return energies;
}

/// A column that the samples hardly show may be louder on other inputs, so none counts as far below the usual.
Row withFloor(const Row& sizes) {
  Row sorted = sizes;
  std::ranges::nth_element(sorted, sorted.begin() + sorted.size() / 2);
  return sizes.max(std::max(sorted[sorted.size() / 2] / 4, sizes.maxCoeff() * 1e-4F));
}

}  // namespace

std::vector<double> smoothingFactors(const std::vector<Tensor>& inputs, const std::vector<Weight>& weights, Size size) {
  Row sizes = Row::Zero(inputs.at(0).dims()[1]);
  for (const Tensor& input : inputs) {
    const Matrix rows = readWhole(input);
    sizes = size == Size::Peak ? Row(sizes.max(rows.array().abs().colwise().maxCoeff()))
                               : Row(sizes + rows.colwise().squaredNorm().array());
  }
  if (size == Size::Norm) sizes = sizes.sqrt();
  Row energies = Row::Zero(sizes.size());
  for (const Weight& weight : weights) energies += squaresOf(weight);
  if (!sizes.allFinite() || !energies.allFinite()) return {};
  Row factors = (withFloor(energies.sqrt()) / withFloor(sizes)).pow(size == Size::Peak ? 0.5F : 0.3F);
  factors /= std::exp(factors.log().mean());
  return factors.allFinite() ? std::vector<double>(factors.begin(), factors.end()) : std::vector<double>();
}

bool smooth(const std::vector<double>& factors, std::vector<Tensor>& inputs, std::vector<Weight>& weights) {
  std::vector<double> inverses = factors;
  for (double& factor : inverses) factor = 1 / factor;
  std::vector<Tensor> results;
  const auto add = [&](const Tensor& tensor, ChannelFactors channels) {
    if (std::optional<Tensor> result = scaled(tensor, std::move(channels))) results.push_back(std::move(*result));
  };
  for (const Tensor& input : inputs) add(input, {factors});
  for (const Weight& weight : weights) add(weight.matrix, {inverses, weight.depthAxis == 0 ? weight.channels() : 1});
  if (results.size() < inputs.size() + weights.size()) return false;
  std::copy_n(results.begin(), inputs.size(), inputs.begin());
  for (size_t i = 0; i < weights.size(); ++i) weights[i].matrix = results[inputs.size() + i];
  return true;
}

double costOfSharedRange(const std::vector<Tensor>& inputs) {
  double sum = 0;
  double rows = 0;
  for (const Tensor& input : inputs) {
    const Matrix numbers = readWhole(input);
    const float shared = std::max(numbers.maxCoeff(), 0.0F) - std::min(numbers.minCoeff(), 0.0F);
    for (Eigen::Index row = 0; row < numbers.rows(); ++row) {
      const float own = 2 * numbers.row(row).cwiseAbs().maxCoeff();
      if (own == 0) continue;
      sum += std::pow(shared / own, 2);
      ++rows;
    }
  }
  return rows > 0 ? sum / rows : 1;
}

}  // namespace onnxslim::quantize
