// Edits of single inputs and outputs: fixing a value, and renaming.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "onnxslim/error.hpp"
#include "samples/given_inputs.hpp"
#include "support/nearest_names.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"
#include "tensor/view.hpp"
#include "transforms/edit/edit_steps.hpp"

namespace onnxslim {
namespace {

std::vector<std::string> namesOfPorts(std::initializer_list<const std::vector<Port>*> lists) {
  std::vector<std::string> names;
  for (const auto* ports : lists) std::ranges::transform(*ports, std::back_inserter(names), &Port::name);
  return names;
}

template <typename Number>
std::optional<Number> wholeTextAs(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, fault] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return fault == std::errc() && end == std::to_address(text.end()) ? std::optional(number) : std::nullopt;
}

/// Nothing if the type cannot hold the number.
std::optional<Tensor> scalarFrom(const std::string& text, DataType type) {
  constexpr double kExactIntegers = 0x1p53;
  const auto number = wholeTextAs<double>(text);
  if (isFloat(type)) {
    const bool fits = number && (!std::isfinite(*number) || std::abs(*number) <= largestFinite(type));
    return fits ? std::optional(Tensor::scalar(type, *number)) : std::nullopt;
  }
  auto integer = wholeTextAs<int64_t>(text);
  if (!integer && number && std::abs(*number) < kExactIntegers && *number == std::round(*number))
    integer = static_cast<int64_t>(*number);
  if (!integer || (!isInteger(type) && type != DataType::Bool)) return std::nullopt;
  const Tensor scalar = Tensor::ofIntegers(type, {}, Ints{*integer});
  const bool fits =
      scalar.numbers().front() == static_cast<double>(*integer) && (type != DataType::Bool || *integer <= 1);
  return fits ? std::optional(scalar) : std::nullopt;
}

Tensor filledWith(const std::string& value, const Port& port) {
  const auto scalar = scalarFrom(numberIn(value).value_or(""), port.declared.type);
  if (!scalar) {
    throw Error("the input " + quote(port.name) + " takes " + std::string(nameOf(port.declared.type)) +
                ", which cannot hold " + quote(value));
  }
  Ints dims;
  for (const DeclaredType::Axis& axis : port.declared.axes.value_or(std::vector<DeclaredType::Axis>())) {
    if (axis.size < 0) {
      throw Error("the input " + quote(port.name) +
                  " has a dynamic dim, so a number does not say its shape; give --input-shapes, or an .npy file");
    }
    dims.push_back(axis.size);
  }
  constexpr int64_t kMostElements = int64_t{1} << 28;
  if (elementCount(dims).value_or(INT64_MAX) > kMostElements)
    throw Error("the input " + quote(port.name) + " is too large to be stored as a constant");
  return dims.empty() ? *scalar : viewed(*scalar, View::whole({}).broadcastTo(dims));
}

void fixInput(Model& model, const FixedInput& fixed) {
  Graph& main = *model.graph;
  const auto port = std::ranges::find(main.inputPorts, fixed.name, &Port::name);
  if (port == main.inputPorts.end())
    throw Error("it has no input named " + quote(fixed.name) +
                didYouMean(fixed.name, namesOfPorts({&main.inputPorts})));
  const auto input = main.inputs.begin() + (port - main.inputPorts.begin());
  if (port->declared.kind != Fact::Kind::Tensor) throw Error("the input " + quote(fixed.name) + " is not a tensor");
  if ((*input)->pinned) throw Error("something in it refers to " + quote(fixed.name) + " by name");
  const Tensor tensor = fixed.value.ends_with(".npy")
                            ? readGivenInputs({fixed.name + ":" + fixed.value}, {*port}).at(fixed.name).tensor.value()
                            : filledWith(fixed.value, *port);
  replaceAllUses(**input, model.newConstant(tensor, fixed.name));
  main.inputs.erase(input);
  main.inputPorts.erase(port);
}

}  // namespace

std::optional<std::string> numberIn(std::string_view text) {
  const std::string typed = lowerCase(asTyped(text));
  if (typed == "true" || typed == "false") return typed == "true" ? "1" : "0";
  return wholeTextAs<double>(typed) ? std::optional(typed) : std::nullopt;
}

void fixInputs(Model& model, const std::vector<FixedInput>& inputs) {
  for (auto fixed = inputs.begin(); fixed != inputs.end(); ++fixed) {
    if (std::find(inputs.begin(), fixed, *fixed) == fixed) fixInput(model, *fixed);
  }
}

void renamePorts(Model& model, const std::vector<Rename>& renames) {
  Graph& main = *model.graph;
  const std::vector<std::string> oldNames = namesOfPorts({&main.inputPorts, &main.outputPorts});
  for (const Rename& rename : renames) {
    if (std::ranges::count(oldNames, rename.name) == 0)
      throw Error("it has no input or output named " + quote(rename.name) + didYouMean(rename.name, oldNames));
    if (rename.newName.empty()) throw Error("the new name of " + quote(rename.name) + " is empty");
  }
  std::map<std::string, std::string> oldNameOf;
  const auto apply = [&](Port& port, Value& value) {
    const auto rename = std::ranges::find(renames, port.name, &Rename::name);
    const std::string name = rename != renames.end() ? rename->newName : port.name;
    if (const std::string& other = oldNameOf.try_emplace(name, port.name).first->second; other != port.name)
      throw Error(quote(other) + " and " + quote(port.name) + " would both be named " + quote(name));
    if (name != port.name && value.pinned) throw Error("something in it refers to " + quote(port.name) + " by name");
    if (value.name == port.name) value.name = name;
    port.name = name;
  };
  for (size_t i = 0; i < main.inputs.size(); ++i) apply(main.inputPorts[i], *main.inputs[i]);
  for (size_t i = 0; i < main.outputs().size(); ++i) apply(main.outputPorts[i], *main.outputs()[i]);
  for (uint32_t id = 0; id < model.valueCount(); ++id) {
    const Value& value = model.value(id);
    if (value.pinned && oldNameOf.contains(value.name) && oldNameOf.at(value.name) != value.name)
      throw Error("the name " + quote(value.name) + " is taken by a value that something refers to");
  }
}

}  // namespace onnxslim
