#include "tensor/recipes.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

uint64_t bytesFromAxis(const Tensor& tensor, size_t axis) {
  return storageBytes(tensor.type(), std::span(tensor.dims()).subspan(axis)).value();
}

int deepest(const std::vector<Tensor>& tensors) {
  int depth = 0;
  for (const Tensor& tensor : tensors) depth = std::max(depth, tensor.source()->depth());
  return depth;
}

/// Rows of the result hold one row of each part in turn.
class ConcatSource final : public ByteSource {
 public:
  ConcatSource(std::vector<Tensor> parts, size_t axis, uint64_t size)
      : ByteSource(size, deepest(parts) + 1), parts_(std::move(parts)) {
    for (const Tensor& part : parts_) starts_.push_back(starts_.back() + bytesFromAxis(part, axis));
  }

  /// What a range needs of one part is contiguous there, so each part is read once.
  void read(uint64_t offset, std::span<std::byte> out) const override {
    const uint64_t rowBytes = starts_.back();
    Bytes buffer;
    for (size_t i = 0; i < parts_.size() && !out.empty(); ++i) {
      const uint64_t width = starts_[i + 1] - starts_[i];
      const auto consumedBefore = [&](uint64_t at) {
        return at / rowBytes * width + std::clamp(at % rowBytes, starts_[i], starts_[i + 1]) - starts_[i];
      };
      const uint64_t first = consumedBefore(offset);
      const uint64_t last = consumedBefore(offset + out.size());
      if (first == last) continue;
      buffer.resize(last - first);
      parts_[i].source()->read(first, buffer);
      for (uint64_t at = first; at < last;) {
        const uint64_t run = std::min(width - at % width, last - at);
        std::copy_n(&buffer[at - first], run, &out[at / width * rowBytes + starts_[i] + at % width - offset]);
        at += run;
      }
    }
  }

 private:
  std::vector<Tensor> parts_;
  std::vector<uint64_t> starts_{0};
};

class GatherSource final : public ByteSource {
 public:
  GatherSource(const Tensor& base, size_t axis, Ints indices, uint64_t size)
      : ByteSource(size, base.source()->depth() + 1),
        base_(base.source()),
        indices_(std::move(indices)),
        blockBytes_(bytesFromAxis(base, axis)),
        sliceBytes_(bytesFromAxis(base, axis + 1)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const uint64_t slice = offset / sliceBytes_;
      const uint64_t within = offset % sliceBytes_;
      const uint64_t run = std::min<uint64_t>(sliceBytes_ - within, out.size());
      const auto index = static_cast<uint64_t>(indices_[slice % indices_.size()]);
      base_->read(slice / indices_.size() * blockBytes_ + index * sliceBytes_ + within, out.first(run));
      offset += run;
      out = out.subspan(run);
    }
  }

 private:
  SourcePtr base_;
  Ints indices_;
  uint64_t blockBytes_;
  uint64_t sliceBytes_;
};

using NumberMap = std::function<void(int64_t firstIndex, std::span<double> numbers)>;

/// Decodes floats, changes them, and encodes them in a type that may differ.
class MappedSource final : public ByteSource {
 public:
  MappedSource(Tensor base, DataType type, NumberMap map)
      : ByteSource(storageBytes(type, base.dims()).value(), base.source()->depth() + 1),
        base_(std::move(base)),
        type_(type),
        map_(std::move(map)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    constexpr size_t kStep = 16384;
    Bytes bytes;
    std::vector<double> numbers;
    for (uint64_t first = offset / bytesOf(type_); !out.empty(); first += numbers.size()) {
      numbers.resize(std::min(kStep, out.size() / bytesOf(type_)));
      bytes.resize(numbers.size() * bytesOf(base_.type()));
      base_.source()->read(first * bytesOf(base_.type()), bytes);
      decodeNumbers(base_.type(), bytes, numbers);
      map_(static_cast<int64_t>(first), numbers);
      encodeNumbers(type_, numbers, out);
      out = out.subspan(numbers.size() * bytesOf(type_));
    }
  }

 private:
  Tensor base_;
  DataType type_;
  NumberMap map_;
};

