#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"

namespace onnxslim::batch {

/// Follows what a graph computes from the size of the batch. Sizing a tensor by it, or indexing the samples, suits a
/// batch. Computing with that size or with positions up to it shows that the axis is a length.
class SizeReaders {
 public:
  explicit SizeReaders(int64_t oldSize) : oldSize_(oldSize) {}

  /// `sizes` stands for the result of this Shape or Size node, whose input holds the batch at `axis`.
  void noteRead(const Node& reader, size_t axis, const Value& sizes);
  /// For a node that no sample reaches.
  void passThroughShared(const Node& node);
  /// For the others. False if positions, or the size, go into the numbers that it computes.
  bool passThroughBatched(const Node& node, bool isDataBatched);

  bool dependsOnSize(const Value* value) const { return fromSize_.contains(value); }
  bool counts(const Value* value) const { return counts_.contains(value); }

 private:
  bool picksOtherSizes(const Node& node) const;
  bool startsCounting(const Node& node) const;
  bool readsCounts(const Node& node, bool skipsIndices) const;

  int64_t oldSize_;
  std::unordered_set<const Value*> fromSize_;
  /// For a whole list of dims, the index of the one that holds the batch.
  std::unordered_map<const Value*, int64_t> indexOfBatch_;
  /// Values whose elements, and not only their number, would be others with another size.
  std::unordered_set<const Value*> counts_;
};

}  // namespace onnxslim::batch
