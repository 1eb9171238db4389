#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// A loop whose body computes `next` from `state` and the trip's number `i`, and `more` from the condition `c`.
std::string loopOf(const std::string& trips, const std::string& body) {
  return atOpset(17, "g (float[N] x) => (float[N] y, float[?] all) <int64 n = {" + trips + R"(}, bool go = {1},
    int64 one = {1}> { y, all = Loop(n, go, x) <body = b (int64 i, bool c, float[N] state)
      => (bool more, float[N] next, float item) { item = Cast<to = 1>(i)  )" +
                         body + " }> }");
}

TEST(UnrollLoop, TakesFewTripsAndHonorsTheCondition) {
  expectRewrite(loopOf("2", "more = Identity(c)  next = Sin(state)"), {"Sin", "Sin"});
  expectRewrite(loopOf("100", "more = Less(i, one)  next = Sin(state)"), {"Sin", "Sin"});
}

TEST(UnrollLoop, GrowsTheModelOnlyIfLoopIsForbidden) {
  const std::string text = loopOf("6", "more = Identity(c)  next = Sin(state)");
  expectDeclined(text, "unroll-loop", "no fewer nodes");
  Options options;
  options.forbiddenOps = {"Loop"};
  expectRewrite(text, Ops(6, "Sin"), options);
}

TEST(UnrollLoop, CountsTheTripsOfInnerLoopsAgainstItsLimit) {
  Options options;
  options.forbiddenOps = {"Loop"};
  const TempDir folder;
  writeText(folder / "raw.onnx", loopOf("300", R"(more = Identity(c)
    next = Loop(n, go, state) <body = inner (int64 j, bool d, float[N] s) => (bool e, float[N] t) {
      e = Identity(d)  t = Sin(s) }>)"));
  EXPECT_LT(slim(folder / "raw.onnx", folder / "slim.onnx", options).after.nodes, 1000U);
}

TEST(UnrollLoop, LeavesAConditionThatDependsOnTheData) {
  expectNoMatch(loopOf("2", "next = Sin(state)  s = ReduceSum<keepdims = 0>(next)  more = Less(s, item)"),
                "unroll-loop");
}

TEST(UnrollLoop, FoldsAConstantLoopOverASequence) {
  expectRewrite(atOpset(17, R"(g (float[N,3] x) => (float[N,3] y) <int64 n = {3}, bool go = {1}, int64[1] a = {0}> {
    none = SequenceEmpty<dtype = 1>()
    items = Loop(n, go, none) <body = b (int64 i, bool c, seq(float[1]) before) => (bool more, seq(float[1]) after) {
      more = Identity(c)  f = Cast<to = 1>(i)  u = Unsqueeze(f, a)  after = SequenceInsert(before, u) }>
    row = ConcatFromSequence<axis = 0>(items)  y = Add(x, row) })"),
                {"Add"});
}

std::string callsOf(const std::string& nodes, const std::string& domain = "local") {
  const std::string header = "<domain: \"" + domain + R"(", opset_import: ["" : 17]>)";
  return R"(<opset_import: ["" : 17, ")" + domain + R"(" : 1]> g (float[N] x) => (float[N] y) { )" + nodes + " }" +
         header + R"( Wave <slope> (a) => (b) {
           s = Sin(a)  i = Identity(s)  l = LeakyRelu<alpha: float = @slope>(i)  b = Cos(l) })" +
         header + " Flip (a) => (b) { b = Neg(a) }";
}

TEST(InlineFunction, TakesASingleCallWithItsAttributes) {
  expectRewrite(callsOf("y = local.Wave<slope = 0.5>(x)"), {"Sin", "LeakyRelu", "Cos"});
  expectRewrite(callsOf("y = local.Wave(x)"), {"Sin", "LeakyRelu", "Cos"});
}

TEST(InlineFunction, TakesSeveralCallsOnlyIfThatLeavesFewerNodes) {
  expectRewrite(callsOf("a = local.Flip(x)  b = Sin(a)  y = local.Flip(b)"), {"Neg", "Sin", "Neg"});
  expectDeclined(callsOf("a = local.Wave(x)  b = local.Wave(a)  y = local.Wave(b)"), "inline-function",
                 "no fewer nodes");
}

TEST(InlineFunction, LeavesAVendorsDomainAndCanBeSkipped) {
  expectDeclined(callsOf("y = com.vendor.Wave(x)", "com.vendor"), "inline-function", "may implement");
  Options options;
  options.skip = {"inline-function"};
  EXPECT_EQ(slimSoundly(callsOf("y = local.Wave(x)"), options).count("Sin"), 1U);
  expectNoMatch(callsOf("y = local.Wave(x)"), "inline-function", options);
}

TEST(InlineFunction, CopiesBranchesThatReadTheFunctionsValues) {
  const Slimmed slimmed = slimSoundly(R"(<opset_import: ["" : 17, "local" : 1]>
    g (float[N] x, bool c) => (float[N] y) { e = Exp(x)  y = local.Pick(e, c) }
    <domain: "local", opset_import: ["" : 17]> Pick (a, flag) => (b) { s = Sin(a)
      b = If(flag) <then_branch = t () => (float[?] p) { p = Add(a, s) },
                    else_branch = e () => (float[?] q) { q = Cos(s) }> })");
  EXPECT_EQ(slimmed.report.rewrites.at("inline-function"), 1U);
  EXPECT_EQ(slimmed.report.after.nodes, 5U);
}

}  // namespace
}  // namespace onnxslim::test
