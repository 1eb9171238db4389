#include "fixture.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

Slimmed expectLowered(int from, const std::string& graph, int to = 11, const Trials& trials = {}) {
  SCOPED_TRACE(graph);
  Slimmed slimmed = slimSoundly(atOpset(from, graph), {.opset = to}, trials);
  EXPECT_EQ(slimmed.report.after.opsets.at("ai.onnx"), to);
  return slimmed;
}

std::string whyNotLowered(int from, const std::string& graph, int to = 11) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(from, graph));
  try {
    slim(folder / "raw.onnx", folder / "new.onnx", {.opset = to});
  } catch (const Error& error) {
    EXPECT_FALSE(std::filesystem::exists(folder / "new.onnx"));
    return error.what();
  }
  return {};
}

/// The runtime cannot load opset 29, so the result is compared with the same graph in opset 21.
void expectLoweredLike(const std::string& newest, const std::string& older) {
  const TempDir folder;
  writeText(folder / "raw.onnx", atOpset(29, newest));
  writeText(folder / "older.onnx", atOpset(21, older));
  EXPECT_EQ(slim(folder / "raw.onnx", folder / "new.onnx", {.opset = 21}).after.opsets.at("ai.onnx"), 21);
  EXPECT_TRUE(compare(folder / "older.onnx", folder / "new.onnx").mismatch.empty()) << newest;
}

TEST(LowerOpset, FromTheNewestOpsets) {
  expectLoweredLike("g (float[3, 2] x) => (float[2] y) <int32[1] i = {2}> { y = GatherND(x, i) }",
                    "g (float[3, 2] x) => (float[2] y) <int64[1] i = {2}> { y = GatherND(x, i) }");
  expectLoweredLike("g (float[3] x, float[1] u) => (float[3] y) <int32[1, 1] i = {2}> { y = ScatterND(x, i, u) }",
                    "g (float[3] x, float[1] u) => (float[3] y) <int64[1, 1] i = {2}> { y = ScatterND(x, i, u) }");
  const std::string product = "g (float[N, 4] x, float[4, 5] w) => (float[N, 5] y) { y = Gemm(x, w) }";
  expectLoweredLike(product, product);
  expectLoweredLike(
      R"(g (float[1, 2, 4, 4] x) => (float[1, 8, 2, 2] y) { y = SpaceToDepth<blocksize = 2, mode = "CRD">(x) })",
      R"(g (float[1, 2, 4, 4] x) => (float[1, 8, 2, 2] y)
      <int64[6] pieces = {1, 2, 2, 2, 2, 2}, int64[4] whole = {1, 8, 2, 2}> {
        p = Reshape(x, pieces)  t = Transpose<perm = [0, 1, 3, 5, 2, 4]>(p)  y = Reshape(t, whole) })");
}

TEST(LowerOpset, RefusesWhatOnlyTheNewestOpsetsHave) {
  EXPECT_TRUE(
      mentions(whyNotLowered(29, "g (float[2, 3, 4] x, float[4, 5] w) => (float[2, 3, 5] y) { y = Gemm(x, w) }", 21),
               "its first operand is no matrix"));
  EXPECT_TRUE(mentions(whyNotLowered(29, R"(g (float[3] x, int64[1] i, float[1] u) => (float[3] y) {
      y = ScatterElements<reduction = "mean">(x, i, u) })",
                                     21),
                       "its reduction is 'mean'"));
  EXPECT_TRUE(mentions(whyNotLowered(28, "g (float[2] x, float[2] z) => (float[2] y) { y = Mod(x, z) }", 21),
                       "it floors a quotient of floats"));
}

TEST(LowerOpset, LowersTheIrVersionToo) {
  const std::string relu = "g (float[N] x) => (float[N] y) { y = Relu(x) }";
  EXPECT_TRUE(mentions(expectLowered(21, relu, 13).text, "ir_version: 7"));
  EXPECT_TRUE(mentions(expectLowered(21, relu, 11).text, "ir_version: 6"));
  EXPECT_TRUE(mentions(whyNotLowered(13, relu, 10), "only as far as 11"));
}

