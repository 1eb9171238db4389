#include "proto/dim_labels.hpp"

#include <algorithm>

namespace onnxslim {

DimLabels::DimLabels(Graph& root) {
  forEachGraph(root, [&](const Graph& graph) {
    notePorts(graph.inputPorts, graph.inputs, &graph == &root);
    notePorts(graph.outputPorts, graph.outputs(), false);
  });
}

void DimLabels::notePorts(const std::vector<Port>& ports, const Values& values, bool mayLabel) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& axes = ports[i].declared.axes;
    const Shape* shape = values[i]->shape();
    for (size_t axis = 0; axes && axis < axes->size(); ++axis) {
      const std::string& name = (*axes)[axis].name;
      if (name.empty()) continue;
      const Dim dim = shape != nullptr && shape->size() == axes->size() ? (*shape)[axis] : Dim::unknown();
      const auto [first, isNew] = firstHolders_.try_emplace(name, dim);
      if (isNew && mayLabel && !isPlaceholder(name) && dim.asAtom() != nullptr) labels_.try_emplace(dim, name);
      if (isNew || first->second == dim) continue;
      for (const Dim& holder : {first->second, dim}) {
        if (!holder.terms().empty()) contested_.insert(holder);
      }
    }
  }
}

std::string DimLabels::of(const Dim& dim) {
  if (const auto label = labels_.find(dim); label != labels_.end()) return label->second;
  const auto isContested = [&](const Dim& each) { return contested_.contains(each); };
  const Atom* atom = dim.asAtom();
  const bool joinsContested =
      atom != nullptr && atom->kind == Atom::Kind::Broadcast && std::ranges::any_of(atom->operands, isContested);
  return isContested(dim) || joinsContested ? labels_[dim] = madeUp() : std::string();
}

std::string DimLabels::madeUp() {
  for (;;) {
    std::string name = "unk__" + std::to_string(madeUpCount_++);
    if (!firstHolders_.contains(name)) return name;
  }
}

}  // namespace onnxslim
