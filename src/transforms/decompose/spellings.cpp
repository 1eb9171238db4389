#include "transforms/decompose/spellings.hpp"

#include <algorithm>
#include <array>

#include "ir/graph_cloner.hpp"
#include "proto/standard_body.hpp"

namespace onnxslim::spell {
namespace {

struct OwnSpelling {
  std::string_view type;
  /// Null where the standard's body gives other results than the operator, and there is no better one.
  Values (*write)(Decomposer&);
  std::string_view domain = kOnnx;
};

constexpr std::string_view kMachineLearning = "ai.onnx.ml";

constexpr auto kOwnSpellings = std::to_array<OwnSpelling>({
    {"Attention", attention},
    {"BatchNormalization", batchNorm},
    {"Bernoulli", nullptr},  // draws other numbers from its seed
    {"DepthToSpace", depthToSpace},
    {"DynamicQuantizeLinear", nullptr},  // divides by 0 if all elements are 0
    {"Einsum", einsum},
    {"Flatten", asReshape},
    {"Gemm", gemm},
    {"GlobalAveragePool", globalPool},
    {"GlobalMaxPool", globalPool},
    {"GroupNormalization", groupNorm},
    {"HardSigmoid", hardSigmoid},
    {"InstanceNormalization", instanceNorm},
    {"IsInf", isInf},
    {"IsNaN", isNaN},
    {"LayerNormalization", layerNorm},
    {"Max", extremum},
    {"Mean", sumOrMean},
    {"MeanVarianceNormalization", meanVarianceNorm},
    {"Min", extremum},
    {"Neg", negation},
    {"Pad", circularPad},
    {"Pow", smallPower},
    {"Reciprocal", reciprocal},
    {"ReduceL2", euclideanNorm},
    {"ReduceLogSumExp", nullptr},  // overflows
    {"RotaryEmbedding", rotaryEmbedding},
    {"Shrink", shrink},
    {"Sign", sign},
    {"SimplifiedLayerNormalization", rmsNorm},
    {"Slice", steppedSlice},
    {"Softplus", softplus},
    {"SpaceToDepth", spaceToDepth},
    {"Split", split},
    {"Squeeze", asReshape},
    {"Sum", sumOrMean},
    {"Transpose", wideTranspose},
    {"Trilu", triangle},
    {"Unsqueeze", asReshape},
    {"Xor", exclusiveOr},
    {"BiasGelu", microsoftGelu, kMicrosoft},
    {"FastGelu", microsoftGelu, kMicrosoft},
    {"Gelu", microsoftGelu, kMicrosoft},
    {"QuickGelu", quickGelu, kMicrosoft},
    {"SkipLayerNormalization", skipNorm, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", skipNorm, kMicrosoft},
    {"ArrayFeatureExtractor", featureExtractor, kMachineLearning},
    {"Imputer", imputer, kMachineLearning},
    {"Scaler", scaler, kMachineLearning},
});

/// Copies the nodes of a body, which is a model of its own, beside the node that it defines.
class BodyCopier final : public GraphCloner {
 public:
  using GraphCloner::GraphCloner;

 protected:
  void fillValue(const Value& /*source*/, Value& /*copy*/) override {}
  Value* outerValueFor(Value& source) override { return &target().sharedConstant(source.constant.value()); }

  bool finishNode(const Node& /*source*/, Node& copy) override {
    Values inputs = copy.inputs();
    while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
    copy.setInputs(std::move(inputs));
    return true;
  }
};

Values byStandardBody(const Decomposer& s) {
  const Node& node = s.node();
  // The bodies of the reductions do not pass this attribute on.
  const bool mayBeNoOp = node.intAttribute("noop_with_empty_axes", 0) != 0 &&
                         constantListOperand(node, "axes", 1).value_or(Ints()).empty();
  const auto body = mayBeNoOp ? nullptr : standardBodyOf(node);
  if (body == nullptr) throw Unconvertible(kHasNoSpelling);
  Graph& graph = *body->graph;
  BodyCopier copier(s.model());
  for (size_t i = 0; i < graph.inputs.size(); ++i) copier.map(*graph.inputs[i], node.input(i));
  for (const Node* part : graph.sort()) copier.copyNode(*part, *node.graph, node.position);
  Values results = copier.copiesOf(graph.outputs());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.output(i) == nullptr) results.insert(results.begin() + static_cast<ptrdiff_t>(i), nullptr);
  }
  return results;
}

}  // namespace

Values anyNode(Decomposer& s) {
  const auto* own = std::ranges::find_if(kOwnSpellings, [&](const OwnSpelling& spelling) {
    return spelling.type == s.node().type && spelling.domain == s.node().domain;
  });
  if (own == kOwnSpellings.end()) return byStandardBody(s);
  if (own->write == nullptr) throw Unconvertible("simpler operators would not give the same results");
  return own->write(s);
}

}  // namespace onnxslim::spell
