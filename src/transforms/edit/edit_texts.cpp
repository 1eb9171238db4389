#include <algorithm>
#include <array>
#include <charconv>

#include "onnxslim/error.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"
#include "transforms/edit/edit_steps.hpp"

namespace onnxslim {
namespace {

constexpr auto kShortTypeNames = std::to_array<std::pair<std::string_view, DataType>>({
    {"fp16", DataType::Float16},
    {"fp32", DataType::Float},
    {"fp64", DataType::Double},
    {"bf16", DataType::Bfloat16},
    {"half", DataType::Float16},
    {"float", DataType::Float},
    {"double", DataType::Double},
});

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::optional<int64_t> integerIn(std::string_view text) {
  int64_t number = 0;
  const auto [end, fault] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return fault == std::errc() && end == std::to_address(text.end()) ? std::optional(number) : std::nullopt;
}

/// What starts like a number must be one, so that "224x224" or "1.5" does not become a name. Outside ASCII,
/// anything may be a digit.
InputShape::Axis parseAxis(std::string_view axis, std::string_view whole) {
  if (const auto size = integerIn(axis); size && *size >= -1) return *size;
  if (axis == "?") return -1;
  if (axis.empty() || std::string_view("0123456789+-.[(").find(axis.front()) != std::string_view::npos ||
      static_cast<unsigned char>(axis.front()) > 127) {
    throw Error(
        "in the shape " + quote(whole) + ", " + quote(axis) +
        " is not a size, a name or -1; write a size with the digits 0 to 9, and start a name with an ASCII letter");
  }
  return std::string(axis);
}

}  // namespace

std::optional<DataType> endpointTypeNamed(std::string_view name) {
  for (const auto& [spelling, type] : kShortTypeNames) {
    if (name == spelling) return type;
  }
  for (auto type = DataType::Float; isKnown(type); type = static_cast<DataType>(static_cast<int>(type) + 1)) {
    if (name == nameOf(type) && (isFloat(type) || isInteger(type) || type == DataType::Bool)) return type;
  }
  return std::nullopt;
}

std::string endpointTypeNames() { return "fp16, fp32, fp64, bf16, int8 to int64, uint8 to uint64, and bool"; }

InputShape parseInputShape(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw Error(quote(text) + " is not an input's name and shape, such as 'x:1,3,224,224'");
  }
  InputShape shape{std::string(text.substr(0, colon))};
  const std::string typed = asTyped(text.substr(colon + 1));
  const std::string_view dims = typed;
  if (std::ranges::count(dims, '-') > std::ranges::count(text.substr(colon + 1), '-')) {
    throw Error("the shape " + quote(text) + " has a typographic dash; type -1 with the ASCII '-' for a dynamic dim");
  }
  for (size_t start = 0; !dims.empty() && start <= dims.size();) {
    const size_t end = std::min(dims.find(',', start), dims.size());
    shape.dims.push_back(parseAxis(trimmed(dims.substr(start, end - start)), text));
    start = end + 1;
  }
  return shape;
}

DimSize parseDimSize(std::string_view text) {
  const size_t sign = text.rfind('=');
  const int64_t size = sign != std::string_view::npos ? integerIn(asTyped(text.substr(sign + 1))).value_or(-1) : -1;
  if (sign == 0 || size < 0) throw Error(quote(text) + " is not a dim's name and size, such as 'batch=1'");
  return {std::string(text.substr(0, sign)), size};
}

FixedInput parseFixedInput(std::string_view text) {
  const size_t sign = text.find('=');
  const std::string_view value = sign != std::string_view::npos ? trimmed(text.substr(sign + 1)) : "";
  if (sign == 0 || (!numberIn(value) && !value.ends_with(".npy")))
    throw Error(quote(text) + " is not an input's name and a number or an .npy file, such as 'sr=16000'");
  return {std::string(text.substr(0, sign)), std::string(value)};
}

Rename parseRename(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos || sign == 0 || sign + 1 == text.size())
    throw Error(quote(text) + " is not an old name and a new one, such as 'input.1=images'");
  return {std::string(text.substr(0, sign)), std::string(text.substr(sign + 1))};
}

Endpoint parseEndpoint(std::string_view text) {
  const size_t colon = text.rfind(':');
  const bool hasType = colon != std::string_view::npos && endpointTypeNamed(text.substr(colon + 1));
  Endpoint endpoint{std::string(hasType ? text.substr(0, colon) : text),
                    std::string(hasType ? text.substr(colon + 1) : "")};
  if (endpoint.name.empty()) throw Error(quote(text) + " names no value");
  return endpoint;
}

}  // namespace onnxslim
