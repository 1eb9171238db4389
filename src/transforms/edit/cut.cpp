#include <algorithm>
#include <set>

#include "ir/node_builder.hpp"
#include "onnxslim/error.hpp"
#include "proto/annotations.hpp"
#include "proto/names.hpp"
#include "proto/types.hpp"
#include "rewrite/dead_code.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "transforms/edit/edit_steps.hpp"

namespace onnxslim {
namespace {

/// An endpoint, found in the graph as it was before any cut.
struct Cut {
  Value* value;
  /// With the value's own type.
  Port port;
  std::optional<DataType> wanted;

  bool casts() const { return wanted && *wanted != port.declared.type; }
};

class Finder {
 public:
  explicit Finder(Model& model) : main_(*model.graph), dimNames_(main_) {
    forEachGraph(main_, [&](const Graph& graph) {
      note(graph.inputs);
      for (const Node* node : graph.nodes()) note(node->outputs);
    });
    Values constants = model.usedConstants();
    const auto isInFunction = [&](const Use& use) { return !use.node->graph->isWithin(main_); };
    std::erase_if(constants,
                  [&](const Value* constant) { return std::ranges::any_of(constant->uses(), isInFunction); });
    note(constants);
  }

  std::vector<Cut> findAll(const std::vector<Endpoint>& endpoints) {
    std::vector<Cut> cuts;
    std::set<std::string_view> seen;
    for (const Endpoint& endpoint : endpoints) {
      if (!seen.insert(endpoint.name).second) throw Error(quote(endpoint.name) + " is listed twice");
      Value& value = find(endpoint.name);
      const Cut& cut = cuts.emplace_back(&value, portFor(value), endpointTypeNamed(endpoint.type));
      const Fact::Kind kind = cut.port.declared.kind;
      if (!endpoint.type.empty() && !cut.wanted) throw unknownType(endpoint.type);
      if (cut.wanted && kind != Fact::Kind::Tensor && kind != Fact::Kind::Unknown) {
        throw Error(quote(endpoint.name) + " is not a tensor, so it cannot be cast");
      }
      if (!cut.wanted && kind != Fact::Kind::Other && cut.port.declared.type == DataType::Undefined) {
        throw Error("the type of " + quote(endpoint.name) + " is unknown; state it, as in " +
                    quote(endpoint.name + ":fp32"));
      }
    }
    return cuts;
  }

 private:
  static Error unknownType(std::string_view name) {
    return Error{quote(name) + " is not a type; there are " + endpointTypeNames()};
  }

  void note(const Values& values) {
    for (Value* value : values) {
      if (value == nullptr || value->name.empty()) continue;
      (value->constant || value->graph == &main_ ? visible_ : nested_).emplace(value->name, value);
    }
  }

  Value& find(const std::string& name) const {
    if (visible_.count(name) == 1) return *visible_.find(name)->second;
    if (visible_.contains(name) || nested_.contains(name)) {
      throw Error(quote(name) + " is inside a subgraph, where the model cannot be cut");
    }
    const size_t colon = name.rfind(':');
    if (colon != std::string::npos && visible_.contains(name.substr(0, colon)))
      throw unknownType(name.substr(colon + 1));
    std::vector<std::string> names;
    names.reserve(visible_.size());
    for (const auto& [known, value] : visible_) names.push_back(known);
    throw Error("it has no value named " + quote(name) + didYouMean(name, names));
  }

  Port portFor(const Value& value) {
    for (const std::vector<Port>* ports : {&main_.inputPorts, &main_.outputPorts}) {
      const auto old = std::ranges::find(*ports, value.name, &Port::name);
      if (old != ports->end() && old->declared.kind != Fact::Kind::Unknown) return *old;
    }
    Port port{value.name, annotatedType(value), value.annotation};
    if (value.fact.kind == Fact::Kind::Other && port.declared.kind != Fact::Kind::Other) return port;
    if (value.fact.shape || port.declared.kind == Fact::Kind::Unknown) {
      port.declared = declaredTypeOf(value.fact, [&](const Dim& dim) { return dimNames_.nameOf(dim); });
    }
    return port;
  }

