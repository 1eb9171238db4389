#include "samples/special_tokens.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "samples/input_roles.hpp"
#include "support/draws.hpp"

namespace onnxslim {
namespace {

/// A negative one counts from the end of the table.
constexpr auto kSpecialIds = std::to_array<int64_t>({0, 1, 2, 3, 101, 102, -2, -1});

Tensor textLike(const Tensor& ids, int64_t limit, int64_t special, std::mt19937& random) {
  Ints numbers(static_cast<size_t>(ids.count()));
  const auto length = static_cast<size_t>(ids.rank() > 0 ? ids.dims().back() : 1);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const bool opens = i % length == 0 && (i > 0 || numbers.size() == length);
    const auto frequent = static_cast<int64_t>(std::pow(static_cast<double>(limit), drawFraction(random)));
    numbers[i] = ((opens || i % length == length - 1 ? special : frequent) + limit) % limit;
  }
  return Tensor::ofIntegers(ids.type(), ids.dims(), numbers);
}

}  // namespace

std::vector<InputSet> withSpecialTokens(const Graph& graph, const GivenInputs& given,
                                        const std::vector<InputSet>& samples) {
  std::map<std::string, int64_t> limits;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.inputPorts[i];
    const InputRole role = roleOf(*graph.inputs[i]);
    const bool isGiven = given.contains(port.name) && given.at(port.name).tensor;
    const bool isWide = isInteger(port.declared.type) && bitsOf(port.declared.type) >= 32;
    if (role.kind == InputRole::Kind::Index && role.limit > 2 && isWide && !isGiven) limits[port.name] = role.limit;
  }
  if (limits.empty() || samples.empty()) return {};
  const auto tokensIn = [&](const InputSet& sample) {
    int64_t count = 0;
    for (const NamedTensor& input : sample) count += limits.contains(input.name) ? input.tensor.count() : 0;
    return count;
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run must give the same model
  std::vector<InputSet> sets;
  for (const int64_t special : kSpecialIds) {
    for (auto& [name, tensor] : sets.emplace_back(*std::ranges::max_element(samples, {}, tokensIn))) {
      if (limits.contains(name)) tensor = textLike(tensor, limits.at(name), special, random);
    }
  }
  return sets;
}

}  // namespace onnxslim
