#include "cost/costs.hpp"

namespace onnxslim::test {
namespace {

void expectOperations(const std::string& inputs, const std::string& body, const Operations& expected) {
  EXPECT_EQ(operationsOf("g (" + inputs + ") => (float y) {" + body + "}"), expected) << body;
}

TEST(Operations, Convolutions) {
  // 6x4x4 results of 2x3x3 taps each.
  expectOperations("float[1,4,8,8] x, float[6,2,3,3] W, float[6] B",
                   "y = Conv<group=2, strides=[2,2], pads=[1,1,1,1]>(x, W, B)", {1728, 96});
  // Each of 4x5x5 inputs reaches 3x2x2 results.
  expectOperations("float[1,4,5,5] x, float[4,3,2,2] W", "y = ConvTranspose<strides=[2,2]>(x, W)", {1200});
  expectOperations("float[1,2,4,4] x, float[3,2,1,1] W, float[3] B",
                   R"(y = com.microsoft.FusedConv<activation="Relu">(x, W, B))", {96, 96});
}

TEST(Operations, MatrixProducts) {
  expectOperations("float[2,1,3,4] a, float[5,4,6] b", "y = MatMul(a, b)", {2 * 5 * 3 * 6 * 4});
  expectOperations("float[4] a, float[4] b", "y = MatMul(a, b)", {4});
  expectOperations("float[4,3] a, float[5,4] W, float[5] B", "y = Gemm<transA=1, transB=1, alpha=2.0>(a, W, B)",
                   {60, 30});
  expectOperations("float[2,4,3] a, float[2,4,5] b", "y = com.microsoft.FusedMatMul<transA=1>(a, b)", {120});
}

TEST(Operations, Einsum) {
  expectOperations("float[2,3,4] a, float[2,4,5] b", R"(y = Einsum<equation="...ij, ...jk -> ...ik">(a, b))", {120});
  expectOperations("float[2,3] a, float[3,4] b, float[4,5] c", R"(y = Einsum<equation="ij,jk,kl">(a, b, c))",
                   {24 + 40});
  expectOperations("float[3] a, float[4] b", R"(y = Einsum<equation="i,j->ij">(a, b))", {0, 12});
  expectOperations("float[3,4] a", R"(y = Einsum<equation="ij->i">(a))", {0, 12});
  expectOperations("float[3,4] a", R"(y = Einsum<equation="ij->ji">(a))", {});
}

TEST(Operations, Quantised) {
  const std::string scale = "float s, uint8 z, ";
  expectOperations("uint8[2,3] a, uint8[3,4] b", "y = MatMulInteger(a, b)", {24});
  expectOperations("uint8[1,2,3,3] x, uint8[4,2,2,2] w", "y = ConvInteger(x, w)", {128});
  expectOperations(scale + "uint8[2,3] a, uint8[3,4] b", "y = QLinearMatMul(a, s, z, b, s, z, s, z)", {24, 40});
  expectOperations(scale + "uint8[1,2,3,3] x, uint8[4,2,2,2] w", "y = QLinearConv(x, s, z, w, s, z, s, z)", {128, 80});
  expectOperations(scale + "float[10] x", "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", {0, 70, 0, 10});
  expectOperations("float[2,32] x, uint8[8,1,16] w, float[8] s",
                   "y = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=32>(x, w, s)", {512, 768});
}

TEST(Operations, Elementwise) {
  expectOperations("float[2,1] a, float[5] b", "s = Add(a, b) d = Div(s, b) r = Sqrt(d) e = Exp(r) y = Tanh(e)",
                   {0, 10, 10, 10, 10, 10});
  expectOperations("float[10] x", "y = Sum(x, x, x)", {0, 20});
  expectOperations("float[10] x", "p = Constant<value_float=3.0>() y = Pow(x, p)", {0, 20});
  expectOperations("float[10] x", "p = Constant<value_float=-0.5>() y = Pow(x, p)", {0, 0, 0, 10, 0, 10});
  expectOperations("float[10] x, float p", "y = Pow(x, p)", {0, 10, 20});
  expectOperations("float[2,5] x", "t = Transpose(x) y = Concat<axis=0>(t, t)", {});
}

TEST(Operations, Activations) {
  expectOperations("float[10] x", "y = Sigmoid(x)", {0, 20, 10, 10});
  expectOperations("float[10] x", "y = Softmax(x)", {0, 30, 10, 10});
  expectOperations("float[10] x", "y = Gelu(x)", {0, 40, 0, 0, 10});
  expectOperations("float[10] x", R"(y = Gelu<approximate="tanh">(x))", {0, 80, 0, 0, 10});
  expectOperations("float[10] x, float[10] B", "y = com.microsoft.FastGelu(x, B)", {0, 90, 0, 0, 10});
  expectOperations("float[10] x, float[10] B", "y = com.microsoft.BiasGelu(x, B)", {0, 50, 0, 0, 10});
  expectOperations("float[10] x", "y = com.microsoft.QuickGelu(x)", {0, 40, 10, 10});
  expectOperations("float[10] x", "y = Mish(x)", {0, 20, 20, 0, 10});
  expectOperations("float[10] x", "s = Softplus(x) t = Tanh(s) y = Mul(x, t)", {0, 20, 20, 0, 10});
}

TEST(Operations, ReductionsAndPools) {
  expectOperations("float[1,2,4,4] x", "y = GlobalAveragePool(x)", {0, 32, 0, 2});
  expectOperations("float[1,2,4,4] x", "y = MaxPool<kernel_shape=[3,3]>(x)", {0, 72});
  expectOperations("float[1,2,4,4] x", "y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)", {0, 32, 0, 8});
  expectOperations("float[3,4] x", "a = Constant<value_ints=[1]>() y = ReduceL2(x, a)", {0, 24, 0, 0, 0, 3});
  expectOperations("float[20] x", "k = Constant<value_ints=[8]>() y, i = TopK(x, k)", {0, 60});
  // 16 results of 4 taps.
  expectOperations("float[1,1,2,2] x", R"(s = Constant<value_ints=[1,1,4,4]>() y = Resize<mode="linear">(x, , , s))",
                   {0, 128});
}

TEST(Operations, Normalisations) {
  const std::string inputs = "float[1,3,8] x, float[8] G, float[8] B";
  expectOperations(inputs, "y = LayerNormalization(x, G, B)", {0, 7 * 24 + 3, 0, 9, 0, 3});
  expectOperations(inputs, "y = RMSNormalization(x, G)", {0, 4 * 24 + 3, 0, 6, 0, 3});
  expectOperations(inputs, "y = com.microsoft.SkipLayerNormalization(x, x, G, B, B)", {0, 9 * 24 + 3, 0, 9, 0, 3});
  expectOperations(inputs, "y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, G)", {0, 5 * 24 + 3, 0, 6, 0, 3});
  expectOperations("float[1,4,6] x, float[4] G", "y = GroupNormalization<num_groups=2>(x, G, G)",
                   {0, 7 * 24 + 2, 0, 6, 0, 2});
  expectOperations("float[1,4,6] x, float[4] G", "y = BatchNormalization(x, G, G, G, G)", {0, 48});
  expectOperations("int32[1,3] i, float[9,8] W, float[8] G",
                   "y, m = com.microsoft.EmbedLayerNormalization(i, i, W, W, W, G, G)", {0, 9 * 24 + 3, 0, 9, 0, 3});
}

TEST(Operations, Recurrent) {
  // 5 steps of 2 items, with 4 units on 3 features: 40 unit updates.
  expectOperations("float[5,2,3] x, float[1,16,3] W, float[1,16,4] R", "y = LSTM<hidden_size=4>(x, W, R)",
                   {40 * 4 * 7, 400, 120, 120, 80});
  expectOperations("float[5,2,3] x, float[2,12,3] W, float[2,12,4] R",
                   R"(y = GRU<hidden_size=4, direction="bidirectional">(x, W, R))", {80 * 3 * 7, 720, 160, 160, 80});
}

TEST(Operations, Signals) {
  // 3 frames of 16 samples.
  expectOperations("float[1,32,1] x, float[16] W", "s = Constant<value_int=8>() y = STFT(x, s, W)",
                   {0, 3 * 16 * (5 * 4 + 1)});
  expectOperations("float[1,2,3,8] x, float[1,3,2] c", "y = RotaryEmbedding<rotary_embedding_dim=4>(x, c, c)", {0, 72});
  expectOperations("float[1,3,16] x, int64[1,3] p, float[9,4] C", "y = com.microsoft.RotaryEmbedding(x, p, C, C)",
                   {0, 144});
}

TEST(Operations, AttentionCostsWhatItsPatternDoes) {
  // 2 heads of 4, 3 queries and 5 keys: 30 scores, each with 4 + 4 MACs.
  const Operations expected{240, 120, 30, 30};
  const std::string split = "float[1,2,3,4] q, float[1,2,5,4] k, float s";
  expectOperations(split,
                   "t = Transpose<perm=[0,1,3,2]>(k) a = MatMul(q, t) b = Mul(a, s) p = Softmax(b) y = MatMul(p, k)",
                   expected);
  expectOperations(split, "y = Attention(q, k, k)", expected);
  expectOperations("float[1,3,8] q, float[1,5,4] k", "y = Attention<q_num_heads=2, kv_num_heads=1>(q, k, k)", expected);
  expectOperations("float[1,2,3,4] q, float[1,2,2,4] p", "y, a, b = Attention(q, q, q, , p, p)", expected);
  const std::string heads = "com.microsoft.MultiHeadAttention<num_heads=2>";
  expectOperations("float[1,3,8] q, float[1,5,8] k", "y = " + heads + "(q, k, k)", expected);
  expectOperations("float[1,3,8] q, float[1,2,5,4] k", "y = " + heads + "(q, k, k)", expected);
  expectOperations("float[1,3,8] q, float[1,2,2,4] p", "y, a, b = " + heads + "(q, q, q, , , , p, p)", expected);
  // The projection adds 3x8x24 MACs and 3x24 biases.
  expectOperations("float[1,3,8] x, float[8,24] W, float[24] B, float[2,1,2,2,4] p",
                   "y, c = com.microsoft.Attention<num_heads=2>(x, W, B, , p)", {816, 192, 30, 30});
}

}  // namespace
}  // namespace onnxslim::test
