#include "fixture.hpp"

namespace onnxslim::test {
namespace {

const std::string kHeader = R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>)";
const std::string kFunction = R"(<domain: "local", opset_import: ["" : 18, "local" : 1]>)";

TEST(InlineFunctions, BindsAttributesInputsAndNestedCalls) {
  Subject subject(kHeader + R"(g (float[N,3] x, bool c) => (float[N,3] y, float[N,3] z) <float top = {0.5}> {
        y = local.Outer<slope=0.3>(x, c)
        z = local.Inner(x, top) })" +
                  kFunction + R"(Outer <slope> (a, c) => (b) {
        b = If(c) <then_branch = t () => (float[N,3] p) { p = local.Inner<alpha: float = @slope>(a) },
                   else_branch = e () => (float[N,3] q) { q = Neg(a) }> })" +
                  kFunction + R"(Inner <alpha: float = 0.7> (a, high) => (b) {
        low = Constant<value_float=-0.4>()  l = LeakyRelu<alpha: float = @alpha>(a)  b = Clip(l, low, high) })");
  subject.edit({.inlineFunctions = true});
  EXPECT_EQ(subject.ops(), (Ops{"Clip", "Clip", "If", "LeakyRelu", "LeakyRelu", "Neg"}));
  EXPECT_FALSE(subject.model().opsets.contains("local"));
  expectSameResults(subject.report());
}

TEST(InlineFunctions, LeavesOutAnInputInASubgraphToo) {
  Subject subject(kHeader + "g (float[N] x, bool c) => (float[N] y) { y = local.F(x, c) }" + kFunction +
                  R"(F (a, c, high) => (b) {
        b = If(c) <then_branch = t () => (float[N] p) { low = Constant<value_float=0.1>()  p = Clip(a, low, high) },
                   else_branch = e () => (float[N] q) { q = Neg(a) }> })");
  subject.edit({.inlineFunctions = true});
  EXPECT_EQ(subject.ops(), (Ops{"Clip", "If", "Neg"}));
  expectSameResults(subject.report());
}

TEST(InlineFunctions, RefusesRecursion) {
  Subject subject(kHeader + "g (float[2] x) => (float[2] y) { y = local.F(x) }" + kFunction +
                  "F (a) => (b) { b = local.F(a) }");
  EXPECT_THROW(subject.edit({.inlineFunctions = true}), Error);
}

TEST(InlineFunctions, RefusesABodyThatWouldChangeMeaning) {
  Subject subject(kHeader + R"(g (float[2,2,2] x) => (float[2,2,2] y) { y = local.F(x) }
      <domain: "local", opset_import: ["" : 11]> F (a) => (b) { b = Softmax(a) })");
  EXPECT_THROW(subject.edit({.inlineFunctions = true}), Error);
}

}  // namespace
}  // namespace onnxslim::test
