// A tiny model for each row of the table of faults.
#include "target/faults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "ir/walks.hpp"
#include "proto/import.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

/// The one that the program is built with.
constexpr Release kBundledRuntime{1, 32};

struct FaultCase {
  std::string_view fault;
  int opset;
  /// Of the float input `x`.
  Ints dims;
  /// A graph with the output `y` at which the fault strikes.
  std::string faulty;
  /// One with the same results, from which a careless run would make `faulty`. Empty if that is repaired itself.
  std::string sound;
  Options options;
};

const Options kToHalf{.precision = {Precision::Fp16, true}};

const std::string kByteTable = R"(g (float[2] x) => (float[2] y) <int8[2] table = {5, 7}> {
    ids = Cast<to = 7>(x)  rows = Gather(table, ids)  y = Cast<to = 1>(rows) })";

const std::string kBlocks = R"(g (float[3] x) => (float[3] y) <int8[3] c = {1, 2, 3}, float[2] s = {1, 2}> {
    w = DequantizeLinear<axis = 0, block_size = 2>(c, s)  y = Mul(x, w) })";
const std::string kSixAxes = R"(g (float[1,2,1,2,3,2] x) => (float[?,?,?,?,?,?] y) {
    t = Transpose<perm = [0, 5, 4, 3, 2, 1]>(x)  y = Tanh(t) })";

const Options kToQ8InBlocks{.quantize = {Quantization::Q8, 32}};
const std::string kSteppedProduct = fmt::format(R"(g (float[1,32] x) => (float[1,32] y) <float[32,32] w = {{{}}}> {{
    y = MatMul(x, w) }})",
                                                fmt::join(std::vector(1024, 0.25), ","));
const std::string kByteBlocks = R"(g (float[1,32] x, uint8[1,1,32] c, float[1] s) => (float[1,1] y) {
    y = com.microsoft.MatMulNBits<K = 32, N = 1, bits = 8, block_size = 32>(x, c, s) })";
const std::string kBlocksOf32 = R"(g (int8[32] c, float[1] s) => (float[32] y) {
    y = DequantizeLinear<axis = 0, block_size = 32>(c, s) })";

/// Only the runtime's optimizer makes constants of its scale and its `blocks`, which are the `flat` codes.
std::string blockProduct(const std::string& type, const std::string& weight) {
  return fmt::format(R"(g (float[1,32] x) => (float[1,1] y)
      <{} flat = {{{}}}, int64[3] dims = {{1, 1, 16}}, int8[1,256] bytes = {{{}}}, float unit = {{0.125}}> {{
      blocks = Reshape(flat, dims)  wide = Cast<to = 1>(bytes)  scales = Mul(wide, unit)  scale = ReduceMax<axes = [1]>(scales)
      y = com.microsoft.MatMulNBits<K = 32, N = 1, bits = 4, block_size = 32, accuracy_level = 4>(x, {}, scale) }})",
                     type, fmt::join(std::vector(16, 0x89), ","), fmt::join(std::vector(256, 1), ","), weight);
}

