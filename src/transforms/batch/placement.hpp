#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "onnxslim/error.hpp"

// While the batch is followed, every value keeps the fact that it had with the old batch.
namespace onnxslim::batch {

/// Why the batch cannot be followed through a node.
class CannotFollow : public Error {
 public:
  using Error::Error;
};

/// Where a value holds the batch: its dim at `axis` is `outer` times the batch times a rest, merged in that order.
struct Placement {
  size_t axis = 0;
  Dim outer = 1;
  /// False after a reshape at a batch of 1 that fits several places. The batch may then be moved to where it is needed.
  bool isCertain = true;

  bool isAt(const Placement& other) const { return axis == other.axis && outer == other.outer; }
};

/// Throws if the rank is unknown.
Shape shapeOf(const Value& value);

/// How many blocks lie before the batch in memory. A reshape does not change that.
Dim blocksBefore(const Shape& shape, const Placement& place);

/// The place on this axis that has so many blocks before it, if the dim has room for a batch of `size` there.
std::optional<Placement> placeOnAxis(const Shape& shape, size_t axis, const Dim& blocks, int64_t size);

/// The likeliest of those places on all axes.
std::optional<Placement> placeAfterReshape(const Shape& shape, const Dim& blocks, int64_t size);

/// Whether a value that no input reaches is provably the same for each of the `size` samples.
bool isSameForAllSamples(const Value& value, const Placement& place, int64_t size);

}  // namespace onnxslim::batch
