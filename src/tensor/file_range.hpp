#pragma once

#include "platform/file.hpp"
#include "tensor/byte_source.hpp"

namespace onnxslim {

class FileRange final : public ByteSource {
 public:
  FileRange(std::shared_ptr<const InputFile> file, uint64_t start, uint64_t size)
      : ByteSource(size), file_(std::move(file)), start_(start) {}

  const InputFile& file() const { return *file_; }
  uint64_t start() const { return start_; }
  void read(uint64_t offset, std::span<std::byte> out) const override { file_->read(start_ + offset, out); }

 private:
  std::shared_ptr<const InputFile> file_;
  uint64_t start_;
};

}  // namespace onnxslim
