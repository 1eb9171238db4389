#include "cost/sizes.hpp"

#include <algorithm>
#include <charconv>

#include "cost/usual_shapes.hpp"
#include "infer/prover.hpp"
#include "onnxslim/error.hpp"
#include "support/text.hpp"

namespace onnxslim::cost {
namespace {

std::string axisName(const std::string& tensor, size_t axis) { return tensor + "[" + std::to_string(axis) + "]"; }

/// The parts of a name such as "past + 1".
std::vector<std::string> summandsOf(const std::string& name) {
  std::vector<std::string> parts(1);
  for (const char letter : name) {
    if (letter == '+') parts.emplace_back();
    if (letter != '+' && letter != ' ') parts.back() += letter;
  }
  return parts;
}

std::optional<int64_t> numberIn(const std::string& text) {
  int64_t number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  return fault == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

Sizes::Sizes(Model& model, const CostOptions& options) {
  std::vector<Port>& ports = model.graph->inputPorts;
  for (const DimSize& dim : options.dims) {
    if (dim.size < 0) throw Error("the size of dim " + quote(dim.name) + " is negative");
    given_[dim.name] = dim.size;
    unused_.insert(dim.name);
  }
  for (const InputShape& shape : options.inputShapes) {
    const auto port = std::ranges::find(ports, shape.name, &Port::name);
    if (port == ports.end()) unused_.insert(shape.name);
    if (port != ports.end()) applyShape(*port, shape);
  }
  for (const Port& port : ports) {
    if (!port.declared.axes) continue;
    for (const DeclaredType::Axis& axis : *port.declared.axes) declared_.insert(axis.name);
  }
  for (Port& port : ports) applyDims(port);
  inferWithUsualShapes(model);
}

void Sizes::applyShape(Port& port, const InputShape& shape) {
  auto& axes = port.declared.axes;
  if (!axes) axes.emplace(shape.dims.size());
  if (axes->size() != shape.dims.size()) {
    throw Error("input " + quote(port.name) + " has " + std::to_string(axes->size()) + " dims, not " +
                std::to_string(shape.dims.size()));
  }
  for (size_t i = 0; i < axes->size(); ++i) {
    DeclaredType::Axis& axis = (*axes)[i];
    const auto* name = std::get_if<std::string>(&shape.dims[i]);
    axis.size = name != nullptr ? -1 : std::get<int64_t>(shape.dims[i]);
    if (name != nullptr) axis.name = *name;
    if (axis.size < 0 || isPlaceholder(axis.name)) continue;
    // The size holds for other inputs with a dim of this name too.
    if (given_.emplace(axis.name, axis.size).second) used_.push_back({axis.name, axis.size});
  }
}

void Sizes::applyDims(Port& port) {
  if (!port.declared.axes) return;
  for (size_t i = 0; i < port.declared.axes->size(); ++i) {
    DeclaredType::Axis& axis = (*port.declared.axes)[i];
    if (axis.size >= 0) continue;
    if (isPlaceholder(axis.name) && !given_.contains(axis.name)) axis.name = axisName(port.name, i);
    axis.size = named(axis.name).constant().value_or(-1);
  }
  free_.clear();  // inference may yet express these through others
  symbols_.clear();
}

Dim Sizes::named(const std::string& name) {
  if (const auto size = given_.find(name); size != given_.end()) {
    if (unused_.erase(name) > 0) used_.push_back({name, size->second});
    return size->second;
  }
  const std::vector<std::string> parts = summandsOf(name);
  const auto isKnown = [&](const std::string& part) {
    return !part.empty() && (numberIn(part) || declared_.contains(part) || given_.contains(part));
  };
  if (parts.size() > 1 && std::ranges::all_of(parts, isKnown)) {
    Dim sum;
    for (const std::string& part : parts) sum = sum + (numberIn(part) ? Dim(*numberIn(part)) : named(part));
    return sum;
  }
  const auto [symbol, isNew] = symbols_.try_emplace(name, Dim::symbol(static_cast<uint32_t>(symbols_.size()), name));
  if (isNew) free_.push_back(name);
  return symbol->second;
}

Dim Sizes::translate(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) {
    if (!atom.name.empty()) return named(atom.name);
    if (const auto source = followed_.find(atom.id); source != followed_.end()) return source->second;
    return named(madeUpNames_.try_emplace(atom.id, "size" + std::to_string(atom.id)).first->second);
  }
  Shape operands;
  for (const Dim& operand : atom.operands) operands.push_back(translate(operand));
  if (atom.kind == Atom::Kind::FloorDiv) return floorDiv(operands[0], operands[1]);
  const auto numbers = constants(operands);
  if (!numbers) return combine(atom.kind, std::move(operands));
  const auto [least, most] = std::ranges::minmax(*numbers);
  return atom.kind == Atom::Kind::Min || (atom.kind == Atom::Kind::Broadcast && least == 0) ? least : most;
}

Dim Sizes::translate(const Dim& dim) {
  if (dim.terms().empty()) return dim;
  if (const auto found = translated_.find(dim); found != translated_.end()) return found->second;
  const Dim result = dim.mapAtoms([this](const AtomPtr& atom) { return translate(*atom); });
  return translated_.emplace(dim, result).first->second;
}

const std::optional<Shape>& Sizes::shapeOf(const Value& value) {
  const auto [entry, isNew] = shapes_.try_emplace(&value);
  if (!isNew || value.shape() == nullptr) return entry->second;
  Shape shape = value.graph != nullptr ? Prover(*value.graph).resolve(*value.shape()) : *value.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    const Atom* atom = shape[i].asAtom();
    if (atom != nullptr && atom->kind == Atom::Kind::Symbol && !value.name.empty()) {
      madeUpNames_.try_emplace(atom->id, axisName(value.name, i));
    }
    shape[i] = translate(shape[i]);
    if (shape[i].constant().value_or(0) < 0) shape[i] = Dim::unknown();
  }
  return entry->second = std::move(shape);
}

Dim Sizes::scalarOf(const Value* value) {
  if (value == nullptr || !value->fact.elements || value->fact.elements->size() != 1) return Dim::unknown();
  const Dim& element = value->fact.elements->front();
  return translate(value->graph != nullptr ? Prover(*value->graph).resolve(element) : element);
}

Dim Sizes::bytesOf(const Value& value) {
  if (value.constant) return static_cast<int64_t>(value.constant->byteSize());
  if (value.fact.kind == Fact::Kind::Sequence) return 0;
  const auto& shape = shapeOf(value);
  const auto bits = static_cast<int64_t>(bitsOf(value.type()));
  if (!shape || bits == 0) return Dim::unknown();
  return bits % 8 == 0 ? product(*shape) * (bits / 8) : ceilDiv(product(*shape) * bits, 8);
}

void Sizes::follow(const Value& value, const Value& source) {
  const auto& shape = shapeOf(source);
  for (size_t i = 0; shape && value.fact.hasRank(shape->size()) && i < shape->size(); ++i) {
    const Atom* atom = (*value.shape())[i].asAtom();
    if (atom != nullptr && atom->kind == Atom::Kind::Symbol && !madeUpNames_.contains(atom->id)) {
      followed_.emplace(atom->id, (*shape)[i]);
    }
  }
}

void Sizes::describeIn(CostReport& report) const {
  report.givenDims = used_;
  report.freeDims = free_;
  report.unusedNames.assign(unused_.begin(), unused_.end());
}

}  // namespace onnxslim::cost
