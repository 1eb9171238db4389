#include "tensor/byte_source.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

class OwnedBytes final : public ByteSource {
 public:
  explicit OwnedBytes(Bytes bytes) : ByteSource(bytes.size()), bytes_(std::move(bytes)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::ranges::copy(std::span(bytes_).subspan(offset, out.size()), out.begin());
  }
  void stream(const ByteSink& sink) const override { sink(0, bytes_); }

 private:
  Bytes bytes_;
};

class PartOfSource final : public ByteSource {
 public:
  PartOfSource(SourcePtr whole, uint64_t start, uint64_t size)
      : ByteSource(size, whole->depth()), whole_(std::move(whole)), start_(start) {}

  void read(uint64_t offset, std::span<std::byte> out) const override { whole_->read(start_ + offset, out); }

 private:
  SourcePtr whole_;
  uint64_t start_;
};

}  // namespace

void ByteSource::streamInOrder(const ByteSink& sink) const {
  const size_t capacity = std::min<uint64_t>(size_, kChunkBytes);
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(capacity);
  for (uint64_t offset = 0; offset < size_; offset += capacity) {
    const std::span piece(buffer.get(), std::min<uint64_t>(capacity, size_ - offset));
    read(offset, piece);
    sink(offset, piece);
  }
}

SourcePtr ownBytes(Bytes bytes) { return std::make_shared<OwnedBytes>(std::move(bytes)); }

SourcePtr partOf(SourcePtr whole, uint64_t start, uint64_t size) {
  return std::make_shared<PartOfSource>(std::move(whole), start, size);
}

}  // namespace onnxslim
