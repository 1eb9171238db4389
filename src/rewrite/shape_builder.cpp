#include "rewrite/shape_builder.hpp"

#include <algorithm>

#include "infer/operands.hpp"
#include "infer/quantized.hpp"
#include "ir/build.hpp"

namespace onnxslim {
namespace {

using Plan = ShapeBuilder::Plan;

constexpr int kNodeCost = 2;

void keepCheaper(std::optional<Plan>& best, std::optional<Plan> other) {
  if (other && (!best || other->cost < best->cost)) best = std::move(other);
}

/// One more node, which `join` makes of the parts' values.
std::optional<Plan> joined(const std::vector<std::optional<Plan>>& parts, std::function<Value*(Values)> join) {
  int cost = kNodeCost;
  std::vector<std::function<Value*()>> builders;
  for (const auto& part : parts) {
    if (!part) return std::nullopt;
    cost += part->cost;
    builders.push_back(part->build);
  }
  constexpr int kMostCost = 200;
  if (cost > kMostCost) return std::nullopt;
  return Plan{cost, [builders = std::move(builders), join = std::move(join)] {
                Values values;
                for (const auto& build : builders) values.push_back(build());
                return join(std::move(values));
              }};
}

Ints dimsOf(const ShapeBuilder::Request& request) {
  return request.isScalar ? Ints() : Ints{std::ssize(request.elements)};
}

/// Where the elements stand in `shape`; side by side if they do so anywhere.
std::optional<Ints> placesIn(const Shape& shape, const Shape& elements) {
  const auto run = std::ranges::search(shape, elements);
  Ints places;
  for (const Dim& element : elements) {
    const auto place = run ? run.begin() + std::ssize(places) : std::ranges::find(shape, element);
    if (place == shape.end()) return std::nullopt;
    places.push_back(place - shape.begin());
  }
  return places;
}

}  // namespace

ShapeBuilder::ShapeBuilder(Patch& patch, const Prover& prover) : patch_(patch), prover_(prover) {
  for (const Graph* graph = &patch.prover().scope(); graph != nullptr; graph = graph->parent()) {
    for (Value* input : graph->inputs) offer(input, kInput);
  }
}

std::optional<ShapeBuilder::Request> ShapeBuilder::requestFor(const Value& value) const {
  const auto& elements = value.fact.elements;
  if (!elements || value.constant || (value.type() != DataType::Int64 && value.type() != DataType::Int32) ||
      !(value.fact.hasRank(0) || value.fact.hasRank(1)) || !std::ranges::all_of(*elements, &Dim::isKnown) ||
      constants(*elements)) {
    return std::nullopt;
  }
  return Request{prover_.resolve(*elements), value.fact.hasRank(0), value.type()};
}

void ShapeBuilder::offer(Value* value, Penalty penalty) {
  if (value == nullptr || value->shape() == nullptr) return;
  if (const auto request = requestFor(*value)) return void(built_.emplace(*request, value));
  const DataType type = value->type();
  const bool hasShapeKernel =
      (isFloat(type) && type != DataType::Bfloat16) || isInteger(type) || type == DataType::Bool;
  if (!hasShapeKernel || std::ranges::all_of(*value->shape(), &Dim::isConstant)) return;
  if (isInsideQuantizedGroup(*value)) return;
  Node reader;
  reader.op = Op::Shape;
  if (patch_.target().misreads({reader, 0, *value})) return;
  const Source source{value, prover_.resolve(*value->shape()), penalty};
  const auto enter = [&](auto& sources, const auto& key) {
    Source& known = sources.try_emplace(key, source).first->second;
    if (source.penalty < known.penalty) known = source;
  };
  enter(sourceOfShape_, source.shape);
  for (const Dim& dim : source.shape) {
    if (!dim.isConstant()) enter(sourceOfDim_, dim);
  }
}

void ShapeBuilder::offerBehind(Value* value) {
  constexpr size_t kMostValues = 48;
  Values found{value};
  for (size_t i = 0; i < found.size() && i < kMostValues; ++i) {
    if (requestFor(*found[i])) offer(found[i]);
    if (found[i]->producer == nullptr) continue;
    std::ranges::copy_if(found[i]->producer->inputs(), std::back_inserter(found),
                         [](const Value* input) { return input != nullptr && !input->constant; });
  }
}

void ShapeBuilder::study(const Node& node) {
  constexpr std::array kArithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod, Op::Neg};
  if (std::ranges::count(kArithmetic, node.op) == 0 || !node.output()->fact.elements) return;
  const Shape& results = *node.output()->fact.elements;
  for (size_t i = 0; i < results.size(); ++i) {
    Formula formula{node.op, {}, node.attributes};
    for (const Value* input : node.inputs()) {
      const auto& elements = input->fact.elements;
      const bool pairsUp = elements && (elements->size() == 1 || elements->size() == results.size());
      formula.operands.push_back(pairsUp ? prover_.resolve((*elements)[i % elements->size()]) : Dim::unknown());
    }
    if (results[i].isKnown() && std::ranges::all_of(formula.operands, &Dim::isKnown)) {
      studied_.emplace(prover_.resolve(results[i]), std::move(formula));
    }
  }
}

