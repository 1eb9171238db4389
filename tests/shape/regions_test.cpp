#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// Nodes from `t` to `u` that work with the channels last, in a model that has them first.
std::string inChannelsLast(const std::string& constants, const std::string& nodes, int opset = 17) {
  return atOpset(opset, "g (float[N,4,H,6] x) => (float[?,?,?,?] y) <" + constants +
                            "> { t = Transpose<perm = [0,2,3,1]>(x)  " + nodes +
                            "  y = Transpose<perm = [0,3,1,2]>(u) }");
}

TEST(ChooseLayout, CrossesPadSliceAndTile) {
  expectRewrite(inChannelsLast("int64[8] p = {0,1,2,0, 0,3,0,1}", "u = Pad(t, p)"), {"Pad"});
  expectRewrite(inChannelsLast("", "u = Pad<pads = [0,1,2,0, 0,3,0,1]>(t)", 10), {"Pad"});
  expectRewrite(inChannelsLast("int64[2] s = {1,0}, int64[2] e = {3,5}, int64[2] a = {-1,2}", "u = Slice(t, s, e, a)"),
                {"Slice"});
  expectRewrite(inChannelsLast("", "u = Slice<starts = [0,1], ends = [1,3]>(t)", 9), {"Slice"});
  expectRewrite(inChannelsLast("int64[4] r = {1,2,1,3}", "u = Tile(t, r)"), {"Tile"});
}

TEST(ChooseLayout, CrossesSplitResizeAndBroadcasts) {
  expectRewrite(inChannelsLast("", "a, b = Split<axis = 3>(t)  u = Mul(a, b)"), {"Split", "Mul"});
  expectRewrite(inChannelsLast("float[4] s = {1,2,3,1}", R"(u = Resize(t, "", s))"), {"Resize"});
  expectRewrite(
      inChannelsLast("float[4] b = {1,2,3,4}", "m = ReduceMax<axes = [1,2]>(t)  s = Sub(t, m)  u = Mul(s, b)"),
      {"ReduceMax", "Sub", "Mul"}, {}, {.allowEmpty = false});
}

TEST(ChooseLayout, EndsAtAReductionThatDropsItsAxes) {
  expectRewrite(atOpset(17, R"(g (float[N,4,5,6] x) => (float[N,4] y, int64[N,5,6] i) {
    t = Transpose<perm = [0,2,3,1]>(x)
    y = ReduceMean<axes = [1,2], keepdims = 0>(t)
    i = ArgMax<axis = -1, keepdims = 0>(t) })"),
                {"ReduceMean", "ArgMax"}, {}, {.allowEmpty = false});
}

TEST(ChooseLayout, KeepsTheOrderOfTheAxesThatAReductionLeaves) {
  expectUnchanged(atOpset(17, R"(g (float[N,4,5,4] x) => (float[N,4,4] y) {
    t = Transpose<perm = [0,2,3,1]>(x)  y = ReduceL1<axes = [1], keepdims = 0>(t) })"));
}

TEST(ChooseLayout, GivesAnOutsideReaderItsOwnTranspose) {
  expectRewrite(atOpset(17, R"(g (float[N,3,4] x, float[N,3,4] z) => (float[N,3,6] y, float[N,4,3] s)
    <int64[6] p = {0,1,0, 0,1,0}> {
    a = Transpose<perm = [0,2,1]>(x)  b = Transpose<perm = [0,2,1]>(z)
    s = Add(a, b)  u = Pad(s, p)  y = Transpose<perm = [0,2,1]>(u) })"),
                {"Add", "Pad", "Transpose"});
}

TEST(ChooseLayout, LeavesAResizeThatWouldScaleTheChannels) {
  expectUnchanged(inChannelsLast("float[4] s = {1,1,2,2}", R"(u = Resize(t, "", s))"));
}

TEST(ChooseLayout, CancelsReshapesAcrossElementwiseNodes) {
  expectRewrite(atOpset(17, R"(g (float[N,4,1,S] x, float[4,1] B) => (float[N,4,1,S] y) <int64[1] a = {2}> {
    s = Squeeze(x, a)  b = Add(s, B)  r = Relu(b)  y = Unsqueeze(r, a) })"),
                {"Add", "Relu"});
  expectRewrite(atOpset(17, R"(g (float[N,2,3] x, float[6] B) => (float[N,2,3] y) <int64[3] s = {0,2,3}> {
    f = Flatten(x)  m = Mul(f, B)  y = Reshape(m, s) })"),
                {"Mul"});
}

TEST(ChooseLayout, LeavesAnOperandThatBroadcastsAlongPartOfAMergedAxis) {
  expectUnchanged(atOpset(17, R"(g (float[N,6] x, float[3] B) => (float[N,6] y) <int64[3] s = {0,2,3}> {
    r = Reshape(x, s)  m = Mul(r, B)  y = Flatten(m) })"));
}

std::string shuffled(const std::string& input, const std::string& pieces, const std::string& order,
                     const std::string& result, int opset = 17) {
  return atOpset(opset, "g (float[" + input + "] x) => (float[?,?,?,?] y) <int64[6] a = {" + pieces +
                            "}, int64[4] b = {" + result + "}> { r = Reshape(x, a)  t = Transpose<perm = [" + order +
                            "]>(r)  y = Reshape(t, b) }");
}

TEST(FusePixelLayout, FindsBothOrdersOfDepthToSpaceAndItsReverse) {
  expectRewrite(shuffled("N,12,4,5", "0,2,2,3,4,5", "0,3,4,1,5,2", "0,3,8,10"), {"DepthToSpace"});
  expectRewrite(shuffled("N,12,4,5", "0,3,2,2,4,5", "0,1,4,2,5,3", "0,3,8,10"), {"DepthToSpace"});
  expectRewrite(shuffled("N,3,8,10", "0,3,4,2,5,2", "0,3,5,1,2,4", "0,12,4,5"), {"SpaceToDepth"});
}

TEST(FusePixelLayout, LeavesOrdersThatTheOperatorsLack) {
  expectUnchanged(shuffled("N,12,4,5", "0,3,2,2,4,5", "0,1,4,3,5,2", "0,3,8,10"));
  expectUnchanged(shuffled("N,12,4,5", "0,3,2,2,4,5", "0,1,4,2,5,3", "0,3,8,10", 10));
  expectUnchanged(shuffled("N,3,8,10", "0,3,4,2,5,2", "0,1,3,5,2,4", "0,12,4,5"));
}

TEST(FusePixelLayout, MakesAResizeOfRepeatedPixelsButNotOfRepeatedImages) {
  const auto repeated = [](const std::string& axes, const std::string& repeats) {
    return atOpset(17, "g (float[N,3,4,5] x) => (float[N,6,12,5] y) <int64[2] a = {" + axes + "}, int64[6] r = {" +
                           repeats + R"(}, int64[4] s = {0,6,12,5}> {
                           u = Unsqueeze(x, a)  t = Tile(u, r)  y = Reshape(t, s) })");
  };
  expectRewrite(repeated("2,4", "1,1,2,1,3,1"), {"Resize"});
  expectNoMatch(repeated("1,3", "1,2,1,3,1,1"), "fuse-pixel-layout");
}

}  // namespace
}  // namespace onnxslim::test
