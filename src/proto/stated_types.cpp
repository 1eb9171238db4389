#include "proto/stated_types.hpp"

#include <algorithm>

#include "ir/roles.hpp"
#include "ir/symbols.hpp"
#include "proto/types.hpp"

namespace onnxslim {
namespace {

/// ONNX infers a width of 0 for the result of a 3-D Attention unless it sees that of V as a number.
bool mustStateWidth(const Value& value) {
  const auto isV = [](const Use& use) { return use.node->op == Op::Attention && roleOf(use) == Role::Value; };
  return value.fact.hasRank(3) && value.shape()->back().isConstant() && std::ranges::any_of(value.uses(), isV);
}

/// ONNX Runtime fuses such a sum with the norm if its operands' dims have the same names. On the CPU, the fused kernel
/// of version 1.32 takes five times as long. A dim with a name of its own prevents that.
bool isAddedBeforeLayerNorm(const Value& value) {
  const Node* add = value.fact.hasRank(3) ? value.onlyUser() : nullptr;
  if (add == nullptr || add->op != Op::Add || !add->input(0)->fact.hasRank(3) || !add->input(1)->fact.hasRank(3))
    return false;
  return std::ranges::any_of(add->output()->uses(), [](const Use& use) {
    return use.node->op == Op::LayerNormalization || use.node->op == Op::ReduceMean;
  });
}

/// It fuses such a sum with the convolution on the same condition, and the fused kernel cannot broadcast. A port keeps
/// its declared names, even where its sizes may differ from the convolution's.
bool isConvolutionAddedToPort(const Value& value) {
  const Node* add = value.producedBy(Op::Conv) && value.shape() != nullptr ? value.onlyUser() : nullptr;
  return add != nullptr && add->op == Op::Add && std::ranges::any_of(add->inputs(), [&](const Value* addend) {
           const bool isPort = (addend->producer == nullptr && !addend->constant) || addend->isGraphOutput();
           return isPort && (addend->shape() == nullptr || *addend->shape() != *value.shape());
         });
}

bool hasOtherReaders(const Value& value, const Graph& graph) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) { return use.node != graph.sink; });
}

/// A Loop that runs no iteration takes the dims of its empty result from such a port, whether or not they are true.
bool isStackedByLoop(const Graph& graph, size_t index) {
  return graph.owner != nullptr && graph.owner->op == Op::Loop && index + 1 >= graph.inputs.size();
}

/// A Loop gives its counter and its condition the rank that the body declares.
bool isLoopControl(const Graph& graph, size_t index) { return graph.owner->op == Op::Loop && index < 2; }

/// Up to opset 10, ONNX joins what both branches of an If state, and rejects the model if they differ.
bool isOldBranch(const Graph& graph) {
  return graph.owner != nullptr && graph.owner->op == Op::If && graph.owner->version < 11;
}

/// ONNX's inference for this one version gives the name of a dynamic axis to any slice of it.
bool inheritsFalseNames(const Value& value) {
  return value.producer != nullptr && value.producer->op == Op::Slice && value.producer->version == 10;
}

bool statesOnlyFacts(const DeclaredType& declared, const Value& value) {
  const auto isFact = [](const DeclaredType::Axis& axis, const Dim& dim) {
    const Atom* symbol = dim.asAtom();
    return axis.size >= 0 ? dim == axis.size : axis.name.empty() || (symbol != nullptr && symbol->name == axis.name);
  };
  return !declared.axes || (value.shape() != nullptr && std::ranges::equal(*declared.axes, *value.shape(), isFact));
}

bool contradicts(const DeclaredType& declared, const Value& value) {
  const auto mayAgree = [](const DeclaredType::Axis& axis, const Dim& dim) {
    return axis.size < 0 || dim.constant().value_or(axis.size) == axis.size;
  };
  return declared.axes && value.shape() != nullptr && !std::ranges::equal(*declared.axes, *value.shape(), mayAgree);
}

/// Only the file says what an unknown operator gives.
bool isOnlyKnownByDeclaration(const Value& value) {
  return value.shape() == nullptr && value.producedBy(Op::Foreign) != nullptr;
}

/// A function's inputs have no types, so nothing is inferred in it. A runtime infers its shapes anew at each call.
bool isFunctionBody(const Graph& root) {
  return !root.inputPorts.empty() && root.inputPorts[0].declared == DeclaredType();
}

}  // namespace

StatedTypes::StatedTypes(Graph& root, bool withShapes) : root_(root), withShapes_(withShapes), labels_(root) {
  std::vector<std::pair<std::string, Dim>> namedDims;
  std::unordered_map<std::string, AtomPtr> firstSymbols;
  for (size_t i = 0; i < root.inputs.size(); ++i) {
    const auto& axes = root.inputPorts[i].declared.axes;
    const Shape* shape = root.inputs[i]->shape();
    if (!axes || shape == nullptr || axes->size() != shape->size()) continue;
    for (size_t axis = 0; axis < axes->size(); ++axis) {
      (*shape)[axis].forEachSymbol([&](const AtomPtr& symbol) {
        const bool isNamed = !symbol->name.empty();
        inputSymbols_[symbol->id] = isNamed ? firstSymbols.try_emplace(symbol->name, symbol).first->second : symbol;
      });
      if (!(*axes)[axis].name.empty()) namedDims.emplace_back((*axes)[axis].name, (*shape)[axis]);
    }
  }
  for (const auto& [name, dim] : namedDims) claimName(name, dim);
}