TEST(LowerOpset, LowersTheIrVersionOfAModelThatHasTheOpsetOrALowerOne) {
  for (const std::string opset : {"13", "17"}) {
    const std::string text =
        R"(<ir_version: 10, opset_import: ["" : )" + opset + "]> g (float[N] x) => (float[N] y) { y = Relu(x) }";
    EXPECT_TRUE(mentions(slimSoundly(text, {.opset = 17}).text, "ir_version: 8"));
    EXPECT_TRUE(mentions(slimSoundly(text, {}).text, "ir_version: 10"));
  }
}

TEST(LowerOpset, KeepsTheIrVersionThatAFunctionNeeds) {
  const std::string text = R"(<ir_version: 10, opset_import: ["" : 17, "com.vendor" : 1]>
      g (float[N] x) => (float[N] y) { y = com.vendor.F(x) }
      <domain: "com.vendor", opset_import: ["" : 17]>
      F <alpha: float = 0.7> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) })";
  EXPECT_TRUE(mentions(slimSoundly(text, {.opset = 17}).text, "ir_version: 9"));
}

TEST(LowerOpset, WritesAnEinsumWithProductsAndSums) {
  struct Case {
    std::string equation, inputs, operands, result;
  };
  const std::vector<Case> cases{
      {"bhtd,bhud->bhtu", "float[N,2,T,4] a, float[N,2,U,4] b", "a, b", "[N,2,T,U]"},
      {"bthd,hdm->mbt", "float[N,T,2,3] a, float[2,3,4] b", "a, b", "[4,N,T]"},
      {"nchw,ndhw->ndc", "float[2,3,H,W] a, float[2,4,H,W] b", "a, b", "[2,4,3]"},
      {"ik,kj->ji", "float[N,1] a, float[K,3] b", "a, b", "[3,N]"},
      {"...i,...j->...ji", "float[N,2] a, float[N,3] b", "a, b", "[N,3,2]"},
      {"ij,jk,kl->l", "float[N,2] a, float[2,3] b, float[3,4] c", "a, b, c", "[4]"},
      {"bi,bi->b", "float[N,T] a, float[N,T] b", "a, b", "[N]"},
      {"ibi->bi", "float[3,N,3] a", "a", "[N,3]"},
      {"ii", "float[3,3] a", "a", ""},
  };
  for (const auto& [equation, inputs, operands, result] : cases) {
    const std::string call = "Einsum<equation=\"" + equation + "\">(" + operands + ")";
    expectLowered(13, "g (" + inputs + ") => (float" + result + " y) { y = " + call + " }", 11, {.allowEmpty = false});
  }
  EXPECT_TRUE(mentions(whyNotLowered(13, R"(g (float[2] x, int64[N] s) => (float[2] y) {
      r = Reshape(x, s)  y = Einsum<equation="...i->i">(r) })"),
                       "its equation is not known to fit"));
}

TEST(LowerOpset, WritesCircularPaddingWithSlicesOrAGather) {
  const auto padded = [](const std::string& dims, const std::string& pads) {
    return expectLowered(
        19,
        "g (float[" + dims + "] x) => (float[A,B] y) <int64[4] p = {" + pads + "}> { y = Pad<mode=\"wrap\">(x, p) }",
        11, {.allowEmpty = false});
  };
  EXPECT_EQ(padded("N,4", "1,3,1,2").count("Gather"), 0U);
  padded("4,5", "-1,2,2,-2");
  EXPECT_EQ(padded("2,3", "0,5,0,7").count("Gather"), 1U);
  EXPECT_EQ(padded("2,N", "0,9,0,2").count("Mod"), 1U);
  expectLowered(19, R"(g (float[2,4] x) => (float[2,7] y) <int64[2] p = {2,1}, int64[1] last = {-1}> {
      y = Pad<mode="wrap">(x, p, , last) })",
                18);
}