const std::vector<FaultCase> kFaultCases{
    {"dropped-cast",
     17,
     {2},
     R"(g (float[2] x) => (float[2] y) { i = Cast<to = 6>(x)  b = Cast<to = 9>(i)  n = Not(b)  y = Cast<to = 1>(n) })",
     R"(g (float[2] x) => (float[2] y) {
        i = Cast<to = 6>(x)  same = Concat<axis = 0>(i)  b = Cast<to = 9>(same)  n = Not(b)  y = Cast<to = 1>(n) })"},
    {"captured-round-trip",
     17,
     {2},
     R"(g (float[2] x) => (float[2] y) {
        wide = Cast<to = 11>(x)  back = Cast<to = 1>(wide)  sum = ReduceSum<keepdims = 0>(x)  c = Cast<to = 9>(sum)
        y = If(c) <then_branch = t () => (float[2] a) { a = Neg(back) }, else_branch = e () => (float[2] b) { b = Abs(back) }> })",
     R"(g (float[2] x) => (float[2] y) { same = Concat<axis = 0>(x)
        wide = Cast<to = 11>(same)  back = Cast<to = 1>(wide)  sum = ReduceSum<keepdims = 0>(x)  c = Cast<to = 9>(sum)
        y = If(c) <then_branch = t () => (float[2] a) { a = Neg(back) }, else_branch = e () => (float[2] b) { b = Abs(back) }> })",
     {.skip = {"merge-casts"}}},
    // The optimizer itself would merge equal constants of up to 8 numbers.
    {"overwritten-statistics",
     17,
     {2, 9},
     R"(g (float[2,9] x) => (float[2,9] y) <float[9] one = {1,1,1,1,1,1,1,1,1}, float[9] zero = {0,0,0,0,0,0,0,0,0}> {
        y, m, v = BatchNormalization<training_mode = 1>(x, one, zero, zero, one) })",
     R"(g (float[2,9] x) => (float[2,9] y) <float[9] one = {1,1,1,1,1,1,1,1,1}, float[9] zero = {0,0,0,0,0,0,0,0,0},
        float[9] mean = {0,0,0,0,0,0,0,0,0}, float[9] spread = {1,1,1,1,1,1,1,1,1}> {
        y, m, v = BatchNormalization<training_mode = 1>(x, one, zero, mean, spread) })"},
    {"moved-pair",
     17,
     {1, 2},
     R"(g (float[1,2] x) => (float[1,2] y) <float fine = {0.0625}, float coarse = {0.25}, uint8 zero = {128}> {
        q = QuantizeLinear(x, fine, zero)  d = DequantizeLinear(q, fine, zero)  same = Identity(d)
        p = QuantizeLinear(same, coarse, zero)  y = DequantizeLinear(p, coarse, zero) })"},
    {"rounded-activations",
     17,
     {1, 2},
     R"(g (float[1,2] x) => (float[1,2] y) <int8[2,2] c = {100, 3, -7, -120}, float s = {0.5}, int8 z = {0}> {
        w = DequantizeLinear(c, s, z)  m = MatMul(x, w)  y = Relu(m) })",
     R"(g (float[1,2] x) => (float[1,2] y) <int8[2,2] c = {100, 3, -7, -120}, float s = {0.5}, int8 z = {0}> {
        w = DequantizeLinear(c, s, z)  m = MatMul(x, w)  r = Relu(m)  y = Relu(r) })"},
    {"repeated-int8-pair",
     21,
     {1, 2},
     R"(g (float[1,2] x) => (float[2,1] y) <float s = {0.0625}, int8 z = {3}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = Transpose(d) })",
     R"(g (float[1,2] x) => (float[2,1] y) <float s = {0.0625}, int8 z = {3}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  same = Sum(d)  y = Transpose(same) })"},
    {"reshaped-int8-pair",
     21,
     {1, 1, 2},
     R"(g (float[1,1,2] x) => (float[1,1,2] y) <float s = {0.0625}, int8 z = {0}, float[2,2] w = {1, 0, 0, 2}, float[2] b = {1, 1}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  m = MatMul(d, w)  y = Add(m, b) })"},
    {"fused-reshapes",
     17,
     {2, 3},
     R"(g (float[2,3] x) => (float[6] y) <int64[1] all = {6}, float[1] zero = {0}> {
        sums = ReduceL1<axes = [1], keepdims = 0>(x)  signs = Sign(sums)  ones = Cast<to = 7>(signs)  dims = Shape(x)
        target = Mul(ones, dims)  r = Reshape(x, target)  flat = Reshape(r, all)  y = Tanh(flat) })",
     "",
     {.skip = {"shorten-layout"}}},
    {"fused-transpose",
     17,
     {2, 2, 1},
     R"(g (float[2,2,1] x) => (float[2,1,1] y) <float[2,1] w = {1, 2}> {
        wide = Cast<to = 11>(x)  size = Abs(wide)  t = Transpose<perm = [1, 2, 0]>(size)  f = Cast<to = 1>(t)  y = MatMul(f, w) })"},
    {"fused-mixed-norm",
     17,
     {1, 2},
     R"(g (float[1,2] x) => (float[1,2] y) <float two = {2}, float e = {1e-9}, float[2] scale = {2, 2}, float[2] bias = {0, 0.5}> {
        half = Cast<to = 10>(x)  size = Abs(half)  wide = Cast<to = 1>(size)  mean = ReduceMean<axes = [-1]>(wide)
        centered = Sub(wide, mean)  square = Pow(centered, two)  variance = ReduceMean<axes = [-1]>(square)
        padded = Add(variance, e)  spread = Sqrt(padded)  unit = Div(centered, spread)  s = Mul(unit, scale)  y = Add(s, bias) })",
     "",
     {.skip = {"fuse-norm"}}},
    {"fused-conv-output",
     17,
     {1, 4, 1, 1},
     R"(g (float[1,4,1,1] x) => (float[1,4,1,1] y, float[1,4,1,1] sum)
        <float[4,2,1,1] v = {2,0,0,2,2,0,0,2}, float[4,2,1,1] w = {3,0,0,3,3,0,0,3}, float[4] b = {1,1,1,1}> {
        y = Conv<group = 2>(x, v, b)  n = Abs(x)  other = Conv<group = 2>(n, w)  sum = Add(y, other) })"},
    {"integer-reciprocal",
     17,
     {2},
     R"(g (float[2] x) => (float[2] y) <float wide = {16}, int64 one = {1}> { scaled = Mul(x, wide)  n = Cast<to = 7>(scaled)
        part = Div(one, n)  square = Mul(n, n)  whole = Mul(part, square)  y = Cast<to = 1>(whole) })"},
    {"solved-target",
     17,
     {0, 3, 4},
     R"(g (float[N,S,4] x) => (float[?,?,?] y) <int64[1] copy = {0}, int64[1] four = {4}> {
        s = Shape<start = 1, end = 2>(x)  real = Cast<to = 1>(s)  length = Cast<to = 7>(real)
        target = Concat<axis = 0>(copy, four, length)  y = Reshape(x, target) })"},
    {"empty-arithmetic",
     17,
     {1, 2},
     R"(g (float[1,T] x) => (float[?,?] y) <float[0,1] nothing = {}> { t = Tanh(x)  d = Div(t, nothing)  y = Neg(d) })"},
    {"empty-gelu-bias",
     20,
     {2, 0},
     R"(g (float[N,T] x) => (float[?,?] y) <int64[1] zero = {0}> {
        b = ReduceSum<keepdims = 0>(x, zero)  sum = Add(x, b)  g = Gelu<approximate = "tanh">(sum)  y = Neg(g) })"},
    {"namesake-skip",
     17,
     {1, 2, 2},
     R"(g (float[N,N,2] x) => (float[?,?,?] y) <float[2] scale = {1, 2}, float[2] bias = {0, 0.5}> {
        t = Transpose<perm = [1, 0, 2]>(x)  sum = Add(x, t)  y = LayerNormalization(sum, scale, bias) })"},
    {"emptying-expand",
     17,
     {1, 2},
     R"(g (float[1,2] x) => (float[?,?] y) <int64[2] to = {0, 2}> { t = Tanh(x)  e = Expand(t, to)  y = Neg(e) })"},
    {"backward-slice",
     17,
     {5},
     R"(g (float[5] x) => (float[1] y) <int64[1] start = {3}, int64[1] end = {9223372036854775807}, int64[1] axis = {0}, int64[1] back = {-1}> {
        part = Slice(x, start, end, axis, back)  dims = Shape(part)  y = Cast<to = 1>(dims) })"},
    {"dequantize-28",
     28,
     {2},
     R"(g (float[2] x) => (float[2] y) <int8[2] c = {1, 2}, float s = {2}> { w = DequantizeLinear(c, s)  y = Mul(x, w) })",
     R"(g (float[2] x) => (float[2] y) <float[2] w = {2, 4}> { y = Mul(x, w) })"},
    {"packed-without-scales",
     17,
     {1, 32},
     blockProduct("uint8[1,1,16]", "flat"),
     blockProduct("uint8[1,16]", "blocks")},
    {"half-scatter",
     18,
     {2},
     R"(g (float[2] x) => (float[2] y) <int64[2] at = {1, 1}> {
        h = Cast<to = 10>(x)  s = ScatterElements<reduction = "add">(h, at, h)  y = Cast<to = 1>(s) })",
     R"(g (float[2] x) => (float[2] y) <int64[2] at = {1, 1}, float[2,2] w = {1, 0, 0, 1}> {
        m = MatMul(x, w)  s = ScatterElements<reduction = "add">(m, at, m)  y = MatMul(s, w) })",
     kToHalf},
    {"half-value-heads",
     23,
     {1, 1, 2, 4},
     R"(g (float[1,1,2,4] x) => (float[1,1,2,4] y) { h = Cast<to = 10>(x)  a = Attention(h, h, h)  y = Cast<to = 1>(a) })",
     R"(g (float[1,1,2,4] x) => (float[1,1,2,4] y) { y = Attention(x, x, x) })",
     kToHalf},
    {"half-grouped-heads",
     23,
     {1, 2, 8},
     R"(g (float[1,2,8] x) => (float[1,2,16] y) { h = Cast<to = 10>(x)  q = Concat<axis = 2>(h, h)
        a = Attention<q_num_heads = 2, kv_num_heads = 1>(q, h, h)  y = Cast<to = 1>(a) })",
     R"(g (float[1,2,8] x) => (float[1,2,16] y) { q = Concat<axis = 2>(x, x)
        y = Attention<q_num_heads = 2, kv_num_heads = 1>(q, x, x) })",
     kToHalf},
    {"lp-normalization-22",
     22,
     {2},
     R"(g (float[2] x) => (float[2] y) { y = LpNormalization(x) })",
     R"(g (float[2] x) => (float[2] y) <int64[1] axis = {0}> { n = ReduceL2(x, axis)  y = Div(x, n) })"},
    {"miscounted-padding",
     19,
     {1, 1, 2, 2},
     R"(g (float[1,1,2,2] x) => (float[1,1,2,1] y) {
        y = AveragePool<kernel_shape = [2, 2], pads = [0, 0, 1, 0], count_include_pad = 1>(x) })",
     R"(g (float[1,1,2,2] x) => (float[1,1,2,1] y) <int64[8] pads = {0, 0, 0, 0, 0, 0, 1, 0}> {
        p = Pad(x, pads)  y = AveragePool<kernel_shape = [2, 2]>(p) })"},
    {"unreduced-axis",
     17,
     {2, 0},
     R"(g (float[N,S] x) => (float[N,S] y) { mean = ReduceMean<axes = [-1]>(x)  y = Sub(x, mean) })"},
    {"unreduced-shape",
     17,
     {2, 3},
     R"(g (float[N,S] x) => (float[2] y) { m = ReduceMean<axes = [-1]>(x)  dims = Shape(m)  y = Cast<to = 1>(dims) })"},
    {"capped-mask",
     23,
     {1, 1, 2, 2},
     R"(g (float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Attention<softcap = 0.5, scale = 2.0>(x, x, x, x) })",
     R"(g (float[1,1,2,2] x) => (float[1,1,2,2] y) <float four = {4}, float cap = {0.5}> {
        k = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, k)  d = Mul(s, four)  t = Tanh(d)  c = Mul(t, cap)
        m = Add(c, x)  p = Softmax(m)  y = MatMul(p, x) })",
     kRuntime},
    {"early-attention",
     23,
     {1, 1, 2, 2},
     R"(g (float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Attention<scale = 1.0>(x, x, x) })",
     R"(g (float[1,1,2,2] x) => (float[1,1,2,2] y) {
        k = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x) })"},
    {"shared-attention-bias",
     17,
     {2, 2, 2},
     R"(g (float[N,2,2] x) => (float[N,2,2] y) <int64[1] one = {1}> {
        bias = Unsqueeze(x, one)  y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, , , bias) })"},
    {"rms-norm-bias",
     17,
     {1, 1, 2},
     R"(g (float[1,1,2] x) => (float[1,1,2] y) <float[2] scale = {1, 2}, float[2] b = {3, 4}> {
        y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.5>(x, x, scale, b) })",
     R"(g (float[1,1,2] x) => (float[1,1,2] y) <float[2] scale = {1, 2}, float[2] b = {3, 4}, float e = {0.5}, float two = {2}> {
        biased = Add(x, b)  sum = Add(biased, x)  square = Pow(sum, two)  mean = ReduceMean<axes = [-1]>(square)
        padded = Add(mean, e)  root = Sqrt(padded)  unit = Div(sum, root)  y = Mul(unit, scale) })",
     kRuntime},

    {"webgpu-rms-norm-bias", 17, {1, 2, 4}, R"(g (float[1,2,4] x, float[4] G, float[4] B) => (float[1,2,4] y) {
        y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, G, B) })"},
    {"webgpu-lone-present",
     17,
     {1, 2, 4},
     R"(g (float[1,2,4] x) => (float[1,2,4] y, float[1,1,2,4] k, float[1,1,2,4] v) {
        y, k, v = com.microsoft.MultiHeadAttention<num_heads = 1>(x, x, x) })"},
    {"js-shared-skip", 17, {2, 2, 4}, R"(g (float[2,2,4] x, float[2,4] Skip, float[4] G) => (float[2,2,4] y) {
        y = com.microsoft.SkipLayerNormalization(x, Skip, G) })"},
    {"js-byte-blocks", 17, {1, 32}, kByteBlocks, kSteppedProduct, kToQ8InBlocks},
    {"js-blocks", 21, {1, 32}, kBlocksOf32, kSteppedProduct, kToQ8InBlocks},
    {"tract-lengths",
     17,
     {1, 1, 1},
     R"(g (float[1,1,1] x) => (float[1,1,1,1] y) <float[1,1,1] w = {1}, int64[1] flat = {1}> {
        s = Sign(x)  r = Reshape(s, flat)  lengths = Cast<to = 6>(r)  y = RNN<hidden_size = 1>(x, w, w, , lengths) })"},
    {"tract-half-gemm",
     17,
     {2, 2},
     R"(g (float[2,2] x) => (float[2,2] y) { h = Cast<to = 10>(x)  m = Gemm(h, h, h)  y = Cast<to = 1>(m) })",
     R"(g (float[2,2] x) => (float[2,2] y) { y = Gemm(x, x, x) })",
     kToHalf},
    {"tract-half-scales",
     19,
     {2},
     R"(g (float[2] x) => (float[2] y) <float16 s = {15360}> {
        c = Cast<to = 3>(x)  h = DequantizeLinear(c, s)  y = Cast<to = 1>(h) })"},
    {"tract-blocks", 21, {3}, kBlocks},
    {"mnn-blocks", 21, {3}, kBlocks},
    {"opencv-blocks", 21, {3}, kBlocks},
    {"opencv-booleans",
     17,
     {2},
     R"(g (float[2] x) => (float[2] y) <bool[2] c = {1, 0}> { n = Neg(x)  y = Where(c, x, n) })"},
    {"opencv-gru",
     17,
     {1, 1, 1},
     R"(g (float[1,1,1] x) => (float[1,1,1,1] y) <float[1,3,1] w = {1, 2, 3}> { y = GRU<hidden_size = 1>(x, w, w) })",
     R"(g (float[1,1,1] x) => (float[1,1,1,1] y) <float[1,3,1] w = {1, 2, 3}, float[1,1,1] zero = {0}> {
        y = GRU<hidden_size = 1>(x, w, w, , , zero) })"},
    {"openvino-short-block", 21, {3}, kBlocks},
    {"openvino-loop-state",
     17,
     {1, 2},
     R"(g (float[1,2] x) => (float[?,2] y) <float[0,2] empty = {}, int64 n = {100}, bool go = {1}> {
        y = Loop(n, go, empty) <body = b (int64 i, bool c, float[A,2] rows) => (bool d, float[B,2] more) {
          d = Identity(c)  more = Concat<axis = 0>(rows, x) }> })",
     R"(g (float[1,2] x) => (float[?,2] y) <int64[2] none = {0, 2}, int64 n = {100}, bool go = {1}> {
        empty = ConstantOfShape(none)
        y = Loop(n, go, empty) <body = b (int64 i, bool c, float[A,2] rows) => (bool d, float[B,2] more) {
          d = Identity(c)  more = Concat<axis = 0>(rows, x) }> })"},
    {"tensorrt-asymmetric", 17, {2}, R"(g (float[2] x) => (float[2] y) <float s = {0.5}, int8 z = {3}> {
        q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) })"},
    {"tensorrt-blocks", 21, {3}, kBlocks},
    {"tensorrt-byte-table", 17, {2}, kByteTable},
    {"ncnn-transpose", 17, {1, 2, 1, 2, 3, 2}, kSixAxes},
    {"ncnn-axes", 17, {1, 2, 1, 2, 3, 2}, kSixAxes},
    {"ncnn-steps",
     17,
     {4},
     R"(g (float[4] x) => (float[2] y) <int64[1] zero = {0}, int64[1] four = {4}, int64[1] two = {2}> {
        y = Slice(x, zero, four, zero, two) })"},
    {"ncnn-byte-table", 17, {2}, kByteTable},
};