/// Calls `visit(channel, number)` for each of `numbers`, which start at `index`. It divides only once a stretch: the
/// neighbors that share a channel or, where each has its own, a row of channels.
template <typename Number, typename Visit>
void forEachWithChannel(const ChannelFactors& channels, int64_t total, int64_t index, std::span<Number> numbers,
                        Visit visit) {
  const int64_t perGroup = std::ssize(channels.factors) / channels.groups;
  const int64_t run = perGroup == 1 ? total / channels.groups : channels.run;
  const int64_t stretch = run == 1 ? perGroup : run;
  Number* number = numbers.data();
  for (const int64_t end = index + std::ssize(numbers); index < end;) {
    const int64_t channel = index / (total / channels.groups) * perGroup + index / run % perGroup;
    const int64_t count = std::min(stretch - index % stretch, end - index);
    if (run == 1) {
      for (int64_t i = 0; i < count; ++i) visit(channel + i, number[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) visit(channel, number[i]);
    }
    number += count;
    index += count;
  }
}

bool staysInRange(const Tensor& tensor, const ChannelFactors& channels) {
  // With eight or more exponent bits, a moderate shrinking cannot reach values that matter: no need to look.
  constexpr double kModerate = 1e-10;
  const auto isHarmless = [](double factor) { return std::abs(factor) <= 1 && std::abs(factor) >= kModerate; };
  if (tensor.type() != DataType::Float16 && std::ranges::all_of(channels.factors, isHarmless)) return true;

  std::vector<double> largest(channels.factors.size());
  const int64_t total = tensor.count();
  tensor.allChunks([&](int64_t first, std::span<const double> numbers) {
    forEachWithChannel(channels, total, first, numbers, [most = largest.data()](int64_t channel, double number) {
      if (std::abs(number) > most[channel]) [[unlikely]]
        most[channel] = std::abs(number);
    });
    return true;
  });
  const double smallest = smallestNormal(tensor.type());
  for (size_t i = 0; i < largest.size(); ++i) {
    const double product = largest[i] * std::abs(channels.factors[i]);
    if (!(product <= largestFinite(tensor.type()))) return false;
    // A float32 channel that has died out this far contributes nothing either way; a float16 one still does.
    if (tensor.type() == DataType::Float16 && product != 0 && product < std::min(smallest, largest[i])) return false;
  }
  return true;
}

}  // namespace

Tensor fromRecipe(DataType type, Ints dims, SourcePtr recipe) {
  constexpr uint64_t kSmallBytes = 4096;
  constexpr int kDeepest = 8;
  if (recipe->size() <= kSmallBytes || recipe->depth() > kDeepest) recipe = materialize(*recipe);
  return {type, std::move(dims), std::move(recipe)};
}

Tensor concatenated(const std::vector<Tensor>& parts, size_t axis) {
  Ints dims = parts.front().dims();
  dims[axis] = 0;
  for (const Tensor& part : parts) dims[axis] += part.dims()[axis];
  const DataType type = parts.front().type();
  return fromRecipe(type, dims, std::make_shared<ConcatSource>(parts, axis, storageBytes(type, dims).value()));
}

Tensor gathered(const Tensor& tensor, size_t axis, Ints indices, Ints dims) {
  const uint64_t size = storageBytes(tensor.type(), dims).value();
  return fromRecipe(tensor.type(), std::move(dims),
                    std::make_shared<GatherSource>(tensor, axis, std::move(indices), size));
}

Tensor converted(const Tensor& tensor, DataType type) {
  return fromRecipe(type, tensor.dims(),
                    std::make_shared<MappedSource>(tensor, type, [](int64_t, std::span<double>) {}));
}

std::optional<Tensor> scaled(const Tensor& tensor, ChannelFactors channels) {
  if (!std::ranges::all_of(channels.factors, [](double factor) { return std::isfinite(factor); })) return std::nullopt;
  if (std::ranges::all_of(channels.factors, [](double factor) { return factor == 1; })) return tensor;
  if (!staysInRange(tensor, channels)) return std::nullopt;
  auto multiply = [channels = std::move(channels), total = tensor.count()](int64_t first, std::span<double> numbers) {
    forEachWithChannel(
        channels, total, first, numbers,
        [factors = channels.factors.data()](int64_t channel, double& number) { number *= factors[channel]; });
  };
  return fromRecipe(tensor.type(), tensor.dims(),
                    std::make_shared<MappedSource>(tensor, tensor.type(), std::move(multiply)));
}

}  // namespace onnxslim
