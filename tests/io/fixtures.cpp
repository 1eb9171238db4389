#include "io/fixtures.hpp"

#include "support/text_model.hpp"

namespace onnxslim::test {
namespace {

onnx::ModelProto parse(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw std::runtime_error("not a model");
  return model;
}

onnx::ModelProto withLayers(const std::string& nodes) {
  return parseText(R"(<opset_import: ["" : 17]>
      g (float[N,64] x, float[64,64] A, float[64,64] B, float[64] C) => (float[N,64] y) {)" +
                   nodes + "}");
}

}  // namespace

onnx::ModelProto parseText(const std::string& text) { return parse(encodeText(text)); }
onnx::ModelProto load(const fs::path& path) { return parse(readFile(path)); }

void save(const onnx::ModelProto& model, const fs::path& path) {
  fs::create_directories(path.parent_path());
  writeFile(path, model.SerializeAsString());
}

onnx::ModelProto twoLayers() { return withLayers("i = Identity(x)  a = Gemm(i, A, C)  r = Relu(a)  y = MatMul(r, B)"); }

onnx::ModelProto twoLayersOneDead() { return withLayers("i = Identity(x)  y = Gemm(i, A, C)"); }

void moveOut(onnx::TensorProto& tensor, const fs::path& folder, const std::string& location) {
  const fs::path path = folder / location;
  fs::create_directories(path.parent_path());
  const std::string before = fs::exists(path) ? readFile(path) : "";
  writeFile(path, before + tensor.raw_data());
  setExternalEntry(tensor, "location", location);
  setExternalEntry(tensor, "offset", std::to_string(before.size()));
  setExternalEntry(tensor, "length", std::to_string(tensor.raw_data().size()));
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_raw_data();
}

void saveExternal(onnx::ModelProto model, const fs::path& path, const std::string& location) {
  for (auto& tensor : *model.mutable_graph()->mutable_initializer()) moveOut(tensor, path.parent_path(), location);
  save(model, path);
}

std::string externalEntry(const onnx::TensorProto& tensor, const std::string& key) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

void setExternalEntry(onnx::TensorProto& tensor, const std::string& key, const std::string& value) {
  for (auto& entry : *tensor.mutable_external_data()) {
    if (entry.key() == key) return entry.set_value(value);
  }
  auto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

std::map<std::string, std::string> weightsOf(const onnx::ModelProto& model, const fs::path& folder) {
  std::map<std::string, std::string> weights;
  for (const onnx::TensorProto& tensor : model.graph().initializer()) {
    weights[tensor.name()] =
        tensor.data_location() != onnx::TensorProto::EXTERNAL
            ? tensor.raw_data()
            : readFile(folder / externalEntry(tensor, "location"))
                  .substr(std::stoul(externalEntry(tensor, "offset")), std::stoul(externalEntry(tensor, "length")));
  }
  return weights;
}

std::map<std::string, std::string> weightsIn(const fs::path& path) { return weightsOf(load(path), path.parent_path()); }

Names filesUnder(const fs::path& folder) {
  Names names;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) names.insert(entry.path().lexically_relative(folder).generic_string());
  }
  return names;
}

std::string failureOf(const fs::path& input, const fs::path& output, const Options& options) {
  try {
    slim(input, output, options);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

}  // namespace onnxslim::test
