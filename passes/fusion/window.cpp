#include "fusion/window.hpp"

#include <algorithm>

#include "ir/roles.hpp"

namespace onnxslim {

std::optional<SlidingWindow> SlidingWindow::of(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  if (shape == nullptr || shape->size() < 3) return std::nullopt;
  const size_t axes = shape->size() - 2;
  const std::string autoPad = node.stringAttribute("auto_pad", "NOTSET");
  SlidingWindow window{node.intsAttribute("kernel_shape", Ints(axes)), node.intsAttribute("strides", Ints(axes, 1)),
                       node.intsAttribute("dilations", Ints(axes, 1)), Ints(2 * axes)};
  if (autoPad == "NOTSET") window.pads = node.intsAttribute("pads", window.pads);
  const auto isValid = [](const Ints& list, size_t count, int64_t least) {
    return list.size() == count && std::ranges::all_of(list, [&](int64_t n) { return n >= least && n <= INT32_MAX; });
  };
  if (const Value* weight = inputOf(node, Role::Weight); weight != nullptr && weight->fact.hasRank(shape->size())) {
    window.kernel = constants(std::span(*weight->shape()).subspan(2)).value_or(window.kernel);
  }
  if (!isValid(window.kernel, axes, 0) || !isValid(window.strides, axes, 1) || !isValid(window.dilations, axes, 1) ||
      !isValid(window.pads, 2 * axes, 0)) {
    return std::nullopt;
  }
  if (autoPad == "NOTSET" || autoPad == "VALID") return window;
  for (size_t i = 0; i < axes; ++i) {
    if (window.kernel[i] == 0 || window.strides[i] != 1 || window.dilations[i] != 1) return std::nullopt;
    const int64_t total = window.kernel[i] - 1;
    window.pads[i] = autoPad == "SAME_LOWER" ? (total + 1) / 2 : total / 2;
    window.pads[i + axes] = total - window.pads[i];
  }
  return window;
}

}  // namespace onnxslim
