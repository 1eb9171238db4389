#include "samples/given_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "samples/npy.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

/// Says what is wrong with a spec, but not which spec.
class BadSpec : public Error {
 public:
  using Error::Error;
};

Ints parseDims(std::string_view text) {
  constexpr int64_t kMostElements = int64_t{1} << 30;
  Ints dims;
  while (!text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), dims.emplace_back());
    if (error != std::errc() || dims.back() < 0 || (end != text.end() && *end != ',')) {
      throw BadSpec("expected sizes such as 1,3,224,224, or an .npy file");
    }
    text = {end == text.end() ? end : end + 1, text.end()};
  }
  if (elementCount(dims).value_or(INT64_MAX) > kMostElements) throw BadSpec("that shape is too large");
  return dims;
}

const Port& portNamed(const std::string& name, const std::vector<Port>& ports) {
  if (const auto port = std::ranges::find(ports, name, &Port::name); port != ports.end()) return *port;
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (const Port& port : ports) {
    if (!port.fallback) names.push_back(port.name);  // old models list every weight
  }
  throw BadSpec(fmt::format("the model has no input {}; it has {}", quote(name),
                            names.empty() ? "none" : quotedListOf(names, kMostNamed)));
}

void requireShape(const Port& port, const Ints& dims) {
  const auto& axes = port.declared.axes;
  if (!axes) return;
  if (axes->size() != dims.size()) {
    throw BadSpec(fmt::format("{} has {} axes, not {}", quote(port.name), axes->size(), dims.size()));
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = (*axes)[i].size;
    if (size >= 0 && size != dims[i]) {
      throw BadSpec(fmt::format("axis {} of {} has size {}, not {}", i, quote(port.name), size, dims[i]));
    }
  }
}

/// Names and paths may both hold colons.
size_t endOfName(const std::string& spec, const std::vector<Port>& ports) {
  for (size_t colon = spec.rfind(':'); colon != std::string::npos && colon > 0; colon = spec.rfind(':', colon - 1)) {
    if (std::ranges::count(ports, spec.substr(0, colon), &Port::name) > 0) return colon;
  }
  if (spec.find(':') == std::string::npos) throw BadSpec("expected name:1,3,224,224, name:file.npy or file.npz");
  return spec.rfind(':');
}

void read(const std::string& spec, const std::vector<Port>& ports, GivenInputs& given) {
  const auto add = [&](const std::string& name, const Ints& dims, const Tensor* array) {
    const Port& port = portNamed(name, ports);
    if (port.declared.kind != Fact::Kind::Tensor) throw BadSpec(quote(name) + " is not declared as a tensor");
    requireShape(port, dims);
    GivenInput input{dims, array != nullptr ? asTypeOf(port, *array) : std::nullopt};
    if (array != nullptr && !input.tensor) throw BadSpec(whyNotOfType(port, *array));
    if (!given.emplace(name, std::move(input)).second) throw BadSpec(quote(name) + " is given twice");
  };
  if (spec.ends_with(".npz")) {
    for (const auto& [name, array] : readArrays(spec)) add(name, array.dims(), &array);
    return;
  }
  const size_t colon = endOfName(spec, ports);
  const std::string rest = spec.substr(colon + 1);
  if (!rest.ends_with(".npy")) return add(spec.substr(0, colon), parseDims(rest), nullptr);
  const Tensor array = readArrays(rest).front().tensor;
  add(spec.substr(0, colon), array.dims(), &array);
}

}  // namespace

// NumPy makes 64-bit arrays unless told otherwise.
std::optional<Tensor> asTypeOf(const Port& port, const Tensor& array) {
  const DataType type = port.declared.type;
  if (array.type() == type) return array;
  if (isFloat(type)) return spilled(Tensor::ofNumbers(type, array.dims(), array.numbers()));
  if (isFloat(array.type()) || (!isInteger(type) && type != DataType::Bool)) return std::nullopt;
  const Tensor narrowed = Tensor::ofIntegers(type, array.dims(), array.integers());
  return narrowed.numbers() == array.numbers() ? std::optional(spilled(narrowed)) : std::nullopt;
}

std::string whyNotOfType(const Port& port, const Tensor& array) {
  return fmt::format("{} takes {}, which cannot hold this {} array", quote(port.name), nameOf(port.declared.type),
                     nameOf(array.type()));
}

GivenInputs readGivenInputs(const std::vector<std::string>& specs, const std::vector<Port>& ports) {
  GivenInputs given;
  for (const std::string& spec : specs) {
    withContext<BadSpec>("cannot use " + quote(spec) + " as an input", [&] { read(spec, ports, given); });
  }
  return given;
}

}  // namespace onnxslim
