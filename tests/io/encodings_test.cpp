#include <numeric>

#include "io/fixtures.hpp"
#include "support/rewrite.hpp"
#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

using namespace std::string_literals;
using Proto = onnx::TensorProto;

template <typename T>
std::string rawOf(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

Proto tensorOf(int type, int64_t count) {
  Proto tensor;
  tensor.set_name("w");
  tensor.set_data_type(type);
  tensor.add_dims(count);
  return tensor;
}

Proto inInt32Field(int type, int64_t count, const std::vector<int32_t>& numbers) {
  Proto tensor = tensorOf(type, count);
  tensor.mutable_int32_data()->Assign(numbers.begin(), numbers.end());
  return tensor;
}

class Encodings : public testing::Test {
 protected:
  onnx::ModelProto slimmed(const onnx::ModelProto& model, const Options& options = {}) {
    save(model, folder / "raw.onnx");
    report = slim(folder / "raw.onnx", folder / "slim.onnx", options);
    return load(folder / "slim.onnx");
  }

  /// An unknown operator reads the tensor, so that no pass touches it.
  Proto stored(const Proto& tensor) {
    auto model = parseText(R"(<opset_import: ["" : 21, "acme" : 1]> g () => (float y) { y = acme.Read(w) })");
    *model.mutable_graph()->add_initializer() = tensor;
    return slimmed(model).graph().initializer(0);
  }

  void expectCopied(const onnx::ModelProto& model, const std::string& reason) {
    onnx::ModelProto copy = slimmed(model);
    ASSERT_EQ(copy.metadata_props_size(), 1) << "the stamp";
    copy.clear_metadata_props();
    EXPECT_EQ(copy.SerializeAsString(), model.SerializeAsString());
    ASSERT_EQ(report.warnings.size(), 1U);
    EXPECT_TRUE(mentions(report.warnings[0], reason));
  }

  TempDir folder;
  Report report;
};

TEST_F(Encodings, FloatAndDoubleFields) {
  const std::vector<float> floats{1.5F, -0.0F, 3e38F, 4};
  for (const auto& [type, count] : {std::pair(Proto::FLOAT, 4), std::pair(Proto::COMPLEX64, 2)}) {
    Proto tensor = tensorOf(type, count);
    tensor.mutable_float_data()->Assign(floats.begin(), floats.end());
    EXPECT_EQ(stored(tensor).raw_data(), rawOf(floats));
  }
  const std::vector<double> doubles{1e300, -2.25};
  for (const auto& [type, count] : {std::pair(Proto::DOUBLE, 2), std::pair(Proto::COMPLEX128, 1)}) {
    Proto tensor = tensorOf(type, count);
    tensor.mutable_double_data()->Assign(doubles.begin(), doubles.end());
    EXPECT_EQ(stored(tensor).raw_data(), rawOf(doubles));
  }
}

TEST_F(Encodings, NarrowTypesInTheInt32Field) {
  EXPECT_EQ(stored(inInt32Field(Proto::INT8, 2, {-128, 127})).raw_data(), "\x80\x7F");
  EXPECT_EQ(stored(inInt32Field(Proto::UINT8, 2, {255, 1})).raw_data(), "\xFF\x01");
  EXPECT_EQ(stored(inInt32Field(Proto::BOOL, 2, {0, 1})).raw_data(), "\0\1"s);
  EXPECT_EQ(stored(inInt32Field(Proto::INT16, 1, {-2})).raw_data(), "\xFE\xFF");
  EXPECT_EQ(stored(inInt32Field(Proto::FLOAT16, 1, {0xBC01})).raw_data(), "\x01\xBC");
  EXPECT_EQ(stored(inInt32Field(Proto::BFLOAT16, 1, {0x3F81})).raw_data(), "\x81\x3F");
  EXPECT_EQ(stored(inInt32Field(Proto::FLOAT8E4M3FN, 1, {0xB8})).raw_data(), "\xB8");
  EXPECT_EQ(stored(inInt32Field(Proto::INT32, 1, {INT32_MIN})).raw_data(), "\0\0\0\x80"s);
}

TEST_F(Encodings, SubByteTypesOfOddLength) {
  EXPECT_EQ(stored(inInt32Field(Proto::INT4, 3, {0xF1, 0x07})).raw_data(), "\xF1\x07");
  EXPECT_EQ(stored(inInt32Field(Proto::UINT2, 5, {0xE4, 0x03})).raw_data(), "\xE4\x03");
  Proto raw = tensorOf(Proto::UINT4, 3);
  raw.set_raw_data("\x21\x03");
  EXPECT_EQ(stored(raw).SerializeAsString(), raw.SerializeAsString());
}

TEST_F(Encodings, WideIntegerFields) {
  std::vector<int64_t> numbers(50000);  // more than is decoded at once
  std::iota(numbers.begin(), numbers.end(), -25000);
  numbers.back() = INT64_MIN;
  Proto wide = tensorOf(Proto::INT64, std::ssize(numbers));
  wide.mutable_int64_data()->Assign(numbers.begin(), numbers.end());
  EXPECT_TRUE(stored(wide).raw_data() == rawOf(numbers));

  Proto unsigned32 = tensorOf(Proto::UINT32, 1);
  unsigned32.add_uint64_data(UINT32_MAX);
  EXPECT_EQ(stored(unsigned32).raw_data(), std::string(4, '\xFF'));
  Proto unsigned64 = tensorOf(Proto::UINT64, 1);
  unsigned64.add_uint64_data(UINT64_MAX);
  EXPECT_EQ(stored(unsigned64).raw_data(), std::string(8, '\xFF'));
}

TEST_F(Encodings, RepeatedFieldsThatAreNotPacked) {
  Proto floats = tensorOf(Proto::FLOAT, 2);
  floats.mutable_unknown_fields()->AddFixed32(Proto::kFloatDataFieldNumber, 0x3F800000);
  floats.mutable_unknown_fields()->AddFixed32(Proto::kFloatDataFieldNumber, 0x40000000);
  EXPECT_EQ(stored(floats).raw_data(), rawOf<float>({1, 2}));

  Proto integers = tensorOf(Proto::INT64, 2);
  integers.add_int64_data(7);
  integers.mutable_unknown_fields()->AddVarint(Proto::kInt64DataFieldNumber, 300);
  EXPECT_EQ(stored(integers).raw_data(), rawOf<int64_t>({7, 300}));
}

TEST_F(Encodings, StringsMayHaveOtherFieldsBetweenThem) {
  Proto strings = tensorOf(Proto::STRING, 2);
  strings.add_string_data(std::string(40000, 'a'));
  Proto scattered = strings;
  // Unknown fields are written last, so this string follows the name.
  scattered.mutable_unknown_fields()->AddLengthDelimited(Proto::kStringDataFieldNumber, "b");
  strings.add_string_data("b");
  EXPECT_EQ(stored(scattered).SerializeAsString(), strings.SerializeAsString());
}

TEST_F(Encodings, LongStringsAreFolded) {
  auto model = parseText(R"(<opset_import: ["" : 21]> g () => (string[2] y) <int64[2] at = {2, 0}> {
      y = Gather(w, at) })");
  Proto& table = *model.mutable_graph()->add_initializer() = tensorOf(Proto::STRING, 3);
  for (const size_t length : {200UL, 1UL, 20000UL}) table.add_string_data(std::string(length, 'z'));
  const onnx::ModelProto result = slimmed(model);
  ASSERT_EQ(result.graph().node_size(), 0);
  const auto& strings = result.graph().initializer(0).string_data();
  EXPECT_EQ(std::vector(strings.begin(), strings.end()), std::vector({std::string(20000, 'z'), std::string(200, 'z')}));
}

