#include "transforms/edit/fixed_dims.hpp"

#include <algorithm>

#include "onnxslim/error.hpp"
#include "proto/annotations.hpp"
#include "support/text.hpp"
#include "transforms/batch/rebatch.hpp"
#include "transforms/edit/shape_fit.hpp"

namespace onnxslim {
namespace {

DeclaredType::Axis& axisChangedBy(const DimChange& change, Model& model) {
  return model.graph->inputPorts[change.input].declared.axes.value()[change.axis];
}

/// A batch leads an input, or follows the time axis of a sequence. In [1, 1, features], the second 1 is as likely time.
const DimChange* likeliestBatch(Model& model, const std::vector<DimChange>& changes) {
  const auto leads = std::ranges::find(changes, 0U, &DimChange::axis);
  if (leads != changes.end()) return leads->oldSize > 0 ? &*leads : nullptr;
  const auto follows = std::ranges::find_if(changes, [&](const DimChange& change) {
    const auto& axes = model.graph->inputPorts[change.input].declared.axes.value();
    return change.axis == 1 && change.oldSize == 1 && axes.size() == 3 && axes.front().size != 1;
  });
  return follows != changes.end() ? &*follows : nullptr;
}

/// In each input, the first axis that changes in the same way.
BatchChange batchLike(const DimChange& batch, const std::vector<DimChange>& changes) {
  BatchChange change{{}, batch.oldSize, batch.wanted.size >= 0 ? std::optional(batch.wanted.size) : std::nullopt};
  for (const DimChange& other : changes) {
    if (other.oldSize == batch.oldSize && other.wanted == batch.wanted)
      change.axes.try_emplace(other.input, other.axis);
  }
  return change;
}

/// For a batch that could not be followed, so that the graph stays as it is.
void requireRoomForBatch(Model& model, const BatchChange& batch, const std::string& fault) {
  if (const Node* holder = findNodeThatHidesBatch(model, batch))
    throw Error(fault + "; and " + holder->label() + " holds its old size");
  if (batch.newSize) return;
  const ModelClone doubled = model.clone();
  for (const auto& [input, axis] : batch.axes)
    axisChangedBy({input, axis}, *doubled.model) = {checkedAdd(batch.oldSize, batch.oldSize).value_or(1)};
  clearInnerDims(*doubled.model);
  requireNoMisfit(*doubled.model);
}

}  // namespace

bool changeFixedDims(Model& model, const std::vector<DimChange>& changes, TransformResult& result) {
  const DimChange* likeliest = likeliestBatch(model, changes);
  const BatchChange batch = likeliest != nullptr ? batchLike(*likeliest, changes) : BatchChange();
  for (const DimChange& change : changes) {
    const bool isBatch = batch.axes.contains(change.input) && batch.axes.at(change.input) == change.axis;
    if (!isBatch) axisChangedBy(change, model) = change.wanted;
  }
  const bool onlyBatch = batch.axes.size() == changes.size();
  std::optional<std::string> obstacle;
  if (likeliest != nullptr) {
    const std::string subject = "the batch of " + quote(model.graph->inputPorts[likeliest->input].name);
    // Other dims that do not fit must stay visible, so that the node can be named.
    if (!onlyBatch) requireNoMisfit(model);
    obstacle = rebatch(model, batch);
    const std::string fault = subject + " cannot be followed through " + obstacle.value_or("");
    if (obstacle) {
      requireRoomForBatch(model, batch, fault);
      result.warnings.push_back(fault + "; so no constant is changed, and samples may affect each other");
    } else {
      result.notes.push_back("Followed " + subject + " through the graph, and changed all that held its size.");
    }
  }
  for (const DimChange& change : changes) axisChangedBy(change, model) = change.wanted;
  return onlyBatch && !obstacle;
}

}  // namespace onnxslim
