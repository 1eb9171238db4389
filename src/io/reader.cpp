#include "io/reader.hpp"

#include <onnx/onnx_pb.h>

#include <array>
#include <set>

#include "io/formats.hpp"
#include "io/tensor_reader.hpp"
#include "platform/pending_file.hpp"
#include "platform/private_file.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "tensor/file_range.hpp"

namespace onnxslim {
namespace {

/// The tag of the IR version. Protobuf writes that field first, and it starts no text.
constexpr char kUsualFirstByte = '\x08';
/// How often a model is opened again because another program has replaced it meanwhile.
constexpr int kMostAttempts = 20;

std::string firstBytes(const InputFile& file, uint64_t count) {
  std::string start(std::min(file.size(), count), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

/// Names the files that are most often mistaken for a model.
void refuseOtherFormats(const InputFile& file) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, const char*>>({
      {"PK\x03\x04", "it is a zip archive, such as a PyTorch checkpoint, not an ONNX model"},
      {"\x1F\x8B", "it is compressed with gzip; unpack it first"},
      {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first"},
      {"\xFD\x37zXZ", "it is compressed with xz; unpack it first"},
      {"BZh", "it is compressed with bzip2; unpack it first"},
      {"<!", "it is a web page, not an ONNX model"},
      {"<html", "it is a web page, not an ONNX model"},
      {"{", "it is not an ONNX model in a format that is read: it looks like JSON"},
  });
  if (file.size() == 0) throw Malformed("it is empty");
  if (isLfsPointer(file)) throw Malformed("it is a Git LFS pointer, not the model; run `git lfs pull`");
  const std::string start = firstBytes(file, 32);
  for (const auto& [signature, message] : kSignatures) {
    if (start.starts_with(signature)) throw Malformed(message);
  }
  if (start.find("ORTM") == 4)
    throw Malformed("it is in ONNX Runtime's own format; slim the .onnx that it was made from");
}

/// The file itself, or for a model in text, a nameless file with its binary encoding.
std::shared_ptr<const InputFile> binaryOf(const std::shared_ptr<const InputFile>& file, Format format) {
  const std::string start = firstBytes(*file, 32);
  if (format == Format::Binary || start[0] == kUsualFirstByte) {
    // The first byte of the tag of each field of a ModelProto.
    constexpr std::string_view kTags = "\x08\x12\x1A\x22\x28\x32\x3A\x42\x72\xA2\xCA\xD2";
    if (kTags.find(start[0]) != std::string_view::npos) return file;
    if (start.find("ir_version") == std::string::npos) throw Malformed("it is not an ONNX model");
    throw Malformed("it is a model in text, whose name must end in .onnxtxt or .textproto");
  }
  if (file->size() > INT32_MAX) throw Malformed("it is text of more than 2 GB");
  const std::string bytes = parseModelText(firstBytes(*file, file->size()), format);
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  const std::string label = "a scratch file in " + quote(folder.string());
  const PrivateFile scratch(folder, "onnxslim-text", label, false);
  scratch.write(0, std::as_bytes(std::span(bytes)));
  return std::make_shared<const InputFile>(scratch.path(), label, true);
}

void parseSkeleton(const Rope& stubs, Skeleton& skeleton) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(stubs.bytes.data()),
                                                static_cast<int>(std::min<size_t>(stubs.bytes.size(), INT32_MAX)));
  stream.SetRecursionLimit(3 * kDeepestGraph + 32);  // a graph, a node and an attribute for each level
  onnx::ModelProto& proto = skeleton.proto();
  if (stubs.bytes.size() > INT32_MAX || !proto.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    throw Malformed("it is damaged, or not an ONNX model: protobuf cannot parse it");
  }
  if (!proto.has_graph()) throw Malformed("it holds no graph, so it is not an ONNX model");
  if (proto.ir_version() <= 0) throw Malformed("it states no IR version, so it is not an ONNX model");
}

LoadedModel loadFrom(const std::shared_ptr<const InputFile>& model) {
  refuseOtherFormats(*model);
  const std::shared_ptr<const InputFile> file = binaryOf(model, formatOf(model->path()));
  LoadedModel loaded;
  DataFiles dataFiles(model->path());
  const Rope stubs =
      mapTensors(FileRange(file, 0, file->size()), [&](WireReader& reader, const Field& field, TensorRole) {
        return Rope{readTensor(reader, field, file, dataFiles, loaded.skeleton)};
      });
  parseSkeleton(stubs, loaded.skeleton);
  loaded.files = {model, dataFiles.opened()};
  return loaded;
}

PathSet existingDataEntries(const std::shared_ptr<const InputFile>& model, const std::set<std::string>& locations) {
  DataFiles dataFiles(model->path());
  for (const std::string& location : locations) {
    try {
      dataFiles.open(location);
    } catch (const Error&) {
      continue;  // the other files may still be of use
    }
  }
  return ModelFiles{model, dataFiles.opened()}.dataEntries();
}

std::optional<ModelOutline> outlineOf(const std::shared_ptr<const InputFile>& model) {
  // A backup has its format's extension before its own, as in "model.textproto.bak".
  const std::filesystem::path name = hasModelExtension(model->path()) ? model->path() : model->path().stem();
  if (model->size() == 0 || (!hasModelExtension(model->path()) && formatOf(name) == Format::Binary &&
                             firstBytes(*model, 1)[0] != kUsualFirstByte))
    return std::nullopt;
  const std::shared_ptr<const InputFile> file = binaryOf(model, formatOf(name));
  std::set<std::string> locations;
  const Rope headers =
      mapTensors(FileRange(file, 0, file->size()), [&](WireReader& reader, const Field& field, TensorRole) {
        onnx::TensorProto header;
        readTensorHeader(reader, field, header);
        for (const onnx::StringStringEntryProto& entry : header.external_data()) {
          if (entry.key() == "location") locations.insert(entry.value());
        }
        return Rope{header.SerializeAsString()};
      });
  ModelOutline outline;
  parseSkeleton(headers, outline.skeleton);
  outline.dataEntries = existingDataEntries(model, locations);
  return outline;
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

// A writer replaces a model before it touches that model's data. So if the model is still at its path once its data
// files are open, they are its own, and a reader needs no lock.
LoadedModel readModel(const std::filesystem::path& path) {
  const std::string label = quote(path.string());
  if (path == "-" && !entryExists(path)) throw Error("cannot load '-': it stands for stdin, and a model needs a file");
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const auto file = std::make_shared<const InputFile>(path, label, kReplacesOpenFiles);
    try {
      LoadedModel loaded = withContext<Malformed>(cannot("load", path), [&] { return loadFrom(file); });
      if (loaded.files.data.empty() || !file->isReplaced()) return loaded;
    } catch (const Error&) {
      if (!file->isReplaced()) throw;
    }
  }
  throw Error("cannot load " + label + ": another program keeps replacing it");
}

std::optional<ModelOutline> readOutline(const std::filesystem::path& path) {
  for (int attempt = 0; attempt < kMostAttempts && holdsBytes(path); ++attempt) {
    std::shared_ptr<const InputFile> file;
    try {
      file = std::make_shared<const InputFile>(path, quote(path.string()), kReplacesOpenFiles);
      return outlineOf(file);
    } catch (const Error&) {
      if (!file || !file->isReplaced()) break;
    }
  }
  return std::nullopt;
}

}  // namespace onnxslim
