#include <gmock/gmock.h>

#include "runtime/runtime.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

// The linked runtime is wrong on these nodes, so it cannot judge them. Each is paired with a near miss that folds.
namespace onnxslim::test {
namespace {

struct DisputedFold {
  std::string type;
  std::string node;
  std::string disputed;
  std::string plain;
  std::string reason;
};

Report foldWith(const DisputedFold& fold, const std::string& constants) {
  const TempDir folder;
  writeText(folder / "raw.onnx",
            atOpset(23, "g () => (" + fold.type + "[] y) <" + constants + "> { " + fold.node + " }"));
  return slim(folder / "raw.onnx", folder / "slim.onnx");
}

std::vector<DisputedFold> disputedFolds() {
  const std::string sum = "y = ReduceSum(a, b)";
  const std::string row = "float[1,1,3] a = {1, 2, 3}";
  return {
      {"float", sum, "float[2,0] a = {}, int64[1] b = {-1}", "float[2,0] a = {}, int64[1] b = {1}", "empty tensor"},
      {"float", R"(y = Einsum<equation = "ij,kj">(a, a))", "float[2,0] a = {}", "float[1,1] a = {2}", "empty tensor"},
      {"int32", "y = ReduceL1(a)", "int32[2] a = {2147483647, 2}", "int32[2] a = {7, 2}", "overflows"},
      {"float", "y = ReduceLogSumExp(a)", "float[2] a = {inf, 2}", "float[2] a = {7, 2}", "infinities"},
      {"uint64", "y = Mod<fmod = 1>(a, b)", "uint64 a = {18446744073709551615}, uint64 b = {7}",
       "uint64 a = {9}, uint64 b = {7}", "above 2^53"},
      {"uint32", R"(y = BitShift<direction = "LEFT">(a, a))", "uint32 a = {32}", "uint32 a = {31}", "width"},
      {"float", "y = Erf(a)", "float a = {nan}", "float a = {inf}", "NaN"},
      {"float", "y = PRelu(a, a)", "float a = {inf}", "float a = {2}", "slope"},
      {"float", "y = MaxPool<kernel_shape = [2]>(a)", "float[1,1,2] a = {1, nan}", row, "NaN"},
      {"float", "y, i = TopK(a, b)", "float[2] a = {1, nan}, int64[1] b = {1}", row + ", int64[1] b = {1}", "NaN"},
      {"float", "y = LayerNormalization(a, a)", "float[2] a = {1000, 1001}", "float[2] a = {0, 1}", "variance"},
      {"float", R"(y = Pad<mode = "wrap">(a, b))", "float[2] a = {1, 2}, int64[2] b = {5, 0}",
       "float[2] a = {1, 2}, int64[2] b = {2, 0}", "more than once"},
      {"float", "y = ReverseSequence(a, b)", "float[2,1] a = {1, 2}, int64[1] b = {0}",
       "float[2,1] a = {1, 2}, int64[1] b = {2}", "length 0"},
      {"float", "y = GridSample(a, b)", "float[1,1,1,1] a = {1}, float[1,1,1,2] b = {inf, 0}",
       "float[1,1,1,1] a = {1}, float[1,1,1,2] b = {2, 0}", "grid"},
      {"float", "y = Resize(a, , , b)", "float[1,1,6] a = {1, 2, 3, 4, 5, 6}, int64[3] b = {1, 1, 1}",
       row + ", int64[3] b = {1, 1, 9}", "nearest"},
      {"int4", "y = Cast<to = 22>(a)", "float[2] a = {1.5, 2}", "float[2] a = {1, 2}", "fraction"},
      {"uint8", "y = QuantizeLinear(a, a)", "float16 a = {15360}", "float a = {1}", "fp16"},
  };
}

void expectDisputed(const Report& report, const std::string& reason) {
  EXPECT_EQ(report.after.nodes, 1U) << reason;
  EXPECT_TRUE(std::ranges::any_of(report.nearMisses, [&](const auto& miss) {
    return miss.reason.find(reason) != std::string::npos;
  })) << reason;
}

TEST(DisputedFolds, StayWhileTheirNearMissesFold) {
  for (const DisputedFold& fold : disputedFolds()) {
    SCOPED_TRACE(fold.node);
    expectDisputed(foldWith(fold, fold.disputed), fold.reason);
    EXPECT_EQ(foldWith(fold, fold.plain).after.nodes, 0U);
  }
}

TEST(DisputedFolds, MayDependOnAttributes) {
  const std::string image = "float[1,1,2,2] a = {1, 2, 3, 4}, int64[2] b = {3, 3}";
  for (const DisputedFold& fold : std::vector<DisputedFold>{
           {"float", "y = AveragePool<kernel_shape = [2, 2], count_include_pad = 1, ", "pads = [0, 0, 0, 1]>(a)",
            "pads = [1, 1, 1, 1]>(a)", "miscounts"},
           {"float", "y = AveragePool<kernel_shape = [2, 2], count_include_pad = 1, ", "pads = [1, 0, 1, 0]>(a)",
            "pads = [1, 1, 1, 1]>(a)", "miscounts"},
           {"float", R"(y = Resize<mode = "linear", )", "axes = [-2, -1]>(a, , , b)", "axes = [2, 3]>(a, , , b)",
            "crashes"},
           {"float", "o, k, v, y = Attention<softcap = 2.0, ", "qk_matmul_output_mode = 1>(a, a, a)",
            "qk_matmul_output_mode = 3>(a, a, a)", "scores"}}) {
    SCOPED_TRACE(fold.node);
    expectDisputed(foldWith({fold.type, fold.node + fold.disputed}, image), fold.reason);
    EXPECT_EQ(foldWith({fold.type, fold.node + fold.plain}, image).after.nodes, 0U);
  }
}

TEST(RuntimeTypes, TwoBitResultsKeepTheirTypeAndValues) {
  for (const auto& [type, first] : {std::pair("26", -2.0), {"25", 0.0}}) {
    const TempDir folder;
    const std::vector numbers{first, first + 1, first + 2, first + 3};
    writeText(folder / "raw.onnx",
              atOpset(25, "g () => (float[4] y) <float[4] steps = {0, 1, 2, 3}, float s = {1}, float first = {" +
                              std::to_string(first) + "}> { a = Add(steps, first)  q = Cast<to = " + type +
                              ">(a)  y = DequantizeLinear(q, s) }"));
    EXPECT_EQ(slim(folder / "raw.onnx", folder / "slim.onnx").after.nodes, 1U);
    EXPECT_EQ(Session::ofFile(folder / "slim.onnx").run({}, {"y"})[0][0].numbers(), numbers);
  }
}

}  // namespace
}  // namespace onnxslim::test
