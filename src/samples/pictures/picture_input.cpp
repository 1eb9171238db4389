#include "samples/pictures/picture_input.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "infer/prover.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {

std::optional<PictureInput> pictureInputOf(Graph& graph) {
  std::vector<PictureInput> found;
  const Prover prover(graph);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value& input = *graph.inputs[i];
    if (!input.fact.hasRank(4) || graph.inputPorts[i].fallback ||
        (!isFloat(input.type()) && input.type() != DataType::Uint8))
      continue;
    for (const auto& [axis, channels] : {std::pair<size_t, int64_t>(1, 3), {3, 3}, {1, 1}, {3, 1}}) {
      if (prover.resolve((*input.shape())[axis]).constant() != channels) continue;
      found.push_back({i, axis, channels});
      break;
    }
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

Tensor tensorOf(const Picture& picture, const PictureInput& input, DataType type, Ints dims,
                const ImageFormat& format) {
  constexpr std::array<int64_t, 2> kUsualSize{224, 224};
  constexpr std::array kBrightness{0.299, 0.587, 0.114};
  int64_t& height = dims[input.channelAxis == 1 ? 2 : 1];
  int64_t& width = dims[input.channelAxis == 1 ? 3 : 2];
  const auto inProportion = [](int64_t side, int64_t own, int64_t other) {
    return std::clamp<int64_t>((side * own / other + 4) / 8 * 8, 8, 64 * side);
  };
  if (height < 0 && width < 0) {
    height = format.size.value_or(kUsualSize)[0];
    width = format.size.value_or(kUsualSize)[1];
  }
  if (height < 0) height = inProportion(width, picture.height, picture.width);
  if (width < 0) width = inProportion(height, picture.width, picture.height);
  dims[input.channelAxis] = input.channels;
  dims[0] = std::max<int64_t>(dims[0], 1);

  const std::vector<float> pixels = resized(picture, height, width);
  const auto mean = format.mean.value_or(std::array{0.0, 0.0, 0.0});
  const auto deviation = format.deviation.value_or(std::array{1.0, 1.0, 1.0});
  const int64_t count = height * width;
  std::vector<double> numbers(dims[0] * count * input.channels);
  for (int64_t channel = 0; channel < input.channels; ++channel) {
    const size_t color = format.isBgr && input.channels == 3 ? 2 - channel : channel;
    for (int64_t i = 0; i < dims[0] * count; ++i) {
      const float* pixel = &pixels[i % count * 3];
      const double level =
          input.channels == 1 ? std::inner_product(kBrightness.begin(), kBrightness.end(), pixel, 0.0) : pixel[color];
      const int64_t place = input.channelAxis == 1 ? (i / count * input.channels + channel) * count + i % count
                                                   : i * input.channels + channel;
      numbers[place] = isFloat(type) ? (level / 255 - mean.at(color)) / deviation.at(color) : std::round(level);
    }
  }
  return spilled(Tensor::ofNumbers(type, dims, numbers));
}

}  // namespace onnxslim
