#include "support/text_model.hpp"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <random>

#include "io/reader.hpp"
#include "proto/import.hpp"
#include "proto/schema.hpp"
#include "support/draws.hpp"
#include "support/files.hpp"

namespace onnxslim::test {
namespace {

DataType typeOf(const onnx::ValueInfoProto& input) {
  return static_cast<DataType>(input.type().tensor_type().elem_type());
}

Tensor randomWeight(const onnx::ValueInfoProto& input, std::mt19937& random) {
  Ints dims;
  for (const auto& dim : input.type().tensor_type().shape().dim()) dims.push_back(dim.dim_value());
  const double lowest = input.name().starts_with("Var") ? 0.25 : -1;
  std::vector<double> numbers(static_cast<size_t>(elementCount(dims).value()));
  for (double& number : numbers) number = lowest + (1 - lowest) * drawFraction(random);
  return Tensor::ofNumbers(typeOf(input), dims, numbers);
}

void turnCapitalsIntoWeights(onnx::GraphProto& graph) {
  std::mt19937 random(1);
  const auto inputs = graph.input();
  graph.clear_input();
  for (const onnx::ValueInfoProto& input : inputs) {
    if (std::isupper(static_cast<unsigned char>(input.name()[0])) == 0 || !isFloat(typeOf(input))) {
      *graph.add_input() = input;
      continue;
    }
    onnx::TensorProto& weight = *graph.add_initializer();
    embed(weight, randomWeight(input, random));
    weight.set_name(input.name());
  }
}

}  // namespace

std::string encodeText(const std::string& text) {
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text);
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  if (!model.has_ir_version()) {
    model.set_ir_version(model.functions().empty() ? 7 : 8);
    for (const auto& opset : model.opset_import()) {
      if (!opset.domain().empty()) continue;
      model.set_ir_version(std::max(model.ir_version(), irVersionFor(static_cast<int>(opset.version()))));
    }
  }
  turnCapitalsIntoWeights(*model.mutable_graph());
  return model.SerializeAsString();
}

void writeText(const std::filesystem::path& path, const std::string& text) { writeFile(path, encodeText(text)); }

std::unique_ptr<Model> importText(const std::string& text) {
  const TempDir folder;
  writeText(folder / "model.onnx", text);
  return importModel(readModel(folder / "model.onnx").skeleton, false).model;
}

std::string printModel(const std::filesystem::path& path) {
  onnx::ModelProto model;
  if (!model.ParseFromString(readFile(path))) return "(not a model)";
  for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) {
    if (weight.raw_data().size() > 64) weight.clear_raw_data();
  }
  return onnx::ProtoToString(model);
}

std::string checkerComplaint(const std::filesystem::path& path) {
  try {
    onnx::ModelProto model;
    if (!model.ParseFromString(readFile(path))) return "not a model";
    // Given a path, the checker writes its inferred shapes back into the file.
    onnx::checker::check_model(model, true);
    return {};
  } catch (const std::exception& complaint) {
    return complaint.what();
  }
}

}  // namespace onnxslim::test