class TableOfFaults : public testing::TestWithParam<Fault> {
 protected:
  void SetUp() override {
    const auto found = std::ranges::find(kFaultCases, GetParam().name, &FaultCase::fault);
    ASSERT_NE(found, kFaultCases.end()) << "the row has no model";
    case_ = *found;
    writeText(folder_ / "faulty.onnx", withHeader(case_.faulty));
    writeText(folder_ / "sound.onnx", withHeader(case_.sound.empty() ? case_.faulty : case_.sound));
  }

  std::string withHeader(const std::string& graph) const {
    const std::string others = graph.find("com.microsoft") != std::string::npos ? R"(, "com.microsoft" : 1)" : "";
    return R"(<opset_import: ["" : )" + std::to_string(case_.opset) + others + "]>" + graph;
  }

  bool isStruck(const std::string& file) const {
    const std::unique_ptr<Model> model = importModel(readModel(folder_ / file).skeleton, false).model;
    completeFacts(*model);
    return std::ranges::any_of(nodesBelow(*model->graph), [](const Node* node) { return GetParam().strikesAt(*node); });
  }

  Tensor run(const std::string& file, RuntimeLevel level) const {
    std::vector<double> numbers(std::reduce(case_.dims.begin(), case_.dims.end(), size_t{1}, std::multiplies()));
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = (i % 2 == 0 ? 0.3125 : -0.6875) + static_cast<double>(i / 2 % 4) / 8;
    const Tensor x = Tensor::ofNumbers(DataType::Float, case_.dims, numbers);
    return Session::ofFile(folder_ / file, level).run({{"x", x}}, {"y"}).at(0).at(0);
  }

