#include "tensor/spill.hpp"

#include <algorithm>

#include "platform/private_file.hpp"
#include "support/text.hpp"

namespace onnxslim {

class ScratchFile {
 public:
  /// The calling thread's scratch file, or null where none can be made.
  static std::shared_ptr<ScratchFile> shared() {
    thread_local std::weak_ptr<ScratchFile> current;
    if (auto file = current.lock()) return file;
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
    if (error) return nullptr;
    auto file = std::make_shared<ScratchFile>();
    file->descriptor = openNamelessFile(folder);
    if (!file->descriptor) return nullptr;
    file->label = "a scratch file in " + quote(folder.string());
    current = file;
    return file;
  }

  FileDescriptor descriptor;
  std::string label;
  uint64_t end = 0;
};

namespace {

class ScratchRange final : public ByteSource {
 public:
  ScratchRange(std::shared_ptr<ScratchFile> file, uint64_t start, uint64_t size)
      : ByteSource(size), file_(std::move(file)), start_(start) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    file_->descriptor.readAt(start_ + offset, out, file_->label);
  }

 private:
  std::shared_ptr<ScratchFile> file_;
  uint64_t start_;
};

}  // namespace

Spill::Spill(uint64_t size) : size_(size), file_(size > kLargestInMemory ? ScratchFile::shared() : nullptr) {
  if (file_) {
    start_ = std::exchange(file_->end, file_->end + size);
  } else {
    bytes_.resize(size);
  }
}

void Spill::write(uint64_t offset, std::span<const std::byte> piece) {
  if (file_) return file_->descriptor.writeAt(start_ + offset, piece, file_->label);
  std::ranges::copy(piece, std::span(bytes_).subspan(offset).begin());
}

SourcePtr Spill::finish() && {
  return file_ ? std::make_shared<ScratchRange>(std::move(file_), start_, size_) : ownBytes(std::move(bytes_));
}

SourcePtr materialize(const ByteSource& source) {
  Spill spill(source.size());
  source.stream([&](uint64_t offset, std::span<const std::byte> piece) { spill.write(offset, piece); });
  return std::move(spill).finish();
}

}  // namespace onnxslim
