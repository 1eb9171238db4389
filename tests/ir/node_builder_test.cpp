#include "ir/node_builder.hpp"

#include <gtest/gtest.h>

#include "ir/verify.hpp"
#include "named.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

const std::string kOneAbs = "g (float[2] x) => (float[2] y) { y = Abs(x) }";

TEST(NodeBuilder, AddsTheVersionOfTheModelsOpset) {
  for (const auto& [opset, version] : {std::pair(12, 6), std::pair(13, 13), std::pair(17, 14)}) {
    const auto model = importText(atOpset(opset, kOneAbs));
    Value& x = *model->graph->inputs[0];
    const Value& result = *NodeBuilder::after(*model, x).add(Op::Relu, {&x}, {}, "r");
    EXPECT_EQ(result.producer->version, version);
    EXPECT_EQ(&nodeGiving(*model, "r"), result.producer);
    EXPECT_EQ(x.uses().size(), 2U);
    verify(*model);
  }
}

TEST(NodeBuilder, ImportsTheDomainOfARuntimeOperator) {
  const auto model = importText(atOpset(17, kOneAbs));
  NodeBuilder(*model, *model->graph).add(Op::MsGelu, model->graph->inputs);
  EXPECT_EQ(model->opsets.at("com.microsoft"), 1);
}

TEST(NodeBuilder, CastsInTheGraphThatDefinesTheValue) {
  const auto model = importText(atOpset(17, R"(g (float[2] x, bool c) => (float[2] y) {
      y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[2] q) { q = Abs(x) }> })"));
  Value& inner = *nodeGiving(*model, "p").output();
  inner.fact = Fact::tensor(DataType::Float, Shape{2});
  NodeBuilder builder = NodeBuilder::after(*model, inner);
  const Value& half = builder.addCast(inner, DataType::Float16, "half");
  EXPECT_EQ(half.graph, nodeGiving(*model, "y").subgraph("then_branch"));
  EXPECT_EQ(half.producer->intAttribute("to", 0), 10);
  EXPECT_EQ(half.type(), DataType::Float16);
  EXPECT_EQ(half.fact.staticDims(), Ints{2});
}

TEST(NodeBuilder, DraftsReadNothingUntilTheyAreAdded) {
  const auto model = importText(atOpset(17, R"(g (float[2,4] x, float[4] S) => (float[2,4] y, float[2,1] d) {
      [norm] y, , d = LayerNormalization<epsilon = 0.5>(x, S) })"));
  const Node& original = nodeGiving(*model, "y");
  const NodeBuilder builder = NodeBuilder::beside(*model, original);
  Node& draft = builder.draftLike(original, original.inputs(), original.attributes);
  builder.addOutputsLike(original, draft);
  EXPECT_EQ(draft.label(), "LayerNormalization 'norm'");
  EXPECT_EQ(draft.version, 17);
  EXPECT_EQ(draft.output(1), nullptr);
  EXPECT_EQ(draft.output(2)->producer, &draft);
  EXPECT_EQ(original.input(0)->uses().size(), 1U);
  model->graph->add(draft);
  EXPECT_EQ(original.input(0)->uses().size(), 2U);
}

}  // namespace
}  // namespace onnxslim::test
