#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/checked.hpp"
#include "tensor/byte_source.hpp"
#include "tensor/data_type.hpp"

namespace onnxslim {

/// The bytes that a tensor fills, or nothing for strings, unknown types and impossible dims.
std::optional<uint64_t> storageBytes(DataType type, std::span<const int64_t> dims);

/// An immutable tensor. Copies share the bytes, which are in the format's raw layout and mostly not in memory.
class Tensor {
 public:
  Tensor(DataType type, Ints dims, SourcePtr source)
      : type_(type), dims_(std::move(dims)), source_(std::move(source)) {}

  static Tensor ofNumbers(DataType type, Ints dims, std::span<const double> numbers);
  static Tensor ofIntegers(DataType type, Ints dims, std::span<const int64_t> numbers);
  static Tensor ofStrings(Ints dims, std::span<const std::string> strings);
  /// A 1-D int64 tensor.
  static Tensor list(const Ints& numbers);
  static Tensor scalar(DataType type, double number);

  DataType type() const { return type_; }
  const Ints& dims() const { return dims_; }
  size_t rank() const { return dims_.size(); }
  int64_t count() const { return elementCount(dims_).value_or(0); }
  uint64_t byteSize() const { return source_->size(); }
  const SourcePtr& source() const { return source_; }
  /// Whether `numbers` can decode it.
  bool isNumeric() const { return isFloat(type_) || isInteger(type_) || type_ == DataType::Bool; }

  Tensor reshaped(Ints dims) const { return {type_, std::move(dims), source_}; }

  /// These four load the whole tensor: callers check its size first.
  Bytes bytes() const;
  std::vector<double> numbers() const;
  Ints integers() const;
  std::vector<std::string> strings() const;

  /// Streams a numeric tensor through `visit`, in order, until that returns false. True if it never did.
  bool allChunks(const std::function<bool(int64_t firstIndex, std::span<const double> numbers)>& visit) const;
  /// The number that every element of a numeric tensor equals, if there is one.
  std::optional<double> uniformValue() const;

 private:
  DataType type_;
  Ints dims_;
  SourcePtr source_;
};

/// Same type, dims and bits.
bool identical(const Tensor& a, const Tensor& b);
/// Covers the type, the dims and every byte.
uint64_t contentHash(const Tensor& tensor);

}  // namespace onnxslim
