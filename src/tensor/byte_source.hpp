#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "support/bytes.hpp"

namespace onnxslim {

/// Receives a piece of a stream, with the piece's offset.
using ByteSink = std::function<void(uint64_t offset, std::span<const std::byte> piece)>;

/// Immutable bytes that are produced on demand: from memory, from a file, or by a recipe over other sources.
class ByteSource {
 public:
  explicit ByteSource(uint64_t size, int depth = 0) : size_(size), depth_(depth) {}
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  uint64_t size() const { return size_; }
  /// How many recipes are stacked here.
  int depth() const { return depth_; }

  /// Fills `out` from `offset` on. A recipe may assume that both ends fall between elements.
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
  /// Hands every byte to `sink` exactly once, in whatever order is cheapest.
  virtual void stream(const ByteSink& sink) const { streamInOrder(sink); }
  void streamInOrder(const ByteSink& sink) const;

 private:
  uint64_t size_;
  int depth_;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

SourcePtr ownBytes(Bytes bytes);
/// A range that lies within `whole`.
SourcePtr partOf(SourcePtr whole, uint64_t start, uint64_t size);

}  // namespace onnxslim