TEST(LowerOpset, ComputesNarrowTypesInWiderOnes) {
  expectLowered(20, R"(g (bool[N,T] x) => (bool[N,1] any, bool[N,1] all, bool[A,B] padded)
      <int64[1] one = {1}, int64[4] p = {0,1,0,2}> { any = ReduceMax(x, one)  all = ReduceMin(x, one)  padded = Pad(x, p) })");
  expectLowered(14, R"(g (int8[N,3] x) => (int8[N,3] wrapped, int8[N,3] high, int8[1,3] top) <int8 k = {100}> {
      big = Add(x, k)  wrapped = Mul(big, k)  high = Max(wrapped, x)  top = ReduceMax<axes=[0]>(x) })");
  expectLowered(14, "g (uint8[1,1,4] x) => (uint8[1,1,3] y) { y = MaxPool<kernel_shape=[2]>(x) }");
}

TEST(LowerOpset, CountsNoPaddingThatAPoolLacks) {
  const auto pool = [](const std::string& pads) {
    return "g (float[1,1,4] x) => (float[1,1,L] y) { y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1, "
           "count_include_pad=1, pads=" +
           pads + ">(x) }";
  };
  EXPECT_FALSE(mentions(expectLowered(19, pool("[0,0]")).text, "count_include_pad"));
  EXPECT_TRUE(mentions(whyNotLowered(19, pool("[1,1]")), "last window"));
}

TEST(LowerOpset, TurnsInputsIntoAttributes) {
  expectLowered(18, R"(g (float[N,5,3] x) => (float[N,1,5] mean, float[N,3] sum, float[N,3,3] a, float[N,2,3] b)
      <int64[1] one = {1}, int64[1] last = {-1}> {
        m = ReduceMean<keepdims=0>(x, last)  mean = Unsqueeze(m, one)  sum = ReduceSum<keepdims=0>(x, one)
        a, b = Split<axis=1, num_outputs=2>(x) })");
}

TEST(LowerOpset, MovesTheAxisOfASoftmaxToTheEnd) {
  EXPECT_EQ(expectLowered(13, "g (float[N,3,M] x) => (float[N,3,M] y) { y = Softmax<axis=1>(x) }").count("Transpose"),
            2);
  EXPECT_EQ(expectLowered(13, "g (float[N,3,M] x) => (float[N,3,M] y) { y = Softmax(x) }").count("Transpose"), 0);
}

TEST(LowerOpset, SpreadsOperandsOverAllAxes) {
  expectLowered(18, R"(g (float[N,2,3,4] x) => (float[N,2,3,7] padded, float[N,2,6,4] scaled, float[N,2,3,9] sized)
      <int64[2] pads = {1,2}, int64[1] last = {-1}, float[1] two = {2}, int64[1] nine = {9}> {
        padded = Pad(x, pads, , last)  scaled = Resize<axes=[2]>(x, , two)  sized = Resize<axes=[3]>(x, , , nine) })",
                11, {.allowEmpty = false});
}

TEST(LowerOpset, KeepsTheZerosOfAReshape) {
  expectLowered(15, R"(g (float[N,M] x, float[M,N] like) => (float[M,N] y, int64[1] size) {
      shape = Shape(like)  y = Reshape<allowzero=1>(x, shape)  size = Shape<start=-1>(x) })",
                13);
}

TEST(LowerOpset, SpellsOutNewerOperators) {
  const Slimmed slimmed = expectLowered(20, R"(g (float[N,4] x, float[4] Gain) => (float[N,4] y, bool[N,4] b) {
      n = LayerNormalization(x, Gain)  e = Gelu(n)  h = HardSwish(e)  m = Mish(h)  y = Trilu(m)
      b = LessOrEqual(x, Gain) })");
  EXPECT_TRUE(mentions(slimmed.report.notes.at(0), "Spelled out for opset 11: 1 Gelu, 1 HardSwish"));
}

