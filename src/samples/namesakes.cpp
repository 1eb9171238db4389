#include "samples/namesakes.hpp"

#include <algorithm>
#include <map>

namespace onnxslim {
namespace {

struct NamedAxis {
  size_t input;
  size_t index;
};

std::map<std::string, std::vector<NamedAxis>> axesByName(const Graph& graph) {
  std::map<std::string, std::vector<NamedAxis>> named;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const auto& axes = graph.inputPorts[input].declared.axes;
    for (size_t index = 0; axes && index < axes->size(); ++index) {
      const auto& [size, name] = (*axes)[index];
      if (size < 0 && !name.empty() && !isPlaceholder(name)) named[name].push_back({input, index});
    }
  }
  return named;
}

/// The axes in groups that are proven equal.
std::vector<std::vector<NamedAxis>> groupsOfEquals(const Graph& graph, const std::vector<NamedAxis>& axes) {
  std::vector<std::vector<NamedAxis>> groups;
  std::unordered_map<Dim, size_t, DimHash> groupOf;
  for (const NamedAxis& axis : axes) {
    const Shape* shape = graph.inputs[axis.input]->shape();
    if (shape == nullptr) continue;
    const auto [group, isNew] = groupOf.try_emplace((*shape)[axis.index], groups.size());
    if (isNew) groups.emplace_back();
    groups[group->second].push_back(axis);
  }
  return groups;
}

}  // namespace

bool splitsNamesakes(const Graph& graph, const std::vector<Ints>& shapes) {
  const auto sizeOf = [&](const NamedAxis& axis) { return shapes[axis.input][axis.index]; };
  return std::ranges::any_of(axesByName(graph), [&](const auto& named) {
    return std::ranges::adjacent_find(named.second, std::not_equal_to(), sizeOf) != named.second.end();
  });
}

std::vector<std::vector<Ints>> withOneNamesakeChanged(const Graph& graph, const std::vector<Ints>& shapes,
                                                      const GivenInputs& given) {
  constexpr size_t kMostForOneName = 4;
  const auto isGiven = [&](const NamedAxis& axis) { return given.contains(graph.inputPorts[axis.input].name); };
  std::vector<std::vector<Ints>> variations;
  for (const bool isLonger : {false, true}) {
    for (const auto& [name, axes] : axesByName(graph)) {
      const auto groups = groupsOfEquals(graph, axes);
      for (size_t i = 0; groups.size() > 1 && i < std::min(groups.size(), kMostForOneName); ++i) {
        if (std::ranges::any_of(groups[i], isGiven)) continue;
        std::vector<Ints>& changed = variations.emplace_back(shapes);
        for (const auto& [input, index] : groups[i]) changed[input][index] = isLonger ? shapes[input][index] + 2 : 1;
      }
    }
  }
  return variations;
}

}  // namespace onnxslim
