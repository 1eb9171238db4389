#include <onnx/onnx_pb.h>

#include "fixture.hpp"
#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/text_model.hpp"
#include "transforms/opset/opset.hpp"

namespace onnxslim::test {
namespace {

constexpr size_t kTraces = 19;

/// A model with the word "trace" wherever metadata can stand.
std::unique_ptr<Model> annotatedModel() {
  onnx::ModelProto proto;
  EXPECT_TRUE(proto.ParseFromString(encodeText(R"(<ir_version: 10, opset_import: ["" : 11, "local" : 1]>
      g (float[2,3,2] x) => (float[2,3,2] y) <float[1] w = {2}, float[2,3,2] a> {
        a = Softmax<axis=1>(x)  b = LeakyRelu<alpha=0.5>(a)  y = local.F(b, w) }
      <domain: "local", opset_import: ["" : 11]> F (p, q) => (r) { r = Mul(p, q) })")));
  const auto annotate = [](auto* part) {
    part->set_doc_string("trace");
    part->add_metadata_props()->set_key("trace");
  };
  onnx::GraphProto& graph = *proto.mutable_graph();
  annotate(&graph);
  annotate(graph.mutable_node(0));
  annotate(graph.mutable_input(0));
  annotate(graph.mutable_output(0));
  annotate(graph.mutable_initializer(0));
  annotate(graph.mutable_value_info(0));
  annotate(proto.mutable_functions(0));
  annotate(proto.mutable_functions(0)->mutable_node(0));
  graph.mutable_node(1)->mutable_attribute(0)->set_doc_string("trace");
  graph.mutable_node(2)->set_doc_string("trace");
  proto.set_doc_string("trace");
  const TempDir folder;
  writeFile(folder / "model.onnx", proto.SerializeAsString());
  return importModel(readModel(folder / "model.onnx").skeleton, false).model;
}

size_t occurrences(Model& model, const std::string& word) {
  const std::string bytes = exportModel(model, false).proto().SerializeAsString();
  size_t count = 0;
  for (size_t at = bytes.find(word); at != std::string::npos; at = bytes.find(word, at + 1)) ++count;
  return count;
}

TEST(Metadata, SurvivesARaise) {
  const auto model = annotatedModel();
  Inference(*model).run();
  ASSERT_EQ(applyTransform(raiseOpset(21), *model).obstacle, std::nullopt);
  EXPECT_EQ(occurrences(*model, "trace"), kTraces);
}

}  // namespace
}  // namespace onnxslim::test
