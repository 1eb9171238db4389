#include "samples/input_shapes.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "infer/prover.hpp"
#include "ir/walks.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

Dim evaluated(const Dim& dim, const SymbolSizes& sizes) {
  return dim.mapAtoms([&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Symbol) return sizes.contains(atom->id) ? Dim(sizes.at(atom->id)) : Dim::unknown();
    std::vector<Dim> operands;
    for (const Dim& operand : atom->operands) operands.push_back(evaluated(operand, sizes));
    if (atom->kind != Atom::Kind::FloorDiv) return combine(atom->kind, std::move(operands));
    return operands[1].constant() > 0 ? floorDiv(operands[0], operands[1]) : Dim::unknown();
  });
}

const Atom* asSymbol(const Dim& dim) {
  const Atom* atom = dim.asAtom();
  return atom != nullptr && atom->kind == Atom::Kind::Symbol ? atom : nullptr;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

double elementsIn(const std::vector<Ints>& shapes) {
  double total = 0;
  for (const Ints& dims : shapes) total += static_cast<double>(elementCount(dims).value_or(INT64_MAX));
  return total;
}

/// The distinct shapes with several dynamic axes, such as that of an attention's scores.
std::vector<Shape> fastGrowingShapesIn(Graph& graph) {
  constexpr size_t kMostShapes = 256;
  std::vector<Shape> shapes;
  for (const Node* node : nodesBelow(graph)) {
    const Shape* shape = node->output() != nullptr ? node->output()->shape() : nullptr;
    if (shape == nullptr || std::ranges::count(*shape, false, &Dim::isConstant) < 2) continue;
    if (shapes.size() < kMostShapes && std::ranges::count(shapes, *shape) == 0) shapes.push_back(*shape);
  }
  return shapes;
}

}  // namespace

ShapeChooser::ShapeChooser(Graph& graph, const std::vector<InputRole>& roles, const GivenInputs& given,
                           Namesakes namesakes)
    : assumptions_(graph.assumptions), innerShapes_(fastGrowingShapesIn(graph)) {
  const Prover prover(graph);
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Port& port = graph.inputPorts[input];
    const auto fixed = given.find(port.name);
    const size_t guessedRank = fixed != given.end() ? fixed->second.dims.size() : (roles[input].isConvolved ? 4 : 2);
    const auto declared = port.declared.axes.value_or(std::vector<DeclaredType::Axis>(guessedRank));
    const Shape* inferred = graph.inputs[input]->shape();
    Ints& shape = shapes_.emplace_back();
    for (const auto& [size, name] : declared) {
      const size_t index = shape.size();
      shape.push_back(fixed != given.end() ? fixed->second.dims[index] : size);
      if (size >= 0) continue;
      const Dim dim = inferred != nullptr ? prover.resolve((*inferred)[index]) : Dim::unknown();
      const bool isAlone = isPlaceholder(name) || namesakes == Namesakes::Apart;
      const Group group{isAlone ? "" : name, purposeOf(roles[input], index, declared.size()),
                        fixed != given.end() ? std::optional(shape.back()) : std::nullopt,
                        dim.isKnown() ? prover.lowest(dim).value_or(0) : 0,
                        roles[input].isSignal && index + 1 == declared.size()};
      addAxis({input, index, 0, dim}, group, port.name);
    }
  }
}

ShapeChooser::Purpose ShapeChooser::purposeOf(const InputRole& role, size_t index, size_t rank) {
  if (index == role.growingAxis && index > 0) return Purpose::Past;
  if (index == 0) return Purpose::Batch;
  if (role.kind == InputRole::Kind::Index && index == 1) return Purpose::Tokens;
  if (!role.isConvolved) {
    return role.kind == InputRole::Kind::Mask && index + 1 == rank ? Purpose::MaskLength : Purpose::Sequence;
  }
  if (index + 1 == rank) return Purpose::Width;
  return index == 1 && rank >= 4 ? Purpose::Channels : Purpose::Height;
}

