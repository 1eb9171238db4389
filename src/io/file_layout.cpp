#include "io/file_layout.hpp"

#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "tensor/file_range.hpp"

namespace onnxslim {
namespace {

constexpr uint64_t kSmallestLongOperand = uint64_t{1} << 20U;
constexpr uint64_t kPageBytes = 4096;

void addEntry(onnx::TensorProto& stub, const char* key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *stub.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

}  // namespace

uint64_t FileLayout::bytes() const {
  uint64_t total = model.size() + dataBytes;
  for (const InputFile* file : keptFiles) total += file->size();
  return total;
}

void FileLayout::streamData(const ByteSink& sink) const {
  for (const Placement& placement : data) {
    placement.source->stream(
        [&](uint64_t offset, std::span<const std::byte> piece) { sink(placement.offset + offset, piece); });
  }
}

LayoutPlanner::LayoutPlanner(const Skeleton& skeleton, uint64_t smallestExternal)
    : skeleton_(skeleton), smallestExternal_(smallestExternal), operands_(skeleton) {
  Bytes bytes(skeleton.proto().ByteSizeLong());
  if (bytes.size() > INT32_MAX) throw Error("the graph is larger than 2 GB even without its weights");
  std::ignore = skeleton.proto().SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  encoded_ = ownBytes(std::move(bytes));
}

Rope LayoutPlanner::encode(const Placer& place) const {
  return mapTensors(*encoded_, [&](WireReader& reader, const Field& field, TensorRole role) {
    Rope rope;
    reader.append(field.payload, field.end, rope.bytes);
    onnx::TensorProto stub;
    const Tensor* tensor = stub.ParseFromString(rope.bytes) ? tensorOf(stub, skeleton_.tensors) : nullptr;
    if (tensor == nullptr) return rope;
    stub.clear_raw_data();
    const bool isText = tensor->type() == DataType::String;
    const auto reference = isText || tensor->byteSize() < smallestExternal_ ? std::nullopt : place(*tensor, role);
    if (reference) {
      stub.set_data_location(onnx::TensorProto::EXTERNAL);
      addEntry(stub, "location", reference->location);
      addEntry(stub, "offset", std::to_string(reference->offset));
      addEntry(stub, "length", std::to_string(tensor->byteSize()));
    }
    rope.bytes = stub.SerializeAsString();
    if (isText) rope.append(tensor->source());
    if (!isText && !reference) rope.addField(onnx::TensorProto::kRawDataFieldNumber, tensor->source());
    return rope;
  });
}

FileLayout LayoutPlanner::plan(Externalize externalize, const std::string& dataName) const {
  FileLayout layout;
  layout.model = encode([&](const Tensor& tensor, TensorRole role) -> std::optional<Reference> {
    const Externalize needed = role == TensorRole::Initializer ? Externalize::Initializers : Externalize::AttributesToo;
    if (externalize < needed) return std::nullopt;
    const bool movesOperand = externalize == Externalize::LongOperandsToo && tensor.byteSize() >= kSmallestLongOperand;
    if (operands_.contains(tensor) && !movesOperand) return std::nullopt;
    const uint64_t alignment = tensor.byteSize() >= kPageBytes ? kPageBytes : 64;
    const uint64_t offset = (layout.dataBytes + alignment - 1) / alignment * alignment;
    layout.data.push_back({offset, tensor.source()});
    layout.dataBytes = offset + tensor.byteSize();
    return Reference{dataName, offset};
  });
  if (layout.data.empty()) return layout;
  const auto stamp = std::as_bytes(std::span(kDataStamp));
  layout.data.push_back({layout.dataBytes, ownBytes(Bytes(stamp.begin(), stamp.end()))});
  layout.dataBytes += stamp.size();
  return layout;
}

FileLayout LayoutPlanner::planAround(const std::vector<DataFile>& kept) const {
  std::unordered_map<const InputFile*, const std::string*> locations;
  for (const DataFile& entry : kept) locations[entry.file.get()] = &entry.location;
  std::set<std::pair<const InputFile*, uint64_t>> counted;
  FileLayout layout;
  layout.model = encode([&](const Tensor& tensor, TensorRole) -> std::optional<Reference> {
    const auto* range = dynamic_cast<const FileRange*>(tensor.source().get());
    const auto location = range != nullptr ? locations.find(&range->file()) : locations.end();
    if (location == locations.end() || operands_.contains(tensor)) return std::nullopt;
    if (counted.emplace(&range->file(), range->start()).second) layout.keptBytes += range->size();
    layout.keptFiles.insert(&range->file());
    return Reference{*location->second, range->start()};
  });
  return layout;
}

}  // namespace onnxslim
