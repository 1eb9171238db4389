#include "cli/flag_values.hpp"

#include <charconv>
#include <cmath>

#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

template <typename Number>
bool parseWhole(const std::string& given, Number& number) {
  const std::string text = asTyped(given);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

uint64_t parseCount(const std::string& text) {
  uint64_t number = 0;
  if (!parseWhole(text, number)) throw UsageError(quote(text) + " is not a whole number");
  return number;
}

double parseAmount(const std::string& text) {
  double number = 0;
  if (!parseWhole(text, number) || !std::isfinite(number) || number < 0) {
    throw UsageError("'" + text + "' is not a number of 0 or more");
  }
  return number;
}

Flag::Handler splittingAtCommas(Flag::Handler handle) {
  return [handle = std::move(handle)](const std::string& given) {
    const std::string text = asTyped(given);
    if (text.find_first_not_of(", ") == std::string::npos) throw UsageError("'" + text + "' names nothing");
    for (size_t start = text.find_first_not_of(", "); start != std::string::npos;) {
      const size_t end = text.find_first_of(", ", start);
      handle(text.substr(start, end - start));
      start = text.find_first_not_of(", ", end);
    }
  };
}

}  // namespace onnxslim::cli