void ShapeChooser::addAxis(Axis axis, const Group& group, const std::string& inputName) {
  auto known = group.name.empty() ? groups_.end() : std::ranges::find(groups_, group.name, &Group::name);
  if (known == groups_.end()) {
    known = groups_.insert(groups_.end(), group);
    const std::string place = "axis " + std::to_string(axis.index) + " of " + quote(inputName);
    dims_.push_back({group.name.empty() ? place : quote(group.name), axis.input, axis.index});
  }
  known->isSignal |= group.isSignal;
  known->purpose = std::min(known->purpose, group.purpose);  // the surer purposes come first
  known->least = std::max(known->least, group.least);
  if (!known->given) known->given = group.given;
  axis.group = static_cast<size_t>(known - groups_.begin());
  dims_[axis.group].isGiven = known->given.has_value();
  axes_.push_back(std::move(axis));
}

bool ShapeChooser::hasCache() const { return std::ranges::count(groups_, Purpose::Past, &Group::purpose) > 0; }

Ints ShapeChooser::wishedSizes(SizePlan plan) const {
  const auto sizeFor = [&](Purpose purpose) -> int64_t& {
    if (purpose == Purpose::Past || purpose == Purpose::Batch) return purpose == Purpose::Past ? plan.past : plan.batch;
    if (purpose == Purpose::Height || purpose == Purpose::Width) {
      return purpose == Purpose::Height ? plan.height : plan.width;
    }
    return plan.sequence;
  };
  for (const Group& group : groups_) {
    const bool guides = group.purpose != Purpose::Channels && (group.purpose != Purpose::MaskLength || !plan.spread);
    if (group.given && guides) sizeFor(group.purpose) = *group.given;
  }
  const bool spansPast = plan.maskSpansPast && hasCache();
  int64_t tokens = 0;  // these come first, so that a decoder also gets a single one
  int64_t sequences = std::ranges::count(groups_, Purpose::Tokens, &Group::purpose);
  const bool masksSignal = sequences == 0;
  Ints sizes;
  for (const Group& group : groups_) {
    int64_t size = group.purpose == Purpose::Channels ? 3 : sizeFor(group.purpose);
    const bool spreads = plan.spread && !group.name.empty();
    if (spreads && group.purpose == Purpose::Tokens) size += 2 * (tokens++ % 4);
    if (spreads && group.purpose == Purpose::Sequence) size += 2 * (sequences++ % 4);
    if (group.purpose == Purpose::MaskLength && spansPast) size += plan.past;
    const bool followsSignal = group.isSignal || (group.purpose == Purpose::MaskLength && masksSignal);
    if (plan.signal > 0 && followsSignal) size = plan.signal;
    sizes.push_back(group.given.value_or(std::max(size, group.least)));
  }
  return sizes;
}

/// Exporters name a mask's length as in "past + new". Here that is only a hint, which a run confirms.
std::optional<int64_t> ShapeChooser::sumNamedBy(const Group& group, const Ints& sizes) const {
  if (group.given || group.name.find('+') == std::string::npos) return std::nullopt;
  int64_t sum = 0;
  for (const auto piece : std::views::split(group.name, '+')) {
    const std::string_view term = trimmed({piece.begin(), piece.end()});
    const auto named = term.empty() ? groups_.end() : std::ranges::find(groups_, term, &Group::name);
    // A mask named "past + 1" mostly serves any number of new tokens.
    if (named == groups_.end() && group.purpose == Purpose::MaskLength && hasCache()) return {};
    int16_t number = 0;
    if (named == groups_.end() && std::from_chars(term.begin(), term.end(), number).ptr != term.end()) return {};
    sum += named != groups_.end() ? sizes[static_cast<size_t>(named - groups_.begin())] : number;
  }
  return sum >= 0 ? std::optional(sum) : std::nullopt;
}

