#include <algorithm>
#include <numeric>

#include "infer/operands.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// For each size that a Resize is given, the whole number by which it multiplies the input's.
std::optional<std::vector<double>> scalesOfSizes(const Node& resize, const Prover& prover) {
  constexpr int64_t kLargestScale = 1024;
  const Shape* shape = resize.input(0)->shape();
  const auto sizes = elementsOf(resize.input(3));
  if (shape == nullptr || !sizes || resize.stringAttribute("keep_aspect_ratio_policy", "stretch") != "stretch")
    return std::nullopt;
  Ints all(shape->size());
  std::iota(all.begin(), all.end(), 0);
  const auto axes = normalizeAxes(resize.intsAttribute("axes", all), shape->size());
  if (!axes || axes->size() != sizes->size()) return std::nullopt;
  std::vector<double> scales;
  for (size_t i = 0; i < axes->size(); ++i) {
    const Dim before = prover.resolve((*shape)[(*axes)[i]]);
    const Dim after = prover.resolve((*sizes)[i]);
    const auto scale = before != 0 && after.isKnown() ? divideExactly(after, before) : std::nullopt;
    if (!scale || !(scale->constant() >= 1 && scale->constant() <= kLargestScale)) return std::nullopt;
    scales.push_back(static_cast<double>(scale->offset()));
  }
  return scales;
}

Verdict simplifyResize(Node& resize, Patch& patch) {
  // These two move the pixels even where the size stays.
  const std::string mode = resize.stringAttribute("coordinate_transformation_mode", "half_pixel");
  if (mode == "tf_crop_and_resize" || mode == "tf_half_pixel_for_nn") return Verdict::noMatch();
  if (resize.input(3) == nullptr) {
    const bool keepsSize = uniformOf(resize.input(resize.version >= 11 ? 2 : 1)) == 1;
    return keepsSize ? replaceWith(resize, resize.input(0), patch) : Verdict::noMatch();
  }
  const auto scales = scalesOfSizes(resize, patch.prover());
  if (!scales) return Verdict::noMatch();
  if (std::ranges::count(*scales, 1) == std::ssize(*scales)) return replaceWith(resize, resize.input(0), patch);
  if (resize.input(3)->fact.constantElements()) return Verdict::noMatch();
  Value* factors = patch.constant(Tensor::ofNumbers(DataType::Float, {std::ssize(*scales)}, *scales));
  return replaceWith(resize, patch.addLike(resize, {resize.input(0), resize.input(1), factors}).output(), patch);
}

}  // namespace

Rule simplifyResizes() { return shapeBased({"simplify-resize", {Op::Resize}, simplifyResize}); }

}  // namespace onnxslim
