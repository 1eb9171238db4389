#include "transforms/batch/placement.hpp"

#include <algorithm>
#include <unordered_map>

#include "infer/lanes.hpp"
#include "infer/operands.hpp"

namespace onnxslim::batch {
namespace {

bool holdsEqualSamples(const Tensor& tensor, const Dim& blocks, int64_t size) {
  constexpr uint64_t kLargestRead = uint64_t{64} << 20U;
  if (bytesOf(tensor.type()) == 0 || tensor.byteSize() > kLargestRead || blocks.constant().value_or(0) <= 0)
    return false;
  const Bytes bytes = tensor.bytes();
  const size_t block = bytes.size() / static_cast<size_t>(blocks.offset());
  const size_t sample = block / static_cast<size_t>(size);
  for (size_t start = 0; start < bytes.size(); start += block) {
    const auto samples = std::span(bytes).subspan(start, block);
    if (!std::ranges::equal(samples.first(block - sample), samples.subspan(sample))) return false;
  }
  return true;
}

/// Searches upward from a value for the constants or the broadcasts that make it.
class SamenessProof {
 public:
  explicit SamenessProof(int64_t size) : size_(size) {}

  bool holdsFor(const Value& value, const Placement& place) {
    if (const auto known = visited_.find(&value); known != visited_.end() && known->second.isAt(place)) return true;
    visited_.insert_or_assign(&value, place);  // one failure ends the whole search
    const Dim blocks = blocksBefore(shapeOf(value), place);
    if (value.constant) return holdsEqualSamples(*value.constant, blocks, size_);
    const Node* node = value.producer;
    if (node == nullptr || --stepsLeft_ < 0) return false;
    if (onlyReshapes(node->op)) {
      const auto before = placeAfterReshape(shapeOf(*node->input(0)), blocks, size_);
      return before && holdsFor(*node->input(0), *before);
    }
    if (node->op == Op::Tile && tilesWholeSamples(*node, place)) return true;
    const auto sources = sourcesOfAxis(value, place.axis);
    return sources && std::ranges::all_of(*sources, [&](const ValueAxis& source) {
             return holdsFor(*source.value, {source.axis, place.outer});
           });
  }

 private:
  bool tilesWholeSamples(const Node& tile, const Placement& place) const {
    const Dim period = shapeOf(*tile.input(0))[place.axis] * place.outer * size_;
    return period != 0 && divideExactly(shapeOf(*tile.output())[place.axis], period);
  }

  int64_t size_;
  int stepsLeft_ = 1024;
  std::unordered_map<const Value*, Placement> visited_;
};

}  // namespace

Shape shapeOf(const Value& value) {
  if (value.shape() == nullptr) throw CannotFollow("a rank there is unknown");
  return value.graph != nullptr ? Prover(*value.graph).resolve(*value.shape()) : *value.shape();
}

Dim blocksBefore(const Shape& shape, const Placement& place) {
  return product(std::span(shape).first(place.axis)) * place.outer;
}

std::optional<Placement> placeOnAxis(const Shape& shape, size_t axis, const Dim& blocks, int64_t size) {
  const Dim before = product(std::span(shape).first(axis));
  const auto outer = before == 0 || blocks == 0 ? std::nullopt : divideExactly(blocks, before);
  if (!outer || !divideExactly(shape[axis], *outer * size)) return std::nullopt;
  return Placement{axis, *outer};
}

std::optional<Placement> placeAfterReshape(const Shape& shape, const Dim& blocks, int64_t size) {
  std::vector<Placement> places;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (const auto place = placeOnAxis(shape, axis, blocks, size)) places.push_back(*place);
  }
  if (places.empty()) return std::nullopt;
  const auto fillsAxis = [&](const Placement& place) { return shape[place.axis] == size; };
  const auto filled = std::ranges::find_if(places, fillsAxis);
  // Between two dims, the batch leads the second, as it does before heads. But the last dim is for features.
  const bool wouldBeLast = places.back().axis + 1 == shape.size();
  Placement best = filled != places.end() ? *filled : wouldBeLast ? places.front() : places.back();
  best.isCertain = size > 1 || std::ranges::count_if(places, fillsAxis) == 1;
  return best;
}

bool isSameForAllSamples(const Value& value, const Placement& place, int64_t size) {
  return size == 1 || SamenessProof(size).holdsFor(value, place);
}

}  // namespace onnxslim::batch
