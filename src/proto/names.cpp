#include "proto/names.hpp"

namespace onnxslim {

void NameScope::reserve(std::string_view name) {
  char* kept = static_cast<char*>(memory_.allocate(name.size() + 1, 1));
  taken_.emplace(kept, name.copy(kept, name.size()));
}

bool NameScope::isTaken(std::string_view name) const {
  return taken_.contains(name) || (outer_ != nullptr && outer_->isTaken(name));
}

std::string NameScope::claim(const std::string& wish) {
  std::string name = wish;
  while (isTaken(name)) name = wish + "_" + std::to_string(++lastNumbers_[wish]);
  reserve(name);
  return name;
}

DimNames::DimNames(Graph& main) {
  std::unordered_set<std::string> given;
  const auto adopt = [&](const Values& values, const std::vector<Port>& ports) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const auto& axes = ports[i].declared.axes;
      const Shape* shape = values[i]->shape();
      for (size_t axis = 0; axes && shape != nullptr && axis < axes->size() && axes->size() == shape->size(); ++axis) {
        const std::string& name = (*axes)[axis].name;
        const Dim& dim = (*shape)[axis];
        if (isPlaceholder(name) || !dim.isKnown() || dim.isConstant() || names_.contains(dim)) continue;
        if (given.insert(name).second) names_[dim] = name;
      }
    }
  };
  adopt(main.inputs, main.inputPorts);
  adopt(main.outputs(), main.outputPorts);
  const auto reserve = [&](const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      if (!port.declared.axes) continue;
      for (const DeclaredType::Axis& axis : *port.declared.axes) scope_.reserve(axis.name);
    }
  };
  forEachGraph(main, [&](const Graph& graph) {
    reserve(graph.inputPorts);
    reserve(graph.outputPorts);
  });
}

const std::string& DimNames::nameOf(const Dim& dim) {
  const auto [entry, isNew] = names_.try_emplace(dim);
  if (isNew) {
    const Atom* atom = dim.asAtom();
    entry->second =
        scope_.claim(atom != nullptr && !atom->name.empty() ? atom->name : "d" + std::to_string(names_.size()));
  }
  return entry->second;
}

}  // namespace onnxslim
