#include <onnx/defs/schema.h>

#include <set>

#include "fixture.hpp"
#include "proto/history.hpp"
#include "transforms/opset/changes.hpp"

namespace onnxslim::test {
namespace {

struct Case {
  std::string name;
  int opset;
  std::string graph;
  /// At opset 21, in alphabetical order.
  Ops ops;
};

void PrintTo(const Case& value, std::ostream* out) { *out << value.name; }

const std::vector<Case> kCases{
    {"Clip", 7, "g (float[N,9] x) => (float[N,9] y) { y = Clip<min=-0.5, max=0.25>(x) }", {"Clip"}},
    {"ClipAbove", 7, "g (float[N,9] x) => (float[N,9] y) { y = Clip<max=0.25>(x) }", {"Clip"}},
    {"ClipHalf", 7, "g (float16[N,9] x) => (float16[N,9] y) { y = Clip<min=-0.5>(x) }", {"Clip"}},
    {"Pad", 7, "g (float[N,2] x) => (float[N,5] y) { y = Pad<pads=[0,1,0,2], value=1.5>(x) }", {"Pad"}},
    {"PadDouble", 10, "g (double[N,2] x) => (double[N,3] y) { y = Pad<pads=[0,1,0,0], value=1.5>(x) }", {"Pad"}},
    {"Slice", 9, "g (float[N,5] x) => (float[N,3] y) { y = Slice<starts=[1], ends=[-1], axes=[1]>(x) }", {"Slice"}},
    {"SliceLeading", 9, "g (float[4,N] x) => (float[2,N] y) { y = Slice<starts=[1], ends=[3]>(x) }", {"Slice"}},
    {"TopK", 9, "g (float[2,5] x) => (float[2,2] y, int64[2,2] i) { y, i = TopK<k=2>(x) }", {"TopK"}},
    {"Dropout", 7, "g (float[N] x) => (float[N] y) { y, mask = Dropout<ratio=0.3>(x) }", {"Dropout"}},
    {"Scatter",
     9,
     "g (float[2,3] x, int64[2,1] i, float[2,1] u) => (float[2,3] y) { y = Scatter<axis=1>(x, i, u) }",
     {"ScatterElements"}},
    {"Axes",
     11,
     R"(g (float[N,1,3] x) => (float[N,1] y) {
        a = Squeeze<axes=[1]>(x)  b = ReduceSum<axes=[-1], keepdims=0>(a)  y = Unsqueeze<axes=[1]>(b) })",
     {"ReduceSum", "Squeeze", "Unsqueeze"}},
    {"Reduce",
     13,
     R"(g (float[N,2,3] x) => (float[N,1,3] y, float[1,1,1] z) {
        y = ReduceMean<axes=[1]>(x)  z = ReduceL1(x) })",
     {"ReduceL1", "ReduceMean"}},
    {"SplitSizes",
     11,
     "g (float[N,5] x) => (float[N,2] y, float[N,3] z) { y, z = Split<axis=1, split=[2,3]>(x) }",
     {"Split"}},
    {"SplitEvenly", 11, "g (float[N,4] x) => (float[N,2] y, float[N,2] z) { y, z = Split<axis=1>(x) }", {"Split"}},
    {"SplitMaybeEmpty",
     13,
     "g (float[3,N] x) => (float[3,A] y, float[3,A] z) { y, z = Split<axis=-1>(x) }",
     {"Div", "Shape", "Split"}},
    {"SoftmaxLast", 11, "g (float[N,4] x) => (float[N,4] y) { y = Softmax(x) }", {"Softmax"}},
    {"SoftmaxOneLongDim", 11, "g (float[N,1,4,1] x) => (float[N,1,4,1] y) { y = Softmax(x) }", {"Softmax"}},
    {"SoftmaxFixedDims",
     9,
     "g (float[N,2,3] x) => (float[N,2,3] y) { y = LogSoftmax(x) }",
     {"LogSoftmax", "Reshape", "Reshape"}},
    {"SoftmaxDynamicDims",
     11,
     "g (float[N,2,M] x) => (float[N,2,M] y) { y = Softmax<axis=-2>(x) }",
     {"Flatten", "Reshape", "Shape", "Softmax"}},
    {"Hardmax", 11, "g (float[2,3] x) => (float[2,3] y) { y = Hardmax<axis=0>(x) }", {"Hardmax", "Reshape", "Reshape"}},
    {"Upsample",
     7,
     "g (float[N,1,3,5] x) => (float[N,1,6,8] y) { y = Upsample<scales=[1.0,1.0,2.0,1.7]>(x) }",
     {"Resize"}},
    {"UpsampleLinear",
     9,
     R"(g (float[N,1,3,5] x) => (float[N,1,6,8] y) <float[4] s = {1,1,2,1.7}> {
        y = Upsample<mode="linear">(x, s) })",
     {"Resize"}},
    {"ResizeDown",
     10,
     "g (float[N,1,7,7] x) => (float[N,1,7,4] y) <float[4] s = {1,1,1,0.6}> { y = Resize(x, s) }",
     {"Resize"}},
    {"ResizeBothWays",
     10,
     "g (float[N,1,3,7] x) => (float[N,1,5,4] y) <float[4] s = {1,1,1.7,0.6}> { y = Resize(x, s) }",
     {"Resize", "Resize"}},
    {"ResizeComputedScales",
     10,
     R"(g (float[N,1,3,7] x) => (float[N,1,A,B] y) <float[4] t = {1,1,1.7,0.6}> {
        s = Abs(t)  y = Resize(x, s) })",
     {"Abs", "Add", "Cast", "Concat", "Gather", "Less", "Max", "Min", "ReduceMin", "Resize", "Resize", "Unsqueeze"}},
    {"ResizeTensorFlow",
     11,
     R"(g (float[1,1,4,6] x) => (float[1,1,6,3] y) <float[0] e = {}, int64[4] s = {1,1,6,3}> {
        y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">(x, e, e, s) })",
     {"Resize"}},
    {"BatchNorm",
     7,
     R"(g (float[N,2,3] x, float[2] S, float[2] B, float[2] M, float[2] Var) => (float[N,2,3] y) {
        y = BatchNormalization<spatial=1>(x, S, B, M, Var) })",
     {"BatchNormalization"}},
    {"MeanVarianceNorm",
     9,
     "g (float[2,2,3,3] x) => (float[2,2,3,3] y) { y = MeanVarianceNormalization(x) }",
     {"MeanVarianceNormalization"}},
    {"RoiAlign",
     10,
     R"(g (float[1,1,6,6] x) => (float[1,1,2,2] y) <float[1,4] r = {1,1,4,3}, int64[1] i = {0}> {
        y = RoiAlign<output_height=2, output_width=2>(x, r, i) })",
     {"RoiAlign"}},
    {"AveragePoolWhoseLastWindowOverhangs",
     11,
     R"(g (float[1,1,4] x) => (float[1,1,3] y) {
        y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(x) })",
     {"AveragePool"}},
    {"Dft",
     17,
     "g (float[1,4,3,1] x) => (float[1,4,3,2] y, float[1,4,3,2] z) { y = DFT(x)  z = DFT<axis=2>(x) }",
     {"DFT", "DFT"}},
    {"GridSample",
     16,
     R"(g (float[1,1,4,4] x, float[1,2,2,2] p) => (float[1,1,2,2] y, float[1,1,2,2] z) {
        y = GridSample<mode="bicubic">(x, p)  z = GridSample<mode="bilinear">(x, p) })",
     {"GridSample", "GridSample"}},
    {"GroupNorm",
     18,
     R"(g (float[2,6,3] x, float[2] S, float[2] b) => (float[2,6,3] y) {
        y = GroupNormalization<num_groups=2>(x, S, b) })",
     {"Gather", "GroupNormalization"}},
    {"EarlyLayerNorm",
     12,
     R"(g (float[2,4] x, float[4] S, float[4] B) => (float[2,4] y) {
        y = LayerNormalization<axis=-1>(x, S, B) })",
     {"LayerNormalization"}},
};

