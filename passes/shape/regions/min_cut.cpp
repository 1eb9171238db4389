#include "shape/regions/min_cut.hpp"

#include <cstdint>

namespace onnxslim {
namespace {

class FlowNetwork {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;

  explicit FlowNetwork(size_t vertexCount) : edgesFrom_(vertexCount) {}

  void connect(size_t from, size_t to, int capacity) {
    edgesFrom_[from].push_back(edges_.size());
    edges_.push_back({to, capacity});
    edgesFrom_[to].push_back(edges_.size());
    edges_.push_back({from, 0});
  }

  /// Sends as much flow as fits, and gives the vertices that the source can still reach.
  std::vector<bool> saturate() {
    std::vector<bool> reached;
    do {
      reached.assign(edgesFrom_.size(), false);
    } while (sendUnit(kSource, reached));
    return reached;
  }

 private:
  struct Edge {
    size_t to;
    int room;
  };

  bool sendUnit(size_t from, std::vector<bool>& reached) {
    if (from == kSink) return true;
    reached[from] = true;
    for (const size_t edge : edgesFrom_[from]) {
      if (edges_[edge].room == 0 || reached[edges_[edge].to] || !sendUnit(edges_[edge].to, reached)) continue;
      --edges_[edge].room;
      ++edges_[edge ^ 1U].room;
      return true;
    }
    return false;
  }

  /// Each edge stands beside its reverse.
  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> edgesFrom_;
};

}  // namespace

// Each net becomes an edge of capacity 1, which all its members can enter and leave freely.
std::vector<bool> cheapestChoice(size_t memberCount, const std::vector<Net>& nets) {
  constexpr size_t kFirstMember = 2;
  constexpr int kUnlimited = INT16_MAX;
  FlowNetwork network(kFirstMember + memberCount + 2 * nets.size());
  size_t entry = kFirstMember + memberCount;
  for (const Net& net : nets) {
    const size_t exit = entry + 1;
    network.connect(entry, exit, 1);
    if (net.isTiedToChosen) network.connect(FlowNetwork::kSource, entry, kUnlimited);
    if (net.isTiedToRest) network.connect(exit, FlowNetwork::kSink, kUnlimited);
    for (const size_t member : net.members) {
      network.connect(kFirstMember + member, entry, kUnlimited);
      network.connect(exit, kFirstMember + member, kUnlimited);
    }
    entry += 2;
  }
  const std::vector<bool> reached = network.saturate();
  const auto first = reached.begin() + kFirstMember;
  return {first, first + static_cast<ptrdiff_t>(memberCount)};
}

}  // namespace onnxslim
