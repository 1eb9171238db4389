#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxslim/error.hpp"
#include "tensor/byte_source.hpp"

// Walks protobuf's framing, so that the data of a tensor can be stepped over and never parsed.
namespace onnxslim {

/// The bytes break the format. The message names the cause, and not yet the file.
class Malformed : public Error {
 public:
  using Error::Error;
};

constexpr int kDeepestGraph = 32;

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct Field {
  uint64_t number = 0;
  WireType type = WireType::Varint;
  uint64_t start = 0;    // of the tag
  uint64_t payload = 0;  // after the tag and any length
  uint64_t end = 0;
};

/// Buffered random access to encoded bytes.
class WireReader {
 public:
  explicit WireReader(const ByteSource& source) : source_(source) {}

  /// The field at `at`, which must end by `end`.
  Field field(uint64_t at, uint64_t end);
  /// Moves `at` past the number.
  uint64_t varint(uint64_t& at, uint64_t end);
  void append(uint64_t start, uint64_t end, std::string& out);

  template <typename Visit>
  void forEachField(uint64_t start, uint64_t end, Visit visit) {
    while (start < end) {
      const Field next = field(start, end);
      visit(next);
      start = next.end;
    }
  }

 private:
  /// What is buffered from `at` on: at least one byte.
  std::span<const std::byte> window(uint64_t at);
  [[noreturn]] void overrun(uint64_t at, uint64_t end) const;

  const ByteSource& source_;
  Bytes buffer_;
  uint64_t bufferStart_ = 0;
};

/// Encoded bytes with gaps that sources fill when it is written.
struct Rope {
  struct Insert {
    size_t position;
    SourcePtr source;
  };

  std::string bytes;
  std::vector<Insert> inserts;
  uint64_t insertedBytes = 0;

  uint64_t size() const { return bytes.size() + insertedBytes; }
  /// Each appends a length-delimited field.
  void addField(uint64_t number, const Rope& content);
  void addField(uint64_t number, SourcePtr content);
  /// Appends bytes that are encoded already.
  void append(SourcePtr content);
  /// Gives every byte once, in no fixed order.
  void stream(const ByteSink& sink) const;
};

enum class TensorRole : uint8_t { Initializer, Attribute, SparsePart };

/// Encodes the replacement for the TensorProto in `field`.
using TensorMapper = std::function<Rope(WireReader& reader, const Field& field, TensorRole role)>;

/// Copies an encoded ModelProto, with each tensor in it replaced.
Rope mapTensors(const ByteSource& model, const TensorMapper& map);

}  // namespace onnxslim