class Adapters : public testing::TestWithParam<Case> {};

TEST_P(Adapters, KeepResultsAtEveryOpset) {
  for (const int opset : {9, 10, 11, 12, 14, 17, 18, 20, 21}) {
    if (opset <= GetParam().opset || (GetParam().name == "EarlyLayerNorm" && opset < 17) ||
        (GetParam().name == "GroupNorm" && opset < 21)) {
      continue;  // the checker rejects these two in between, raised or not
    }
    SCOPED_TRACE(opset);
    Subject subject(atOpset(GetParam().opset, GetParam().graph));
    ASSERT_EQ(subject.raise(opset), "");
    EXPECT_EQ(subject.model().opset(), opset);
    expectSameResults(subject.report());
    if (opset == 21) {
      EXPECT_EQ(subject.ops(), GetParam().ops);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Opset, Adapters, testing::ValuesIn(kCases), [](const auto& info) { return info.param.name; });

TEST(Adapters, BroadcastAlongAnAxis) {
  Subject subject(atOpset(6, R"(g (float[1,2,2] x) => (float[1,2,2] y) <float[2] b = {10, 20}> {
      y = Add<broadcast=1, axis=1>(x, b) })"));
  ASSERT_EQ(subject.raise(13), "");
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 2, 2}, std::vector<double>{1, 2, 3, 4});
  EXPECT_EQ(Session::ofFile(subject.report().after.path).run({{"x", x}}, {"y"})[0][0].numbers(),
            (std::vector<double>{11, 12, 23, 24}));
}

TEST(Adapters, CoverTheWholeHistory) {
  std::set<std::string> missing;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (!schema.domain().empty() || schema.since_version() == versionsOf(schema.Name()).front()) continue;
    if (!findAdapter(schema.Name(), schema.since_version())) {
      missing.insert(schema.Name() + " " + std::to_string(schema.since_version()));
    }
  }
  EXPECT_EQ(missing, (std::set<std::string>{"Cast 6", "CausalConvWithState 29", "GlobalLpPool 2", "HammingWindow 29",
                                            "LinearAttention 29", "LpPool 2", "MeanVarianceNormalization 29", "Pad 2",
                                            "Scan 9", "Split 2", "Tile 6", "Upsample 7"}));
}

}  // namespace
}  // namespace onnxslim::test