TEST_F(Encodings, StringsAndEmptyTensors) {
  Proto strings = tensorOf(Proto::STRING, 3);
  for (const std::string& text : {""s, "a\0b"s, std::string(5000, 'z')}) strings.add_string_data(text);
  EXPECT_EQ(stored(strings).SerializeAsString(), strings.SerializeAsString());

  const Proto empty = stored(tensorOf(Proto::FLOAT, 0));
  EXPECT_EQ(empty.dims(0), 0);
  EXPECT_EQ(empty.raw_data(), "");
}

TEST_F(Encodings, SparseInitializersKeepTheirNames) {
  auto model = parseText(atOpset(17, "g (float[4] x) => (float[4] y) { i = Identity(x)  y = Add(i, w) }"));
  onnx::SparseTensorProto& sparse = *model.mutable_graph()->add_sparse_initializer();
  sparse.add_dims(4);
  *sparse.mutable_values() = tensorOf(Proto::FLOAT, 1);
  sparse.mutable_values()->set_raw_data(rawOf<float>({5}));
  *sparse.mutable_indices() = tensorOf(Proto::INT64, 1);
  sparse.mutable_indices()->set_name("at");
  sparse.mutable_indices()->set_raw_data(rawOf<int64_t>({2}));
  EXPECT_EQ(slimmed(model).graph().sparse_initializer(0).SerializeAsString(), sparse.SerializeAsString());
  EXPECT_EQ(report.after.nodes, 1U);
  expectSameResults(report);
}

