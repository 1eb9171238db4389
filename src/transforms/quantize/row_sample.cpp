#include "transforms/quantize/row_sample.hpp"

#include <algorithm>
#include <numeric>

#include "support/draws.hpp"
#include "tensor/spill.hpp"

namespace onnxslim::quantize {
namespace {

int64_t mostRowsAt(int64_t depth) {
  constexpr int64_t kMostRows = 4096;
  constexpr int64_t kMostNumbers = int64_t{1} << 25U;
  return std::clamp<int64_t>(kMostNumbers / depth, 64, kMostRows);
}

/// Where a convolution's windows lie along one axis of its input.
struct WindowAxis {
  int64_t size;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t paddingBefore;
  int64_t windows;
};

std::vector<WindowAxis> windowAxesOf(const Node& convolution, const Ints& kernel, const Ints& input) {
  const size_t count = kernel.size() - 2;
  const Ints strides = convolution.intsAttribute("strides", Ints(count, 1));
  const Ints dilations = convolution.intsAttribute("dilations", Ints(count, 1));
  const Ints pads = convolution.intsAttribute("pads", Ints(2 * count, 0));
  const bool keepsSize = convolution.stringAttribute("auto_pad", "").starts_with("SAME");
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    const int64_t reach = (kernel[i + 2] - 1) * dilations.at(i);
    const int64_t padding = keepsSize ? reach : pads.at(i) + pads.at(i + count);
    axes.push_back({input.at(i + 2), kernel[i + 2], strides.at(i), dilations[i], keepsSize ? reach / 2 : pads[i],
                    std::max<int64_t>(ceilDivide(input[i + 2] + padding - reach, strides[i]), 0)});
  }
  return axes;
}

/// For each tap of a random window, its place within a channel, or -1 in the padding.
Ints drawWindow(const std::vector<WindowAxis>& axes, std::mt19937& random) {
  Ints places{0};
  for (const WindowAxis& axis : axes) {
    const int64_t start = drawInteger(0, axis.windows - 1, random) * axis.stride - axis.paddingBefore;
    Ints longer;
    for (const int64_t place : places) {
      for (int64_t at = start; at < start + axis.taps * axis.dilation; at += axis.dilation)
        longer.push_back(place >= 0 && at >= 0 && at < axis.size ? place * axis.size + at : -1);
    }
    places = std::move(longer);
  }
  return places;
}

}  // namespace

RowSample::RowSample(const Weight& weight, const Node& reader)
    : weight_(&weight), reader_(&reader), room_(mostRowsAt(weight.depth())) {}

void RowSample::add(const Tensor& input, const std::vector<bool>& positions, int64_t samplesLeft) {
  if (input.count() == 0) return;
  const int64_t most = ceilDivide(room_, samplesLeft);
  Tensor part = reader_->op == Op::Conv ? windowsOf(input, most) : rowsOf(input, positions, most);
  room_ -= part.dims()[0];
  if (part.count() > 0) parts_.push_back(std::move(part));
}

Tensor RowSample::rowsOf(const Tensor& input, const std::vector<bool>& positions, int64_t most) const {
  Ints offered(input.count() / weight_->depth());
  std::iota(offered.begin(), offered.end(), 0);
  if (!positions.empty()) std::erase_if(offered, [&](int64_t row) { return !positions[row]; });
  const int64_t taken = std::min<int64_t>(std::ssize(offered), most);
  const uint64_t rowBytes = weight_->depth() * bytesOf(input.type());
  Bytes bytes(taken * rowBytes);
  for (int64_t row = 0; row < taken; ++row)
    input.source()->read(offered[row * std::ssize(offered) / taken] * rowBytes,
                         std::span(bytes).subspan(row * rowBytes, rowBytes));
  return spilled({input.type(), {taken, weight_->depth()}, ownBytes(std::move(bytes))});
}

/// The groups of a convolution share one set of statistics.
Tensor RowSample::windowsOf(const Tensor& input, int64_t most) {
  const Ints& kernel = weight_->constant->constant->dims();
  const std::vector<WindowAxis> axes = windowAxesOf(*reader_, kernel, input.dims());
  const int64_t channelSize = input.count() / input.dims()[0] / input.dims()[1];
  const int64_t groups = input.dims()[0] * input.dims()[1] / kernel[1];  // over the whole batch
  int64_t offered = groups;
  for (const WindowAxis& axis : axes) offered *= axis.windows;
  const int64_t taken = std::min(offered, most);
  const size_t size = bytesOf(input.type());
  const Bytes numbers = input.bytes();
  Bytes bytes(taken * weight_->depth() * size);
  auto next = bytes.begin();
  for (int64_t row = 0; row < taken; ++row) {
    const int64_t firstChannel = drawInteger(0, groups - 1, random_) * kernel[1];
    const Ints places = drawWindow(axes, random_);
    for (int64_t channel = firstChannel; channel < firstChannel + kernel[1]; ++channel) {
      for (const int64_t place : places) {
        if (place >= 0) std::copy_n(&numbers[(channel * channelSize + place) * size], size, next);
        next += static_cast<ptrdiff_t>(size);
      }
    }
  }
  return spilled({input.type(), {taken, weight_->depth()}, ownBytes(std::move(bytes))});
}

}  // namespace onnxslim::quantize
