#include "support/model_names.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace onnxslim {
namespace {

bool hasExtensionAmong(const std::filesystem::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lowerCase(path.extension().string())) > 0;
}

}  // namespace

Format formatOf(const std::filesystem::path& path) {
  if (hasExtensionAmong(path, {".onnxtxt", ".onnxtext"})) return Format::OnnxText;
  return hasExtensionAmong(path, {".textproto", ".txtpb", ".prototxt", ".pbtxt"}) ? Format::TextProto : Format::Binary;
}

std::string whyNoModelName(const std::filesystem::path& path) {
  if (path == "-") return "it stands for stdout, and a model needs a file";
  if (hasExtensionAmong(path, {".ort"}))
    return "only ONNX Runtime writes that format; write .onnx, and run onnxruntime.tools.convert_onnx_models_to_ort";
  if (hasExtensionAmong(path, {".gz", ".tgz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".7z", ".tar"}))
    return "it is the name of an archive; write .onnx, and pack that";
  if (hasExtensionAmong(path, {".json", ".onnxjson"})) return "models are not written as JSON; use .onnx or .textproto";
  if (hasExtensionAmong(path,
                        {".pt", ".pth", ".safetensors", ".gguf", ".tflite", ".h5", ".keras", ".engine", ".mlmodel"}))
    return "it is the name of another framework's format; write .onnx, and convert that";
  return {};
}

bool isModelInFolder(const std::filesystem::path& path) {
  const std::string extension = lowerCase(path.extension().string());
  return extension == ".onnx" && !path.filename().string().starts_with("._");  // macOS keeps attributes in those
}

std::vector<std::filesystem::path> usualDataNames(const std::filesystem::path& model) {
  return {model.string() + ".data", model.string() + "_data"};
}

bool hasModelExtension(const std::filesystem::path& path) {
  return lowerCase(path.string()).ends_with(".onnx") || formatOf(path) != Format::Binary;
}

}  // namespace onnxslim