void ShapeChooser::applyFormulas(Ints& sizes) const {
  SymbolSizes symbols;
  for (const Axis& axis : axes_) {
    const Atom* symbol = asSymbol(axis.dim);
    if (symbol != nullptr && (groups_[axis.group].given || !symbols.contains(symbol->id))) {
      symbols[symbol->id] = sizes[axis.group];
    }
  }
  for (const Axis& axis : axes_) {
    const auto size = evaluated(axis.dim, symbols).constant();
    if (size && *size >= 0 && !groups_[axis.group].given) sizes[axis.group] = *size;
  }
}

std::optional<std::vector<Ints>> ShapeChooser::choose(const SizePlan& plan) const {
  constexpr double kUsualBudget = 1U << 22U;
  constexpr double kLargestBudget = 1U << 28U;
  constexpr double kUsualInnerBudget = 1U << 26U;
  constexpr double kLargestBatch = 3;
  const double budget = std::clamp(kLargestBatch * elementsIn(shapesUpTo(1, {})), kUsualBudget, kLargestBudget);
  const double innerBudget = std::max(kLargestBatch * largestInnerCount(shapesUpTo(1, plan)), kUsualInnerBudget);
  int64_t largest = 1;
  for (const int64_t size : wishedSizes(plan)) largest = std::clamp<int64_t>(size, largest, INT32_MAX);
  for (; largest > 0; largest = largest * 3 / 4) {
    std::vector<Ints> shapes = shapesUpTo(largest, plan);
    if (elementsIn(shapes) <= budget && largestInnerCount(shapes) <= innerBudget) return shapes;
  }
  return std::nullopt;
}

std::vector<Ints> ShapeChooser::shapesUpTo(int64_t largestSize, const SizePlan& plan) const {
  Ints sizes = wishedSizes(plan);
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (!groups_[i].given) sizes[i] = std::min(sizes[i], std::max(largestSize, groups_[i].least));
  }
  for (const auto& [dim, size] : plan.fixed) sizes[dim] = size;
  for (size_t i = 0; i < groups_.size() && plan.maskSpansPast; ++i) {
    sizes[i] = sumNamedBy(groups_[i], sizes).value_or(sizes[i]);
  }
  applyFormulas(sizes);
  std::vector<Ints> shapes = shapes_;
  for (const Axis& axis : axes_) {
    int64_t& size = shapes[axis.input][axis.index];
    if (size < 0) size = sizes[axis.group];
  }
  return shapes;
}

SymbolSizes ShapeChooser::symbolsOf(const std::vector<Ints>& shapes) const {
  SymbolSizes symbols;
  for (const Axis& axis : axes_) {
    if (const Atom* symbol = asSymbol(axis.dim)) symbols[symbol->id] = shapes[axis.input][axis.index];
  }
  return symbols;
}

double ShapeChooser::largestInnerCount(const std::vector<Ints>& shapes) const {
  const SymbolSizes symbols = symbolsOf(shapes);
  double largest = 0;
  for (const Shape& shape : innerShapes_) {
    double count = 1;
    for (const Dim& dim : shape) count *= static_cast<double>(evaluated(dim, symbols).constant().value_or(1));
    largest = std::max(largest, count);
  }
  return largest;
}

bool ShapeChooser::meetsBounds(const std::vector<Ints>& shapes) const {
  const SymbolSizes symbols = symbolsOf(shapes);
  return std::ranges::all_of(assumptions_.atLeast, [&](const auto& bound) {
    return evaluated(bound.first, symbols).constant().value_or(bound.second) >= bound.second;
  });
}

std::optional<int64_t> ShapeChooser::smallestImage(SizePlan plan) const {
  constexpr int64_t kLargest = 2048;
  if (std::ranges::count(groups_, Purpose::Width, &Group::purpose) == 0) return std::nullopt;
  for (int64_t size = 1; size <= kLargest; ++size) {
    plan.height = plan.width = size;
    if (meetsBounds(shapesUpTo(INT64_MAX, plan))) return size;
  }
  return std::nullopt;
}

}  // namespace onnxslim
