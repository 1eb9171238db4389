#include <bit>
#include <cmath>

#include "cost/work.hpp"
#include "infer/operands.hpp"

// Activations with parameters, reductions, normalizations, pooling and resampling. None of them has MACs.
namespace onnxslim::cost {
namespace {

const Work kTanhGelu{.alu = 8, .trig = 1};

Work power(const Operands& x) {
  constexpr double kMostMultiplied = 8;
  const double exponent = scalarOf(x.node.input(1)).value_or(NAN);
  const double size = std::abs(exponent);
  Work work{.div = exponent < 0 ? 1 : 0};
  if (size == 0.5) {
    work.sqrt = 1;
  } else if (size <= kMostMultiplied && size == std::floor(size)) {
    work.alu = std::max<int64_t>(static_cast<int64_t>(size) - 1, 0);
  } else {
    work = {.alu = 1, .expLog = 2};
  }
  return work * x.results();
}

Work variadic(const Operands& x) {
  return Work{.alu = std::ssize(x.node.inputs()) - 1, .div = x.node.type == "Mean" ? 1 : 0} * x.results();
}

Work gelu(const Operands& x) {
  const bool isTanh = x.node.stringAttribute("approximate", "none") == "tanh";
  return (isTanh ? kTanhGelu : Work{.alu = 4, .trig = 1}) * x.results();
}

Work scatter(const Operands& x) {
  return x.node.stringAttribute("reduction", "none") == "none" ? Work() : kAlu * x.count(2);
}

Work reduction(const Operands& x, const Work& perInput, const Work& perResult = {}) {
  return perInput * x.count(0) + perResult * x.results();
}

Work plainReduction(const Operands& x) { return reduction(x, kAlu); }
Work mean(const Operands& x) { return reduction(x, kAlu, {.div = 1}); }

Dim groupsOf(const Dim& count, const Dim& size) { return count == 0 ? count : floorDiv(count, size); }

/// Sum, subtract, square, sum, multiply by the inverse deviation, scale. Each group has two means and that inverse.
Work standardize(const Dim& count, const Dim& groups, const Dim& extraSteps) {
  return Work{.alu = extraSteps + 6} * count + Work{.alu = 1, .div = 3, .sqrt = 1} * groups;
}

/// The same without the mean.
Work rootMeanSquare(const Dim& count, const Dim& groups, const Dim& extraSteps) {
  return Work{.alu = extraSteps + 4} * count + Work{.alu = 1, .div = 2, .sqrt = 1} * groups;
}

Dim rowsOf(const Operands& x) { return groupsOf(x.count(0), x.countFrom(0, x.node.intAttribute("axis", -1))); }
Work rmsNorm(const Operands& x) { return rootMeanSquare(x.count(0), rowsOf(x), 0); }

Work embedLayerNorm(const Operands& x) { return standardize(x.results(), x.count(0), x.ifGiven(4) + x.ifGiven(6) + 1); }

Work rotary(const Operands& x) {
  const Dim rotated = x.node.intAttribute("rotary_embedding_dim", 0);
  const Dim heads = x.node.intAttribute("num_heads", 0);
  const Dim headSize = x.rank(0) == 4 ? x.dim(0, 3) : floorDiv(x.dim(0, 2), heads);
  return Work{.alu = 3} * (rotated == 0 ? x.count(0) : groupsOf(x.count(0), headSize) * rotated);
}

Work pool(const Operands& x, const Work& perTap, const Work& perResult) {
  const Ints kernel = x.node.intsAttribute("kernel_shape", {});
  return (perTap * product(Shape(kernel.begin(), kernel.end())) + perResult) * x.results();
}

/// A multiply and an add for each tap.
Work interpolate(const Operands& x, int64_t axes, const char* defaultMode) {
  const std::string mode = x.node.stringAttribute("mode", defaultMode);
  if (mode == "nearest") return {};
  Dim taps = 1;
  for (int64_t i = 0; i < axes; ++i) taps = taps * (mode.ends_with("cubic") ? 4 : 2);
  return Work{.alu = taps * 2} * x.results();
}

Work resize(const Operands& x) {
  const Shape* result = x.resultShape();
  int64_t axes = 0;
  for (size_t i = 0; result != nullptr && i < std::min(result->size(), x.rank(0)); ++i) {
    axes += (*result)[i] == (*x.shape(0))[i] ? 0 : 1;
  }
  return interpolate(x, axes, "nearest");
}

/// Rounded up, and at least 1.
Dim log2Of(const Dim& dim) {
  const auto size = dim.constant();
  return size ? Dim(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(*size, 2) - 1))) : Dim::unknown();
}

/// A radix-2 transform of each frame: 5 n log2(n), after the window.
Work stft(const Operands& x) {
  const Dim length = x.has(2) ? x.dim(2, 0) : x.sizes.scalarOf(x.node.input(3));
  const Shape* result = x.resultShape();
  const Dim frames = result != nullptr && result->size() == 4 ? (*result)[0] * (*result)[1] : Dim::unknown();
  return Work{.alu = length * (log2Of(length) * 5 + x.ifGiven(2))} * frames;
}

