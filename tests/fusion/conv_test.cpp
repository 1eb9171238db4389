#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// Four channels in and out, and a result that is four wide, so that a wrong axis still broadcasts.
std::string convModel(const std::string& nodes, const std::string& moreOutputs = "") {
  return atOpset(18, R"(g (float[N,4,6,6] x, float[4,4,3,3] W, float[4,2,3,3] Grouped, float[4] B, float[4] Scale,
      float[4] Shift, float[4] Mean, float[4] Var, float[4,1,1] Channel, float[1,4,1,1] VarChannel, float[1] Single)
      => (float[?,?,?,?] y)" +
                         moreOutputs + R"()
      <int64[8] pads = {0,0,1,2,0,0,0,1}, int64[8] crop = {0,0,-1,0,0,0,0,0}, int64[8] batch = {1,0,0,0,0,0,0,0},
       int64[2] ends = {2, 1}, int64[1] width = {-1}, float half = {0.5}> { )" +
                         nodes + " }");
}

std::string norm(const std::string& from, const std::string& to = "y") {
  return "  " + to + " = BatchNormalization<epsilon = 0.1>(" + from + ", Scale, Shift, Mean, Var)  ";
}

TEST(FuseConv, TakesInBatchNorm) {
  expectRewrite(convModel("c = Conv(x, W, B)" + norm("c")), {"Conv"});
  expectRewrite(convModel("c = Conv<group = 2, strides = [2, 1]>(x, Grouped)" + norm("c")), {"Conv"});
}

TEST(FuseConv, TakesBatchNormIntoConvTranspose) {
  expectRewrite(convModel("c = ConvTranspose(x, W, B)" + norm("c")), {"ConvTranspose"});
  expectRewrite(convModel("c = ConvTranspose<group = 2>(x, Grouped)" + norm("c")), {"ConvTranspose"});
}

TEST(FuseConv, TakesInArithmeticByChannel) {
  for (const char* op : {"Add(c, Channel)", "Mul(Channel, c)", "Sub(c, Channel)", "Sub(Channel, c)",
                         "Div(c, VarChannel)", "Mul(c, Single)"}) {
    SCOPED_TRACE(op);
    expectRewrite(convModel(std::string("c = Conv(x, W, B)  z = ") + op + "  y = Relu(z)"), {"Conv", "Relu"});
    expectRewrite(convModel(std::string("c = ConvTranspose<group = 2>(x, Grouped)  z = ") + op + "  y = Relu(z)"),
                  {"ConvTranspose", "Relu"});
  }
}

TEST(FuseConv, LeavesArithmeticThatIsNotByChannel) {
  expectUnchanged(convModel("c = Conv(x, W)  y = Add(c, Shift)"));  // along the width
  expectUnchanged(convModel("c = Conv(x, W)  y = Mul(c, Scale)"));
  expectUnchanged(convModel("c = Conv(x, W)  y = Div(Channel, c)"));
  expectUnchanged(atOpset(18, R"(g (float[1,1,2] x, float[1,1,1] W, float[3,1] Wide) => (float[1,3,2] y) {
      c = Conv(x, W)  y = Add(c, Wide) })"));
}

TEST(FuseConv, LeavesAResultThatIsNeededElsewhere) {
  expectUnchanged(convModel("c = Conv(x, W)" + norm("c"), ", float[?,?,?,?] c"));
  expectUnchanged(convModel("c = Conv(x, W)" + norm("c", "n") + "y = PRelu(n, c)"));
}

TEST(FuseConv, DoesNotChangeASharedWeight) {
  expectRewrite(convModel("c = Conv(x, W, B)" + norm("c") + "r = Relu(x)  z = Conv(r, W, B)", ", float[?,?,?,?] z"),
                {"Conv", "Relu", "Conv"});
}

TEST(FuseConv, DoesNotStoreALargeWeightTwice) {
  expectUnchanged(atOpset(18, R"(g (float[1,80,2] x, float[80,80,1] W, float[80,1] Scale) => (float[1,80,2] y) {
      a = Conv(x, W)  b = Mul(a, Scale)  y = Conv(b, W) })"));
}

TEST(FuseConv, LeavesAWeightThatWouldOverflow) {
  // As bit patterns: 1024, 2^-10 and 256.
  expectUnchanged(atOpset(18, R"(g (float16[1,1,2] x) => (float16[1,1,2] y)
      <float16[1,1,1] w = {25600}, float16 small = {5120}, float16 large = {23552}> {
      s = Mul(x, small)  c = Conv(s, w)  y = Mul(c, large) })"));
}

TEST(FuseConv, LeavesATrainingBatchNorm) {
  expectUnchanged(convModel(R"(c = Conv(x, W)
      y, m, v = BatchNormalization<training_mode = 1>(c, Scale, Shift, Mean, Var))"),
                  {}, {.allowEmpty = false});
}

TEST(FuseBatchNorm, TakesInArithmeticByChannel) {
  expectRewrite(convModel(norm("x", "n") + "m = Mul(n, Channel)  y = Add(m, VarChannel)"), {"BatchNormalization"});
  expectUnchanged(convModel(norm("x", "n") + "y = Div(Channel, n)"));
}

TEST(FusePad, AddsToThePaddingOfAConv) {
  expectRewrite(convModel("p = Pad(x, pads)  y = Conv<pads = [1, 0, 2, 0]>(p, W)"), {"Conv"});
  expectRewrite(convModel(R"(p = Pad(x, pads)  y = Conv<auto_pad = "VALID">(p, W))"), {"Conv"});
  expectRewrite(convModel(R"(p = Pad(x, ends, "", width)  y = Conv(p, W))"), {"Conv"});
  expectRewrite(convModel("p = Pad(x, pads)  c = Conv<group = 2>(p, Grouped)" + norm("c")), {"Conv"});
  expectRewrite(atOpset(9, R"(g (float[N,1,4] x, float[1,1,3] W) => (float[N,1,?] y) {
      p = Pad<pads = [0, 0, 2, 0, 0, 0]>(x)  y = Conv(p, W) })"),
                {"Conv"});
}

TEST(FusePad, LeavesWhatIsNotSpatialZeroPadding) {
  for (const auto& [pad, reason] :
       {std::pair("Pad(x, pads, half)", "does not fill with zeros"),
        std::pair(R"(Pad<mode = "reflect">(x, pads))", "does not fill with zeros"), std::pair("Pad(x, crop)", "crops"),
        std::pair("Pad(x, batch)", "pads batch or channels")}) {
    SCOPED_TRACE(pad);
    expectDeclined(convModel(std::string("p = ") + pad + "  y = Conv(p, W)"), "fuse-pad-conv", reason);
  }
}

TEST(FusePad, LeavesReadersThatPadInAnotherWay) {
  for (const char* reader : {R"(Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(p, W))", "ConvTranspose(p, W)",
                             "MaxPool<kernel_shape = [3, 3]>(p)"}) {
    SCOPED_TRACE(reader);
    expectUnchanged(convModel(std::string("p = Pad(x, pads)  y = ") + reader));
  }
  expectNoMatch(convModel("p = Pad(x, pads)  y = AveragePool<kernel_shape = [3, 3]>(p)"), "fuse-pad-conv");
}

TEST(FusePad, AddsToAutomaticPaddingThatIsTheSameAtEverySize) {
  expectRewrite(convModel(R"(p = Pad(x, pads)  y = Conv<auto_pad = "SAME_UPPER">(p, W))"), {"Conv"});
}

}  // namespace
}  // namespace onnxslim::test
