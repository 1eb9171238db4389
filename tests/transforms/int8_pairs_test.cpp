#include <gmock/gmock.h>

#include "runtime/runtime.hpp"
#include "support/files.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

std::string afterDequantize(int opset, const std::string& zero, const std::string& nodes,
                            const std::string& scale = "0.5") {
  return atOpset(opset, "g (float[1,1,2,2] x) => (float[?,?] y) <int64[2] flat = {-1, 2}, " + zero +
                            " zero = {3}, float scale = {" + scale +
                            "}> { q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero) " + nodes +
                            " }");
}

TEST(Int8Pairs, KeepARaisedModelLoadableAtTheDefaultLevel) {
  const TempDir folder;
  writeText(folder / "raw.onnx",
            afterDequantize(13, "int8", "p = MaxPool<kernel_shape = [2, 1]>(d)  y = Reshape(p, flat)"));
  const Report report = slim(folder / "raw.onnx", folder / "slim.onnx", {.opset = 21});
  EXPECT_EQ(report.after.ops.at("QuantizeLinear"), 3);
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 1, 2, 2}, std::vector{1.1, -900.0, -2.0, -7.4});
  const Session session = Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default);
  EXPECT_THAT(session.run({{"x", x}}, {"y"})[0][0].numbers(), testing::ElementsAre(1, -7.5));
}

TEST(Int8Pairs, AreAddedOnlyWhereTheRuntimeHasTheFault) {
  const std::string reshape = "y = Reshape(d, flat)";
  const TempDir folder;
  const auto slimmed = [&](const std::string& text, int opset) {
    writeText(folder / "raw.onnx", text);
    return slim(folder / "raw.onnx", folder / "slim.onnx", {.opset = opset});
  };
  EXPECT_EQ(slimmed(afterDequantize(13, "uint8", reshape), 21).after.nodes, 3);
  EXPECT_EQ(slimmed(afterDequantize(13, "int8", reshape), 20).after.nodes, 3);
  // An original with this form may load by luck, which any rewrite can end.
  EXPECT_EQ(slimmed(afterDequantize(21, "int8", reshape), 21).after.nodes, 5);
  EXPECT_NO_THROW(Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default));
}

TEST(Int8Pairs, GiveWayToACopyWhereTheyWouldChangeValues) {
  const Slimmed slimmed = slimSoundly(afterDequantize(13, "int8", "y = Reshape(d, flat)", "1e38"), {.opset = 21});
  EXPECT_EQ(slimmed.count("QuantizeLinear"), 1U);
  EXPECT_EQ(slimmed.count("Sum"), 1U);
  EXPECT_THAT(slimmed.report.warnings, testing::IsEmpty());
}

TEST(Int8Pairs, AreAddedWhereAnEditCausesTheFault) {
  const TempDir folder;
  writeText(folder / "raw.onnx", afterDequantize(21, "int8",
                                                 "r = Reshape(d, flat)  p = QuantizeLinear(r, scale, zero) "
                                                 "y = DequantizeLinear(p, scale, zero)"));
  Options options;
  options.edits.outputs = {{"r"}};
  slim(folder / "raw.onnx", folder / "slim.onnx", options);
  const Tensor x = Tensor::ofNumbers(DataType::Float, {1, 1, 2, 2}, std::vector{1.1, 0.0, -2.0, -7.4});
  const Session session = Session::ofFile(folder / "slim.onnx", RuntimeLevel::Default);
  EXPECT_THAT(session.run({{"x", x}}, {"r"})[0][0].numbers(), testing::ElementsAre(1, 0, -2, -7.5));
}

}  // namespace
}  // namespace onnxslim::test
