#include "tensor/spill.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "platform/private_file.hpp"
#include "support/text.hpp"

namespace onnxslim {

// NOLINTNEXTLINE(misc-use-internal-linkage): ScratchRange, which the header declares, holds one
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

  /// The start of the first gap that is long enough.
  uint64_t take(uint64_t size) {
    const std::scoped_lock lock(mutex_);
    auto gap = gaps_.extract(std::ranges::find_if(gaps_, [&](const auto& each) { return each.second >= size; }));
    const uint64_t start = gap.key();
    gap.key() += size;
    gap.mapped() -= size;
    if (gap.mapped() > 0) gaps_.insert(std::move(gap));
    return start;
  }

  void release(uint64_t start, uint64_t size) {
    const std::scoped_lock lock(mutex_);
    if (const auto next = gaps_.extract(start + size)) size += next.mapped();
    const auto gap = gaps_.emplace(start, size).first;
    if (gap == gaps_.begin() || std::prev(gap)->first + std::prev(gap)->second != start) return;
    std::prev(gap)->second += size;
    gaps_.erase(gap);
  }

  FileDescriptor descriptor;
  std::string label;

 private:
  std::mutex mutex_;
  /// The length of each unused range, by its start. The last has no end.
  std::map<uint64_t, uint64_t> gaps_{{0, UINT64_MAX}};
};

/// A part of a scratch file, which other bytes may have once this is gone.
class ScratchRange final : public ByteSource {
 public:
  ScratchRange(std::shared_ptr<ScratchFile> file, uint64_t size)
      : ByteSource(size), file_(std::move(file)), start_(file_->take(size)) {}
  ~ScratchRange() override { file_->release(start_, size()); }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    file_->descriptor.readAt(start_ + offset, out, file_->label);
  }
  void write(uint64_t offset, std::span<const std::byte> piece) const {
    file_->descriptor.writeAt(start_ + offset, piece, file_->label);
  }

 private:
  std::shared_ptr<ScratchFile> file_;
  uint64_t start_;
};

Spill::Spill(uint64_t size) {
  if (auto file = size > kLargestInMemory ? ScratchFile::shared() : nullptr) {
    range_ = std::make_shared<ScratchRange>(std::move(file), size);
  } else {
    bytes_.resize(size);
  }
}

void Spill::write(uint64_t offset, std::span<const std::byte> piece) {
  if (range_) return range_->write(offset, piece);
  std::ranges::copy(piece, std::span(bytes_).subspan(offset).begin());
}

SourcePtr Spill::finish() && { return range_ ? std::move(range_) : ownBytes(std::move(bytes_)); }

SourcePtr materialize(const ByteSource& source) {
  Spill spill(source.size());
  source.stream([&](uint64_t offset, std::span<const std::byte> piece) { spill.write(offset, piece); });
  return std::move(spill).finish();
}

Tensor spilled(const Tensor& tensor) { return {tensor.type(), tensor.dims(), materialize(*tensor.source())}; }

}  // namespace onnxslim