  bool gives(const Tensor& truth, const std::string& file, RuntimeLevel level) const {
    try {
      const Tensor result = run(file, level);
      const auto isNear = [](double a, double b) { return std::abs(a - b) < 4e-3; };
      return result.dims() == truth.dims() && std::ranges::equal(result.numbers(), truth.numbers(), isNear);
    } catch (const std::exception&) {  // a lost output too
      return false;
    }
  }

  TempDir folder_;
  FaultCase case_;
};

TEST_P(TableOfFaults, TheResultIsRight) {
  const Fault& fault = GetParam();
  const bool isOfConverter = fault.consumer != Target::OnnxRuntime;
  EXPECT_TRUE(isStruck("faulty.onnx"));
  Options options = case_.options;
  options.verifyPasses = true;
  if (isOfConverter) options.target = fault.consumer;
  const Report report = slim(folder_ / "sound.onnx", folder_ / "slim.onnx", options);
  const std::string text = printModel(folder_ / "slim.onnx");
  SCOPED_TRACE(text);
  const Tensor truth = run("sound.onnx", RuntimeLevel::Unoptimized);
  EXPECT_TRUE(gives(truth, "slim.onnx", isOfConverter ? RuntimeLevel::Unoptimized : RuntimeLevel::Default));
  if (fault.remedy == Remedy::RaiseIrVersion) {
    EXPECT_NE(text.find(fault.fixedIn == Release{1, 24} ? "ir_version: 12" : "ir_version: 14"), std::string::npos);
  } else if (fault.remedy == Remedy::Lower && case_.sound.empty()) {
    const auto namesIt = [&](const auto& obstacle) { return obstacle.first.ends_with(fault.reason); };
    EXPECT_EQ(std::ranges::any_of(report.obstacles.value().nodes, namesIt), isStruck("slim.onnx"));
  } else if (fault.remedy != Remedy::Ask) {
    EXPECT_FALSE(isStruck("slim.onnx"));
  }
}

