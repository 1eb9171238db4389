#include "transforms/batch/separate_samples.hpp"

#include <algorithm>

#include "check/difference.hpp"
#include "infer/inference.hpp"
#include "infer/operands.hpp"
#include "ir/walks.hpp"
#include "observe/observer.hpp"
#include "samples/samples.hpp"
#include "tensor/view.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kSamplesTogether = 5;

std::unique_ptr<Model> withBatchOf(Model& model, const DimChanges& batch, int64_t size) {
  std::unique_ptr<Model> copy = inlinedCopyOf(model);
  declareDims(*copy, withSizesTimes(batch, size));
  completeFacts(*copy);
  return copy;
}

/// What such nodes do to other samples may show only on rare inputs, such as one that passes a threshold.
bool reducesOrSelects(Model& model, const DimChanges& batch) {
  constexpr int64_t kPrime = 7919;  // to tell the dims that hold the batch
  constexpr std::array kSelecting{"NonZero", "NonMaxSuppression", "Compress", "Unique"};
  const std::unique_ptr<Model> marked = withBatchOf(model, batch, kPrime);
  return std::ranges::any_of(nodesBelow(*marked->graph), [&](const Node* node) {
    if (std::ranges::find(kSelecting, node->type) != kSelecting.end()) return true;
    if (!isReduction(node->op) || node->input(0)->fact.elements) return false;
    const auto axes = reducedAxes(*node);
    if (!axes) return true;
    const Shape& shape = *node->input(0)->shape();
    return axes->size() == shape.size() ||
           std::ranges::any_of(*axes, [&](size_t axis) { return divideExactly(shape[axis], kPrime).has_value(); });
  });
}

Tensor sampleOf(const Tensor& tensor, size_t axis, int64_t index) {
  const int64_t length = tensor.dims()[axis] / kSamplesTogether;
  return viewed(tensor, View::whole(tensor.dims()).sliced(axis, index * length, length));
}

bool holdsSample(const std::vector<Tensor>& together, const std::vector<Tensor>& alone, int64_t index) {
  if (together.size() != 1 || alone.size() != 1 || bytesOf(alone[0].type()) == 0) return false;
  const Ints& dims = together[0].dims();
  const auto axis = static_cast<size_t>(std::ranges::mismatch(dims, alone[0].dims()).in1 - dims.begin());
  if (axis == dims.size() || dims[axis] % kSamplesTogether != 0) return false;
  const std::array part{sampleOf(together[0], axis, index)};
  const Difference difference =
      differenceOf(alone, part, defaultTolerance(isFloat(alone[0].type()) ? alone[0].type() : DataType::Float));
  return difference.complaint.empty() && difference.compared > 0;
}

bool givesSameResultsAlone(Model& one, Model& several, const DimChanges& batch) {
  Watch watch;
  std::optional<Observer> observer(std::in_place, several, watch);
  const Runner run = [&](const InputSet& inputs) { return observer->run(inputs); };
  const std::vector<Sample> sets = findSamples(several, {}, run).kept;
  observer.emplace(one, watch);
  for (const Sample& set : sets) {
    for (int64_t index = 0; index < kSamplesTogether; ++index) {
      InputSet inputs = set.inputs;
      for (const DimChange& axis : batch) {
        const auto input = std::ranges::find(inputs, one.graph->inputPorts[axis.input].name, &NamedTensor::name);
        if (input == inputs.end() || bytesOf(input->tensor.type()) == 0) return false;
        input->tensor = sampleOf(input->tensor, axis.axis, index);
      }
      const auto holds = [&](const auto& together, const auto& alone) { return holdsSample(together, alone, index); };
      if (!std::ranges::equal(set.outputs, run(inputs), holds)) return false;
    }
  }
  return !sets.empty();
}

}  // namespace

bool keepsSamplesSeparate(Model& model, const DimChanges& batch) {
  if (reducesOrSelects(model, batch)) return false;
  try {
    return givesSameResultsAlone(*withBatchOf(model, batch, 1), *withBatchOf(model, batch, kSamplesTogether), batch);
  } catch (const RuntimeFailure&) {
    return false;
  }
}

}  // namespace onnxslim
