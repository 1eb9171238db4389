#include <cmath>

#include "quantize/fixture.hpp"

namespace onnxslim::test {
namespace {

using enum Quantization;
using testing::Contains;
using testing::HasSubstr;

class Carriers : public QuantizeTest {
 protected:
  /// Under both targets and at both widths, every large weight is taken and the results stay close.
  void expectAllTaken(const std::string& graph, size_t weights) {
    for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
      for (const Quantization type : {Q8, Q4}) {
        SCOPED_TRACE(targetNames().at(static_cast<size_t>(target)) + (type == Q8 ? " q8" : " q4"));
        const Report outcome = quantized(graph, at(type, target));
        EXPECT_EQ(outcome.quantization->quantized.size(), weights);
        EXPECT_GT(cosineOf(outcome), type == Q8 ? 0.999 : 0.97);
        EXPECT_LT(outcome.after.bytes, outcome.before.bytes / 2);
      }
    }
  }

  /// The largest error of out.onnx in either branch, relative to the largest result of raw.onnx.
  double errorOf(RuntimeLevel level) const {
    double error = 0;
    for (const int64_t branch : {0, 1}) {
      const std::vector<NamedTensor> inputs{{"ids", Tensor::list({3, 50, 7})},
                                            {"c", Tensor::ofIntegers(DataType::Bool, {}, Ints{branch})}};
      const std::vector<double> wanted = Session::ofFile(folder / "raw.onnx").run(inputs, {"y"})[0][0].numbers();
      const std::vector<double> got = Session::ofFile(folder / "out.onnx", level).run(inputs, {"y"})[0][0].numbers();
      const double largest = std::ranges::max(wanted);
      for (size_t i = 0; i < wanted.size(); ++i)
        error = std::isfinite(got.at(i)) ? std::max(error, std::abs(got[i] - wanted[i]) / largest) : 1;
    }
    return error;
  }

  std::string whyKept(const std::string& graph, Options options) {
    put("raw.onnx", graph);
    options.noRun = true;
    const Report outcome = slim(folder / "raw.onnx", folder / "out.onnx", options);
    EXPECT_TRUE(outcome.quantization->quantized.empty());
    return outcome.quantization->keptFloat.at(0).reason;
  }
};

TEST_F(Carriers, TakeProductsWhateverTheirSizesAndFlags) {
  expectAllTaken(kTwoLayers, 2);
  expectAllTaken("g (float[N,S,77] x, float[77,45] W) => (float[N,S,45] y) { y = MatMul(x, W) }", 1);
  expectAllTaken(R"(g (float[96,N] x, float[50,96] W, float[50] B) => (float[N,50] y) {
      y = Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(x, W, B) })",
                 1);
}

TEST_F(Carriers, KeepATableAndItsOutputHeadOneTensor) {
  expectAllTaken(R"(g (int64[N,S] ids, float[200,64] Table) => (float[N,S,200] y) {
      rows = Gather(Table, ids)  h = Tanh(rows)  head = Transpose(Table)  y = MatMul(h, head) })",
                 1);
}

TEST_F(Carriers, TakeWeightsInBranches) {
  expectAllTaken(R"(g (float[N,64] x, bool c, float[64,64] A, float[64,64] B) => (float[N,64] y) {
      y = If(c) <then_branch = t () => (float[N,64] a) { a = MatMul(x, A) },
                 else_branch = e () => (float[N,64] b) { b = MatMul(x, B) }> })",
                 2);
}

TEST_F(Carriers, TakeThePackedWeightOfAnAttention) {
  const std::string graph = R"(<opset_import: ["" : 17, "com.microsoft" : 1]>
      g (float[N,S,32] x, float[32,96] W, float[96] B) => (float[N,S,32] y) {
        y = com.microsoft.Attention<num_heads = 4>(x, W, B) })";
  const Report wide = quantized(graph, at(Q8, Target::OnnxRuntime));
  EXPECT_EQ(count(wide, "Attention"), 1U);
  EXPECT_GT(cosineOf(wide), 0.995);
  const Report narrow = quantized(graph, at(Q4, Target::OnnxRuntime));
  EXPECT_EQ(count(narrow, "MatMulNBits"), 1U);
  EXPECT_THAT(narrow.loss->saferLayers, testing::IsEmpty());
}

