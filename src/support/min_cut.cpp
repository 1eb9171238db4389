#include "support/min_cut.hpp"

#include <algorithm>

namespace onnxslim {

// A tie is one arc of its cost, which all its vertices can enter and leave freely.
void MinCut::tie(const std::vector<size_t>& vertices, int64_t cost) {
  const size_t entry = arcsOf_.size();
  const size_t exit = entry + 1;
  arcsOf_.resize(exit + 1);
  addArc(entry, exit, cost);
  for (const size_t vertex : vertices) {
    addArc(vertex, entry, kUnbreakable);
    addArc(exit, vertex, kUnbreakable);
  }
}

std::vector<bool> MinCut::sourceSide() {
  std::vector<bool> reached(arcsOf_.size());
  std::vector<size_t> arrivals(arcsOf_.size());
  // What a search reaches without finding the sink can never reach it, so later searches leave that out.
  reached[source()] = true;
  for (const size_t first : arcsOf_[source()]) {
    while (findPath(first, reached, arrivals)) augment(arrivals);
  }
  reached.resize(count_);
  return reached;
}

void MinCut::addArc(size_t from, size_t to, int64_t capacity) {
  arcsOf_[from].push_back(arcs_.size());
  arcs_.push_back({to, capacity});
  arcsOf_[to].push_back(arcs_.size());
  arcs_.push_back({from, 0});
}

/// Looks for a shortest path to the sink that starts with this arc. Leaves its marks in `reached` only if it fails.
bool MinCut::findPath(size_t first, std::vector<bool>& reached, std::vector<size_t>& arrivals) const {
  std::vector<size_t> queue;
  const auto follow = [&](size_t arc) {
    const auto [to, spare] = arcs_[arc];
    if (spare == 0 || reached[to]) return;
    reached[to] = true;
    arrivals[to] = arc;
    queue.push_back(to);
  };
  follow(first);
  for (size_t next = 0; next < queue.size() && !reached[sink()]; ++next)
    std::ranges::for_each(arcsOf_[queue[next]], follow);
  if (!reached[sink()]) return false;
  for (const size_t vertex : queue) reached[vertex] = false;
  return true;
}

void MinCut::augment(const std::vector<size_t>& arrivals) {
  std::vector<size_t> path;
  for (size_t at = sink(); at != source(); at = arcs_[path.back() ^ 1U].to) path.push_back(arrivals[at]);
  int64_t flow = kUnbreakable;
  for (const size_t arc : path) flow = std::min(flow, arcs_[arc].spare);
  for (const size_t arc : path) {
    arcs_[arc].spare -= flow;
    arcs_[arc ^ 1U].spare += flow;
  }
}

}  // namespace onnxslim