DeclaredType StatedTypes::ofInput(const Graph& graph, size_t index) {
  const DeclaredType& declared = graph.inputPorts[index].declared;
  const Value& value = *graph.inputs[index];
  if (&graph == &root_ || isLoopControl(graph, index) || (value.shape() == nullptr && !isFunctionBody(root_)))
    return declared;
  return corrected(declared, value, true);
}

DeclaredType StatedTypes::ofOutput(const Graph& graph, size_t index) {
  const DeclaredType& declared = graph.outputPorts[index].declared;
  const Value& value = *graph.outputs()[index];
  // A subgraph may leave an output's type to inference, but the checker wants it stated for an initializer.
  if (value.constant && declared.type == DataType::Undefined && declared.kind != Fact::Kind::Other)
    return declaredTypeOf(value.fact, {});
  if (isOnlyKnownByDeclaration(value) && value.name == graph.outputPorts[index].name) return declared;
  if (isStackedByLoop(graph, index) && !contradicts(declared, value)) return declared;
  const bool isReadByOwner =
      &graph != &root_ && (value.shape() != nullptr || isFunctionBody(root_) || isOldBranch(graph));
  const bool isReadInside = isReadByOwner || (hasOtherReaders(value, graph) && !mustStandApart(graph, index));
  DeclaredType stated = corrected(declared, value, isReadInside);
  if (mustStateWidth(value)) {
    if (!stated.axes) stated.axes.emplace(value.shape()->size());
    stated.axes->back() = axisFor(value.shape()->back());
  }
  return stated;
}

std::optional<DeclaredType> StatedTypes::ofInnerValue(const Value& value) {
  if (!(withShapes_ || mustStateWidth(value)) || !value.fact.isTensor() || !isKnown(value.fact.type))
    return std::nullopt;
  DeclaredType stated = declaredTypeOf(value.fact, [&](const Dim& dim) { return axisFor(dim).name; });
  if (stated.axes && inheritsFalseNames(value)) {
    for (DeclaredType::Axis& axis : *stated.axes) {
      if (axis.size < 0 && axis.name.empty()) axis.name = labels_.madeUp();
    }
  }
  if (isAddedBeforeLayerNorm(value) || isConvolutionAddedToPort(value)) {
    const auto dynamic = std::ranges::find(stated.axes.value(), -1, &DeclaredType::Axis::size);
    if (dynamic != stated.axes->end()) dynamic->name = labels_.madeUp();
  }
  return stated;
}

bool StatedTypes::mustStandApart(const Graph& graph, size_t index) {
  const Port& port = graph.outputPorts[index];
  const Value& value = *graph.outputs()[index];
  if (statesOnlyFacts(port.declared, value) || !hasOtherReaders(value, graph)) return false;
  if (isStackedByLoop(graph, index)) return !contradicts(port.declared, value);
  // An output must state a rank, so one that is not proven cannot be left out.
  return value.shape() == nullptr && value.name != port.name;
}

DeclaredType StatedTypes::corrected(DeclaredType declared, const Value& value, bool isReadInside) {
  if (!declared.axes) return declared;
  const Shape* shape = value.shape();
  if (shape != nullptr && shape->size() != declared.axes->size()) {
    declared.axes->clear();
    for (const Dim& dim : *shape) declared.axes->push_back(axisFor(dim));
    return declared;
  }
  for (size_t i = 0; i < declared.axes->size(); ++i) {
    DeclaredType::Axis& axis = (*declared.axes)[i];
    axis = corrected(axis, shape != nullptr ? (*shape)[i] : Dim::unknown(), isReadInside);
  }
  return declared;
}

/// What can be neither proven nor refuted stays only where no node computes from it.
DeclaredType::Axis StatedTypes::corrected(const DeclaredType::Axis& declared, const Dim& dim, bool isReadInside) {
  if (declared.size >= 0) return isReadInside || followsFromInputs(dim) ? axisFor(dim) : declared;
  if (declared.name.empty() || !isReadInside) return declared;
  return claimName(declared.name, dim) ? declared : axisFor(dim);
}

DeclaredType::Axis StatedTypes::axisFor(const Dim& dim) {
  return dim.isConstant() ? DeclaredType::Axis{dim.offset()} : DeclaredType::Axis{-1, labels_.of(dim)};
}

bool StatedTypes::followsFromInputs(const Dim& dim) const {
  bool follows = dim.isKnown();
  dim.forEachSymbol([&](const AtomPtr& symbol) { follows &= inputSymbols_.contains(symbol->id); });
  return follows;
}

/// False if the name already stands for a size that may be another.
bool StatedTypes::claimName(const std::string& name, const Dim& dim) {
  const Dim meaning = withSymbolsReplaced(dim, inputSymbols_);
  const auto [entry, isNew] = meanings_.try_emplace(name, meaning);
  return isNew || entry->second == meaning;
}

}  // namespace onnxslim