TEST_F(Carriers, OnlyADecoderForOnnxRuntimeMultipliesBlocksOf8Bits) {
  const std::string decoder = R"(g (int64[B,S] ids, float[B,1,P,64] past, float[50,64] Table, float[64,50] Head)
      => (float[B,S,50] logits, float[B,1,?,64] present) <int64[1] one = {1}> {
      rows = Gather(Table, ids)  fresh = Unsqueeze(rows, one)  present = Concat<axis = 2>(past, fresh)
      mean = ReduceMean<axes = [2], keepdims = 0>(present)  h = Add(rows, mean)  logits = MatMul(h, Head) })";
  const Report outcome = quantized(decoder, at(Q8, Target::OnnxRuntime));
  EXPECT_EQ(count(outcome, "MatMulNBits"), 1U);
  EXPECT_EQ(outcome.quantization->quantized.at(1).blockSize, 32);
  EXPECT_EQ(count(quantized(decoder, at(Q8)), "DequantizeLinear"), 0U);
  EXPECT_EQ(count(quantized(kTwoLayers, at(Q8, Target::OnnxRuntime)), "MatMulNBits"), 0U);
}

TEST_F(Carriers, BlocksOf8BitsAreCastToo) {
  for (const char* graph :
       {kTwoLayers, "g (float[N,96] x, float[50,96] W) => (float[N,50] y) { y = Gemm<transB = 1>(x, W) }"}) {
    Options options = at(Q8);
    const double byChannel = cosineOf(quantized(graph, options));
    options.quantize.blockSize = 16;
    const Report outcome = quantized(graph, options);
    EXPECT_EQ(count(outcome, "DequantizeLinear"), 0U);
    EXPECT_GT(cosineOf(outcome), byChannel);
  }
}

TEST_F(Carriers, TheDefaultTargetGetsStandardOperatorsAndOpset21OnlyFor4Bits) {
  const Report wide = quantized(kTwoLayers, at(Q8));
  EXPECT_EQ(wide.after.opsets, (std::map<std::string, int64_t>{{"ai.onnx", 17}}));
  EXPECT_EQ(count(wide, "Cast"), 2U);
  const Report narrow = quantized(kTwoLayers, at(Q4));
  EXPECT_EQ(narrow.after.opsets, (std::map<std::string, int64_t>{{"ai.onnx", 21}}));
  EXPECT_THAT(narrow.notes, Contains(HasSubstr("Raised the opset from 17 to 21")));
  EXPECT_TRUE(fails("raw.onnx other.onnx --quantize q4 --opset 18", 1, "need opset 21"));
}

TEST_F(Carriers, ATableIsDequantizedAfterItsGather) {
  quantized("g (int64[N] ids, float[200,64] Table) => (float[N,64] y) { y = Gather(Table, ids) }", at(Q4));
  const std::string text = printModel(folder / "out.onnx");
  // The last step gives the result, and it reads no table: only gathered rows are dequantized.
  EXPECT_THAT(text, testing::ContainsRegex(R"( y = DequantizeLinear[^(]*\(Table_Reshape[^,]*, Table_Gather)"));
}

TEST_F(Carriers, APoolWhoseLastWindowOverhangsIsNoObstacle) {
  const Report outcome = quantized(R"(g (float[N,64,7] x, float[64,32] W) => (float[N,2,32] y) {
      p = AveragePool<kernel_shape=[4], strides=[4], ceil_mode=1, count_include_pad=1>(x)
      t = Transpose<perm=[0,2,1]>(p)  y = MatMul(t, W) })",
                                   at(Q4));
  EXPECT_EQ(count(outcome, "DequantizeLinear"), 1U);
  EXPECT_GT(cosineOf(outcome), 0.99);
}

