#include "support/nearest_names.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

#include "support/text.hpp"

namespace onnxslim {
namespace {

/// Without the differences that people overlook. Only the end of a very long name counts, which bounds the work.
std::string folded(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string result = lowerCase(std::string(name.substr(name.size() - std::min(name.size(), kLongest))));
  std::ranges::replace(result, '-', '_');
  return result;
}

size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

/// Best first, and none that is much worse than the best.
std::vector<std::string> nearestNames(std::string_view wrong, std::span<const std::string> candidates) {
  constexpr size_t kMost = 3;
  constexpr size_t kSlip = 2;
  const std::string wanted = folded(wrong);
  std::set<std::tuple<size_t, size_t, std::string_view>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string name = folded(candidate);
    const size_t distance = editDistance(wanted, name);
    const bool isPart = wanted.size() > kSlip && name.find(wanted) != std::string::npos;  // as good as a slip
    ranked.emplace(isPart ? std::min(distance, kSlip) : distance, distance, candidate);
  }
  std::vector<std::string> nearest;
  for (const auto& [score, distance, name] : ranked) {
    if (nearest.size() == kMost || score > std::get<0>(*ranked.begin()) + kSlip) break;
    nearest.emplace_back(name);
  }
  return nearest;
}

}  // namespace

std::string didYouMean(std::string_view wrong, std::span<const std::string> candidates) {
  const std::vector<std::string> names = nearestNames(wrong, candidates);
  std::string text;
  for (const std::string& name : names) {
    const char* joint = &name == &names.back() ? " or " : ", ";
    text += (text.empty() ? "; did you mean " : joint) + quote(name);
  }
  return text.empty() ? text : text + "?";
}

}  // namespace onnxslim
