#include "ir/fact.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace onnxslim {

bool tracksElements(DataType type) {
  return type == DataType::Int64 || type == DataType::Int32 || type == DataType::Bool;
}

bool isPlaceholder(std::string_view name) {
  constexpr std::array kPlaceholders{"", "?", "*", "-1", "none", "null", "unk", "unknown", "dynamic"};
  return std::ranges::find(kPlaceholders, lowerCase(std::string(name))) != kPlaceholders.end();
}

Fact Fact::of(const Tensor& constant) {
  Fact fact = tensor(constant.type(), Shape(constant.dims().begin(), constant.dims().end()));
  if (tracksElements(constant.type()) && constant.count() <= kMostTrackedElements) {
    const Ints numbers = constant.integers();
    fact.elements.emplace(numbers.begin(), numbers.end());
  }
  return fact;
}

}  // namespace onnxslim