std::optional<Plan> ShapeBuilder::plan(const Request& request) {
  searched_ = {};
  return std::ranges::all_of(request.elements, &Dim::isKnown) ? search(request) : std::nullopt;
}

Value* ShapeBuilder::list(const Shape& elements) {
  const Maybe found = plan({prover_.resolve(elements)});
  return found ? found->build() : nullptr;
}

ShapeBuilder::Maybe ShapeBuilder::search(const Request& request) {
  if (const auto numbers = constants(request.elements)) {
    const Tensor tensor = Tensor::ofIntegers(request.type, dimsOf(request), *numbers);
    return Plan{0, [this, tensor] { return patch_.constant(tensor); }};
  }
  if (const auto built = built_.find(request); built != built_.end())
    return Plan{0, [value = built->second] { return value; }};
  constexpr size_t kMostSearches = 200;
  if (const auto known = searched_.find(request); known != searched_.end()) return known->second;
  if (searched_.size() >= kMostSearches || !std::ranges::all_of(request.elements, &Dim::isKnown)) return std::nullopt;
  searched_[request] = std::nullopt;
  const Maybe found = searchAnew(request);
  return searched_[request] = found ? Maybe(remembered(request, *found)) : std::nullopt;
}

Plan ShapeBuilder::remembered(const Request& request, Plan plan) {
  const auto build = std::make_shared<std::function<Value*()>>(std::move(plan.build));  // plans are copied often
  return {plan.cost, [this, request, build] {
            if (const auto built = built_.find(request); built != built_.end()) return built->second;
            Value* value = (*build)();
            value->fact.elements = request.elements;
            return built_[request] = value;
          }};
}

ShapeBuilder::Maybe ShapeBuilder::searchAnew(const Request& request) {
  if (request.type != DataType::Int64) {
    return joined({search({request.elements, request.isScalar})},
                  [this, type = request.type](const Values& in) { return build::cast(patch_, in[0], type); });
  }
  Maybe best = fromSources(request);
  if (request.elements.size() > 1) {
    keepCheaper(best, fromParts(request.elements));
    return best;
  }
  keepCheaper(best, fromOtherRank(request));
  if (best && best->cost <= kNodeCost) return best;
  const Dim& dim = request.elements[0];
  if (const auto formula = formulaOf(dim)) keepCheaper(best, fromFormula(*formula, request.isScalar));
  if (const auto studied = studied_.find(dim); studied != studied_.end()) {
    keepCheaper(best, fromFormula(studied->second, request.isScalar));
  }
  return best;
}

ShapeBuilder::Maybe ShapeBuilder::fromSources(const Request& request) {
  Maybe best;
  for (const Dim& element : request.elements) {
    const auto source = sourceOfDim_.find(element);
    if (source != sourceOfDim_.end()) keepCheaper(best, fromSource(source->second, request));
  }
  const auto source = sourceOfShape_.find(request.elements);
  if (source != sourceOfShape_.end()) keepCheaper(best, fromSource(source->second, request));
  return best;
}

ShapeBuilder::Maybe ShapeBuilder::fromSource(const Source& source, const Request& request) {
  const auto places = placesIn(source.shape, request.elements);
  if (!places) return std::nullopt;
  const Request whole{source.shape};
  Plan read{built_.contains(whole) ? 0 : kNodeCost + source.penalty,
            [this, tensor = source.tensor] { return patch_.add(Op::Shape, {tensor}); }};
  if (request == whole) return read;
  Maybe best = joined({remembered(whole, read)}, [this, request, places](const Values& in) {
    return build::gather(patch_, in[0], Tensor::list(*places).reshaped(dimsOf(request)));
  });
  const bool isRun =
      std::ranges::adjacent_find(*places, [](int64_t a, int64_t b) { return b != a + 1; }) == places->end();
  if (patch_.opset() >= 15 && isRun && !request.isScalar) {
    const Attributes range{{"start", places->front()}, {"end", places->back() + 1}};
    keepCheaper(best, Plan{kNodeCost + source.penalty,
                           [this, tensor = source.tensor, range] { return patch_.add(Op::Shape, {tensor}, range); }});
  }
  return best;
}