TEST_F(Encodings, KeepsDocStringsMetadataAndUnknownFields) {
  auto model = twoLayers();
  std::vector<std::string> marks;
  const auto mark = [&](auto& message, const std::string& where) {
    message.set_doc_string(marks.emplace_back("doc of " + where));
    message.mutable_unknown_fields()->AddLengthDelimited(999, marks.emplace_back("future field of " + where));
  };
  onnx::GraphProto& graph = *model.mutable_graph();
  mark(model, "model");
  mark(graph, "graph");
  mark(*graph.mutable_input(0), "input");
  mark(*graph.mutable_output(0), "output");
  mark(*graph.mutable_initializer(0), "weight");
  mark(*graph.mutable_node(1), "node");
  onnx::AttributeProto& alpha = *graph.mutable_node(1)->add_attribute();
  alpha.set_name("alpha");
  alpha.set_type(onnx::AttributeProto::FLOAT);
  alpha.set_f(2);
  mark(alpha, "attribute");
  graph.add_value_info()->set_name("a");
  mark(*graph.mutable_value_info(0), "value");
  model.set_producer_name(marks.emplace_back("the producer"));
  model.add_metadata_props()->set_key(marks.emplace_back("model key"));
  graph.mutable_node(2)->add_metadata_props()->set_key(marks.emplace_back("node key"));

  const std::string result = slimmed(model, {.edits = {.keepMetadata = true}}).SerializeAsString();
  EXPECT_EQ(report.after.nodes, 3U);
  for (const std::string& text : marks) EXPECT_NE(result.find(text), std::string::npos) << text;
}

TEST_F(Encodings, CopiesWhatIsNewerThanThisBuild) {
  auto model = twoLayers();
  model.set_ir_version(onnx::IR_VERSION + 1);
  onnx::ModelProto::GetReflection()->MutableUnknownFields(&model)->AddVarint(999, 1);
  expectCopied(model, "IR version");

  model = twoLayers();
  model.mutable_opset_import(0)->set_version(999);
  expectCopied(model, "opset 999");

  model = twoLayers();
  model.mutable_graph()->mutable_initializer(0)->set_data_type(99);
  expectCopied(model, "tensor type");
  *model.mutable_graph()->add_initializer() = inInt32Field(98, 3, {1, 2});
  expectCopied(model, "tensor type");
}

TEST_F(Encodings, CopiesWhatRefersToValuesFromOutsideTheGraph) {
  auto model = twoLayers();
  model.add_training_info()->add_update_binding()->set_key("A");
  expectCopied(model, "training");

  model = twoLayers();
  model.add_configuration()->set_name("two devices");
  expectCopied(model, "devices");
}

TEST_F(Encodings, SortsNodes) {
  const auto result = slimmed(parseText(atOpset(17, "g (float[2] x) => (float[2] y) { y = Exp(a)  a = Sin(x) }")));
  EXPECT_EQ(result.graph().node(0).op_type(), "Sin");
  EXPECT_EQ(checkerComplaint(folder / "slim.onnx"), "");
}

TEST_F(Encodings, LeavesUnknownOperatorsAlone) {
  slimmed(parseText(R"(<opset_import: ["" : 17, "acme" : 1]> g (float[2] x) => (float[2] y) <float k = {1}> {
      a = acme.Identity(x)  b = acme.Identity(x)  c = acme.Relu(k)  y = Sum(a, b, c) })"));
  EXPECT_EQ(report.after.ops, report.before.ops);
}

TEST_F(Encodings, KeepsNamesThatAreNotAscii) {
  auto model = parseText(atOpset(17, "g (float[2] x) => (float[2] y) { a = Sin(x)  y = Identity(a) }"));
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.mutable_input(0)->set_name("入力 é");
  graph.mutable_node(0)->set_input(0, "入力 é");
  graph.mutable_output(0)->set_name("выход\n:0");
  graph.mutable_node(1)->set_output(0, "выход\n:0");
  EXPECT_EQ(slimmed(model).graph().node(0).output(0), "выход\n:0");
  expectSameResults(report);
}

TEST_F(Encodings, FreezesInitializersThatAreInputsUnlessAskedNotTo) {
  auto model = parseText(R"(<ir_version: 7, opset_import: ["" : 13]>
      g (float[2] x, float[2] w = {1, 1}) => (float[2] y) { y = Mul(x, w) })");
  EXPECT_EQ(slimmed(model).graph().input_size(), 1);
  EXPECT_EQ(report.after.ops, (std::map<std::string, uint64_t>{{"Identity", 1}}));
  ASSERT_EQ(report.notes.size(), 1U);
  EXPECT_TRUE(mentions(report.notes[0], "--mutable-initializer"));

  const auto kept = slimmed(model, {.mutableInitializers = true});
  EXPECT_EQ(kept.graph().input_size(), 2);
  EXPECT_EQ(weightsOf(kept).at("w"), rawOf<float>({1, 1}));
  EXPECT_EQ(kept.graph().node(0).op_type(), "Mul");
  EXPECT_TRUE(report.notes.empty());
}