/// With a newer runtime, raise `kBundledRuntime`, and then `seenIn` of each row that fails.
TEST_P(TableOfFaults, TheBundledRuntimeHasItIfTheRowSaysSo) {
  const Fault& fault = GetParam();
#ifdef __aarch64__
  const bool isOfOtherProcessor = fault.name.ends_with("int8-pair");
#else
  const bool isOfOtherProcessor = fault.name == "half-value-heads";
#endif
  if (fault.consumer != Target::OnnxRuntime || isOfOtherProcessor) GTEST_SKIP() << "it cannot be run here";
  const Tensor truth = run("sound.onnx", RuntimeLevel::Unoptimized);
  if (fault.seenIn < kBundledRuntime) {
    EXPECT_TRUE(gives(truth, "faulty.onnx", RuntimeLevel::Default));
    return;
  }
  const RuntimeLevel level = fault.misleadsCheck ? RuntimeLevel::Unoptimized : RuntimeLevel::Default;
  // Some of these crash, so the run gets a process of its own.
  EXPECT_DEATH(std::_Exit(gives(truth, "faulty.onnx", level) ? 0 : 1), "");
}

INSTANTIATE_TEST_SUITE_P(, TableOfFaults, testing::ValuesIn(allFaults().begin(), allFaults().end()),
                         [](const auto& row) {
                           std::string name(row.param.name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(FaultsOfOthers, AreNotRepairedForAConverter) {
  const std::string text = atOpset(17, std::ranges::find(kFaultCases, "fused-conv-output", &FaultCase::fault)->faulty);
  EXPECT_EQ(slimSoundly(text).count("Sum"), 1U);
  const TempDir folder;
  writeText(folder / "raw.onnx", text);
  EXPECT_FALSE(slim(folder / "raw.onnx", folder / "slim.onnx", {.target = Target::Mnn}).after.ops.contains("Sum"));
}

}  // namespace
}  // namespace onnxslim::test
