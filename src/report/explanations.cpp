// What --explain prints: the nodes that something was not done to, in groups by the reason.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "onnxslim/precision.hpp"
#include "onnxslim/report.hpp"
#include "report/text_table.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

/// A reason without the parts that differ from node to node.
struct Gist {
  std::string text;
  /// The largest number that was left out.
  double magnitude = 0;
};

/// The length of the quoted name, the shape or the number that `text` starts with, or 0.
size_t detailLength(std::string_view text, bool startsWord) {
  if (text.front() == '[') return text.find(']') + 1;
  if (!startsWord) return 0;
  // A name may hold quotes itself, so it is taken to reach the last one.
  if (text.front() == '\'' || text.starts_with("giving '")) return text.rfind('\'') + 1;
  if (text.front() < '0' || text.front() > '9') return 0;
  return text.substr(0, text.find_first_not_of("0123456789.e+-")).find_last_of("0123456789") + 1;
}

Gist gistOf(const std::string& reason) {
  Gist gist;
  for (size_t at = 0; at < reason.size();) {
    const size_t length = detailLength(std::string_view(reason).substr(at), at == 0 || reason[at - 1] == ' ');
    if (length == 0) {
      gist.text += reason[at++];
      continue;
    }
    gist.text += reason[at] == '[' ? "[...]" : "...";
    gist.magnitude = std::max(gist.magnitude, std::strtod(&reason[at], nullptr));
    at += length;
  }
  return gist;
}

class ReasonGroups {
 public:
  /// `topic` goes before the reason, and nodes of different topics are never in one group.
  void add(const std::string& node, const std::string& topic, const std::string& reason) {
    Gist gist = gistOf(reason);
    const auto [entry, isNew] = indices_.try_emplace(topic + gist.text, groups_.size());
    if (isNew) groups_.push_back({topic, gist, node, reason});
    Group& group = groups_[entry->second];
    ++group.count;
    group.reasonsDiffer |= reason != group.reason;
    if (gist.magnitude <= group.gist.magnitude) return;
    group.gist = std::move(gist);
    group.node = node;
    group.reason = reason;
  }

  /// Two lines for each group, the largest group first.
  std::string render() && {
    std::ranges::stable_sort(groups_, std::greater(), &Group::count);
    const size_t width = groups_.empty() ? 0 : std::to_string(groups_.front().count).size();
    std::string text;
    for (const Group& group : groups_) {
      text += fmt::format("  {:>{}}  {}{}\n", group.count, width, group.topic,
                          group.reasonsDiffer ? group.gist.text : group.reason);
      text += fmt::format("  {:{}}    {} {}{}\n", "", width, group.count > 1 ? "such as" : "at", group.node,
                          group.reasonsDiffer ? ": " + group.reason : "");
    }
    return text;
  }

 private:
  struct Group {
    std::string topic;
    /// These three describe the example, which is the first node whose reason has the largest number.
    Gist gist;
    std::string node;
    std::string reason;
    size_t count = 0;
    bool reasonsDiffer = false;
  };

  std::vector<Group> groups_;
  std::unordered_map<std::string, size_t> indices_;
};

}  // namespace

std::string formatNearMisses(const Report& report) {
  if (report.nearMisses.empty()) return "No rule came close to applying and then declined.\n";
  ReasonGroups groups;
  for (const NearMiss& miss : report.nearMisses) groups.add(miss.node, miss.rule + ": ", miss.reason);
  return "Near misses:\n" + std::move(groups).render();
}

std::string formatKeptNodes(const std::vector<KeptNode>& nodes) {
  if (nodes.empty()) return {};
  ReasonGroups groups;
  for (const KeptNode& kept : nodes) groups.add(kept.node, "", kept.reason);
  return "Kept in fp32:\n" + std::move(groups).render() + "\n";
}

std::string formatFloatWeights(const std::vector<FloatWeight>& weights) {
  if (weights.empty()) return {};
  ReasonGroups groups;
  for (const FloatWeight& weight : weights)
    groups.add(quote(weight.name) + " of " + formatBytes(weight.bytes), "", weight.reason);
  return "Not quantized:\n" + std::move(groups).render() + "\n";
}

}  // namespace onnxslim
