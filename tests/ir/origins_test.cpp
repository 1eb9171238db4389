#include <gmock/gmock.h>

#include <map>

#include "named.hpp"
#include "pipeline/steps.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using testing::ElementsAre;

/// For the result of each node of the original: the types of the nodes that do its work after all passes.
std::map<std::string, Ops> successorTypes(const std::string& text, const Options& options = {}) {
  const auto model = importText(text);
  std::map<std::string, Node*> originals;
  for (Node* node : nodesBelow(*model->graph)) originals[node->output()->name] = node;
  Report report;
  Stopwatch stopwatch(report);
  slimModel(*model, options, report, stopwatch);
  std::map<std::string, Ops> types;
  for (const auto& [name, node] : originals) {
    Ops& own = types[name];
    for (const Node* successor : model->origins.successorsOf(*model, std::span(&node, 1)))
      own.push_back(successor->type);
  }
  return types;
}

TEST(Origins, LeadFromEachSwallowedNodeToTheFusedOneAndNoFurther) {
  const auto types = successorTypes(atOpset(17, R"(g (float[8,2] x, float[8,8] W, float[8] B) => (float[2,8] y) {
      h = Sin(x)  t = Transpose(h)  m = MatMul(t, W)  a = Add(m, B)  y = Tanh(a) })"));
  for (const char* name : {"t", "m", "a"}) EXPECT_THAT(types.at(name), ElementsAre("Gemm")) << name;
  EXPECT_THAT(types.at("h"), ElementsAre("Sin"));
  EXPECT_THAT(types.at("y"), ElementsAre("Tanh"));
}

TEST(Origins, DoNotLeadFromANodeThatStaysToOneThatBypassedIt) {
  const auto types = successorTypes(atOpset(17, R"(g (float[8,2] x, float[8,8] W) => (float[2,8] y, float[2,8] z) {
      t = Transpose(x)  y = MatMul(t, W)  z = Tanh(t) })"));
  EXPECT_THAT(types.at("t"), ElementsAre("Transpose"));
}

TEST(Origins, LeadFromADroppedNodeToItsReaders) {
  const auto types = successorTypes(atOpset(17, R"(g (float[2] x) => (float[2] y, float[2] z) {
      s = Sin(x)  i = Identity(s)  y = Tanh(i)  z = Cos(i) })"));
  EXPECT_THAT(types.at("i"), ElementsAre("Tanh", "Cos"));
}

TEST(Origins, LeadToACopyOnlyFromItsOriginal) {
  const auto model = importText(atOpset(17, "g (float[2] x) => (float[2] y) { s = Sin(x)  y = Neg(s) }"));
  Node* sine = &nodeGiving(*model, "s");
  Node* negation = &nodeGiving(*model, "y");
  const Rule rebuild{"rebuild", {Op::Neg}, [](Node& node, Patch& patch) {
                       const Node& source = *node.input(0)->producer;
                       Value* copy = patch.addLike(source, source.inputs()).output();
                       return replaceWith(node, patch.add(Op::Mul, {copy, patch.scalar(DataType::Float, -1)}), patch);
                     }};
  Inference inference(*model);
  inference.run();
  ASSERT_EQ(Rewriter(*model, inference, {}).sweep({rebuild}), 1U);
  Node* product = model->graph->outputs()[0]->producer;
  EXPECT_THAT(model->origins.successorsOf(*model, std::span(&negation, 1)), ElementsAre(product));
  EXPECT_THAT(model->origins.successorsOf(*model, std::span(&sine, 1)), testing::Contains(product->input(0)->producer));
}

TEST(Origins, EndAtFoldedShapes) {
  const auto types = successorTypes(atOpset(17, R"(g (float[6] x, float[2,3] like) => (float[2,3] y) {
      s = Shape(like)  y = Reshape(x, s) })"));
  EXPECT_THAT(types.at("s"), testing::IsEmpty());
}

TEST(Origins, IncludeTheNodesThatANewerOpsetNeeds) {
  const auto types =
      successorTypes(atOpset(11, "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }"), {.opset = 13});
  EXPECT_THAT(types.at("y"), testing::AllOf(testing::Contains("Softmax"), testing::Contains("Reshape")));
}

}  // namespace
}  // namespace onnxslim::test
