#include "rewrite/rewriter.hpp"

#include <gtest/gtest-spi.h>

#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "rewrite/objections.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using Apply = std::function<Verdict(Node&, Patch&)>;

/// Runs one rule, made for the test, over `y = Abs(Neg(x))`.
class Driver : public testing::Test {
 protected:
  void load(const std::string& nodes, const std::string& outputs = "float[N,4] y") {
    model_ = importText(atOpset(17, "g (float[N,4] x) => (" + outputs + ") { " + nodes + " }"));
  }

  size_t sweep(const Rule& rule, const Rewriter::Filter& filter = {}) {
    if (!model_) load("n = Neg(x)  y = Abs(n)");
    Inference inference(*model_);
    inference.run();
    settings_.target = &target_;
    Rewriter rewriter(*model_, inference, settings_, filter);
    const size_t rewrites = rewriter.sweep({rule});
    verify(*model_);
    for (const auto& [key, miss] : rewriter.ledger().misses) reason_ = miss.reason;
    return rewrites;
  }

  size_t sweepAtAbs(Apply apply) { return sweep({"test", {Op::Abs}, std::move(apply)}); }

  Ops types() const {
    Ops all;
    for (const Node* node : model_->graph->sort()) all.push_back(node->type);
    return all;
  }

  void expectDropped(Apply apply, const std::string& reason) {
    if (!model_) load("n = Neg(x)  y = Abs(n)");
    const Ops before = types();
    EXPECT_EQ(sweepAtAbs(std::move(apply)), 0U);
    EXPECT_EQ(types(), before);
    EXPECT_NE(reason_.find(reason), std::string::npos) << reason_;
  }

  std::unique_ptr<Model> model_;
  Profile target_ = onnxProfile();
  Settings settings_;
  std::string reason_;
};

Verdict mergeIntoRelu(Node& node, Patch& patch) {
  Node* inner = node.input(0)->producer;
  patch.swallow(inner);
  return replaceWith(node, patch.add(Op::Relu, {inner->input(0)}), patch);
}

Apply replacingBy(Op op, const Attributes& attributes = {}) {
  return [=](Node& node, Patch& patch) { return replaceWith(node, patch.add(op, node.inputs(), attributes), patch); };
}

TEST_F(Driver, AppliesAPatchAndErasesWhatDies) {
  EXPECT_EQ(sweepAtAbs(mergeIntoRelu), 1U);
  EXPECT_EQ(types(), Ops{"Relu"});
  EXPECT_EQ(model_->graph->outputs()[0]->name, "y");
}

TEST_F(Driver, APatchChangesNothingUntilItIsApplied) {
  sweepAtAbs([](Node& node, Patch& patch) {
    const Value& x = *node.input(0)->producer->input(0);
    mergeIntoRelu(node, patch);
    EXPECT_EQ(x.uses().size(), 1U);
    EXPECT_EQ(printFact(patch.nodes().back()->output()->fact), "float32[N, 4]");
    EXPECT_EQ(patch.gain(), 1);
    patch.clear();
    EXPECT_EQ(patch.gain(), 0);
    return Verdict::noMatch();
  });
  EXPECT_EQ(types(), (Ops{"Neg", "Abs"}));
}

TEST_F(Driver, TriesRulesOnTheNodesThatItAdds) {
  const auto step = [](Node& node, Patch& patch) {
    return replacingBy(node.op == Op::Abs ? Op::Sin : Op::Cos)(node, patch);
  };
  EXPECT_EQ(sweep({"test", {Op::Abs, Op::Sin}, step}), 2U);
  EXPECT_EQ(types(), (Ops{"Neg", "Cos"}));
}

TEST_F(Driver, DropsAPatchThatSwallowsANeededNode) {
  load("n = Neg(x)  y = Abs(n)", "float[N,4] y, float[N,4] n");
  expectDropped(mergeIntoRelu, "is also needed elsewhere");
}

TEST_F(Driver, DropsAPatchThatReplacesAPinnedValue) {
  load("y = Abs(x)");
  model_->graph->outputs()[0]->pinned = true;
  expectDropped(replacingBy(Op::Relu), "refers to 'y' by name");
}

TEST_F(Driver, DropsAPatchThatChangesAType) {
  expectDropped(replacingBy(Op::IsNaN), std::string(kContradiction) + ": bool[N, 4] in place of float32[N, 4]");
}

TEST_F(Driver, DropsAPatchThatChangesAShape) {
  expectDropped(replacingBy(Op::ReduceMax, {{"axes", Ints{1}}}), "float32[N, 1] in place of float32[N, 4]");
}

