#include "io/fixtures.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

class TextFormats : public testing::Test {
 protected:
  /// Why the model cannot be written under that name, which must then not exist.
  std::string refusalOf(const onnx::ModelProto& model, const std::string& name) const {
    save(model, raw);
    const std::string message = failureOf(raw, folder / name, {.edits = {.keepMetadata = true}});
    EXPECT_FALSE(fs::exists(folder / name));
    return message;
  }

  TempDir folder;
  fs::path raw = folder / "raw.onnx";
  fs::path back = folder / "back.onnx";
};

TEST_F(TextFormats, KeepEveryBitOfTheWeights) {
  save(twoLayers(), raw);
  for (const std::string name : {"m.onnxtxt", "m.onnxtext", "m.textproto", "m.txtpb", "m.prototxt", "m.pbtxt"}) {
    for (const bool external : {false, true}) {
      SCOPED_TRACE(name);
      const Report report = slim(raw, folder / name, {.saveAsExternalData = external});
      EXPECT_TRUE(mentions(readFile(folder / name), name.starts_with("m.onnx") ? "= Gemm" : "op_type: \"Gemm\""));
      EXPECT_EQ(report.after.bytes, slim(folder / name, back).before.bytes);
      EXPECT_TRUE(weightsIn(back) == weightsOf(twoLayers()));
    }
  }
}

TEST_F(TextFormats, KeepOtherTypes) {
  writeFile(folder / "in.onnxtxt", "\xEF\xBB\xBF<ir_version: 8, opset_import: [\"\" : 17]>\r\n" + std::string(R"(
      g (int8[2] a, float16[2] b, double[2] c) => (int8[2] x, float16[2] y, double[2] z, float16[2] w)
      <int8[2] i = {-128, 7}, float16[2] h = {15361, 49152}, double[2] d = {0.12345678901234566, -1e300}> {
        x = Add(a, i)  y = Add(b, h)  z = Add(c, d)  w = Elu<alpha: float = 2>(b) })"));
  slim(folder / "in.onnxtxt", raw);
  slim(raw, folder / "m.onnxtxt");
  slim(folder / "m.onnxtxt", back);
  EXPECT_EQ(checkerComplaint(back), "");
  EXPECT_EQ(weightsIn(back).at("i"), "\x80\x07");
  EXPECT_TRUE(weightsIn(back) == weightsIn(raw));
}

TEST_F(TextFormats, RefuseToLoseAField) {
  auto model = twoLayers();
  model.mutable_graph()->mutable_node(2)->set_doc_string("why");
  EXPECT_TRUE(mentions(refusalOf(model, "m.onnxtxt"), "would lose its graph.node.doc_string"));
  slim(raw, folder / "m.textproto", {.edits = {.keepMetadata = true}});
  EXPECT_TRUE(mentions(readFile(folder / "m.textproto"), "doc_string: \"why\""));
  model.mutable_unknown_fields()->AddVarint(999, 1);
  EXPECT_TRUE(mentions(refusalOf(model, "n.textproto"), "fields that libonnx does not know"));
}

TEST_F(TextFormats, OtherNamesGetTheirCause) {
  EXPECT_TRUE(mentions(refusalOf(twoLayers(), "m.ort"), "only ONNX Runtime writes that format"));
  EXPECT_TRUE(mentions(refusalOf(twoLayers(), "m.onnx.GZ"), "the name of an archive"));
  EXPECT_TRUE(mentions(refusalOf(twoLayers(), "m.onnxjson"), "not written as JSON"));
}

TEST_F(TextFormats, BadInputGetsItsCause) {
  const std::string model = "<ir_version: 8, opset_import: [\"\" : 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }";
  const auto faultIn = [&](const std::string& name, const std::string& content) {
    writeFile(folder / name, content);
    return failureOf(folder / name, back);
  };
  EXPECT_TRUE(mentions(faultIn("m.textproto", "ir_version: 8\ngraf {}"), "line 2"));
  EXPECT_TRUE(mentions(faultIn("m.onnxtxt", model.substr(0, 60)), "not a model in ONNX's text syntax"));
  EXPECT_TRUE(mentions(faultIn("m.onnxtxt", model + " }"), "not a model in ONNX's text syntax"));
  EXPECT_TRUE(mentions(faultIn("m.onnxtxt", std::string(100000, '(')), "nested too deeply"));
  EXPECT_TRUE(mentions(faultIn("m.onnxtxt", std::string("\xFF\xFE<\0", 4)), "save it as UTF-8"));
  EXPECT_TRUE(mentions(faultIn("m.onnx", model), "must end in .onnxtxt or .textproto"));
  EXPECT_TRUE(mentions(faultIn("m.onnx.gz", "\x1F\x8B\x08"), "compressed with gzip"));
  EXPECT_TRUE(mentions(faultIn("m.ort", std::string("\x14\0\0\0ORTM", 8)), "ONNX Runtime's own format"));
  EXPECT_EQ(faultIn("binary.textproto", twoLayers().SerializeAsString()), "");
}

}  // namespace
}  // namespace onnxslim::test
