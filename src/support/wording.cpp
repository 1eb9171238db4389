#include "support/wording.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace onnxslim {

std::string countOf(uint64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string listOf(const std::vector<std::string>& items, size_t most, std::string_view joint) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), most); ++i) text.append(i > 0 ? joint : "").append(printable(items[i]));
  return items.size() > most ? text + " and " + std::to_string(items.size() - most) + " more" : text;
}

std::string quotedListOf(std::vector<std::string> names, size_t most) {
  for (std::string& name : names) name = quote(name);
  return listOf(names, most);
}

}  // namespace onnxslim
