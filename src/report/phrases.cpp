#include "report/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ir/text.hpp"

namespace onnxslim {

std::string lowerCase(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::string countOf(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listOf(const std::vector<std::string>& items, size_t most, std::string_view joint) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), most); ++i) text.append(i > 0 ? joint : "").append(printable(items[i]));
  return items.size() > most ? fmt::format("{} and {} more", text, items.size() - most) : text;
}

std::string verdictOf(const CheckReport& check) {
  std::string text = fmt::format("The check {} on {}", check.passed() ? "passed" : "failed",
                                 countOf(check.inputSets.size(), "input set"));
  if (check.droppedSets > 0) text += fmt::format("; the original could not run {} more", check.droppedSets);
  return text + ".";
}

std::vector<std::string> blindSpotsOf(const CheckReport& check) {
  std::vector<std::string> sentences;
  for (const OutputCheck& output : check.outputs) {
    const std::string start = "the check compared no number of output " + quote(output.name) + ": ";
    if (output.status == OutputCheck::Status::Random) {
      sentences.push_back(start + "it depends on a random operator");
    } else if (std::isnan(output.absoluteError)) {
      sentences.push_back(start + "it is empty or not finite on all inputs tried; --model-check-inputs gives others");
    }
  }
  return sentences;
}

}  // namespace onnxslim
