#include "transforms/transform.hpp"

#include <gmock/gmock.h>

#include "fixture.hpp"
#include "ir/walks.hpp"
#include "rewrite/builder.hpp"

namespace onnxslim::test {
namespace {

const std::string kNegThenAbs = atOpset(17, "g (float[2] x) => (float[2] y) { n = Neg(x)  [last] y = Abs(n) }");

Transform clampOutputs() {
  return {"clamp-outputs", [](Model& model) {
            Graph& main = *model.graph;
            for (size_t i = 0; i < main.outputs().size(); ++i) {
              Value& result = *main.outputs()[i];
              main.sink->setInput(i, NodeBuilder::after(model, result).add(Op::Relu, {&result}));
            }
            return TransformResult{.notes = {"No output is negative now."}};
          }};
}

TEST(Transform, ChangesTheModelAndReportsItsNotes) {
  Subject subject(kNegThenAbs);
  Report report;
  applyTransform(clampOutputs(), subject.model()).addTo(report);
  EXPECT_EQ(subject.ops(), (Ops{"Abs", "Neg", "Relu"}));
  EXPECT_THAT(report.notes, testing::ElementsAre("No output is negative now."));
}

TEST(Transform, IsNamedIfItBreaksTheGraph) {
  const auto faultAfter = [](const std::function<void(Node & first, Node & last)>& damage) -> std::string {
    Subject subject(kNegThenAbs);
    const Transform careless{"careless", [&](Model& model) {
                               const std::vector<Node*> nodes = nodesBelow(*model.graph);
                               damage(*nodes.front(), *nodes.back());
                               return TransformResult{};
                             }};
    try {
      applyTransform(careless, subject.model());
    } catch (const std::logic_error& fault) {
      return fault.what();
    }
    return {};
  };
  EXPECT_EQ(faultAfter([](Node& first, Node&) { first.detach(); }),
            "after the transform careless, Abs 'last' reads an erased node");
  EXPECT_TRUE(mentions(faultAfter([](Node& first, Node& last) { first.setInput(0, last.output()); }), "a cycle"));
}

TEST(Transform, IsVerifiedInsideFunctionsToo) {
  Subject subject(R"(<opset_import: ["" : 17, "local" : 1]> g (float[2] x) => (float[2] y) { y = local.F(x) }
      <domain: "local", opset_import: ["" : 17]> F (a) => (b) { n = Neg(a)  b = Abs(n) })");
  const Transform careless{"careless", [](Model& model) {
                             model.functions.front().body->sort().front()->detach();
                             return TransformResult{};
                           }};
  EXPECT_THROW(applyTransform(careless, subject.model()), std::logic_error);
}

TEST(Builder, WritesTheOpsetsFormInfersItAndRecordsItsOrigin) {
  for (const int opset : {11, 13}) {
    Subject subject(atOpset(opset, "g (float[2,3] x) => (float[2,3] y) { y = Abs(x) }"));
    Model& model = subject.model();
    completeFacts(model);
    Node* old = model.graph->outputs()[0]->producer;
    Inference inference(model);
    const Profile target = profileFor({.forbiddenOps = {"Relu"}});
    Builder builder(model, inference, target, *old, "stem");
    const Value* result = build::unsqueeze(builder, old->input(0), {0});
    EXPECT_EQ(result->producer->inputs().size(), opset < 13 ? 1U : 2U);
    EXPECT_EQ(result->fact.staticDims(), (Ints{1, 2, 3}));
    EXPECT_EQ(result->name, "stem_Unsqueeze");
    EXPECT_EQ(model.origins.successorsOf(model, std::array{old}), (std::vector{old, result->producer}));
    EXPECT_FALSE(builder.allows(Op::Relu));
    EXPECT_EQ(builder.allows(Op::Einsum), opset >= 12);
  }
}

}  // namespace
}  // namespace onnxslim::test
