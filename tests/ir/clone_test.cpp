#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include "infer/inference.hpp"
#include "ir/graph_cloner.hpp"
#include "ir/verify.hpp"
#include "named.hpp"
#include "proto/export.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

const std::string kNestedModel = R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[N,3] x, bool c, float[3] B, float[3] A) => (float[N,3] y) {
      [first] s = Add(x, A)  f = local.Outer<slope = 0.25>(s)
      y = If(c) <then_branch = t () => (float[N,3] p) { p = Mul(f, B) },
                 else_branch = e () => (float[N,3] q) { q = Neg(s) }> }
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Outer <slope> (a, high) => (b) { l = LeakyRelu<alpha: float = @slope>(a)  k = Clip(l, , high)  b = local.Inner(k) }
    <domain: "local", opset_import: ["" : 18]> Inner (a) => (b) { b = Abs(a) })";

std::string exportedBytes(Model& model) { return exportModel(model, true).proto().SerializeAsString(); }

TEST(ModelClone, IsExportedToTheSameBytesAfterTheOriginalIsGone) {
  auto model = importText(kNestedModel);
  Inference(*model).run();
  const std::string expected = exportedBytes(*model);
  const ModelClone clone = model->clone();
  model.reset();
  verify(*clone.model);
  EXPECT_EQ(exportedBytes(*clone.model), expected);
}

TEST(ModelClone, ChangesWithoutTheOriginal) {
  const auto model = importText(kNestedModel);
  const std::string before = exportedBytes(*model);
  const ModelClone clone = model->clone();
  nodeGiving(*clone.model, "p").setInput(1, clone.model->graph->inputs[0]);
  clone.model->functions.back().body->sort().front()->type = "Neg";
  EXPECT_NE(exportedBytes(*clone.model), before);
  EXPECT_EQ(exportedBytes(*model), before);
}

TEST(ModelClone, MapsIdsBothWays) {
  const auto model = importText(kNestedModel);
  const Node& unattached = model->newNode(Op::Relu);
  const ModelClone clone = model->clone();
  for (const char* name : {"s", "f", "y", "p", "q"}) {
    const Node& original = nodeGiving(*model, name);
    const Node& copy = nodeGiving(*clone.model, name);
    EXPECT_EQ(clone.toClone.nodes.at(original.id), copy.id);
    EXPECT_EQ(clone.toOriginal.nodes.at(copy.id), original.id);
    EXPECT_EQ(clone.toClone.values.at(original.output()->id), copy.output()->id);
    EXPECT_EQ(clone.toOriginal.values.at(copy.output()->id), original.output()->id);
  }
  EXPECT_EQ(clone.toClone.nodes.at(unattached.id), IdMap::kNone);
}

TEST(ModelClone, SharesWeightsAndGoesOnNumberingSymbols) {
  const auto model = importText(kNestedModel);
  Inference(*model).run();
  const ModelClone clone = model->clone();
  EXPECT_EQ(nodeGiving(*clone.model, "s").input(1)->constant->source(),
            nodeGiving(*model, "s").input(1)->constant->source());
  EXPECT_FALSE(clone.model->newSymbol() == clone.model->graph->inputs[0]->shape()->front());
}

class PrimingCloner final : public GraphCloner {
 public:
  using GraphCloner::GraphCloner;

 protected:
  void fillValue(const Value& source, Value& copy) override { copy.name = source.name + "'"; }
  bool finishNode(const Node& /*source*/, Node& /*copy*/) override { return true; }
};

TEST(GraphCloner, CopiesSubgraphsAndMapsWhatTheyCapture) {
  const auto model = importText(kNestedModel);
  Value* x = model->graph->inputs[0];
  PrimingCloner cloner(*model);
  cloner.map(*nodeGiving(*model, "s").output(), x);
  cloner.copyNode(nodeGiving(*model, "y"), *model->graph, 0);
  verify(*model);
  EXPECT_EQ(nodeGiving(*model, "q'").graph->owner, &nodeGiving(*model, "y'"));
  EXPECT_EQ(nodeGiving(*model, "q'").input(0), x);
  EXPECT_EQ(nodeGiving(*model, "p'").inputs(), nodeGiving(*model, "p").inputs());
}

TEST(GraphCloner, ExpandsACallWithItsAttributesAndWithoutOmittedInputs) {
  const auto model = importText(kNestedModel);
  const std::vector<Node*> nodes = expandCall(*model, nodeGiving(*model, "f")).sort();
  ASSERT_EQ(nodes.size(), 3U);
  EXPECT_EQ(nodes[0]->floatAttribute("alpha", 0), 0.25F);
  EXPECT_EQ(nodes[1]->input(2), nullptr);
  EXPECT_EQ(nodes[2]->function, &model->functions.back());
}

}  // namespace
}  // namespace onnxslim::test