/// A heap of k entries; one comparison an element where k is not known.
Work topK(const Operands& x) {
  const Dim depth = log2Of(x.has(1) ? x.sizes.scalarOf(x.node.input(1)) : x.node.intAttribute("k", 1));
  return Work{.alu = depth.isKnown() ? depth : 1} * x.count(0);
}

Work lrn(const Operands& x) {
  return Work{.alu = Dim(x.node.intAttribute("size", 1)) + 4, .expLog = 2, .div = 1} * x.results();
}

}  // namespace

const WorkModels& layerModels() {
  using X = const Operands&;
  static const WorkModels kModels{
      {"Pow", power},
      {"Max", variadic},
      {"Mean", variadic},
      {"Min", variadic},
      {"Sum", variadic},
      {"Gelu", gelu},
      {"com.microsoft.FastGelu", [](X x) { return (kTanhGelu + kAlu * x.ifGiven(1)) * x.results(); }},
      {"Scatter", scatter},
      {"ScatterElements", scatter},
      {"ScatterND", scatter},
      {"ArgMax", plainReduction},
      {"ArgMin", plainReduction},
      {"GlobalMaxPool", plainReduction},
      {"NonZero", plainReduction},
      {"ReduceMax", plainReduction},
      {"ReduceMin", plainReduction},
      {"ReduceProd", plainReduction},
      {"ReduceSum", plainReduction},
      {"GlobalAveragePool", mean},
      {"ReduceMean", mean},
      {"ReduceL1", [](X x) { return reduction(x, {.alu = 2}); }},
      {"ReduceSumSquare", [](X x) { return reduction(x, {.alu = 2}); }},
      {"ReduceL2", [](X x) { return reduction(x, {.alu = 2}, {.sqrt = 1}); }},
      {"GlobalLpPool", [](X x) { return reduction(x, {.alu = 2}, {.sqrt = 1}); }},
      {"ReduceLogSum", [](X x) { return reduction(x, kAlu, {.expLog = 1}); }},
      {"ReduceLogSumExp", [](X x) { return reduction(x, {.alu = 1, .expLog = 1}, {.expLog = 1}); }},
      {"LogSoftmax",
       [](X x) {
         const Dim row = x.node.version < 13 ? x.countFrom(0, x.node.intAttribute("axis", 1))
                                             : x.dim(0, x.node.intAttribute("axis", -1));
         return Work{.alu = 4, .expLog = 1} * x.count(0) + Work{.expLog = 1} * groupsOf(x.count(0), row);
       }},
      {"TopK", topK},
      {"BatchNormalization", [](X x) { return Work{.alu = 2} * x.count(0); }},
      {"LayerNormalization", [](X x) { return standardize(x.count(0), rowsOf(x), x.ifGiven(2)); }},
      {"InstanceNormalization", [](X x) { return standardize(x.count(0), x.dim(0, 0) * x.dim(0, 1), 1); }},
      {"GroupNormalization",
       [](X x) { return standardize(x.count(0), x.dim(0, 0) * x.node.intAttribute("num_groups", 1), 1); }},
      {"RMSNormalization", rmsNorm},
      {"SimplifiedLayerNormalization", rmsNorm},
      {"LpNormalization",
       [](X x) {
         const Dim rows = groupsOf(x.count(0), x.dim(0, x.node.intAttribute("axis", -1)));
         return Work{.alu = 2, .div = 1} * x.count(0) + Work{.sqrt = x.node.intAttribute("p", 2) == 2 ? 1 : 0} * rows;
       }},
      {"LRN", lrn},
      {"com.microsoft.SkipLayerNormalization",
       [](X x) { return standardize(x.count(0), rowsOf(x), x.ifGiven(3) + x.ifGiven(4) + 1); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       [](X x) { return rootMeanSquare(x.count(0), rowsOf(x), x.ifGiven(3) + 1); }},
      {"com.microsoft.EmbedLayerNormalization", embedLayerNorm},
      {"RotaryEmbedding", rotary},
      {"com.microsoft.RotaryEmbedding", rotary},
      {"MaxPool", [](X x) { return pool(x, kAlu, {}); }},
      {"AveragePool", [](X x) { return pool(x, kAlu, {.div = 1}); }},
      {"LpPool", [](X x) { return pool(x, {.alu = 2}, {.sqrt = 1}); }},
      {"com.microsoft.QLinearGlobalAveragePool", [](X x) { return reduction(x, kAlu, {.alu = 5}); }},
      {"Resize", resize},
      {"Upsample", resize},
      {"GridSample", [](X x) { return interpolate(x, static_cast<int64_t>(x.rank(0)) - 2, "linear"); }},
      {"STFT", stft},
  };
  return kModels;
}

}  // namespace onnxslim::cost
