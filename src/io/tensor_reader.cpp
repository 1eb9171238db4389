#include "io/tensor_reader.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "support/text.hpp"
#include "tensor/file_range.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used in the format's own byte order");

using Proto = onnx::TensorProto;

/// Shapes, axes and scalars are read again and again, so they are kept in memory.
constexpr uint64_t kLargestLoaded = 1024;

bool holdsData(uint64_t number) {
  return number == Proto::kFloatDataFieldNumber || number == Proto::kInt32DataFieldNumber ||
         number == Proto::kStringDataFieldNumber || number == Proto::kInt64DataFieldNumber ||
         number == Proto::kRawDataFieldNumber || number == Proto::kDoubleDataFieldNumber ||
         number == Proto::kUint64DataFieldNumber;
}

uint64_t typedFieldOf(DataType type) {
  if (type == DataType::Float || type == DataType::Complex64) return Proto::kFloatDataFieldNumber;
  if (type == DataType::Double || type == DataType::Complex128) return Proto::kDoubleDataFieldNumber;
  if (type == DataType::Uint32 || type == DataType::Uint64) return Proto::kUint64DataFieldNumber;
  return type == DataType::Int64 ? Proto::kInt64DataFieldNumber : Proto::kInt32DataFieldNumber;
}

Bytes toBytes(const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

/// Also finds the raw data.
std::optional<Field> parseHeader(WireReader& reader, const Field& extent, Proto& header) {
  std::optional<Field> raw;
  std::string encoded;
  reader.forEachField(extent.payload, extent.end, [&](const Field& field) {
    if (field.number == Proto::kRawDataFieldNumber && field.type == WireType::Delimited) raw = field;
    if (!holdsData(field.number)) reader.append(field.start, field.end, encoded);
  });
  if (!header.ParseFromString(encoded))
    throw Malformed("the tensor at byte " + std::to_string(extent.start) + " is damaged");
  return raw;
}

class TensorReader {
 public:
  TensorReader(WireReader& reader, const Field& extent, const std::shared_ptr<const InputFile>& file,
               DataFiles& dataFiles)
      : reader_(reader), extent_(extent), file_(file), dataFiles_(dataFiles), raw_(parseHeader(reader, extent, stub_)) {
    type_ = static_cast<DataType>(stub_.data_type());
    dims_.assign(stub_.dims().begin(), stub_.dims().end());
  }

  std::string link(Skeleton& skeleton) {
    if (stub_.data_type() <= 0) fail("has no element type");
    if (stub_.has_segment()) fail("is split into segments, which no runtime reads");
    if (!elementCount(dims_)) fail("has a negative dim, or a size that overflows");
    if (!isKnown(type_) && !raw_ && !isExternal()) {  // there is no telling how its numbers map to bytes
      skeleton.tensors.emplace_back(type_, dims_, ownBytes({}));
      std::string whole;
      reader_.append(extent_.payload, extent_.end, whole);
      return whole;
    }
    const Tensor tensor(type_, dims_, data());
    stub_.clear_external_data();
    stub_.clear_data_location();
    skeleton.link(stub_, tensor);
    return stub_.SerializeAsString();
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw Malformed((stub_.name().empty() ? "a tensor " : "the tensor " + quote(stub_.name()) + " ") + fault);
  }

  bool isExternal() const { return stub_.data_location() == Proto::EXTERNAL; }

  void requireSize(uint64_t actual) const {
    const uint64_t needed = storageBytes(type_, dims_).value_or(actual);
    if (actual != needed)
      fail("holds " + std::to_string(actual) + " bytes, but its dims need " + std::to_string(needed));
  }

  SourcePtr data() {
    if (type_ == DataType::String) return strings();
    if (isExternal()) return external();
    return raw_ ? range(*raw_) : typed();
  }

  SourcePtr range(const Field& field) {
    const uint64_t size = field.end - field.payload;
    requireSize(size);
    if (size > kLargestLoaded) return std::make_shared<FileRange>(file_, field.payload, size);
    std::string bytes;
    reader_.append(field.payload, field.end, bytes);
    return ownBytes(toBytes(bytes));
  }

  std::optional<uint64_t> externalNumber(std::string_view key) const {
    const auto entry = std::ranges::find_if(stub_.external_data(), [&](const auto& e) { return e.key() == key; });
    if (entry == stub_.external_data().end()) return std::nullopt;
    const std::string& text = entry->value();
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
      fail("has the " + std::string(key) + " " + quote(text));
    return number;
  }

  SourcePtr external() {
    const auto location =
        std::ranges::find_if(stub_.external_data(), [](const auto& e) { return e.key() == "location"; });
    if (location == stub_.external_data().end()) fail("is external, but names no file");
    const auto file = dataFiles_.open(location->value());
    const uint64_t offset = externalNumber("offset").value_or(0);
    const uint64_t rest = file->size() - std::min(offset, file->size());
    uint64_t length = externalNumber("length").value_or(0);
    if (length == 0) length = storageBytes(type_, dims_).value_or(rest);
    requireSize(length);
    if (length > rest) {
      fail("lies past the end of " + quote(location->value()) + ", which has only " + std::to_string(file->size()) +
           " bytes");
    }
    const auto source = std::make_shared<FileRange>(file, offset, length);
    return length < kLargestLoaded ? materialize(*source) : source;
  }

  /// The encoded fields themselves, which stay in the file unless other fields lie between them.
  SourcePtr strings() {
    const auto forEachString = [&](const auto& visit) {
      reader_.forEachField(extent_.payload, extent_.end, [&](const Field& field) {
        if (field.number == Proto::kStringDataFieldNumber && field.type == WireType::Delimited) visit(field);
      });
    };
    int64_t count = 0;
    uint64_t size = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    forEachString([&](const Field& field) {
      if (count++ == 0) start = field.start;
      size += field.end - field.start;
      end = field.end;
    });
    if (count != elementCount(dims_)) fail("holds " + std::to_string(count) + " strings, unlike its dims");
    if (size > kLargestLoaded && size == end - start) return std::make_shared<FileRange>(file_, start, size);

    Spill spill(size);
    uint64_t written = 0;
    forEachString([&](const Field& field) {
      std::string encoded;
      reader_.append(field.start, field.end, encoded);
      spill.write(written, std::as_bytes(std::span(encoded)));
      written += encoded.size();
    });
    return std::move(spill).finish();
  }

  /// Floats are stored as they are in raw data. All else is varints: an element each, or a byte of packed ones.
  SourcePtr typed() {
    const uint64_t number = typedFieldOf(type_);
    const bool isFixed = number == Proto::kFloatDataFieldNumber || number == Proto::kDoubleDataFieldNumber;
    const uint64_t needed = storageBytes(type_, dims_).value_or(0);
    const size_t width = std::max<size_t>(bytesOf(type_), 1);
    if (needed / width > extent_.end - extent_.payload) fail("holds fewer elements than its dims need");
    std::optional<Field> whole;
    size_t fields = 0;
    reader_.forEachField(extent_.payload, extent_.end, [&](const Field& field) {
      if (field.number == number && ++fields == 1) whole = field;
    });
    if (isFixed && fields == 1) return range(*whole);

    Spill spill(needed);
    std::string pending;
    uint64_t written = 0;
    const auto flush = [&](size_t atLeast) {
      if (pending.size() < atLeast) return;
      if (written + pending.size() > needed) fail("holds more elements than its dims need");
      spill.write(written, std::as_bytes(std::span(pending)));
      written += std::exchange(pending, {}).size();
    };
    reader_.forEachField(extent_.payload, extent_.end, [&](const Field& field) {
      for (uint64_t at = field.payload; field.number == number && at < field.end; flush(kChunkBytes)) {
        if (isFixed) {
          const uint64_t stop = std::min(field.end, at + kChunkBytes);
          reader_.append(std::exchange(at, stop), stop, pending);
        } else {
          const uint64_t element = reader_.varint(at, field.end);
          pending.append(reinterpret_cast<const char*>(&element), width);
        }
      }
    });
    flush(1);
    requireSize(written);
    return std::move(spill).finish();
  }

  WireReader& reader_;
  Field extent_;
  const std::shared_ptr<const InputFile>& file_;
  DataFiles& dataFiles_;
  Proto stub_;
  DataType type_ = DataType::Undefined;
  Ints dims_;
  std::optional<Field> raw_;
};

}  // namespace

std::string readTensor(WireReader& reader, const Field& field, const std::shared_ptr<const InputFile>& file,
                       DataFiles& dataFiles, Skeleton& skeleton) {
  return TensorReader(reader, field, file, dataFiles).link(skeleton);
}

void readTensorHeader(WireReader& reader, const Field& field, onnx::TensorProto& header) {
  parseHeader(reader, field, header);
}

}  // namespace onnxslim
