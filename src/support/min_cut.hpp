#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnxslim {

/// Parts the vertices 0 to `count` - 1 into two sides, so that the ties between the sides cost least.
class MinCut {
 public:
  /// The cost of a tie that always holds. Such ties alone must not lead from the source to the sink.
  static constexpr int64_t kUnbreakable = int64_t{1} << 60;

  explicit MinCut(size_t count) : count_(count), arcsOf_(count + 2) {}

  /// Two further vertices, one on each side.
  size_t source() const { return count_; }
  size_t sink() const { return count_ + 1; }

  /// Parting these vertices in any way costs `cost`, once.
  void tie(const std::vector<size_t>& vertices, int64_t cost);

  /// Whether each vertex is on the source's side. Of several best cuts, it takes the one that has fewest there.
  std::vector<bool> sourceSide();

 private:
  /// Each is next to its reverse.
  struct Arc {
    size_t to;
    int64_t spare;
  };

  void addArc(size_t from, size_t to, int64_t capacity);
  bool findPath(size_t first, std::vector<bool>& reached, std::vector<size_t>& arrivals) const;
  void augment(const std::vector<size_t>& arrivals);

  size_t count_;
  std::vector<Arc> arcs_;
  std::vector<std::vector<size_t>> arcsOf_;
};

}  // namespace onnxslim
