#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "samples/pictures/picture_input.hpp"
#include "support/text.hpp"
#include "transforms/edit/edit_steps.hpp"

namespace onnxslim {

// The scale comes last, since a convolution can take it in even if it pads, which it cannot do with the mean.
TransformResult takePictureBytes(Model& model, const ImageFormat& format) {
  constexpr int kFirstWithBroadcasts = 7;
  Graph& main = *model.graph;
  const std::optional<PictureInput> picture = pictureInputOf(main);
  if (!picture || !isFloat(main.inputs[picture->index]->type()))
    throw Error("--image-input needs just one float input of 4 axes with 1 or 3 channels");
  Value& old = *main.inputs[picture->index];
  Port& port = main.inputPorts[picture->index];
  if (old.pinned || old.isGraphOutput()) throw Error("something in it refers to " + quote(port.name) + " by name");
  if (model.opset() < kFirstWithBroadcasts) throw Error("--image-input needs opset 7 or later");

  Value& bytes = model.newValue(std::exchange(old.name, old.name + "_preprocessed"));
  bytes.graph = &main;
  NodeBuilder builder(model, main, 0, bytes.name);
  const bool isChannelFirst = picture->channelAxis == 1;
  const auto forEachChannel = [&](const std::array<double, 3>& numbers) {
    const Ints dims = isChannelFirst ? Ints{picture->channels, 1, 1} : Ints{picture->channels};
    return builder.constant(Tensor::ofNumbers(old.type(), dims, std::span(numbers).first(picture->channels)));
  };
  std::array<double, 3> mean = format.mean.value_or(std::array{0.0, 0.0, 0.0});
  std::array<double, 3> factors = format.deviation.value_or(std::array{1.0, 1.0, 1.0});
  for (double& each : mean) each *= 255;
  for (double& each : factors) each = 1 / (255 * each);
  Value* value = isChannelFirst ? build::transpose(builder, &bytes, {0, 3, 1, 2}) : &bytes;
  value = builder.add(Op::Sub, {build::cast(builder, value, old.type()), forEachChannel(mean)});
  value = builder.add(Op::Mul, {value, forEachChannel(factors)});
  if (format.isBgr && picture->channels == 3)
    value = build::gather(builder, value, Tensor::list({2, 1, 0}), static_cast<int64_t>(picture->channelAxis));
  replaceAllUses(old, *value);

  main.inputs[picture->index] = &bytes;
  std::vector<DeclaredType::Axis> axes = port.declared.axes.value();
  axes[picture->channelAxis] = {picture->channels};
  if (isChannelFirst) std::ranges::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  port = {port.name, {Fact::Kind::Tensor, DataType::Uint8, std::move(axes)}};
  return {{"The input " + quote(port.name) + " now takes a picture's bytes, as uint8 NHWC."}};
}

}  // namespace onnxslim