TEST_F(Carriers, NumbersThatLieOnTheStepsComeBackExactly) {
  std::string numbers;
  for (int i = 0; i < 32 * 32; ++i) numbers += (i > 0 ? "," : "") + std::to_string(((i / 32) % 16 - 8) * (i % 32 + 1));
  put("raw.onnx", "g (float[1,32] x) => (float[1,32] y) <float[32,32] w = {" + numbers + "}> { y = MatMul(x, w) }");
  ASSERT_EQ(run("raw.onnx out.onnx --quantize q4 --no-run"), 0);
  std::vector<double> third(32);
  third[2] = 1;
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 32}, third);
  const std::vector<double> row = Session::ofFile(folder / "out.onnx").run({{"x", x}}, {"y"})[0][0].numbers();
  for (size_t column = 0; column < 32; ++column) EXPECT_EQ(row[column], -6.0 * static_cast<double>(column + 1));
}

TEST_F(Carriers, AConvolutionIsTakenOnlyAt8Bits) {
  const std::string graph = "g (float[N,16,H,W] x, float[24,16,3,3] K) => (float[N,24,?,?] y) { y = Conv(x, K) }";
  for (const Target target : {Target::Onnx, Target::OnnxRuntime})
    EXPECT_GT(cosineOf(quantized(graph, at(Q8, target))), 0.9999);
  EXPECT_EQ(quantized(graph, at(Q4)).quantization->quantized.at(0).bits, 8);
}

TEST_F(Carriers, TheSmallestConvolutionsStayFloatWhileTheyAreAHundredthOfTheWeights) {
  const std::string graph = R"(g (float[N,32,4,4] x, float[32,32,1,1] A, float[40,32,1,1] B, float[320,40,3,3] C) =>
      (float[N,320,2,2] y) { a = Conv(x, A)  s = Tanh(a)  b = Conv(s, B)  t = Tanh(b)  y = Conv(t, C) })";
  const QuantizeReport outcome = quantized(graph, at(Q8)).quantization.value();
  EXPECT_EQ(outcome.quantized.size(), 2U);
  ASSERT_EQ(outcome.keptFloat.size(), 1U);
  EXPECT_EQ(outcome.keptFloat[0].name, "A");
  EXPECT_THAT(outcome.keptFloat[0].reason, HasSubstr("smallest convolutions"));
}

TEST_F(Carriers, ATableStaysFloatOnlyIfItsRowsMultiplyActivations) {
  const auto withRows = [](const std::string& reader) {
    return "g (int64[N] ids, float[N,64] x, float[40,64] T, float[50,64] U) => (float[N,64] y) { rows = Gather(T, "
           "ids) " +
           reader + " }";
  };
  EXPECT_THAT(whyKept(withRows("y = Mul(x, rows)"), at(Q8)), HasSubstr("its rows are factors"));
  for (const char* reader : {"square = Mul(rows, rows)  mean = ReduceMean<axes = [-1]>(square)  root = Sqrt(mean)"
                             "  inverse = Reciprocal(root)  y = Mul(rows, inverse)",
                             "others = Gather(U, ids)  y = Mul(rows, others)"}) {
    const QuantizeReport outcome = quantized(withRows(reader), at(Q8)).quantization.value();
    EXPECT_FALSE(outcome.quantized.empty()) << reader;
    EXPECT_TRUE(outcome.keptFloat.empty()) << reader;
  }
}

TEST_F(Carriers, Q4InHalfPrecisionHasHalfScales) {
  Options options = at(Q4, Target::OnnxRuntime);
  const uint64_t single = quantized(kTwoLayers, options).after.bytes;
  options.precision.type = Precision::Fp16;
  const Report outcome = quantized(kTwoLayers, options);
  EXPECT_EQ(outcome.after.outputs.at(0).type, "float16");
  EXPECT_LT(outcome.after.bytes, single);
  EXPECT_GT(cosineOf(outcome), 0.97);
}

