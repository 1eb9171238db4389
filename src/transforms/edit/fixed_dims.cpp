#include "transforms/edit/fixed_dims.hpp"

#include <algorithm>

#include "support/error_context.hpp"
#include "transforms/batch/rebatch.hpp"
#include "transforms/batch/separate_samples.hpp"
#include "transforms/edit/old_sizes.hpp"
#include "transforms/edit/shape_fit.hpp"

namespace onnxslim {
namespace {

using ObstacleKind = BatchObstacle::Kind;

const std::vector<DeclaredType::Axis>& inputAxes(const Model& model, size_t input) {
  static const std::vector<DeclaredType::Axis> kNone;
  const auto& axes = model.graph->inputPorts[input].declared.axes;
  return axes ? *axes : kNone;
}

bool holdsAxis(const DimChanges& changes, const DimChange& change) {
  return std::ranges::any_of(changes,
                             [&](const DimChange& c) { return c.input == change.input && c.axis == change.axis; });
}

std::optional<BatchObstacle> followAxes(Model& model, const DimChanges& batch) {
  const DeclaredType::Axis& wanted = batch.front().wanted;
  BatchChange change{{}, batch.front().oldSize, wanted.size >= 0 ? std::optional(wanted.size) : std::nullopt};
  for (const DimChange& axis : batch) change.axes.emplace(axis.input, axis.axis);
  declareDims(model, withSizesTimes(batch, 1));
  return rebatch(model, change);
}

std::optional<BatchObstacle> obstacleTo(Model& model, const DimChanges& batch) {
  return followAxes(*model.clone().model, batch);
}

std::string describeObstacle(const Model& model, const DimChanges& batch, const BatchObstacle& obstacle) {
  return "the batch on " + describeAxes(model, batch) + " cannot be followed through " + obstacle.reason;
}

/// Sorts the changed dims into batches and lengths. The model declares the old sizes, and stays as it is.
class AxisRoles {
 public:
  AxisRoles(Model& model, const DimChanges& changes) : model_(model), open_(changes) {
    for (const size_t axis : {0U, 1U}) {
      for (const DimChange& change : changes) {
        if (change.axis == axis && holdsAxis(open_, change) && mayBeBatch(change)) decide(axesLike(change));
      }
    }
    lengths_.insert(lengths_.end(), open_.begin(), open_.end());
  }

  /// Each holds the axes that are one batch.
  const std::vector<DimChanges>& batches() const { return batches_; }
  const DimChanges& lengths() const { return lengths_; }
  /// For a first axis that is among the lengths, though it may be meant as a batch: why it is none.
  const std::string& doubt() const { return doubt_; }

 private:
  /// A batch leads an input, or follows the time axis of a sequence.
  bool mayBeBatch(const DimChange& change) const {
    if (change.axis == 0) return change.oldSize > 0;
    return change.oldSize == 1 && inputAxes(model_, change.input).size() == 3 && leadsWithLength(change.input);
  }

  /// [time, 1, features] and [batch, 1, features] differ in whether the graph works along the first axis.
  bool leadsWithLength(size_t input) const {
    const DeclaredType::Axis& first = inputAxes(model_, input).front();
    const int64_t size = first.size >= 0 ? first.size : 2;
    if (size == 0) return false;
    DimChanges leading;
    for (size_t i = 0; i < model_.graph->inputs.size(); ++i) {
      if (!inputAxes(model_, i).empty() && inputAxes(model_, i).front() == first) leading.push_back({i, 0, size, {}});
    }
    const auto obstacle = obstacleTo(model_, leading);
    return obstacle && (size > 1 || obstacle->kind == ObstacleKind::Length);
  }

