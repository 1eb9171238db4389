#include "fixture.hpp"
#include "support/nearest_names.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

const std::string kChain = atOpset(18, R"(g (float[N,2] x, float[N,2] other) => (float[N,4] y) {
    negated = Neg(x)  sum = Add(negated, other)  y = Concat<axis=1>(sum, sum) })");

std::string fault(const std::string& text, const Edits& edits) {
  try {
    Subject(text).edit(edits);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

Tensor row(DataType type, std::vector<double> numbers) {
  return Tensor::ofNumbers(type, {1, std::ssize(numbers)}, numbers);
}

Tensor result(Subject& subject, const std::vector<NamedTensor>& inputs, const std::string& output) {
  return Session::ofFile(subject.write()).run(inputs, {output})[0][0];
}

TEST(EditTexts, ReadShapesSizesAndEndpoints) {
  EXPECT_EQ(parseInputShape("input:0:batch, 3,-1,0"), (InputShape{"input:0", {"batch", 3, -1, 0}}));
  EXPECT_EQ(parseInputShape("x:"), (InputShape{"x", {}}));
  EXPECT_EQ(parseDimSize("past + 1=8"), (DimSize{"past + 1", 8}));
  EXPECT_EQ(parseEndpoint("out:0"), (Endpoint{"out:0", ""}));
  EXPECT_EQ(parseEndpoint("out:0:fp16"), (Endpoint{"out:0", "fp16"}));
  for (const char* text : {"x", ":1", "x:1,,2", "x:1,", "x:-2", "x:1.5", "x:3x224", "x:99999999999999999999"}) {
    EXPECT_THROW(parseInputShape(text), Error) << text;
  }
  for (const char* text : {"N", "=1", "N=", "N=-1", "N=M"}) EXPECT_THROW(parseDimSize(text), Error) << text;
  EXPECT_THROW(parseEndpoint(":fp16"), Error);
}

TEST(NearestNames, RankSlipsAndParts) {
  const std::vector<std::string> names{"attention_mask", "input_ids", "/model/layer.3/Relu_output_0", "token_type_ids"};
  EXPECT_EQ(didYouMean("Input-id", names), "; did you mean 'input_ids'?");
  EXPECT_EQ(didYouMean("layer.3/Relu", names), "; did you mean '/model/layer.3/Relu_output_0'?");
  EXPECT_EQ(didYouMean("_ids", names), "; did you mean 'input_ids' or 'token_type_ids'?");
  EXPECT_EQ(didYouMean("x", {}), "");
}

TEST(InputShapes, ReachTheOutputs) {
  Subject subject(kChain);
  subject.edit({.inputShapes = {{"x", {5, 2}}, {"other", {-1, 2}}}});
  EXPECT_EQ(subject.inputs(), "x float32[5,2]; other float32[N,2]");
  EXPECT_EQ(subject.outputs(), "y float32[5,4]");
  expectSameResults(subject.report(), {.sizes = {{{"N", 5}}, {{"N", 1}}}});
}

TEST(InputShapes, ReplaceFixedDimsInSubgraphsToo) {
  Subject subject(atOpset(18, R"(g (float[1,2] x, bool c) => (float[1,2] y) {
      y = If(c) <then_branch = t () => (float[1,2] a) { a = Neg(x) },
                 else_branch = e () => (float[1,2] b) { b = Abs(x) }> })"));
  const Notes notes = subject.edit({.inputShapes = {{"x", {"batch", 3}}}});
  EXPECT_TRUE(mentions(notes.at(0), "Followed the batch on axis 0 of 'x'"));
  EXPECT_EQ(subject.outputs(), "y float32[batch,3]");
  const Tensor y =
      result(subject, {{"x", row(DataType::Float, {1, -2, 3})}, {"c", Tensor::scalar(DataType::Bool, 1)}}, "y");
  EXPECT_EQ(y.numbers(), (std::vector<double>{-1, 2, -3}));
}

TEST(InputShapes, ClearWhatCannotBeInferred) {
  Subject subject(R"(<opset_import: ["" : 18, "custom" : 1]>
      g (float[N,2] x) => (float[N,2,K] y) <float[N,2] t> { t = custom.Op(x)  y = custom.Op(t) })");
  subject.edit({.inputShapes = {{"x", {"rows", 2}}}});
  EXPECT_EQ(subject.outputs(), "y float32[?,?,K]");
  EXPECT_TRUE(mentions(printModel(subject.write()), "float[?,?] t"));
}

TEST(Dims, FixEveryInput) {
  Subject subject(kChain);
  subject.edit({.dims = {{"N", 3}}});
  EXPECT_EQ(subject.inputs(), "x float32[3,2]; other float32[3,2]");
  EXPECT_EQ(subject.outputs(), "y float32[3,4]");
}

TEST(Cut, AtOutputsDropsWhatIsNoLongerNeeded) {
  Subject subject(kChain);
  subject.edit({.outputs = {{"negated"}}});
  EXPECT_EQ(subject.inputs(), "x float32[N,2]");
  EXPECT_EQ(subject.outputs(), "negated float32[N,2]");
  EXPECT_EQ(subject.ops(), Ops{"Neg"});
}

TEST(Cut, AtInputsKeepsOldOnesThatAreStillNeeded) {
  Subject subject(kChain);
  subject.edit({.inputShapes = {{"negated", {1, 2}}}, .inputs = {{"negated"}}});
  EXPECT_EQ(subject.inputs(), "negated float32[1,2]; other float32[N,2]");
  const Tensor y =
      result(subject, {{"negated", row(DataType::Float, {1, 2})}, {"other", row(DataType::Float, {3, 4})}}, "y");
  EXPECT_EQ(y.numbers(), (std::vector<double>{4, 6, 4, 6}));
}

TEST(Cut, DoesNotLetAFixedDimChangeUnchecked) {
  const std::string text = atOpset(18, "g (float[1,2] x) => (float[1,2] y) { n = Neg(x)  y = Softmax<axis=0>(n) }");
  EXPECT_TRUE(mentions(fault(text, {.inputShapes = {{"x", {4, 2}}}, .inputs = {{"x", "fp16"}}}), "cannot be followed"));
  EXPECT_TRUE(mentions(fault(text, {.inputShapes = {{"x", {4, 2}}}, .inputs = {{"n"}}}), "'x' is cut off"));
}

TEST(Cut, CastsAtBothEnds) {
  Subject subject(kChain);
  subject.edit({.dims = {{"N", 1}}, .inputs = {{"x", "int32"}}, .outputs = {{"negated", "fp16"}}});
  EXPECT_EQ(subject.inputs(), "x int32[1,2]");
  EXPECT_EQ(subject.outputs(), "negated float16[1,2]");
  EXPECT_EQ(subject.ops(), (Ops{"Cast", "Cast", "Neg"}));
  EXPECT_EQ(result(subject, {{"x", row(DataType::Int32, {1, 2})}}, "negated").numbers(), (std::vector<double>{-1, -2}));
}

TEST(Cut, NeedsNoCastForTheSameType) {
  Subject subject(kChain);
  subject.edit({.inputs = {{"sum", "fp32"}}, .outputs = {{"y", "float32"}}});
  EXPECT_EQ(subject.ops(), Ops{"Concat"});
}

TEST(Cut, TakesOneOutputOfANodeAndAWeight) {
  Subject subject(atOpset(13, R"(g (float[1,2] x) => (float[1,1] y) <float[1,1] w = {2}> {
      a, b = Split<axis=1>(x)  c = Sub(a, b)  y = Mul(c, w) })"));
  subject.edit({.inputs = {{"w"}, {"a"}}});
  EXPECT_EQ(subject.inputs(), "w float32[1,1]; a float32[1,1]; x float32[1,2]");
  const auto numbers = [](std::vector<double> all) { return row(DataType::Float, std::move(all)); };
  EXPECT_EQ(result(subject, {{"w", numbers({3})}, {"a", numbers({9})}, {"x", numbers({1, 2})}}, "y").numbers()[0], 21);
}

TEST(Cut, DoesNotSeeTheWeightsOfAFunction) {
  const std::string text = R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
      g (float[1] x, bool c) => (float[1] y) { y = local.F(x, c) }
      <domain: "local", opset_import: ["" : 18]> F (a, c) => (b) {
        b = If(c) <then_branch = t () => (float[1] p) <float[1] weight = {2}> { p = Mul(a, weight) },
                   else_branch = e () => (float[1] q) { q = Neg(a) }> })";
  EXPECT_TRUE(mentions(fault(text, {.inputs = {{"weight"}}}), "no value named 'weight'"));
}

TEST(Edits, ExplainWhatIsWrong) {
  EXPECT_EQ(fault(kChain, {.outputs = {{"negate"}}}), "it has no value named 'negate'; did you mean 'negated'?");
  EXPECT_EQ(fault(kChain, {.inputShapes = {{"othr", {1, 2}}}}), "it has no input named 'othr'; did you mean 'other'?");
  EXPECT_EQ(fault(kChain, {.dims = {{"n", 1}}}), "no input has a dim named 'n'; did you mean 'N'?");
  EXPECT_EQ(fault(kChain, {.inputShapes = {{"x", {1}}}}), "the input 'x' has 2 dims, not 1");
  EXPECT_EQ(fault(kChain, {.dims = {{"N", 1}, {"N", 2}}}), "'N' is given twice");
  EXPECT_TRUE(mentions(fault(kChain, {.outputs = {parseEndpoint("y:fp17")}}), "'fp17' is not a type"));
  EXPECT_TRUE(mentions(fault(kChain, {.outputs = {{"x", "fp16"}}}), "both an input and an output"));
}

TEST(Edits, DropUnusedInputsOnlyOnRequest) {
  const std::string text =
      atOpset(18, "g (float[2] x, float[2] idle) => (float[2] y) { dead = Neg(idle)  y = Abs(x) }");
  Subject kept(text);
  kept.edit({});
  EXPECT_EQ(kept.inputs(), "x float32[2]; idle float32[2]");
  Subject dropped(text);
  EXPECT_TRUE(mentions(dropped.edit({.dropUnusedInputs = true}).at(0), "'idle'"));
  EXPECT_EQ(dropped.inputs(), "x float32[2]");
}

}  // namespace
}  // namespace onnxslim::test
