#include "io/reader.hpp"

#include <onnx/onnx_pb.h>

#include <array>

#include "io/tensor_reader.hpp"
#include "ir/text.hpp"

namespace onnxslim {
namespace {

/// Names the files that are most often mistaken for a model.
void refuseOtherFormats(const InputFile& file) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, const char*>>({
      {"PK\x03\x04", "it is a zip archive, such as a PyTorch checkpoint, not an ONNX model"},
      {"<!", "it is a web page, not an ONNX model"},
      {"<html", "it is a web page, not an ONNX model"},
  });
  if (file.size() == 0) throw Malformed("it is empty");
  if (isLfsPointer(file)) throw Malformed("it is a Git LFS pointer, not the model; run `git lfs pull`");
  std::string start(std::min<uint64_t>(file.size(), 32), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  for (const auto& [signature, message] : kSignatures) {
    if (start.starts_with(signature)) throw Malformed(message);
  }
  // The first byte of the tag of each field of a ModelProto.
  constexpr std::string_view kTags = "\x08\x12\x1A\x22\x28\x32\x3A\x42\x72\xA2\xCA\xD2";
  if (kTags.find(start[0]) == std::string_view::npos) throw Malformed("it is not an ONNX model");
}

}  // namespace

uint64_t ModelFiles::bytes() const {
  uint64_t total = model->size();
  for (const DataFile& entry : data) total += entry.file->size();
  return total;
}

PathSet ModelFiles::dataEntries() const {
  PathSet entries;
  for (const DataFile& entry : data) {
    entries.insert(entry.file->path());
    entries.merge(entriesBehind(model->path().parent_path() / entry.location));
  }
  return entries;
}

LoadedModel readModel(const std::filesystem::path& path) {
  const std::string label = quote(path.native());
  const auto file = std::make_shared<const InputFile>(path, label, true);
  try {
    refuseOtherFormats(*file);
    LoadedModel loaded;
    DataFiles dataFiles(path);
    const Rope stubs =
        mapTensors(FileRange(file, 0, file->size()), [&](WireReader& reader, const Field& field, TensorRole) {
          return Rope{readTensor(reader, field, file, dataFiles, loaded.skeleton)};
        });
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(stubs.bytes.data()),
                                                  static_cast<int>(std::min<size_t>(stubs.bytes.size(), INT32_MAX)));
    stream.SetRecursionLimit(3 * kDeepestGraph + 32);  // a graph, a node and an attribute for each level
    onnx::ModelProto& proto = loaded.skeleton.proto();
    if (stubs.bytes.size() > INT32_MAX || !proto.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
      throw Malformed("it is damaged, or not an ONNX model: protobuf cannot parse it");
    }
    if (!proto.has_graph()) throw Malformed("it holds no graph, so it is not an ONNX model");
    if (proto.ir_version() <= 0) throw Malformed("it states no IR version, so it is not an ONNX model");
    loaded.files = {file, dataFiles.opened()};
    return loaded;
  } catch (const Malformed& fault) {
    throw Error("cannot load " + label + ": " + fault.what());
  }
}

}  // namespace onnxslim
