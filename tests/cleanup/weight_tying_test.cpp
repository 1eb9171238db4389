#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// An initializer whose element at each row and column is `element(row, column)`.
std::string matrix(const std::string& name, int rows, int columns, const std::function<int(int, int)>& element) {
  std::string text = "float[" + std::to_string(rows) + "," + std::to_string(columns) + "] " + name + " = {";
  for (int i = 0; i < rows * columns; ++i)
    text += (i > 0 ? "," : "") + std::to_string(element(i / columns, i % columns));
  return text + "}";
}

int pattern(int row, int column) { return (row * 7 + column * 3 + row * column) % 11 - 5; }

Slimmed slimProducts(const std::vector<std::function<int(int, int)>>& weights) {
  std::string initializers;
  std::string nodes;
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::string index = std::to_string(i);
    initializers += (i > 0 ? "," : "") + matrix("w" + index, 64, 64, weights[i]);
    nodes += "m" + index + " = MatMul(x" + index + ", w" + index + ")  x" + std::to_string(i + 1) + " = Softmax(m" +
             index + ") ";
  }
  return slimSoundly(atOpset(17, "g (float[N,64] x0) => (float[N,64] x" + std::to_string(weights.size()) + ") <" +
                                     initializers + "> {" + nodes + "}"));
}

uint64_t storedWeights(const Slimmed& slimmed, uint64_t bytesEach = uint64_t{64} * 64 * 4) {
  return slimmed.report.after.bytes / bytesEach;
}

/// Differs from `pattern` in one element, which no sample reads.
std::function<int(int, int)> dented(int depth) {
  return [depth](int row, int column) { return pattern(row, column) + (row == 9 && column == 33 ? depth : 0); };
}

Slimmed slimEmbeddingAndHead(int rows, const std::function<int(int, int)>& head) {
  return slimSoundly(
      atOpset(17, "g (int64[B,S] ids) => (float[B,S,?] y) <" + matrix("table", rows, 64, pattern) + "," +
                      matrix("head", 64, rows, head) + "> { e = Gather(table, ids)  y = MatMul(e, head) }"),
      {}, {.integerLimit = rows});
}

int transposed(int row, int column) { return pattern(column, row); }

TEST(WeightTying, StoresEqualWeightsOnce) { EXPECT_EQ(storedWeights(slimProducts({pattern, pattern, pattern})), 1U); }

TEST(WeightTying, KeepsWeightsThatDifferInOneElement) {
  EXPECT_EQ(storedWeights(slimProducts({pattern, dented(1), pattern})), 2U);
}

TEST(WeightTying, FindsTwinsAmongManyThatLookAlike) {
  const auto slimmed = slimProducts({dented(1), dented(2), dented(3), dented(4), dented(5), dented(6), dented(6)});
  EXPECT_EQ(storedWeights(slimmed), 6U);
}

TEST(WeightTying, StoresATransposedCopyOnce) {
  const Slimmed slimmed = slimEmbeddingAndHead(1024, transposed);
  EXPECT_EQ(storedWeights(slimmed, uint64_t{256} << 10U), 1U);
  EXPECT_EQ(slimmed.count("Transpose"), 1U);
}

TEST(WeightTying, KeepsAnAlmostTransposedCopy) {
  const Slimmed slimmed = slimEmbeddingAndHead(1024, [](int row, int column) { return dented(1)(column, row); });
  EXPECT_EQ(storedWeights(slimmed, uint64_t{256} << 10U), 2U);
}

TEST(WeightTying, FindsATransposedCopyAmongSparseMatricesThatLookAlike) {
  // Each is the identity but for one element far from the top left corner.
  const auto marked = [](int at, int by) {
    return [=](int row, int column) { return row == column || (row == at && column == by) ? 1 : 0; };
  };
  const std::string weights = matrix("a", 256, 256, marked(200, 100)) + "," + matrix("b", 256, 256, marked(201, 100)) +
                              "," + matrix("c", 256, 256, marked(202, 100)) + "," +
                              matrix("d", 256, 256, marked(100, 201));
  const Slimmed slimmed = slimSoundly(atOpset(17, "g (float[N,256] x) => (float[N,256] y) <" + weights + R"(> {
      p = MatMul(x, a)  q = MatMul(p, b)  r = MatMul(q, c)  y = MatMul(r, d) })"));
  EXPECT_EQ(storedWeights(slimmed, uint64_t{256} << 10U), 3U);
  EXPECT_EQ(slimmed.report.rewrites.at("tie-transposed-weights"), 1U);
}

TEST(WeightTying, SpendsNoNodeOnASmallTransposedCopy) {
  EXPECT_EQ(slimEmbeddingAndHead(1023, transposed).count("Transpose"), 0U);
}

}  // namespace
}  // namespace onnxslim::test
