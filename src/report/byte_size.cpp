#include <charconv>
#include <cmath>

#include "onnxslim/cost.hpp"
#include "onnxslim/error.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace onnxslim {

uint64_t parseByteSize(std::string_view text) {
  const std::string typed = asTyped(text);
  double number = -1;
  const auto parsed = std::from_chars(typed.data(), typed.data() + typed.size(), number, std::chars_format::fixed);
  std::string unit = lowerCase({parsed.ptr, typed.data() + typed.size()});
  unit.erase(0, unit.find_first_not_of(' '));
  const double bytes = number * bytesPerUnit(unit).value_or(NAN);
  if (!std::isfinite(bytes) || bytes < 0 || bytes >= 0x1p63) {
    throw Error(quote(text) + " is not a size such as 4096, 512KiB or 1.5MB");
  }
  return static_cast<uint64_t>(std::round(bytes));
}

}  // namespace onnxslim
