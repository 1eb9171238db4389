#include "tensor/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace onnxslim {

std::optional<uint64_t> storageBytes(DataType type, std::span<const int64_t> dims) {
  const auto count = elementCount(dims);
  if (!count || bitsOf(type) == 0) return std::nullopt;
  return (static_cast<uint64_t>(*count) * bitsOf(type) + 7) / 8;
}

Tensor Tensor::ofNumbers(DataType type, Ints dims, std::span<const double> numbers) {
  Bytes bytes(numbers.size() * bytesOf(type));
  encodeNumbers(type, numbers, bytes);
  return {type, std::move(dims), ownBytes(std::move(bytes))};
}

Tensor Tensor::ofIntegers(DataType type, Ints dims, std::span<const int64_t> numbers) {
  Bytes bytes(numbers.size() * bytesOf(type));
  encodeIntegers(type, numbers, bytes);
  return {type, std::move(dims), ownBytes(std::move(bytes))};
}

// Strings keep the layout that they have in a file, so that they can stay there: a tag, a varint length and the bytes.
Tensor Tensor::ofStrings(Ints dims, std::span<const std::string> strings) {
  constexpr std::byte kStringDataTag{0x32};
  Bytes bytes;
  for (const std::string& text : strings) {
    bytes.push_back(kStringDataTag);
    size_t length = text.size();
    for (; length >= 0x80; length >>= 7U) bytes.push_back(static_cast<std::byte>(length | 0x80U));
    bytes.push_back(static_cast<std::byte>(length));
    const auto content = std::as_bytes(std::span(text));
    bytes.insert(bytes.end(), content.begin(), content.end());
  }
  return {DataType::String, std::move(dims), ownBytes(std::move(bytes))};
}

std::vector<std::string> Tensor::strings() const {
  std::string encoded(byteSize(), '\0');
  source_->read(0, std::as_writable_bytes(std::span(encoded)));
  size_t at = 0;
  const auto takeVarint = [&] {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(encoded.at(at++));
      number |= (byte & 0x7FU) << shift;
      if (byte < 0x80) break;
    }
    return number;
  };
  std::vector<std::string> result;
  while (at < encoded.size()) {
    takeVarint();  // the tag
    const uint64_t length = takeVarint();
    at += result.emplace_back(encoded, at, length).size();
  }
  return result;
}

Tensor Tensor::list(const Ints& numbers) { return ofIntegers(DataType::Int64, {std::ssize(numbers)}, numbers); }

Tensor Tensor::scalar(DataType type, double number) { return ofNumbers(type, {}, std::span(&number, 1)); }

Bytes Tensor::bytes() const {
  Bytes bytes(byteSize());
  source_->read(0, bytes);
  return bytes;
}

std::vector<double> Tensor::numbers() const {
  std::vector<double> numbers(static_cast<size_t>(count()));
  decodeNumbers(type_, bytes(), numbers);
  return numbers;
}

Ints Tensor::integers() const {
  Ints numbers(static_cast<size_t>(count()));
  decodeIntegers(type_, bytes(), numbers);
  return numbers;
}

bool Tensor::allChunks(const std::function<bool(int64_t, std::span<const double>)>& visit) const {
  constexpr int64_t kFirstStep = 64;  // most callers give up within the first few elements
  constexpr int64_t kLargestStep = 16384;
  const size_t width = bytesOf(type_);
  const int64_t total = count();
  Bytes bytes;
  std::vector<double> numbers;
  for (int64_t first = 0; first < total; first += std::ssize(numbers)) {
    numbers.resize(static_cast<size_t>(std::min(first == 0 ? kFirstStep : kLargestStep, total - first)));
    bytes.resize(numbers.size() * width);
    source_->read(static_cast<uint64_t>(first) * width, bytes);
    decodeNumbers(type_, bytes, numbers);
    if (!visit(first, numbers)) return false;
  }
  return true;
}

std::optional<double> Tensor::uniformValue() const {
  if (!isNumeric()) return std::nullopt;
  std::optional<double> value;
  const bool uniform = allChunks([&](int64_t, std::span<const double> numbers) {
    if (!value) value = numbers.front();
    return std::ranges::all_of(numbers, [&](double number) { return number == *value; });
  });
  return uniform ? value : std::nullopt;
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.dims() != b.dims() || a.byteSize() != b.byteSize()) return false;
  if (a.source() == b.source()) return true;
  Bytes left;
  Bytes right;
  for (uint64_t offset = 0; offset < a.byteSize(); offset += kChunkBytes) {
    left.resize(std::min<uint64_t>(kChunkBytes, a.byteSize() - offset));
    right.resize(left.size());
    a.source()->read(offset, left);
    b.source()->read(offset, right);
    if (std::memcmp(left.data(), right.data(), left.size()) != 0) return false;
  }
  return true;
}

uint64_t contentHash(const Tensor& tensor) {
  auto hash = static_cast<uint64_t>(tensor.type());
  for (const int64_t dim : tensor.dims()) hash = mixHash(hash, static_cast<uint64_t>(dim));
  tensor.source()->streamInOrder([&](uint64_t, std::span<const std::byte> piece) {
    hash = mixHash(hash, std::hash<std::string_view>()({reinterpret_cast<const char*>(piece.data()), piece.size()}));
  });
  return hash;
}

}  // namespace onnxslim