TEST_F(Carriers, SayWhyAWeightStays) {
  EXPECT_EQ(whyKept("g (float[N,8] x, float[8,8] W) => (float[N,8] y) { y = MatMul(x, W) }", at(Q8)), "it is small");
  EXPECT_THAT(whyKept(R"(g (float[N,32] x, float[32,32] W) => (float[N,32] y) <float zero = {0}> {
      infinite = Div(W, zero)  y = MatMul(x, infinite) })",
                      at(Q8)),
              HasSubstr("not finite"));
  EXPECT_THAT(
      whyKept("g (float[32,32] x, float[32,32] W) => (float[32,32] y) { p = MatMul(x, W)  y = Add(p, W) }", at(Q8)),
      HasSubstr("needs it as floats"));
  Options keeping = at(Q4);
  keeping.quantize.keepFloat = {"MatMul"};
  EXPECT_EQ(whyKept(kTwoLayers, keeping), "--keep-float names 'MatMul'");
}

TEST_F(Carriers, LeaveAQuantizedModelAsItIs) {
  const Report first = quantized(kTwoLayers, at(Q4, Target::OnnxRuntime));
  const Report second = slim(folder / "out.onnx", folder / "again.onnx", at(Q4, Target::OnnxRuntime));
  EXPECT_EQ(second.after.ops, first.after.ops);
  EXPECT_TRUE(second.quantization->quantized.empty());
}

TEST_F(Carriers, TheBytesDoNotDependOnTheNumberOfCores) {
  put("raw.onnx", "g (float[N,700] x, float[700,900] W) => (float[N,900] y) { y = MatMul(x, W) }");
  EXPECT_EQ(shell("for t in onnx onnxruntime; do $SLIM raw.onnx a.onnx --quantize q4 --target $t && "
                  "taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') $SLIM raw.onnx b.onnx --quantize q4 --target $t && "
                  "cmp a.onnx b.onnx || exit 1; done"),
            0)
      << printed;
}

TEST_F(Carriers, TheCheckIsOfTheSlimmingAndTheLossOfTheRest) {
  put("raw.onnx", kTwoLayers);
  const Json after = result("raw.onnx out.onnx --quantize q4 --block-size 16 --model-check");
  EXPECT_EQ(after["quantization"]["quantized"][0]["block_size"], 16);
  EXPECT_EQ(after["quantization"]["share"], 1);
  EXPECT_GT(after["loss"]["outputs"][0]["kl_divergence"], 0);
  EXPECT_EQ(after["check"]["outputs"][0]["absolute_error"], 0);
}

TEST_F(Carriers, FlagsThatDoNotGoTogetherAreUsageErrors) {
  for (const char* flags : {"--quantize q5", "--block-size 32", "--quantize q4 --block-size 33", "--calibrate",
                            "--fit-size 1MB --quantize q4", "--variants q4 --quantize q4", "--variants q3"}) {
    EXPECT_EQ(run(std::string("raw.onnx out.onnx ") + flags), 2) << flags;
  }
}

TEST_F(Carriers, HalfPrecisionIsRightInBranchesAndAtBothLevels) {
  const std::string graph = R"(g (int64[N] ids, bool c, float[96,64] Table, float[64,64] A, float[64,64] B)
      => (float[N,96] y) {
        x = Gather(Table, ids)
        h = If(c) <then_branch = t () => (float[N,64] a) { a = MatMul(x, A) },
                   else_branch = e () => (float[N,64] b) { b = MatMul(x, B) }>
        turned = Transpose(Table)  [head] y = MatMul(h, turned) })";
  for (const Target target : {Target::Onnx, Target::OnnxRuntime}) {
    for (const Quantization type : {Q8, Q4}) {
      for (const std::vector<std::string>& kept : {std::vector<std::string>(), {"head"}}) {
        Options options = at(type, target);
        options.precision = {Precision::Fp16, true, kept};
        EXPECT_EQ(quantized(graph, options).quantization->quantized.size(), 3U);
        for (const RuntimeLevel level : {RuntimeLevel::Unoptimized, RuntimeLevel::Default}) {
          EXPECT_LT(errorOf(level), type == Q8 ? 0.03 : 0.3) << printModel(folder / "out.onnx");
        }
      }
    }
  }
}

