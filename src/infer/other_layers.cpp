// Shapes for the operators of which libonnx states dims that runtimes do not always produce. It still gives their
// types. Whatever the standard and ONNX Runtime do not agree on stays unknown.
#include <numeric>

#include "infer/context.hpp"

namespace onnxslim {
namespace {

Dim numberIn(const Value* value) {
  const auto elements = elementsOf(value);
  return elements && elements->size() == 1 ? elements->front() : Dim::unknown();
}

Dim binsOf(const Dim& length, bool isOneSided) { return isOneSided ? floorDiv(length, 2) + 1 : length; }

std::optional<Shape> dftShape(const InferContext& context) {
  const Node& node = context.node;
  const bool isOneSided = node.intAttribute("onesided", 0) != 0;
  const Dim given =
      node.input(2) != nullptr ? numberIn(node.input(2)) : node.intAttribute("axis", node.version < 20 ? 1 : -2);
  std::optional<Shape> shape = context.fact(0).shape;
  const auto axis = shape && given.isConstant() ? normalizeAxis(given.offset(), shape->size()) : std::nullopt;
  if (!axis || *axis + 1 == shape->size() || shape->size() < 3 || (isOneSided && node.intAttribute("inverse", 0) != 0))
    return std::nullopt;
  (*shape)[*axis] = binsOf(node.input(1) != nullptr ? numberIn(node.input(1)) : (*shape)[*axis], isOneSided);
  shape->back() = 2;
  return shape;
}

Shape stftShape(InferContext& context) {
  const Node& node = context.node;
  const Dim length = node.input(3) != nullptr ? numberIn(node.input(3)) : context.dim(2, 0);
  const Dim step = numberIn(node.input(1));
  const Dim room = context.dim(0, 1) - length;
  context.prover.assumeAtLeast(room, 0);
  const Dim frames = step.constant() >= 1 ? floorDiv(room, step) + 1 : Dim::unknown();
  return {context.dim(0, 0), frames, binsOf(length, node.intAttribute("onesided", 1) != 0), 2};
}

std::optional<Shape> unpoolShape(const InferContext& context) {
  const Node& node = context.node;
  if (node.input(2) != nullptr) return elementsOf(node.input(2));
  const Ints kernel = node.intsAttribute("kernel_shape", {});
  const Ints strides = node.intsAttribute("strides", Ints(kernel.size(), 1));
  const Ints pads = node.intsAttribute("pads", Ints(2 * kernel.size()));
  if (!context.fact(0).hasRank(kernel.size() + 2) || strides.size() != kernel.size() ||
      pads.size() != 2 * kernel.size())
    return std::nullopt;
  Shape shape = *context.shape();
  for (size_t i = 0; i < kernel.size(); ++i)
    shape[i + 2] = (shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[i + kernel.size()];
  return shape;
}

/// The length of the node's list of integers or of strings, whichever it has.
Dim countOf(const Node& node, const char* integers, const char* strings) {
  const auto* texts = node.attribute<Attribute::Strings>(strings);
  const int64_t count =
      texts != nullptr && !texts->empty() ? std::ssize(*texts) : std::ssize(node.intsAttribute(integers, {}));
  return count > 0 ? count : Dim::unknown();
}

/// How many numbers a classical model gives for each row of a matrix.
Dim columnsOf(const Node& node) {
  if (node.type == "LinearRegressor") return node.intAttribute("targets", 1);
  if (node.type == "SVMRegressor") return 1;
  if (node.type == "TreeEnsembleClassifier") return countOf(node, "classlabels_int64s", "classlabels_strings");
  if (node.type == "LinearClassifier") {
    const auto* intercepts = node.attribute<Attribute::Floats>("intercepts");
    const Dim classes = countOf(node, "classlabels_ints", "classlabels_strings");
    return intercepts != nullptr && classes == std::ssize(*intercepts) ? classes : Dim::unknown();
  }
  if (node.type == "FeatureVectorizer") {
    const Ints widths = node.intsAttribute("inputdimensions", {});
    return widths.empty() ? Dim::unknown() : std::accumulate(widths.begin(), widths.end(), Dim(0));
  }
  const int64_t targets = node.intAttribute("n_targets", 0);
  return targets > 0 ? targets : Dim::unknown();
}

std::optional<Shape> classicalShape(const InferContext& context, size_t output) {
  const Node& node = context.node;
  const std::string& type = node.type;
  std::optional<Shape> shape = context.fact(0).isTensor() ? context.fact(0).shape : std::nullopt;
  if (!shape || type == "Binarizer" || type == "CategoryMapper" || type == "Imputer" || type == "LabelEncoder" ||
      type == "Normalizer" || type == "Scaler") {
    return shape;
  }
  if (type == "OneHotEncoder") {
    shape->push_back(countOf(node, "cats_int64s", "cats_strings"));
    return shape;
  }
  if (shape->size() != 2) return std::nullopt;  // runtimes add an axis to a vector, and libonnx does not
  if (type == "ArrayFeatureExtractor")
    return Shape{shape->front(), context.shape(1) != nullptr ? product(*context.shape(1)) : Dim::unknown()};
  if (type.ends_with("Classifier") && output == 0) return Shape{shape->front()};
  const bool hasRows = type.ends_with("Classifier") || type.ends_with("Regressor") || type == "TreeEnsemble" ||
                       type == "FeatureVectorizer";
  return hasRows ? std::optional(Shape{shape->front(), columnsOf(node)}) : std::nullopt;
}

}  // namespace

std::optional<Shape> undisputedShape(InferContext& context, size_t output) {
  const Node& node = context.node;
  if (node.domain == "ai.onnx.ml") return classicalShape(context, output);
  if (node.op == Op::DFT) return dftShape(context);
  if (node.op == Op::STFT) return stftShape(context);
  if (node.op == Op::DeformConv && context.fact(2).hasRank(4))  // one offset for each place of the result
    return Shape{context.dim(0, 0), context.dim(1, 0), context.dim(2, 2), context.dim(2, 3)};
  if (const Ints size = node.intsAttribute("pooled_shape", {}); node.op == Op::MaxRoiPool && size.size() == 2)
    return Shape{context.dim(1, 0), context.dim(0, 1), size[0], size[1]};
  return node.domain.empty() && node.type == "MaxUnpool" ? unpoolShape(context) : std::nullopt;
}

}  // namespace onnxslim