  Graph& main_;
  DimNames dimNames_;
  std::multimap<std::string, Value*> visible_;
  std::multimap<std::string, Value*> nested_;
};

void requireUnpinned(const Cut& cut) {
  if (cut.value->pinned) {
    throw Error(quote(cut.port.name) +
                " cannot be replaced: an annotation or an unknown operator refers to it by name");
  }
}

Value& addCast(Model& model, Value& input, DataType to) {
  constexpr int kFirstUsable = 6;
  constexpr int kFirstWithBfloat16 = 13;
  const int needed = to == DataType::Bfloat16 || input.type() == DataType::Bfloat16 ? kFirstWithBfloat16 : kFirstUsable;
  if (model.opsets.try_emplace("", needed).first->second < needed) {
    throw Error("a Cast of " + quote(input.name) + " needs opset " + std::to_string(needed));
  }
  Value& result = NodeBuilder::after(model, input).addCast(input, to, input.name);
  if (input.producer != nullptr) model.origins.noteSuccessor(*input.producer, *result.producer);
  return result;
}

void retype(Port& port, DataType type) {
  port.declared.kind = Fact::Kind::Tensor;
  port.declared.type = type;
}

void setOutputs(Model& model, std::vector<Cut> cuts) {
  Values values;
  model.graph->outputPorts.clear();
  for (Cut& cut : cuts) {
    if (const auto type = cut.wanted; type && cut.casts()) {
      requireUnpinned(cut);
      cut.value = &addCast(model, *cut.value, *type);
      retype(cut.port, *type);
    }
    cut.port.fallback.reset();
    values.push_back(cut.value);
    model.graph->outputPorts.push_back(std::move(cut.port));
  }
  model.graph->sink->setInputs(std::move(values));
}

/// A new input in the value's place. Where the value's type is unknown, the wanted one is taken to be it.
Value& replaceWithInput(Model& model, Cut& cut) {
  requireUnpinned(cut);
  if (cut.port.fallback) throw Error(quote(cut.port.name) + " has a default value, so its type cannot change");
  const DataType own = cut.port.declared.type;
  const bool casts = cut.casts() && own != DataType::Undefined;
  if (cut.wanted) retype(cut.port, *cut.wanted);
  Value& input = model.newValue(cut.port.name);
  input.graph = model.graph;
  input.fact = {cut.port.declared.kind, cut.port.declared.type};
  model.origins.noteReplacement(*cut.value, input);
  replaceAllUses(*cut.value, casts ? addCast(model, input, own) : input);
  return input;
}

void setInputs(Model& model, std::vector<Cut> cuts) {
  Graph& main = *model.graph;
  Values values;
  std::vector<Port> ports;
  for (Cut& cut : cuts) {
    const bool isInput = cut.value->producer == nullptr && !cut.value->constant;
    values.push_back(isInput && !cut.casts() ? cut.value : &replaceWithInput(model, cut));
    ports.push_back(std::move(cut.port));
  }
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    if (std::ranges::count(cuts, main.inputs[i], &Cut::value) > 0) continue;
    values.push_back(main.inputs[i]);
    ports.push_back(std::move(main.inputPorts[i]));
  }
  main.inputs = std::move(values);
  main.inputPorts = std::move(ports);
}

void requireDistinctPorts(const Graph& main) {
  for (size_t i = 0; i < main.outputPorts.size(); ++i) {
    const std::string& name = main.outputPorts[i].name;
    const auto input = std::ranges::find(main.inputPorts, name, &Port::name) - main.inputPorts.begin();
    if (input < std::ssize(main.inputs) && main.inputs[static_cast<size_t>(input)] != main.outputs()[i]) {
      throw Error(quote(name) + " is both an input and an output, so it cannot be cast");
    }
  }
}

}  // namespace

void cutGraph(Model& model, const std::vector<Endpoint>& inputs, const std::vector<Endpoint>& outputs) {
  Finder finder(model);
  std::vector<Cut> above = finder.findAll(inputs);
  if (!outputs.empty()) setOutputs(model, finder.findAll(outputs));
  if (!inputs.empty()) setInputs(model, std::move(above));
  requireDistinctPorts(*model.graph);
  eraseDead(model);
}

}  // namespace onnxslim