TEST_F(Driver, AddsOnlyOperatorsThatTheTargetTakes) {
  expectDropped(replacingBy(Op::Mish), "the target has no Mish");  // not in this opset
  expectDropped(replacingBy(Op::MsGelu), "the target has no Gelu");
  target_.forbiddenOps = {"relu"};
  expectDropped(replacingBy(Op::Relu), "the target has no Relu");
  target_.extraOps = {Op::MsGelu};
  EXPECT_EQ(sweepAtAbs(replacingBy(Op::MsGelu)), 1U);
  EXPECT_TRUE(model_->opsets.contains("com.microsoft"));
}

TEST_F(Driver, FollowsTheVetoesOfTheTarget) {
  const auto isSine = [](const Reading& read) { return read.node.op == Op::Sin; };
  const auto returnsCosine = [](const Reading& read) {
    return read.node.op == Op::Return && read.operand.producedBy(Op::Cos) != nullptr;
  };
  target_.faults = {{"sine", Target::Onnx, {}, isSine, Remedy::Veto, "no sines"},
                    {"cosine", Target::Onnx, {}, returnsCosine, Remedy::Veto, "no cosine as an output"}};
  expectDropped(replacingBy(Op::Sin), "no sines");
  expectDropped(replacingBy(Op::Cos), "no cosine as an output");
  EXPECT_EQ(sweepAtAbs(replacingBy(Op::Tan)), 1U);
}

TEST_F(Driver, KeepsTheRoundingOfWhatAMagnifierReads) {
  load("a = Abs(x)  q, scale, zero = DynamicQuantizeLinear(a)  y = Abs(scale)", "float[] y");
  EXPECT_EQ(sweep(inexact({"test", {Op::Abs}, replacingBy(Op::Relu)})), 1U);
  EXPECT_EQ(types(), (Ops{"Abs", "DynamicQuantizeLinear", "Relu"}));
}

TEST_F(Driver, LeavesOutWhatTheFilterRefuses) {
  load("a = Abs(x)  y = Abs(a)");
  const auto atOutput = [](const Rule&, const Node& root) { return root.output()->isGraphOutput(); };
  EXPECT_EQ(sweep({"test", {Op::Abs}, replacingBy(Op::Relu)}, atOutput), 1U);
  EXPECT_EQ(types(), (Ops{"Abs", "Relu"}));
}

TEST_F(Driver, StopsAfterTheNthRewriteUnlessTheRuleIsRequired) {
  load("a = Abs(x)  b = Abs(a)  c = Abs(b)  d = Abs(c)  y = Abs(d)");
  settings_.stopAfter = 2;
  EXPECT_EQ(sweepAtAbs(replacingBy(Op::Relu)), 2U);
  EXPECT_EQ(sweep(required({"test", {Op::Abs}, replacingBy(Op::Relu)})), 3U);
}

TEST_F(Driver, TracesEachRewrite) {
  std::string trace;
  settings_.onTrace = [&](const std::string& lines) { trace += lines; };
  sweepAtAbs(mergeIntoRelu);
  EXPECT_EQ(trace, R"(#1 test at Abs giving 'y'
  - n%1: float32[N, 4] = Neg(x%0)
  - y%2: float32[N, 4] = Abs(n%1)
  + %3: float32[N, 4] = Relu(x%0)
  y%2 becomes %3
)");
}

TEST(Printer, ShowsFactsSmallConstantsAndSubgraphs) {
  const auto model = importText(atOpset(17, R"(g (float[N,4] x, bool c) => (float[N,4] y) <float half = {0.5}> {
      y = If(c) <then_branch = t () => (float[N,4] a) { a = Mul(x, half) },
                 else_branch = e () => (float[N,4] b) { b = Softmax<axis = 1>(x) }> })"));
  Inference(*model).run();
  EXPECT_EQ(printGraph(*model->graph), R"(graph(x%0: float32[N, 4], c%1: bool[])
  y%3: float32[N, 4] = If<then_branch = ..., else_branch = ...>(c%1)
    then_branch()
      a%4: float32[N, 4] = Mul(x%0, 0.5)
      return a%4
    else_branch()
      b%5: float32[N, 4] = Softmax<axis = 1>(x%0)
      return b%5
  return y%3
)");
}

TEST(Printer, EscapesNames) {
  Value value;
  value.name = "a\x1b[2J";
  EXPECT_EQ(printValue(&value).find('\x1b'), std::string::npos);
}

TEST(Harness, FailsOnAMisspelledRuleAndOnAMissingReason) {
  const std::string text = atOpset(17, "g (float[N] x) => (float[N] y) { y = Sin(x) }");
  EXPECT_NONFATAL_FAILURE(expectNoMatch(text, "fuse-gleu"), "no rule is named fuse-gleu");
  EXPECT_NONFATAL_FAILURE(expectDeclined(text, "fuse-gelu", "its constants"), "does not say");
}

}  // namespace
}  // namespace onnxslim::test
