#include "transforms/edit/dim_change.hpp"

#include "infer/inference.hpp"
#include "proto/annotations.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "tensor/tensor.hpp"

namespace onnxslim {

void declareDims(Model& model, const DimChanges& changes) {
  for (const DimChange& change : changes)
    model.graph->inputPorts[change.input].declared.axes.value()[change.axis] = change.wanted;
  clearInnerDims(model);
  forgetFacts(model);
  for (Port& output : model.graph->outputPorts) {
    if (!output.declared.axes) continue;
    for (DeclaredType::Axis& axis : *output.declared.axes) axis.size = -1;
  }
}

DimChanges withSizesTimes(DimChanges changes, int64_t factor) {
  for (DimChange& change : changes)
    change.wanted = {elementCount(Ints{std::max<int64_t>(change.oldSize, 1), factor}).value_or(1)};
  return changes;
}

std::string describeAxes(const Model& model, const DimChanges& changes) {
  constexpr size_t kMostNamed = 2;
  std::vector<std::string> axes;
  for (const DimChange& change : changes)
    axes.push_back("axis " + std::to_string(change.axis) + " of " + quote(model.graph->inputPorts[change.input].name));
  return listOf(axes, kMostNamed, " and ");
}

}  // namespace onnxslim
