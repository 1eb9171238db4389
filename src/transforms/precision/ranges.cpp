#include "transforms/precision/ranges.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

namespace onnxslim::precision {

/// Goes by the bits, whose order is that of the magnitudes, so that the compiler vectorises the loop.
double peakOf(const Tensor& tensor) {
  constexpr int32_t kInfinity = 0x7F800000;
  constexpr size_t kBlock = 64;
  int32_t peak = 0;
  tensor.source()->stream([&](uint64_t /*offset*/, std::span<const std::byte> piece) {
    for (size_t at = 0; at < piece.size(); at += kBlock * sizeof(float)) {
      std::array<uint32_t, kBlock> block{};
      std::memcpy(block.data(), &piece[at], std::min(sizeof(block), piece.size() - at));
      int32_t most = peak;
      for (const uint32_t bits : block) {
        const auto magnitude = static_cast<int32_t>(bits & 0x7FFFFFFFU);
        most = std::max(most, magnitude < kInfinity ? magnitude : 0);
      }
      peak = most;
    }
  });
  return std::bit_cast<float>(peak);
}

Ranges::Ranges(Model& model) {
  for (const Value* weight : model.usedConstants()) {
    if (weight->type() == DataType::Float) record({Subject::Value, weight->id}, peakOf(*weight->constant));
  }
}

Ranges Ranges::mapped(const IdMap& ids) const {
  Ranges ranges;
  for (const auto& [key, peak] : peaks_) {
    if (const Key there = mapped(key, ids); there.second != IdMap::kNone) ranges.record(there, peak);
  }
  return ranges;
}

Ranges::Key Ranges::mapped(Key key, const IdMap& ids) {
  return {key.first, (key.first == Subject::Value ? ids.values : ids.nodes).at(key.second)};
}

void Ranges::record(Key key, double peak) {
  double& known = peaks_[key];
  known = std::max(known, peak);
}

std::optional<double> Ranges::find(Key key) const {
  const auto found = peaks_.find(key);
  return found != peaks_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<double> Ranges::of(const Value& value) const { return find({Subject::Value, value.id}); }

std::optional<int64_t> headSizeOf(const Node& attention) {
  const bool projects = attention.op == Op::MsAttention;
  const Value* source = attention.input(projects ? 1 : 0);
  const Shape* shape = source != nullptr ? source->shape() : nullptr;
  auto width = shape != nullptr && !shape->empty() ? shape->back().constant() : std::nullopt;
  if (!width || *width <= 0) return std::nullopt;
  if (shape->size() > 3) return width;
  int64_t heads = attention.intAttribute(attention.op == Op::Attention ? "q_num_heads" : "num_heads", 0);
  if (heads <= 0 || heads > *width) return std::nullopt;
  if (projects) {
    const Ints sizes = attention.intsAttribute("qkv_hidden_sizes", {});
    width = sizes.empty() ? *width / 3 : sizes[0];
  } else if (attention.input(1) == nullptr) {  // queries, keys and values in one
    heads += 2 * std::clamp<int64_t>(attention.intAttribute("kv_num_heads", heads), 0, heads);
  }
  return *width > 0 && *width % heads == 0 ? std::optional(*width / heads) : std::nullopt;
}

std::string roughly(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 3).ptr};
}

}  // namespace onnxslim::precision
