#include <onnx/shape_inference/implementation.h>

#include "io/fixtures.hpp"
#include "io/writer.hpp"

namespace onnxslim::test {
namespace {

std::string repeatedItem(const std::string& item, int count) {
  std::string list = item;
  for (int i = 1; i < count; ++i) list += "," + item;
  return list;
}

class Operands : public testing::Test {
 protected:
  /// Writes the model as it is but with a data file, infers its shapes, and names the main graph's external tensors.
  Names externalIn(const std::string& text) const {
    save(parseText(R"(<ir_version: 8, opset_import: ["" : 17, "my" : 1]>)" + text), folder / "raw.onnx");
    const LoadedModel raw = readModel(folder / "raw.onnx");
    writeModel(raw.skeleton, raw.files, folder / "out.onnx", {.forceExternalData = true});
    onnx::ModelProto written = load(folder / "out.onnx");
    const onnx::ShapeInferenceOptions strictWithPropagation{true, 1, true};
    onnx::shape_inference::InferShapes(written, onnx::OpSchemaRegistry::Instance(), strictWithPropagation);
    Names names;
    for (const onnx::TensorProto& tensor : written.graph().initializer()) {
      if (tensor.data_location() == onnx::TensorProto::EXTERNAL) names.insert(tensor.name());
    }
    return names;
  }

  TempDir folder;
  std::string ones = "{" + repeatedItem("1", 256) + "}";
};

TEST_F(Operands, SizesStayInlineInABranchToo) {
  EXPECT_EQ(externalIn("g (float[256] x, bool c, float[256] W) => (seq(float[1]) y) <int64[256] outer = " + ones +
                       R"(> { s = Add(x, W)
        y = If(c) <then_branch = a () => (seq(float[1]) t) { t = SplitToSequence(s, outer) },
                   else_branch = b () => (seq(float[1]) e) <int32[256] inner = )" +
                       ones + "> { e = SplitToSequence(s, inner) }> }"),
            Names{"W"});
}

TEST_F(Operands, AVectorThatPropagationReadsStaysButATableGoes) {
  EXPECT_EQ(externalIn("g (int64[N] x) => (int64[1] y, int64[N,2] z) <int64[1] at = {3}, int64[256] sizes = " + ones +
                       ", int64[128,2] table = " + ones + "> { y = Gather(sizes, at)  z = Gather(table, x) }"),
            Names{"table"});
}

TEST_F(Operands, ScalesStayThroughACallAndAnIdentity) {
  const std::string type = "float[" + repeatedItem("1", 256) + "]";
  EXPECT_EQ(externalIn("g (" + type + " x, float[256] W) => (" + type + " y, float[256] z) <float[256] scales = " +
                       ones + R"(> { same = Identity(scales)  y, z = my.Scale(x, same, W) }
        <domain: "my", opset_import: ["" : 17]> Scale (v, s, w) => (r, n) { r = Resize(v, , s)  n = Neg(w) })"),
            Names{"W"});
}

TEST_F(Operands, StatisticsStayOnlyInTrainingMode) {
  const std::string start = R"(g (float[N,256] x, float[256] Scale, float[256] Bias, float[256] Mean, float[256] Var)
      => (float[N,256] y) )";
  EXPECT_EQ(externalIn(start + "{ y, m, v = BatchNormalization<training_mode = 1>(x, Scale, Bias, Mean, Var) }"),
            (Names{"Scale", "Bias"}));
  EXPECT_EQ(externalIn(start + "{ y = BatchNormalization(x, Scale, Bias, Mean, Var) }"),
            (Names{"Scale", "Bias", "Mean", "Var"}));
}

TEST_F(Operands, InPlaceTheyComeOutOfTheOldDataFile) {
  auto model = parseText(R"(<opset_import: ["" : 17]> g (float[N,256] x, float[256,256] W) => (seq(float[N,1]) y) {
      p = MatMul(x, W)  y = SplitToSequence<axis = 1>(p, sizes) })");
  onnx::TensorProto& sizes = *model.mutable_graph()->add_initializer();
  const std::vector<int64_t> values(256, 1);
  sizes.set_name("sizes");
  sizes.set_data_type(onnx::TensorProto::INT64);
  sizes.add_dims(256);
  sizes.set_raw_data(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int64_t));
  saveExternal(model, folder / "a.onnx", "w");
  const LoadedModel raw = readModel(folder / "a.onnx");
  writeModel(raw.skeleton, raw.files, folder / "a.onnx", {});
  const onnx::GraphProto graph = load(folder / "a.onnx").graph();
  EXPECT_EQ(externalEntry(graph.initializer(0), "location"), "w");
  EXPECT_EQ(graph.initializer(1).raw_data().size(), 2048U);
}

}  // namespace
}  // namespace onnxslim::test
