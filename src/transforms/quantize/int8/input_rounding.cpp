#include "transforms/quantize/int8/input_rounding.hpp"

#include <algorithm>
#include <cmath>

#include "transforms/quantize/algebra/smoothing.hpp"

namespace onnxslim::quantize {
namespace {

Range rangeOfAll(const std::vector<Range>& ranges, const std::vector<double>& factors) {
  Range all;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const float factor = factors.empty() ? 1 : static_cast<float>(factors[i]);
    all = {std::min(all.lowest, ranges[i].lowest * factor), std::max(all.highest, ranges[i].highest * factor)};
  }
  return all;
}

}  // namespace

void addChannelRanges(const Tensor& input, size_t axis, const std::vector<bool>& positions,
                      std::vector<Range>& ranges) {
  std::vector<float> numbers(input.count());
  decodeFloats(input.type(), input.bytes(), numbers);
  const auto run = static_cast<size_t>(elementCount(std::span(input.dims()).subspan(axis + 1)).value());
  for (size_t index = 0; index * run < numbers.size(); ++index) {
    if (!positions.empty() && !positions[index / ranges.size()]) continue;
    Range& range = ranges[index % ranges.size()];
    for (const float number : std::span(numbers).subspan(index * run, run)) {
      if (std::isfinite(number)) range = {std::min(range.lowest, number), std::max(range.highest, number)};
    }
  }
}

InputRounding roundingForProducts(const std::vector<Range>& columnRanges, const std::vector<Tensor>& inputs,
                                  const Weight& weight) {
  constexpr double kWorthScalingRows = 2.5;
  InputRounding rounding;
  rounding.range = rangeOfAll(columnRanges, weight.smoothing ? weight.smoothing->numbers() : std::vector<double>());
  // The last layer of a feed-forward block meets huge numbers on rare tokens, which the samples may lack.
  const bool narrows = weight.depth() > 2 * weight.channels();
  rounding.scalesRows = narrows || costOfSharedRange(inputs) > kWorthScalingRows;
  return rounding;
}

std::optional<InputRounding> roundingForConvolution(const std::vector<Range>& channelRanges,
                                                    std::vector<Tensor>& inputs, std::vector<Weight>& weights) {
  constexpr double kWorthSmoothing = 3;  // times the usual channel's peak
  constexpr double kLargestFactor = 32;
  std::vector<double> factors;
  for (const Range& range : channelRanges) factors.push_back(std::max(-range.lowest, range.highest));
  std::vector<double> peaks = factors;
  std::ranges::sort(peaks);
  if (peaks.back() <= kWorthSmoothing * peaks[peaks.size() / 2]) return std::nullopt;
  // The samples may not show all that a quiet channel holds, so it is raised only part of the way.
  for (double& factor : factors) factor = std::min(std::pow(peaks.back() / factor, 0.75), kLargestFactor);
  const Weight& weight = weights.front();
  std::vector<double> ofTaps;
  for (const double factor : factors) ofTaps.insert(ofTaps.end(), weight.depth() / factors.size(), factor);
  Ints dims(weight.constant->constant->rank() - 1, 1);
  dims[0] = std::ssize(factors);
  if (!smooth(ofTaps, inputs, weights)) return std::nullopt;
  return InputRounding{Tensor::ofNumbers(DataType::Float, dims, factors), false, rangeOfAll(channelRanges, factors)};
}

}  // namespace onnxslim::quantize