TEST(LowerOpset, ReachesSubgraphsAndFunctions) {
  const Slimmed slimmed = slimSoundly(R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
      g (float[N,2] x, bool c) => (float[N,1] y) <int64[1] one = {1}> {
        y = If(c) <then_branch = t () => (float[N,1] a) { a = ReduceMean(x, one) },
                   else_branch = e () => (float[N,1] b) { b = local.Total(x, one) }> }
      <domain: "local", opset_import: ["" : 18]> Total (p, axes) => (q) { q = ReduceSum(p, axes) })",
                                      {.opset = 12});
  EXPECT_EQ(slimmed.report.after.opsets.size(), 1);
  EXPECT_EQ(slimmed.count("ReduceSum"), 1);
}

TEST(LowerOpset, NamesTheNodeThatItCannotExpress) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"g (float[2,2] x, int64[1] a) => (float[A,B] y) { y = ReduceSum(x, a) }", "computed at run time"},
      {"g (float[1,1,2,2] x, float[1,2,2,2] p) => (float[1,1,2,2] y) { y = GridSample(x, p) }", "has no GridSample"},
      {"g (int8[2,2] x, float[2] Var) => (float[2,2] y) { y = DequantizeLinear(x, Var) }", "scale for each channel"},
      {"g (float[2] x, int64[2] p) => (float[N] y) { y = Pad<mode=\"wrap\">(x, p) }", "its mode is 'wrap'"},
      {"g (float[3] x) => (int64[1] y) { y = ArgMax<select_last_index=1>(x) }", "'select_last_index' needs opset 12"},
      {"g (float16[2] x) => (float16[2] y) <int64 a = {0}> { y = CumSum(x, a) }", "takes no float16"},
  };
  for (const auto& [graph, reason] : cases) {
    const std::string message = whyNotLowered(19, graph);
    EXPECT_TRUE(mentions(message, reason));
    EXPECT_TRUE(mentions(message, "giving 'y'"));
  }
}

TEST(LowerOpset, RefusesAnAttentionWithAWindow) {
  const std::string graph =
      "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Attention<right_window_size=1>(x, x, x) }";
  EXPECT_TRUE(mentions(whyNotLowered(25, graph, 24), "window"));
  EXPECT_TRUE(mentions(whyNotLowered(25, graph, 17), "window"));
}

TEST(LowerOpset, RefusesAPoolThatWouldGainAWindow) {
  const auto pool = [](const std::string& size) {
    return "g (float[1,1," + size +
           "] x) => (float[1,1,L] y) { y = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x) }";
  };
  expectLowered(22, pool("3"));
  EXPECT_TRUE(mentions(whyNotLowered(22, pool("2")), "last window"));
}

TEST(LowerOpset, KeepsACastFromSaturating) {
  for (const std::string cast : {"Cast<to = 19, saturate = 0>(big)", "CastLike<saturate = 0>(big, like)"}) {
    const Slimmed slimmed = expectLowered(24,
                                          "g (float[8] x) => (float[8] y) <float k = {1e7}> { big = Mul(x, k)  "
                                          "like = Cast<to = 19>(x)  small = " +
                                              cast + "  y = Cast<to = 1>(small) }",
                                          21);
    EXPECT_TRUE(mentions(slimmed.text, "saturate"));
  }
}

TEST(LowerOpset, SpellsOutAFunctionThatTheRuntimeLoadsOnlyAtTheHigherOpset) {
  const auto normOf = [](const std::string& type) {
    return "g (" + type + "[3,8] x) => (" + type + "[3,8] y) { y = MeanVarianceNormalization<axes = [1]>(x) }";
  };
  for (const int opset : {13, 18})
    EXPECT_EQ(expectLowered(19, normOf("float16"), opset, {.tolerance = 2e-3}).count("MeanVarianceNormalization"), 0U);
  EXPECT_EQ(expectLowered(19, normOf("float"), 13).count("MeanVarianceNormalization"), 1U);
}

}  // namespace
}  // namespace onnxslim::test
