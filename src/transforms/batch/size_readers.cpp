#include "transforms/batch/size_readers.hpp"

#include <algorithm>

#include "infer/operands.hpp"

namespace onnxslim::batch {
namespace {

void addOutputsTo(std::unordered_set<const Value*>& values, const Node& node) {
  values.insert(node.outputs.begin(), node.outputs.end());
  values.erase(nullptr);
}

/// The indices that a Gather or a Slice takes from a list of this length, if they are known.
std::optional<Ints> pickedIndices(const Node& node, int64_t length) {
  if (node.op == Op::Gather) {
    auto indices = node.input(1)->fact.constantElements();
    for (size_t i = 0; indices && i < indices->size(); ++i) (*indices)[i] += (*indices)[i] < 0 ? length : 0;
    return indices;
  }
  const auto axes = slicedAxes(node);
  const SliceRange range =
      axes && axes->size() == 1 ? sliceRange(axes->front(), length, Prover(*node.graph)) : SliceRange();
  if (!range.first.isConstant() || !range.length.isConstant()) return std::nullopt;
  Ints indices;
  for (int64_t i = 0; i < range.length.offset(); ++i) indices.push_back(range.first.offset() + i * axes->front().step);
  return indices;
}

}  // namespace

void SizeReaders::noteRead(const Node& reader, size_t axis, const Value& sizes) {
  if (reader.op == Op::Shape) {
    const int64_t start = reader.intAttribute("start", 0);
    const int64_t first = std::max<int64_t>(start < 0 ? start + std::ssize(*reader.input(0)->shape()) : start, 0);
    const int64_t index = static_cast<int64_t>(axis) - first;
    if (index < 0 || index >= std::ssize(elementsOf(&sizes).value())) return;
    // A batch that is merged into another dim leaves that dim a size of each sample.
    if (elementsOf(&sizes).value()[static_cast<size_t>(index)] != oldSize_) return;
    indexOfBatch_[&sizes] = index;
  }
  fromSize_.insert(&sizes);
}

bool SizeReaders::picksOtherSizes(const Node& node) const {
  if (node.op != Op::Gather && node.op != Op::Slice) return false;
  const auto list = elementsOf(node.input(0));
  if (!list || !dependsOnSize(node.input(0))) return false;
  if (const auto batch = indexOfBatch_.find(node.input(0)); batch != indexOfBatch_.end()) {
    if (const auto indices = pickedIndices(node, std::ssize(*list)))
      return std::ranges::count(*indices, batch->second) == 0;
  }
  const auto picked = elementsOf(node.output());
  return picked && std::ranges::count(*picked, Dim(oldSize_)) == 0;
}

bool SizeReaders::startsCounting(const Node& node) const {
  if (node.op == Op::Range) return true;
  if (node.op == Op::Gather || node.op == Op::Slice)
    return std::any_of(node.inputs().begin() + 1, node.inputs().end(),
                       [&](const Value* v) { return dependsOnSize(v); });
  if (node.op == Op::Cast || node.op == Op::CastLike)
    return dependsOnSize(node.input(0)) && node.input(0)->fact.elements && isFloat(node.output()->type());
  // Along a longer axis, these count something else.
  const bool numbersElements =
      node.op == Op::Trilu || node.op == Op::CumSum || node.type == "NonZero" || node.type == "EyeLike";
  return numbersElements && node.op != Op::Foreign && node.input(0)->shape() != nullptr &&
         product(*node.input(0)->shape()) == 1;
}

bool SizeReaders::readsCounts(const Node& node, bool skipsIndices) const {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Role role = roleOf(node.op, i);
    const bool onlyAddresses = role == Role::Sizes || role == Role::Position || (skipsIndices && role == Role::Indices);
    if (!onlyAddresses && counts_.contains(node.input(i))) return true;
  }
  return false;
}

void SizeReaders::passThroughShared(const Node& node) {
  if (node.op != Op::Shape && readsCounts(node, false)) addOutputsTo(counts_, node);
  const bool readsSize = std::ranges::any_of(node.inputs(), [&](const Value* input) { return dependsOnSize(input); });
  if (!readsSize || picksOtherSizes(node)) return;
  addOutputsTo(fromSize_, node);
  if (startsCounting(node)) addOutputsTo(counts_, node);
  if ((node.op == Op::Cast || node.op == Op::Identity) && indexOfBatch_.contains(node.input(0)))
    indexOfBatch_.emplace(node.output(), indexOfBatch_.at(node.input(0)));
}

bool SizeReaders::passThroughBatched(const Node& node, bool isDataBatched) {
  if (!readsCounts(node, isDataBatched)) return true;
  addOutputsTo(counts_, node);  // integers may yet become indices of the samples
  return std::ranges::none_of(node.outputs,
                              [](const Value* output) { return output != nullptr && isFloat(output->type()); });
}

}  // namespace onnxslim::batch