ShapeBuilder::Maybe ShapeBuilder::fromOtherRank(const Request& request) {
  const auto other = built_.find({request.elements, !request.isScalar});
  if (other == built_.end()) return std::nullopt;
  return Plan{kNodeCost, [this, value = other->second, isScalar = request.isScalar] {
                return isScalar ? build::squeeze(patch_, value, {0}) : build::unsqueeze(patch_, value, {0});
              }};
}

ShapeBuilder::Maybe ShapeBuilder::fromFormula(const Formula& formula, bool isScalar) {
  if (!patch_.allows(formula.op)) return std::nullopt;
  std::vector<Maybe> operands;
  bool hasRank = isScalar;
  for (const Dim& operand : formula.operands) {
    // One list among the operands makes the result a list, so the others may be scalars that exist already.
    const bool mayBeScalar = hasRank || &operand != &formula.operands.back();
    const bool asScalar =
        isScalar || (mayBeScalar && !built_.contains({{operand}}) && built_.contains({{operand}, true}));
    hasRank |= !asScalar;
    operands.push_back(search({{operand}, asScalar}));
  }
  return joined(operands,
                [this, formula](Values in) { return patch_.add(formula.op, std::move(in), formula.attributes); });
}

ShapeBuilder::Maybe ShapeBuilder::fromParts(const Shape& elements) {
  // cheapest[n] makes the first n elements.
  struct Prefix {
    int cost = INT32_MAX;
    std::vector<Maybe> parts;
  };
  constexpr size_t kLongestRun = 6;
  std::vector<Prefix> cheapest(elements.size() + 1);
  cheapest[0].cost = 0;
  for (size_t end = 1; end <= elements.size(); ++end) {
    for (size_t length = 1; length <= std::min({end, kLongestRun, elements.size() - 1}); ++length) {
      const size_t start = end - length;
      const Request run{
          Shape(elements.begin() + static_cast<ptrdiff_t>(start), elements.begin() + static_cast<ptrdiff_t>(end))};
      const bool isFree = constants(run.elements) || built_.contains(run);
      Maybe part = isFree || length == 1 ? search(run) : fromSources(run);
      if (!part || cheapest[start].cost == INT32_MAX) continue;
      const int cost = cheapest[start].cost + part->cost;
      if (cost > cheapest[end].cost || (cost == cheapest[end].cost && !isFree))
        continue;  // single dims are shared more
      cheapest[end] = {cost, cheapest[start].parts};
      cheapest[end].parts.emplace_back(constants(run.elements) ? *part : remembered(run, *part));
    }
  }
  if (cheapest.back().parts.empty()) return std::nullopt;
  return joined(cheapest.back().parts, [this](Values in) { return build::concat(patch_, std::move(in), 0); });
}

/// The last operation of the polynomial.
std::optional<ShapeBuilder::Formula> ShapeBuilder::formulaOf(const Dim& dim) const {
  const Term& first = dim.terms()[0];
  if (const Dim head = Dim::of(first); head != dim) {
    if (dim.offset() != 0) return Formula{Op::Add, {dim - dim.offset(), dim.offset()}};
    const Term& last = dim.terms().back();
    if (last.coefficient < 0) return Formula{Op::Sub, {dim - Dim::of(last), -Dim::of(last)}};
    return first.coefficient < 0 ? Formula{Op::Sub, {dim - head, -head}} : Formula{Op::Add, {head, dim - head}};
  }
  if (first.coefficient != 1) return Formula{Op::Mul, {Dim::of(Term{1, first.factors}), first.coefficient}};
  if (first.factors.size() > 1) {
    return Formula{Op::Mul,
                   {Dim::of(first.factors[0]), Dim::of(Term{1, {first.factors.begin() + 1, first.factors.end()}})}};
  }
  const Atom& atom = *first.factors[0];
  if (atom.kind == Atom::Kind::FloorDiv) {
    const bool truncationIsFloor = prover_.atLeast(atom.operands[0], 0) && prover_.atLeast(atom.operands[1], 1);
    return truncationIsFloor ? std::optional(Formula{Op::Div, atom.operands}) : std::nullopt;
  }
  const bool takesIntegers = patch_.opset() >= 12;
  if (!takesIntegers || (atom.kind != Atom::Kind::Min && atom.kind != Atom::Kind::Max)) return std::nullopt;
  return Formula{atom.kind == Atom::Kind::Min ? Op::Min : Op::Max, atom.operands};
}

}  // namespace onnxslim
