#include "transforms/precision/regions.hpp"

#include <algorithm>

namespace onnxslim::precision {
namespace {

constexpr int64_t kOneCast = 1;
constexpr int64_t kInsistence = int64_t{1} << 24;
constexpr int64_t kUnbreakable = int64_t{1} << 60;

/// A flow network whose minimum cut is found by shortest augmenting paths.
class Network {
 public:
  explicit Network(size_t vertices) : arcsOf_(vertices) {}

  size_t addVertex() {
    arcsOf_.emplace_back();
    return arcsOf_.size() - 1;
  }

  void addArc(size_t from, size_t to, int64_t capacity) {
    arcsOf_[from].push_back(arcs_.size());
    arcs_.push_back({to, capacity});
    arcsOf_[to].push_back(arcs_.size());
    arcs_.push_back({from, 0});
  }

  /// Parting these vertices in any way costs `cost`, once.
  void tie(const std::vector<size_t>& vertices, int64_t cost) {
    const size_t entry = addVertex();
    const size_t exit = addVertex();
    addArc(entry, exit, cost);
    for (const size_t vertex : vertices) {
      addArc(vertex, entry, kUnbreakable);
      addArc(exit, vertex, kUnbreakable);
    }
  }

  /// The smallest set of vertices around `source` that a minimum cut parts from `sink`.
  std::vector<bool> sideOf(size_t source, size_t sink) {
    std::vector<bool> reached(arcsOf_.size());
    std::vector<size_t> arrivals(arcsOf_.size());
    // What a search reaches without finding the sink can never reach it, so later searches leave that out.
    reached[source] = true;
    for (const size_t first : arcsOf_[source]) {
      while (arcs_[first].spare > 0 && !reached[arcs_[first].to] && search(first, sink, reached, arrivals)) {
        augment(source, sink, arrivals);
      }
    }
    return reached;
  }

 private:
  /// Each is next to its reverse.
  struct Arc {
    size_t to;
    int64_t spare;
  };

  /// Leaves its marks in `reached` only if it fails.
  bool search(size_t first, size_t sink, std::vector<bool>& reached, std::vector<size_t>& arrivals) const {
    std::vector<size_t> queue;
    const auto follow = [&](size_t arc) {
      const auto [to, spare] = arcs_[arc];
      if (spare == 0 || reached[to]) return;
      reached[to] = true;
      arrivals[to] = arc;
      queue.push_back(to);
    };
    follow(first);
    for (size_t next = 0; next < queue.size() && !reached[sink]; ++next) {
      std::ranges::for_each(arcsOf_[queue[next]], follow);
    }
    if (!reached[sink]) return false;
    for (const size_t vertex : queue) reached[vertex] = false;
    return true;
  }

  void augment(size_t source, size_t sink, const std::vector<size_t>& arrivals) {
    std::vector<size_t> path;
    for (size_t at = sink; at != source; at = arcs_[path.back() ^ 1U].to) path.push_back(arrivals[at]);
    int64_t flow = kUnbreakable;
    for (const size_t arc : path) flow = std::min(flow, arcs_[arc].spare);
    for (const size_t arc : path) {
      arcs_[arc].spare -= flow;
      arcs_[arc ^ 1U].spare += flow;
    }
  }

  std::vector<Arc> arcs_;
  std::vector<std::vector<size_t>> arcsOf_;
};

}  // namespace

std::vector<bool> chooseRegions(const Sites& sites, const std::function<bool(const Site&)>& insists) {
  const size_t count = sites.all().size();
  const size_t stays = count;
  const size_t changes = count + 1;
  Network network(count + 2);
  for (size_t i = 0; i < count; ++i) {
    if (!sites.all()[i].obstacle.empty()) {
      network.addArc(stays, i, kUnbreakable);
    } else if (insists(sites.all()[i])) {
      network.addArc(i, changes, kInsistence);
    }
  }
  for (const Value* value : sites.values()) {
    std::vector<size_t> ends{sites.ofResult(*value)};
    for (const Use& use : value->uses()) ends.push_back(sites.ofRead(use));
    std::erase(ends, Sites::kEither);
    std::ranges::replace(ends, Sites::kFixed, stays);
    if (ends.size() > 1) network.tie(ends, value->fact.isTensor() ? kOneCast : kUnbreakable);
  }
  std::vector<bool> side = network.sideOf(stays, changes);
  side.resize(count);
  side.flip();
  return side;
}

}  // namespace onnxslim::precision
