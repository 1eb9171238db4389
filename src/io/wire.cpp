#include "io/wire.hpp"

#include <algorithm>
#include <array>

namespace onnxslim {
namespace {

enum class Message : uint8_t { Model, Graph, Node, Attribute, Function, Training, Sparse, Tensor };

struct Path {
  Message parent;
  uint64_t field;
  Message child;
};

/// Every field of onnx.proto that holds a tensor, directly or through other messages.
constexpr auto kPaths = std::to_array<Path>({
    {Message::Model, 7, Message::Graph},         {Message::Model, 20, Message::Training},
    {Message::Model, 25, Message::Function},     {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},        {Message::Graph, 15, Message::Sparse},
    {Message::Node, 5, Message::Attribute},      {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},     {Message::Attribute, 10, Message::Tensor},
    {Message::Attribute, 11, Message::Graph},    {Message::Attribute, 22, Message::Sparse},
    {Message::Attribute, 23, Message::Sparse},   {Message::Function, 7, Message::Node},
    {Message::Function, 11, Message::Attribute}, {Message::Training, 1, Message::Graph},
    {Message::Training, 2, Message::Graph},      {Message::Sparse, 1, Message::Tensor},
    {Message::Sparse, 2, Message::Tensor},
});

TensorRole roleIn(Message parent) {
  if (parent == Message::Graph) return TensorRole::Initializer;
  return parent == Message::Sparse ? TensorRole::SparsePart : TensorRole::Attribute;
}

void addVarint(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out.push_back(static_cast<char>(number | 0x80U));
  out.push_back(static_cast<char>(number));
}

void addHeader(std::string& out, uint64_t number, uint64_t length) {
  addVarint(out, number << 3U | static_cast<uint64_t>(WireType::Delimited));
  addVarint(out, length);
}

Rope mapMessage(WireReader& reader, const Field& extent, Message message, int graphs, const TensorMapper& map) {
  if (message == Message::Graph && ++graphs > kDeepestGraph) {
    throw Malformed("its graphs are nested more than " + std::to_string(kDeepestGraph) + " deep");
  }
  Rope rope;
  reader.forEachField(extent.payload, extent.end, [&](const Field& field) {
    const auto* path =
        std::ranges::find_if(kPaths, [&](const Path& p) { return p.parent == message && p.field == field.number; });
    if (path == kPaths.end() || field.type != WireType::Delimited) {
      if (rope.bytes.size() + (field.end - field.start) > INT32_MAX)
        throw Malformed("a field in it is larger than 2 GB");
      reader.append(field.start, field.end, rope.bytes);
    } else if (path->child == Message::Tensor) {
      rope.addField(field.number, map(reader, field, roleIn(message)));
    } else {
      rope.addField(field.number, mapMessage(reader, field, path->child, graphs, map));
    }
  });
  return rope;
}

}  // namespace

std::span<const std::byte> WireReader::window(uint64_t at) {
  constexpr uint64_t kBufferBytes = 16384;
  if (at < bufferStart_ || at - bufferStart_ >= buffer_.size()) {
    bufferStart_ = at;
    buffer_.resize(std::min(kBufferBytes, source_.size() - at));
    source_.read(at, buffer_);
  }
  return std::span(buffer_).subspan(at - bufferStart_);
}

void WireReader::overrun(uint64_t at, uint64_t end) const {
  if (end == source_.size())
    throw Malformed("it is truncated: the field at byte " + std::to_string(at) + " runs past its end");
  throw Malformed("it is damaged: the field at byte " + std::to_string(at) + " runs past its message");
}

uint64_t WireReader::varint(uint64_t& at, uint64_t end) {
  const uint64_t start = at;
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    if (at >= end) overrun(start, end);
    const auto byte = static_cast<uint64_t>(window(at++).front());
    number |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return number;
  }
  throw Malformed("it is damaged: the number at byte " + std::to_string(start) + " never ends");
}

Field WireReader::field(uint64_t at, uint64_t end) {
  Field field{.start = at};
  const uint64_t tag = varint(at, end);
  field.number = tag >> 3U;
  field.type = static_cast<WireType>(tag & 7U);
  field.payload = at;
  uint64_t length = field.type == WireType::Fixed64 ? 8 : 4;
  if (field.type == WireType::Varint) {
    varint(at, end);
    length = 0;
  } else if (field.type == WireType::Delimited) {
    length = varint(at, end);
    field.payload = at;
  } else if (field.type != WireType::Fixed64 && field.type != WireType::Fixed32) {
    field.number = 0;
  }
  if (field.number == 0)
    throw Malformed("it is damaged: byte " + std::to_string(field.start) + " starts no protobuf field");
  if (length > end - at) overrun(field.start, end);
  field.end = at + length;
  return field;
}

void WireReader::append(uint64_t start, uint64_t end, std::string& out) {
  while (start < end) {
    const auto buffered = window(start);
    const size_t count = std::min<uint64_t>(buffered.size(), end - start);
    out.append(reinterpret_cast<const char*>(buffered.data()), count);
    start += count;
  }
}

void Rope::addField(uint64_t number, const Rope& content) {
  addHeader(bytes, number, content.size());
  for (const Insert& insert : content.inserts) inserts.push_back({bytes.size() + insert.position, insert.source});
  bytes += content.bytes;
  insertedBytes += content.insertedBytes;
}

void Rope::addField(uint64_t number, SourcePtr content) {
  addHeader(bytes, number, content->size());
  append(std::move(content));
}

void Rope::append(SourcePtr content) {
  constexpr uint64_t kWorthAWrite = 4096;
  if (content->size() < kWorthAWrite) {
    bytes.resize(bytes.size() + content->size());
    content->read(0, std::as_writable_bytes(std::span(bytes).last(content->size())));
    return;
  }
  insertedBytes += content->size();
  inserts.push_back({bytes.size(), std::move(content)});
}

void Rope::stream(const ByteSink& sink) const {
  const auto own = std::as_bytes(std::span(bytes));
  size_t position = 0;
  uint64_t inserted = 0;
  for (const Insert& insert : inserts) {
    sink(position + inserted, own.subspan(position, insert.position - position));
    position = insert.position;
    insert.source->stream(
        [&](uint64_t offset, std::span<const std::byte> piece) { sink(position + inserted + offset, piece); });
    inserted += insert.source->size();
  }
  sink(position + inserted, own.subspan(position));
}

Rope mapTensors(const ByteSource& model, const TensorMapper& map) {
  WireReader reader(model);
  return mapMessage(reader, {.end = model.size()}, Message::Model, 0, map);
}

}  // namespace onnxslim
