#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// `nodes` make t from x, and a Sin reads t.
std::string around(const std::string& nodes, const std::string& shape = "N,1,3", const std::string& result = "?,?,?") {
  return atOpset(17, "g (float[" + shape + "] x) => (float[" + result + R"(] y)
      <float zero = {0}, float one = {1}, float[3] zeros = {0, 0, 0}, float[3] ones = {1, 1, 1}, bool no = {0},
       float[3] almost = {1, 1, 1.0000001}, float[2,3] wide = {0, 0, 0, 0, 0, 0}, float[1,1,1,1] deep = {1},
       int64[1] first = {0}, int64[1] last = {-1}, int64[1] end = {9223372036854775807}, int64[3] order = {0, 1, 2},
       int64[1] start = {-9223372036854775807}, int64[3] swapped = {0, 2, 1}, int64[3] once = {1, 1, 1},
       int64[6] nothing = {0, 0, 0, 0, 0, 0}, int64[6] shift = {0, 0, 1, 0, 0, -1}, int64[3] same = {0, 1, 3}>
      { )" + nodes + "  y = Sin(t) }");
}

TEST(NoOps, Go) {
  for (const char* node : {"Identity(x)",
                           "Dropout(x)",
                           "Dropout(x, zero, no)",
                           "Cast<to = 1>(x)",
                           "CastLike(x, one)",
                           "Add(zeros, x)",
                           "Sub(x, zero)",
                           "Mul(ones, x)",
                           "Div(x, one)",
                           "Pow(x, one)",
                           "Pad(x, nothing)",
                           "Concat<axis = 1>(x)",
                           "Sum(x)",
                           "Max(x)",
                           "Split<axis = 2>(x)",
                           "Transpose<perm = [0, 1, 2]>(x)",
                           "Slice(x, first, end, first)",
                           "Gather<axis = 2>(x, order)",
                           "Reshape(x, same)",
                           "Expand(x, once)",
                           "Tile(x, once)",
                           "MaxPool<kernel_shape = [1]>(x)",
                           "Where(no, zeros, x)"}) {
    SCOPED_TRACE(node);
    expectRewrite(around(std::string("t = ") + node), {"Sin"});
  }
}

TEST(NoOps, LookalikesStay) {
  for (const char* node : {"Sub(zero, x)", "Div(one, x)", "Pow(one, x)", "Mul(x, almost)", "Mul(x, zero)",
                           "Add(x, wide)", "Pad(x, shift)", "Slice(x, last, start, last, last)",
                           "Gather<axis = 2>(x, swapped)", "MaxPool<kernel_shape = [1], strides = [2]>(x)"}) {
    SCOPED_TRACE(node);
    expectNoMatch(around(std::string("t = ") + node), "remove-no-op");
  }
}

TEST(NoOps, ANeutralOperandThatBroadcastsStays) {
  expectNoMatch(around("t = Mul(x, deep)", "N,1,3", "?,?,?,?"), "remove-no-op");
  expectNoMatch(around("t = Add(x, zeros)", "N", "?"), "remove-no-op");  // N may be 1
}

TEST(NoOps, ATransposeOfEqualDimsStays) { expectUnchanged(around("t = Transpose(x)", "3,3", "3,3")); }

TEST(NoOps, ALossyCastChainStays) { expectUnchanged(around("n = Cast<to = 6>(x)  t = Cast<to = 1>(n)")); }

TEST(NoOps, ADropoutStaysIfItTrainsOrItsMaskIsRead) {
  expectUnchanged(atOpset(17, R"(g (float[4] x, bool training) => (float[4] y) <float ratio = {0}> {
      d = Dropout(x, ratio, training)  y = Sin(d) })"));
  expectUnchanged(atOpset(17, "g (float[4] x) => (float[4] y, bool[4] mask) { d, mask = Dropout(x)  y = Sin(d) }"));
}

TEST(NoOps, RepeatsCancelOrCollapse) {
  expectRewrite(around("a = Neg(x)  t = Neg(a)"), {"Sin"});
  expectRewrite(around("a = Relu(x)  t = Relu(a)"), {"Relu", "Sin"});
  expectUnchanged(around("a = Floor(x)  t = Abs(a)"));
}

TEST(Interface, AnOutputThatIsAnInputKeepsOneIdentity) {
  expectRewrite(atOpset(17, "g (float[N] x) => (float[N] y) { a = Identity(x)  y = Dropout(a) }"), {"Identity"});
}

TEST(Interface, OutputsOfOneValueKeepTheirNames) {
  expectRewrite(atOpset(17, R"(g (float[N] x) => (float[N] c, float[N] a, float[N] b, float[N] x) {
      a = Relu(x)  b = Relu(x)  c = Identity(a) })"),
                {"Relu", "Identity", "Identity"});
}

TEST(Interface, UnusedInputsAndConstantOutputsStay) {
  const Slimmed slimmed = expectRewrite(atOpset(17, R"(g (float[2,3] x, float[N] unused) => (float[1] w, int64[2] dims)
      <float[1] w = {4}> { dims = Shape(x) })"),
                                        {});
  EXPECT_EQ(slimmed.report.after.inputs, slimmed.report.before.inputs);
}

TEST(DeadCode, NodesAndWeightsGo) {
  const Slimmed slimmed = expectRewrite(atOpset(17, R"(g (float[N,64] x, float[64,64] W) => (float[N,64] y) {
      a = MatMul(x, W)  b = Exp(a)  y = Sin(x) })"),
                                        {"Sin"});
  EXPECT_LT(slimmed.report.after.bytes, 1000U);
}

TEST(DeadCode, WhatOnlyASubgraphReadsStays) {
  expectRewrite(atOpset(17, R"(g (float[N,3] x, bool c, float[3] W) => (float[N,3] y) {
      e = Exp(x)  i = Identity(e)  l = Tanh(x)
      y = If(c) <then_branch = t () => (float[N,3] a) { dead = Cos(l)  j = Identity(i)  a = Add(j, W) },
                 else_branch = f () => (float[N,3] b) { b = Identity(i) }> })"),
                {"Exp", "If", "Add", "Identity"});
}

TEST(DeadCode, OmittedOptionalInputsKeepTheirPlace) {
  expectRewrite(atOpset(17, R"(g (float[N] x) => (float[N] y) {
      top = Constant<value = float {0.5}>()  y = Clip(x, "", top) })"),
                {"Clip"});
}

}  // namespace
}  // namespace onnxslim::test