TEST_F(Encodings, KeepsAnInputWithADefaultUnlessTheWeightsAreListedToo) {
  const auto inputCount = [&](const std::string& graph) {
    return slimmed(parseText(R"(<ir_version: 8, opset_import: ["" : 17]> )" + graph)).graph().input_size();
  };
  EXPECT_EQ(inputCount(R"(g (float[2] x, float[1] heat = {1}) => (float[2] y) <float[2] w = {2, 3}> {
      p = Mul(x, w)  y = Div(p, heat) })"),
            2);
  EXPECT_TRUE(report.notes.empty());
  const auto pair = [](double a, double b) { return Tensor::ofNumbers(DataType::Float, {2}, std::vector{a, b}); };
  const Session session = Session::ofFile(report.after.path);
  const Tensor heat = Tensor::scalar(DataType::Float, 2).reshaped({1});
  EXPECT_EQ(session.run({{"x", pair(1, 2)}}, {"y"})[0][0].numbers(), pair(2, 6).numbers());
  EXPECT_EQ(session.run({{"x", pair(1, 2)}, {"heat", heat}}, {"y"})[0][0].numbers(), pair(1, 3).numbers());

  // The weights are in Constant nodes.
  EXPECT_EQ(inputCount(R"(g (float[2] x, float[1] heat = {1}) => (float[2] y) {
      w = Constant<value = float[2] {2, 3}>()  p = Mul(x, w)  y = Div(p, heat) })"),
            2);
  // The default is the larger tensor.
  EXPECT_EQ(inputCount(R"(g (float[2] x, float[2] state = {0, 0}) => (float[2] y) <float w = {2}> {
      p = Mul(x, w)  y = Add(p, state) })"),
            2);
  // An old export, to which a later tool has added a constant.
  EXPECT_EQ(inputCount(R"(g (float[2] x, float[2] w = {2, 3}, float[2] b = {4, 5}) => (float[1,2] y)
      <int64[1] first = {0}> { p = Mul(x, w)  s = Add(p, b)  y = Unsqueeze(s, first) })"),
            1);
}

TEST(OldModels, Ir3ListsNewWeightsAsInputs) {
  expectRewrite(R"(<ir_version: 3, opset_import: ["" : 8]>
      g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { e = Exp(w)  y = Pow(x, e) })",
                {"Pow"});
}

TEST(OldModels, OperandsAsAttributes) {
  expectRewrite(atOpset(9, R"(g (float[N,2] x) => (float[N,2] y) <float[4] w = {1, 2, 3, 4}> {
      s = Slice<starts = [1], ends = [3]>(w)  u = Unsqueeze<axes = [0]>(s)
      p = Pad<pads = [0, 0, 0, 0]>(x)  y = Sub(p, u) })"),
                {"Sub"});
}

TEST(Functions, KeepTheirBodiesAndGoWhenUncalled) {
  const Slimmed slimmed = slimSoundly(R"(<opset_import: ["" : 17, "local" : 1]>
      g (float[2] x) => (float[2] y) { i = Identity(x)  y = local.Leak<slope = 0.5>(i) }
      <domain: "local", opset_import: ["" : 17]>
      Leak<slope>(a) => (b) { t = Identity(a)  b = LeakyRelu<alpha: float = @slope>(t) }
      <domain: "local", opset_import: ["" : 17]>
      Unused(a) => (b) { b = Cos(a) })",
                                      {.skip = {"inline-function"}});
  EXPECT_EQ(slimmed.report.after.ops,
            (std::map<std::string, uint64_t>{{"Identity", 1}, {"Leak", 1}, {"LeakyRelu", 1}}));
}

TEST(Determinism, TheSameInputGivesTheSameBytes) {
  for (const char* sample : {"encoder.onnx", "decoder.onnx", "mish_cnn.onnx"}) {
    const TempDir first;
    const TempDir second;
    const fs::path input = fs::path(ONNXSLIM_SOURCE_DIR) / "models" / sample;
    slim(input, first / "slim.onnx", {.saveAsExternalData = true});
    slim(input, second / "slim.onnx", {.saveAsExternalData = true});
    for (const char* name : {"slim.onnx", "slim.onnx.data"}) {
      EXPECT_TRUE(readFile(first / name) == readFile(second / name)) << sample << ": " << name;
    }
  }
}

}  // namespace
}  // namespace onnxslim::test
