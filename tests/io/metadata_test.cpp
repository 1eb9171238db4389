#include "io/fixtures.hpp"

namespace onnxslim::test {
namespace {

class ExportTraces : public testing::TestWithParam<int> {
 protected:
  /// A model of the parameter's opset, with a path wherever an exporter can leave one.
  ExportTraces() {
    auto model = parseText(R"(<ir_version: 10, opset_import: ["" : 17, "local" : 1]>
        g (bool c, float[2] x) => (float[2] y) <float[1] w = {2}, float[2] a> {
          a = If(c) <then_branch = t () => (float[2] s) { s = Sin(x) }, else_branch = e () => (float[2] k) { k = Cos(x) }>
          y = local.F(a, w) }
        <domain: "local", opset_import: ["" : 17]> F (p, q) => (r) { r = Pow(p, q) })");
    model.mutable_opset_import(0)->set_version(GetParam());
    const auto addEntry = [](auto* part, const char* key, const char* value) {
      onnx::StringStringEntryProto& entry = *part->add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    };
    const auto trace = [&](auto* part) {
      part->set_doc_string("/home/author/net.py(7): forward");
      addEntry(part, "pkg.torch.onnx.stack_trace", "/home/author");
      addEntry(part, "origin", R"(File "/home/author/net.py", line 7)");
    };
    onnx::GraphProto& graph = *model.mutable_graph();
    onnx::AttributeProto& branch = *graph.mutable_node(0)->mutable_attribute(0);
    branch.set_doc_string("/home/author");
    trace(&graph);
    trace(graph.mutable_input(0));
    trace(graph.mutable_node(0));
    trace(graph.mutable_initializer(0));
    trace(graph.mutable_value_info(0));
    trace(branch.mutable_g());
    trace(branch.mutable_g()->mutable_node(0));
    trace(model.mutable_functions(0));
    trace(model.mutable_functions(0)->mutable_node(0));
    model.set_doc_string("what the model is for");
    graph.mutable_input(1)->set_doc_string("what the input holds");
    addEntry(&model, "names", "class labels");
    addEntry(graph.mutable_node(0), "layer_ann", "a runtime's hint");
    save(model, folder_ / "raw.onnx");
  }

  std::string slimmed(const Edits& edits) {
    slim(folder_ / "raw.onnx", folder_ / "slim.onnx", {.skip = {"inline-function"}, .edits = edits});
    return readFile(folder_ / "slim.onnx");
  }

 private:
  TempDir folder_;
};

TEST_P(ExportTraces, GoByDefaultAndTheRestStays) {
  const std::string result = slimmed({});
  EXPECT_FALSE(mentions(result, "/home/author"));
  for (const char* kept : {"what the model is for", "what the input holds", "class labels", "a runtime's hint"})
    EXPECT_TRUE(mentions(result, kept));
}

TEST_P(ExportTraces, StayIfAskedFor) {
  const std::string result = slimmed({.keepMetadata = true});
  EXPECT_TRUE(mentions(result, "net.py(7): forward"));
  EXPECT_TRUE(mentions(result, "pkg.torch.onnx.stack_trace"));
}

TEST_P(ExportTraces, StrippingLeavesOnlyTheModelsProperties) {
  const std::string result = slimmed({.stripMetadata = true});
  for (const char* gone : {"/home/author", "what the", "a runtime's hint"}) EXPECT_FALSE(mentions(result, gone));
  EXPECT_TRUE(mentions(result, "class labels"));
}

INSTANTIATE_TEST_SUITE_P(SlimmedAndOnlyCopied, ExportTraces, testing::Values(17, 99));

}  // namespace
}  // namespace onnxslim::test
