#include "ir/equal_axes.hpp"

#include <algorithm>

namespace onnxslim {

bool EqualAxes::join(InputAxis a, InputAxis b) {
  a = firstOf(a);
  b = firstOf(b);
  if (a != b) earlier_[std::max(a, b)] = std::min(a, b);
  return a != b;
}

void EqualAxes::join(const EqualAxes& others) {
  for (const auto& [axis, earlier] : others.earlier_) join(axis, earlier);
}

InputAxis EqualAxes::firstOf(InputAxis axis) const {
  for (auto link = earlier_.find(axis); link != earlier_.end(); link = earlier_.find(axis)) axis = link->second;
  return axis;
}

std::vector<std::vector<InputAxis>> EqualAxes::groups() const {
  std::map<InputAxis, std::vector<InputAxis>> byFirst;
  for (const auto& [axis, earlier] : earlier_) {
    const InputAxis first = firstOf(axis);
    byFirst.try_emplace(first, 1, first).first->second.push_back(axis);
  }
  std::vector<std::vector<InputAxis>> groups;
  groups.reserve(byFirst.size());
  for (auto& [first, group] : byFirst) groups.push_back(std::move(group));
  return groups;
}

}  // namespace onnxslim
