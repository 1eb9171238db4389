#include "infer/einsum.hpp"

#include <algorithm>
#include <cctype>

namespace onnxslim {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "0123456789";

bool holdsOnlyLetters(std::string_view term) {
  return std::ranges::all_of(term, [](unsigned char c) { return std::isalpha(c) != 0; });
}

/// Puts the labels in the place of the term's ellipsis. False if the term holds anything else but letters.
bool expandEllipsis(std::string& term, size_t count) {
  const size_t place = term.find(kEllipsis);
  if (place != std::string::npos) term.erase(place, kEllipsis.size());
  if (!holdsOnlyLetters(term)) return false;
  if (place != std::string::npos) term.insert(place, kEllipsisLabels.substr(0, count));
  return true;
}

/// Without an arrow, the result has the ellipsis and then, in order, the letters that occur once.
std::string impliedResult(std::string_view operands) {
  std::string result;
  std::ranges::copy_if(operands, std::back_inserter(result),
                       [&](char c) { return c != ',' && std::ranges::count(operands, c) == 1; });
  std::ranges::sort(result);
  return std::string(kEllipsis) + result;
}

}  // namespace

bool Equation::repeatsLabel() const {
  const auto repeats = [](const std::string& term) {
    return std::ranges::any_of(term, [&](char label) { return std::ranges::count(term, label) > 1; });
  };
  return repeats(result) || std::ranges::any_of(operands, repeats);
}

std::optional<Equation> equationOf(const Node& einsum) {
  constexpr size_t kLongest = 1024;
  std::string text = einsum.stringAttribute("equation", "");
  if (text.size() > kLongest) return std::nullopt;
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  Equation equation{{""}, arrow != std::string::npos ? text.substr(arrow + 2) : impliedResult(text)};
  for (const char c : text.substr(0, arrow)) {
    if (c == ',') {
      equation.operands.emplace_back();
    } else {
      equation.operands.back() += c;
    }
  }
  if (equation.operands.size() != einsum.inputs().size()) return std::nullopt;
  std::optional<size_t> hidden;  // how many axes each ellipsis stands for
  for (size_t i = 0; i < equation.operands.size(); ++i) {
    std::string& term = equation.operands[i];
    const Shape* shape = einsum.input(i) != nullptr ? einsum.input(i)->shape() : nullptr;
    if (shape == nullptr) return std::nullopt;
    if (!hidden && term.find(kEllipsis) != std::string::npos) hidden = shape->size() + kEllipsis.size() - term.size();
    if (!expandEllipsis(term, hidden.value_or(0)) || term.size() != shape->size()) return std::nullopt;
  }
  const auto occurs = [&](char label) {
    return std::ranges::any_of(equation.operands,
                               [&](const std::string& term) { return std::ranges::count(term, label) > 0; });
  };
  if (!expandEllipsis(equation.result, hidden.value_or(0)) || !std::ranges::all_of(equation.result, occurs))
    return std::nullopt;
  return equation;
}

}  // namespace onnxslim