  /// In each input, the first axis that changes in the same way. Equal numbers may be chance, unlike equal names.
  DimChanges axesLike(const DimChange& batch) {
    DimChanges axes{batch};
    const bool isNamed = !batch.wanted.name.empty();
    const auto lacks = [&](size_t input) { return std::ranges::count(axes, input, &DimChange::input) == 0; };
    for (const DimChange& other : open_) {
      const bool suits = isNamed || other.axis == 0 || (other.axis == 1 && inputAxes(model_, other.input).size() >= 3);
      if (suits && other.oldSize == batch.oldSize && other.wanted == batch.wanted && lacks(other.input))
        axes.push_back(other);
    }
    std::erase_if(open_, [&](const DimChange& change) { return holdsAxis(axes, change); });
    // An input that had a dynamic batch has the new one already. A number is that batch if the old one does not fit it.
    if (!isNamed && (batch.wanted.size < 0 || findRejectingNode(*model_.clone().model) == nullptr)) return axes;
    for (size_t input = 0; input < model_.graph->inputs.size(); ++input) {
      const auto& own = inputAxes(model_, input);
      const DimChange same{input, static_cast<size_t>(std::ranges::find(own, batch.wanted) - own.begin()),
                           batch.oldSize, batch.wanted};
      if (same.axis < own.size() && (isNamed || same.axis == 0) && lacks(input) && !holdsAxis(open_, same))
        axes.push_back(same);
    }
    return axes;
  }

  /// A graph that already worked across more than one position of an axis does not hold samples there.
  void decide(const DimChanges& axes) {
    const auto obstacle = obstacleTo(model_, axes);
    const bool isLength =
        obstacle && (obstacle->kind == ObstacleKind::Length ||
                     (axes.front().oldSize > 1 && (obstacle->kind == ObstacleKind::Other || !open_.empty())));
    if (!isLength) return batches_.push_back(axes);
    if (doubt_.empty()) doubt_ = describeObstacle(model_, axes, *obstacle);
    std::ranges::copy_if(axes, std::back_inserter(lengths_), [&](const DimChange& axis) {
      return inputAxes(model_, axis.input)[axis.axis] != axis.wanted;
    });
  }

  Model& model_;
  DimChanges open_;
  std::vector<DimChanges> batches_;
  DimChanges lengths_;
  std::string doubt_;
};

void changeLengths(Model& model, const DimChanges& lengths) {
  const ModelClone old = model.clone();
  declareDims(model, lengths);
  requireShapesFit(model);
  requireFreeDims(model, lengths);
  if (const auto untraced = requireNoOldSize(*old.model, lengths))
    requireRunningDoubled(*old.model, lengths, *untraced);
}

/// Gives the note.
std::string changeBatch(Model& model, const DimChanges& batch) {
  const auto obstacle = obstacleTo(model, batch);
  const std::string axes = describeAxes(model, batch);
  if (obstacle) {
    const bool mayBeSeparate = obstacle->kind == ObstacleKind::Other && batch.front().oldSize == 1;
    if (!mayBeSeparate || !keepsSamplesSeparate(model, batch)) throw Error(describeObstacle(model, batch, *obstacle));
  } else {
    followAxes(model, batch);
  }
  declareDims(model, batch);
  return obstacle
             ? "The graph takes any batch on " + axes + " as it is: samples gave the same results together and alone."
             : "Followed the batch on " + axes + " through the graph, and changed all that held its size.";
}

}  // namespace

bool changeFixedDims(Model& model, const DimChanges& changes, TransformResult& result) {
  const AxisRoles roles(model, changes);
  for (const DimChanges& batch : roles.batches()) declareDims(model, withSizesTimes(batch, 1));
  if (!roles.doubt().empty()) {
    withContext(roles.doubt() + "; and as a length", [&] { changeLengths(model, roles.lengths()); });
  } else if (!roles.lengths().empty()) {
    changeLengths(model, roles.lengths());
  }
  for (const DimChanges& batch : roles.batches()) result.notes.push_back(changeBatch(model, batch));
  if (!roles.lengths().empty()) {
    result.notes.push_back("Changed " + describeAxes(model, roles.lengths()) +
                           " as a length, not a batch. No constant seems to depend on the old size.");
  }
  return roles.lengths().empty();
}

}  // namespace onnxslim
