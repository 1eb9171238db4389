#include <algorithm>
#include <ranges>

#include "cost/work.hpp"
#include "infer/einsum.hpp"
#include "ir/roles.hpp"

// The operators that have MACs: convolutions, matrix products, recurrent layers and attention.
namespace onnxslim::cost {
namespace {

/// Multiply, round, add the zero point and clamp at both ends.
constexpr int64_t kRequantize = 5;

Work dotProducts(const Operands& x, const Dim& length, const Dim& stepsAfter = 0) {
  return Work{.mac = length, .alu = stepsAfter} * x.results();
}

Work conv(const Operands& x, size_t weights, const Dim& stepsAfter) {
  return dotProducts(x, x.countFrom(weights, 1), stepsAfter);
}

Work fusedConv(const Operands& x) {
  const Work activation = workPerElement(x.node.stringAttribute("activation", "Identity")).value_or(kAlu);
  return conv(x, 1, x.ifGiven(2) + x.ifGiven(3)) + activation * x.results();
}

Work convTranspose(const Operands& x) {
  return Work{.mac = x.count(0) * x.countFrom(1, 1)} + kAlu * x.ifGiven(2) * x.results();
}

Dim ifScaled(const Operands& x, const char* factor) { return x.node.floatAttribute(factor, 1) != 1 ? 1 : 0; }

Work gemm(const Operands& x, const Dim& stepsAfter) {
  const bool isTransposed = x.node.intAttribute("transA", 0) != 0 && x.rank(0) > 1;
  const int64_t transposedAxis = x.node.intAttribute("transBatchA", 0) != 0 ? 0 : -2;
  return dotProducts(x, x.dim(0, isTransposed ? transposedAxis : -1), ifScaled(x, "alpha") + stepsAfter);
}

Work matMul(const Operands& x, const Dim& stepsAfter = 0) { return dotProducts(x, x.dim(0, -1), stepsAfter); }

/// Each weight is widened once, as by DequantizeLinear.
Work blockQuantizedMatMul(const Operands& x) {
  const Dim weights = Dim(x.node.intAttribute("K", 0)) * x.node.intAttribute("N", 0);
  return matMul(x, x.ifGiven(5)) + Work{.alu = 3} * weights;
}

/// Operands are contracted in pairs, from the left.
Work einsum(const Operands& x) {
  const auto equation = equationOf(x.node);
  if (!equation) return {.mac = Dim::unknown()};
  Work work;
  std::map<char, Dim> open;
  for (size_t input = 0; input < equation->operands.size(); ++input) {
    int64_t axis = 0;
    for (const char label : equation->operands[input]) {
      const Dim size = x.dim(input, axis++);
      if (!open.contains(label) || open[label] == 1) open[label] = size;
    }
    if (input == 0 && x.has(1)) continue;
    Dim points = 1;
    for (const auto& [label, size] : open) points = points * size;
    std::string needed = equation->result;
    for (const std::string& later : std::span(equation->operands).subspan(input + 1)) needed += later;
    const auto isSummed = [&](const auto& entry) { return needed.find(entry.first) == std::string::npos; };
    const bool sums = std::erase_if(open, isSummed) > 0;
    work = work + Work{.mac = input > 0 && sums ? 1 : 0, .alu = (input > 0) != sums ? 1 : 0} * points;
  }
  return work;
}

/// Both weights are used once for each step and batch item. `perUnit` assumes the default activations.
Work recurrent(const Operands& x, int64_t gates, const Work& perUnit) {
  const Dim steps = x.dim(0, 0) * x.dim(0, 1);
  const Dim units =
      x.dim(1, 0) *
      (x.node.findAttribute("hidden_size") != nullptr ? x.node.intAttribute("hidden_size", 0) : x.dim(2, 2));
  return (Work{.mac = x.count(1) + x.count(2)} + (perUnit + Work{.alu = x.ifGiven(3) * gates}) * units) * steps;
}

Work lstm(const Operands& x) { return recurrent(x, 4, {.alu = 10, .expLog = 3, .div = 3, .trig = 2}); }

struct AttentionSizes {
  /// Elements in all queries.
  Dim queries;
  /// Batch times heads times query length.
  Dim rows;
  /// Includes the keys in the cache.
  Dim keys;
  /// How many masks and biases are added to the scores.
  Dim masks;
};

/// Masked scores count like any other, as they do in the unfused pattern.
Work attend(const Operands& x, const AttentionSizes& sizes) {
  const bool isCausal = x.node.intAttribute("is_causal", 0) != 0 || x.node.intAttribute("unidirectional", 0) != 0;
  Work perScore = kSoftmaxElement + Work{.alu = sizes.masks + (isCausal ? 2 : 1)};
  if (x.node.floatAttribute("softcap", 0) != 0) perScore = perScore + Work{.alu = 2, .trig = 1};
  return (Work{.mac = sizes.queries + x.results()} + perScore * sizes.rows) * sizes.keys;
}

Dim lengthIn(const Operands& x, size_t input) { return x.has(input) ? x.dim(input, x.rank(input) == 4 ? 2 : 1) : 0; }

Dim pastLength(const Operands& x) {
  const auto past = inputWith(x.node.op, Role::PastKey);
  return past ? lengthIn(x, *past) : 0;
}

int64_t countGiven(const Operands& x, std::initializer_list<Role> roles) {
  return std::ranges::count_if(roles, [&](Role role) { return inputOf(x.node, role) != nullptr; });
}

Dim masksOf(const Operands& x) { return countGiven(x, {Role::PaddingMask, Role::Addend}); }

Dim rowsOf(const Operands& x, const char* heads) {
  return x.dim(0, 0) * x.dim(0, 1) * (x.rank(0) == 4 ? x.dim(0, 2) : x.node.intAttribute(heads, 0));
}

Work attention(const Operands& x) {
  return attend(x, {x.count(0), rowsOf(x, "q_num_heads"), lengthIn(x, 1) + pastLength(x), masksOf(x)});
}

Work multiHeadAttention(const Operands& x) {
  const bool isPacked = !x.has(1);
  const Dim queries = isPacked ? x.results() : x.count(0);
  const Dim keys = lengthIn(x, isPacked ? 0 : 1) + pastLength(x);
  const Dim biased = x.count(0) + (x.rank(1) == 3 ? x.count(1) + x.count(2) : 0);
  return attend(x, {queries, rowsOf(x, "num_heads"), keys, masksOf(x)}) + kAlu * countGiven(x, {Role::Bias}) * biased;
}

Work groupQueryAttention(const Operands& x) {
  const Dim rows = rowsOf(x, "num_heads");
  const Dim keyRows = rowsOf(x, "kv_num_heads");
  const Dim rotated = x.node.intAttribute("do_rotary", 0) != 0 ? (rows + keyRows) * x.dim(7, 1) * 2 : 0;
  return attend(x, {x.results(), rows, lengthIn(x, x.has(1) ? 1 : 0) + pastLength(x), masksOf(x) + 1}) +
         Work{.alu = 3} * rotated;
}

Work packedAttention(const Operands& x) {
  const Dim tokens = x.dim(0, 0) * x.dim(0, 1);
  const Ints widths = x.node.intsAttribute("qkv_hidden_sizes", {});
  const Dim queries = tokens * (widths.empty() ? floorDiv(x.dim(1, 1), 3) : widths[0]);
  const Dim keys =
      x.dim(0, 1) + (inputOf(x.node, Role::Past) != nullptr ? x.dim(*inputWith(x.node.op, Role::Past), 3) : 0);
  return Work{.mac = x.count(1), .alu = x.ifGiven(2) * x.dim(1, 1)} * tokens +
         attend(x, {queries, rowsOf(x, "num_heads"), keys, masksOf(x)});
}

Work quantizeInput(const Operands& x) { return *workPerElement("DynamicQuantizeLinear") * x.count(0); }

}  // namespace

const WorkModels& productModels() {
  using X = const Operands&;
  static const WorkModels kModels{
      {"Conv", [](X x) { return conv(x, 1, x.ifGiven(2)); }},
      {"ConvInteger", [](X x) { return conv(x, 1, 0); }},
      {"QLinearConv", [](X x) { return conv(x, 3, x.ifGiven(8) + kRequantize); }},
      {"com.microsoft.FusedConv", fusedConv},
      {"ConvTranspose", convTranspose},
      {"Gemm", [](X x) { return gemm(x, x.ifGiven(2) * (ifScaled(x, "beta") + 1)); }},
      {"com.microsoft.FusedMatMul", [](X x) { return gemm(x, 0); }},
      {"com.microsoft.QGemm", [](X x) { return gemm(x, x.ifGiven(6) + kRequantize); }},
      {"MatMul", [](X x) { return matMul(x); }},
      {"MatMulInteger", [](X x) { return matMul(x); }},
      {"QLinearMatMul", [](X x) { return matMul(x, kRequantize); }},
      {"com.microsoft.MatMulIntegerToFloat", [](X x) { return matMul(x, x.ifGiven(6) + 2); }},
      {"com.microsoft.DynamicQuantizeMatMul", [](X x) { return quantizeInput(x) + matMul(x, x.ifGiven(4) + 2); }},
      {"com.microsoft.MatMulBnb4", blockQuantizedMatMul},
      {"com.microsoft.MatMulNBits", blockQuantizedMatMul},
      {"Einsum", einsum},
      {"RNN", [](X x) { return recurrent(x, 1, {.trig = 1}); }},
      {"GRU", [](X x) { return recurrent(x, 3, {.alu = 9, .expLog = 2, .div = 2, .trig = 1}); }},
      {"LSTM", lstm},
      {"com.microsoft.DynamicQuantizeLSTM", [](X x) { return quantizeInput(x) + lstm(x); }},
      {"Attention", attention},
      {"com.microsoft.MultiHeadAttention", multiHeadAttention},
      {"com.microsoft.GroupQueryAttention", groupQueryAttention},
      {"com.microsoft.Attention", packedAttention},
      {"com.microsoft.QAttention", packedAttention},
  };
  return kModels;
}

}  // namespace onnxslim::cost