TEST_F(Carriers, TheSafeguardsKnowOfARaisedOpset) {
  // From opset 17 the runtime fuses this norm with the Cast before it, and then rejects the fused node.
  const Report norm = quantized(atOpset(14, R"(g (float16[N,64] x, float[64] G, float[64] B, float[64,64] W)
      => (float[N,64] y) <float two = {2}, float tiny = {1e-5}> {
        wide = Cast<to = 1>(x)  mean = ReduceMean<axes = [-1]>(wide)  d = Sub(wide, mean)  squares = Pow(d, two)
        variance = ReduceMean<axes = [-1]>(squares)  sum = Add(variance, tiny)  spread = Sqrt(sum)
        unit = Div(d, spread)  scaled = Mul(unit, G)  shifted = Add(scaled, B)  y = MatMul(shifted, W) })"),
                                at(Q4));
  EXPECT_NO_THROW(Session::ofFile(folder / "out.onnx", RuntimeLevel::Default));
  EXPECT_GT(cosineOf(norm), 0.97);
  // From opset 19 some releases miscount this padding.
  const Report pool = quantized(R"(g (float[N,1,4,64] x, float[64,64] W) => (float[N,1,4,64] y) {
      p = AveragePool<kernel_shape = [2, 1], pads = [0, 0, 1, 0], count_include_pad = 1>(x)  y = MatMul(p, W) })",
                                at(Q4));
  EXPECT_EQ(count(pool, "Pad"), 1U);
  EXPECT_GT(cosineOf(pool), 0.97);
}

TEST_F(Carriers, AMisspelledNameToKeepIsAnError) {
  put("raw.onnx", kTwoLayers);
  EXPECT_TRUE(fails("raw.onnx out.onnx --quantize q8 --keep-float Matmul", 1, "did you mean 'MatMul'"));
  EXPECT_FALSE(exists("out.onnx"));
  EXPECT_EQ(run("raw.onnx out.onnx --quantize q8 --keep-float Conv"), 0) << printed;
}

TEST_F(Carriers, ANameToKeepNeedBeInOnlyOneModelOfAFolder) {
  put("in/plain.onnx", kTwoLayers);
  put("in/named.onnx", "g (float[N,64] x, float[64,64] W) => (float[N,64] y) { [head] y = MatMul(x, W) }");
  for (const std::string flags : {"--quantize q8 --keep-float", "--dtype fp16 --keep-fp32"}) {
    EXPECT_TRUE(fails("in refused " + flags + " haed", 1, "did you mean 'head'"));
    EXPECT_FALSE(exists("refused"));
    EXPECT_EQ(run("in out " + flags + " head"), 0) << printed;
    EXPECT_GT(fs::file_size(folder / "out/named.onnx"), 64 * 64 * sizeof(float));
  }
}

TEST_F(Carriers, NamesToKeepReachIntoFunctions) {
  put("raw.onnx", R"(<opset_import: ["" : 17, "other" : 1]>
      g (float[N,64] x, float[64,64] A, float[64,64] B) => (float[N,64] y) {
        [first] h = other.F(x, A)  [second] y = other.F(h, B) }
      <domain: "other", opset_import: ["" : 17]> F (a, w) => (b) {
        [product] p = MatMul(a, w)  t = Tanh(p)  s = Sin(t)  c = Cos(s)  b = Add(c, p) })");
  for (const std::string type : {"", " --dtype fp16"}) {
    const Json outcome = result("raw.onnx out.onnx --quantize q8 --keep-float first/product" + type);
    EXPECT_EQ(outcome["quantization"]["quantized"].size(), 1U) << type;
  }
}

}  // namespace
}  // namespace onnxslim::test
