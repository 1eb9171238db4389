#include "transforms/batch/rebatch.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "infer/lanes.hpp"
#include "infer/operands.hpp"
#include "ir/roles.hpp"
#include "rewrite/dead_code.hpp"
#include "support/error_context.hpp"
#include "transforms/batch/batch_placer.hpp"
#include "transforms/batch/size_readers.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim::batch {
namespace {

void setAttribute(Node& node, const std::string& name, Attribute::Content content) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  node.attributes.push_back({name, std::move(content)});
}

/// The shape with axes of 1 added until it has this one, and the index that the axis has then.
std::pair<Shape, size_t> withAxis(Shape shape, int64_t axis) {
  if (axis < 0) shape.insert(shape.begin(), static_cast<size_t>(-axis), 1);
  if (axis == std::ssize(shape)) shape.emplace_back(1);
  return {std::move(shape), static_cast<size_t>(std::max<int64_t>(axis, 0))};
}

/// A recurrent layer may leave out its first output.
size_t firstOutputOf(const Node& node) {
  const auto isThere = [](const Value* output) { return output != nullptr; };
  return static_cast<size_t>(std::ranges::find_if(node.outputs, isThere) - node.outputs.begin());
}

Dim sizeOfLane(const Node& node, const Lane& lane) {
  const size_t output = firstOutputOf(node);
  const auto [shape, axis] = withAxis(shapeOf(*node.output(output)), lane.resultAxis(output));
  return shape[axis];
}

bool endsWithOne(const Value& value) {
  const Shape shape = shapeOf(value);
  return !shape.empty() && shape.back() == 1;
}

bool addsAxis(const Node& node, const Lane& lane) {
  const size_t output = firstOutputOf(node);
  return lane.resultAxis(output) < 0 || lane.resultAxis(output) == std::ssize(shapeOf(*node.output(output)));
}

/// Inputs of ONNX Runtime's RotaryEmbedding.
constexpr size_t kPositions = 1;
constexpr size_t kCosines = 2;
constexpr size_t kSines = 3;

class Follower {
 public:
  Follower(Model& model, const BatchChange& change)
      : model_(model),
        change_(change),
        newSize_(change.newSize ? Dim(*change.newSize) : model.newSymbol()),
        placer_(model, change.oldSize, newSize_),
        sizeReaders_(change.oldSize) {}

  void run() {
    Graph& main = *model_.graph;
    for (const auto& [input, axis] : change_.axes) {
      placer_.settle(main.inputs[input], shapeOf(*main.inputs[input]), {axis});
      placer_.noteSize(newSize_, *main.inputs[input], axis);
    }
    for (Value* input : main.inputs) placer_.noteSizesOf(*input);
    followGraph(main);
    for (size_t i = 0; i < main.outputs().size(); ++i)
      withContext<CannotFollow, CannotFollow>("the output " + quote(main.outputPorts[i].name),
                                              [&] { finishOutput(i); });
  }

  BatchObstacle::Kind kindOfObstacle() const { return kindOfObstacle_; }

 private:
  struct Choice {
    const Lane* lane;
    Dim outer;
    bool isCertain;
  };

  bool isBatched(const Value* value) const { return placer_.placeOf(value) != nullptr; }

  [[noreturn]] void giveUp(BatchObstacle::Kind kind, const std::string& cause) {
    kindOfObstacle_ = kind;
    throw CannotFollow(cause);
  }

  void followGraph(Graph& graph) {
    const std::vector<Node*> nodes = graph.sort();
    for (Node* node : nodes) {
      const auto isBatchedValue = [&](const Value* value) { return isBatched(value); };
      if (std::ranges::any_of(node->inputs(), isBatchedValue) ||
          std::ranges::any_of(node->captures(), isBatchedValue)) {
        placer_.workAt(*node);
        withContext<CannotFollow, CannotFollow>(node->label(), [&] { follow(*node); });
      } else {
        sizeReaders_.passThroughShared(*node);
      }
      for (Value* output : node->outputs) {
        if (output != nullptr && node->isAttached()) placer_.noteSizesOf(*output);
      }
    }
  }

  /// Whether the batch arrives on the time axis of a recurrent layer, or on an axis that a window slides along.
  bool stepsAlongBatch(const Node& node) const {
    const Placement* place = placer_.placeOf(node.input(0));
    if (place == nullptr) return false;
    if (hasAnyTrait(node.op, kConvolves | kPools)) return place->isCertain && place->axis >= 2;
    if (!hasAnyTrait(node.op, kRecurs) || std::cmp_not_equal(place->axis, node.intAttribute("layout", 0))) return false;
    // These two keep an axis what it is, even beside another axis of 1.
    const Value* source = node.input(0);
    while (source->producedBy(Op::Unsqueeze) != nullptr || source->producedBy(Op::Transpose) != nullptr)
      source = source->producer->input(0);
    return isBatched(source) && placer_.placeOf(source)->isCertain;
  }

  void follow(Node& node) {
    if (firstOutputOf(node) == node.outputs.size()) throw CannotFollow("it has no output");
    if (node.op == Op::Shape || node.op == Op::Size) return keepOldSizes(node);
    if (node.op == Op::If) return followIf(node);
    if (stepsAlongBatch(node)) giveUp(BatchObstacle::Kind::Length, "it steps along that axis");
    if (!sizeReaders_.passThroughBatched(node, isBatched(node.input(0))))
      giveUp(BatchObstacle::Kind::Length, "it computes with positions along that axis, or with its size");
    if (node.op == Op::CastLike) {
      if (!isBatched(node.input(0))) return;
      return void(placer_.settle(node.output(), shapeOf(*node.output()), *placer_.placeOf(node.input(0))));
    }
    if (onlyReshapes(node.op)) return followReshape(node);
    if (node.op == Op::Concat && joinsAlongBatch(node)) return;
    if (node.op == Op::MsRotaryEmbedding && isBatched(node.input(kCosines))) return rotateByOwnRows(node);
    const auto lanes = lanesOf(node);
    if (!lanes) throw CannotFollow("what it does with a batch, or a rank there, is not known");
    const auto choice = choose(node, *lanes);
    if (choice) return enter(node, *choice);
    if (isReduction(node.op) && lanes->empty() && shapeOf(*node.input(0)).size() > 1)
      giveUp(BatchObstacle::Kind::WholeReduction, "it reduces all axes, and so would mix the samples");
    if (node.op != Op::Gather && node.op != Op::GatherND) throw CannotFollow("it works across that axis");
    gatherForEachSample(node);
  }

  /// The rest of the graph was written for the old sizes, and goes on computing with them.
  void keepOldSizes(Node& node) {
    const auto dims = elementsOf(node.output());
    if (!dims) throw CannotFollow("a rank there is unknown");
    Value* sizes = placer_.list(Prover(*node.graph).resolve(*dims));
    sizes = node.op == Op::Size ? placer_.reshape(sizes, {}) : placer_.add(Op::Identity, {sizes});
    sizes->fact = node.output()->fact;
    sizeReaders_.noteRead(node, placer_.placeOf(node.input(0))->axis, *sizes);
    replace(node, sizes);
  }

  static void replace(Node& node, Value* result) {
    if (node.output()->pinned) throw CannotFollow("something refers to its result by name");
    result->name = node.output()->name;
    result->producer->name = node.name;
    replaceAllUses(*node.output(), *result);
    node.detach();
  }

  void followIf(Node& node) {
    if (isBatched(node.input(0))) throw CannotFollow("its condition differs from sample to sample");
    std::vector<Graph*> branches{node.subgraph("else_branch"), node.subgraph("then_branch")};
    if (const auto condition = node.input(0)->fact.constantElements(); condition && condition->size() == 1)
      branches = {branches[condition->front() != 0 ? 1 : 0]};
    for (Graph* branch : branches) followGraph(*branch);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const auto batched =
          std::ranges::find_if(branches, [&](Graph* branch) { return isBatched(branch->outputs()[i]); });
      if (batched == branches.end() || node.output(i) == nullptr) continue;
      const Placement place = *placer_.placeOf((*batched)->outputs()[i]);
      const Shape shape = shapeOf(*node.output(i));
      for (Graph* branch : branches) placeOutput(*branch, i, place);
      placer_.settle(node.output(i), shape, place);
    }
  }

  void placeOutput(Graph& graph, size_t index, const Placement& place) {
    const Shape shape = shapeOf(*graph.outputs()[index]);
    placer_.workAt(*graph.sink);
    graph.sink->setInput(index, placer_.arrange(graph.outputs()[index], shape, place, shape.at(place.axis)));
  }

  /// The axis of a Squeeze's or an Unsqueeze's result that this axis of its input becomes.
  static std::optional<size_t> survivingAxis(const Node& node, size_t axis) {
    const bool adds = node.op == Op::Unsqueeze;
    const auto listed = adds || node.op == Op::Squeeze ? constantListOperand(node, "axes", 1) : std::nullopt;
    auto axes = listed ? normalizeAxes(*listed, shapeOf(adds ? *node.output() : *node.input(0)).size()) : std::nullopt;
    if (!axes || axes->empty() || (!adds && std::ranges::count(*axes, axis) > 0)) return std::nullopt;
    if (!adds)
      return axis - static_cast<size_t>(std::ranges::count_if(*axes, [&](size_t gone) { return gone < axis; }));
    std::ranges::sort(*axes);
    for (const size_t added : *axes) axis += added <= axis ? 1 : 0;
    return axis;
  }

  void followReshape(Node& node) {
    Value* input = node.input(0);
    if (!isBatched(input) || isBatched(node.input(1))) throw CannotFollow("its shape differs from sample to sample");
    const Shape from = shapeOf(*input);
    const Shape to = shapeOf(*node.output());
    const Placement before = *placer_.placeOf(input);
    auto place = placeAfterReshape(to, blocksBefore(from, before), change_.oldSize);
    if (!place && change_.oldSize == 1 && !to.empty()) {
      input = placer_.arrange(input, from, {}, from[0]);
      place = Placement{.isCertain = false};
    }
    if (!place) throw CannotFollow("its result has no place for the batch");
    // A last axis of 1, as in a column of scores, is as likely what is left of the features.
    const bool becomesLast = node.op == Op::Reshape && change_.oldSize == 1 && place->axis > 0 &&
                             place->axis + 1 == to.size() && before.axis + 1 < from.size();
    place->isCertain &= before.isCertain && !becomesLast;
    const auto kept = input == node.input(0) ? survivingAxis(node, before.axis) : std::nullopt;
    if (kept) return void(placer_.settle(node.output(), to, {*kept, before.outer, place->isCertain}));
    if (node.op == Op::Flatten && input == node.input(0) && before.isAt({}) && place->isAt({}) && axisOf(node, 1) > 0U)
      return void(placer_.settle(node.output(), to, *place));
    Value* result = placer_.reshape(input, placer_.grown(to, *place));
    result->fact = node.output()->fact;
    replace(node, placer_.settle(result, to, *place));
    placer_.noteSizesOf(*result);
  }

  /// Parts that lie behind each other on the batch's own axis become further blocks before the batch.
  bool joinsAlongBatch(Node& concat) {
    Placement joined{axisOf(concat, 0).value_or(0), 0};
    std::optional<Dim> rest;
    for (const Value* part : concat.inputs()) {
      const Placement* place = placer_.placeOf(part);
      if (place == nullptr || place->axis != joined.axis || !place->isCertain) return false;
      const auto own = divideExactly(shapeOf(*part)[place->axis], place->outer);
      if (!own || *own != rest.value_or(*own)) return false;
      rest = own;
      joined.outer = joined.outer + place->outer;
    }
    placer_.settle(concat.output(), shapeOf(*concat.output()), joined);
    return true;
  }

  std::optional<Choice> choose(const Node& node, const Lanes& lanes) const {
    std::vector<size_t> batched;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (isBatched(node.input(i))) batched.push_back(i);
    }
    std::vector<const Lane*> usable;
    for (const Lane& lane : lanes) {
      if (std::ranges::all_of(batched, [&](size_t i) { return lane.operands.contains(i); })) usable.push_back(&lane);
    }
    std::optional<Choice> best;
    for (const size_t i : batched) {
      const Placement& place = *placer_.placeOf(node.input(i));
      for (const Lane* lane : usable) {
        if (lane->operands.at(i).axis != static_cast<int64_t>(place.axis)) continue;
        const bool isNarrower = best && sizeOfLane(node, *lane) == 1 && sizeOfLane(node, *best->lane) != 1;
        if (!best || isNarrower) best = Choice{lane, place.outer, place.isCertain};
      }
    }
    // Picking and joining elements means the same wherever the batch lies, but computing across the batch does not.
    const auto isCertain = [&](size_t i) { return placer_.placeOf(node.input(i))->isCertain; };
    // A product that sums over the batch against a shared operand is an outer product, whose axis of 1 is no batch.
    const bool isOuterProduct = node.op == Op::MatMul && batched.size() == 1 && endsWithOne(*node.input(0));
    const bool mayMove =
        change_.oldSize == 1 && (onlyMoves(node.op) || isOuterProduct || !std::ranges::all_of(batched, isCertain));
    return best || !mayMove || usable.empty() ? best : chooseAnother(node, batched.front(), usable);
  }

  /// An axis of 1 if there is one, and else one that the batch reaches without a transpose.
  Choice chooseAnother(const Node& node, size_t input, const std::vector<const Lane*>& usable) const {
    for (const Lane* lane : usable) {
      if (!addsAxis(node, *lane) && sizeOfLane(node, *lane) == 1) return {lane, 1, false};
    }
    const Shape shape = shapeOf(*node.input(input));
    const Dim blocks = blocksBefore(shape, *placer_.placeOf(node.input(input)));
    for (const Lane* lane : usable) {
      const auto [padded, axis] = withAxis(shape, lane->operands.at(input).axis);
      if (const auto place = placeOnAxis(padded, axis, blocks, 1)) return {lane, place->outer, false};
    }
    return {usable.front(), 1, false};
  }

  /// Brings the batch into the lane in each input.
  void enter(Node& node, const Choice& choice) {
    const Lane& lane = *choice.lane;
    const Dim size = sizeOfLane(node, lane);
    if (addsAxis(node, lane) && node.intAttribute("axis", 0) < 0)
      setAttribute(node, "axis", static_cast<int64_t>(axisOf(node, 0).value_or(0)));
    for (const auto& [index, operand] : lane.operands) {
      Value* input = node.input(index);
      if (input == nullptr) continue;
      const auto [shape, axis] = withAxis(shapeOf(*input), operand.axis);
      if (!isBatched(input) && operand.broadcasts && shape[axis] == 1) continue;
      const bool mayBroadcast = operand.broadcasts && size != change_.oldSize;
      if (mayBroadcast && shape[axis] == 1 && placer_.placeOf(input)->isCertain) requireNoOtherBatch(size);
      node.setInput(index, placer_.arrange(input, shape, {axis, choice.outer}, mayBroadcast ? size : shape[axis]));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const bool isRange = node.op == Op::DynamicQuantizeLinear && i > 0;  // which all samples share
      if (node.output(i) == nullptr || isRange || (i > 0 && node.output(i)->uses().empty())) continue;
      const Shape shape = shapeOf(*node.output(i));
      const auto [padded, axis] = withAxis(shape, lane.resultAxis(i));
      placer_.settle(node.output(i), padded, {axis, choice.outer, choice.isCertain});
      if (padded.size() != shape.size()) dropAddedAxis(*node.output(i), shape);
    }
    rewriteSizes(node);
  }

  /// A batch of 1 that is broadcast against the rows of another input may be meant to meet all of them, or one each.
  void requireNoOtherBatch(const Dim& size) const {
    const Graph& main = *model_.graph;
    for (size_t i = 0; i < main.inputs.size(); ++i) {
      const Shape* shape = main.inputs[i]->shape();
      if (change_.axes.contains(i) || shape == nullptr || shape->empty() || shapeOf(*main.inputs[i])[0] != size)
        continue;
      throw CannotFollow("it meets the first axis of " + quote(main.inputPorts[i].name) +
                         " there; if that is the batch too, give both axes one name");
    }
  }

  void dropAddedAxis(Value& result, const Shape& shape) {
    if (shape.empty() || result.pinned) throw CannotFollow("its result has no place for the batch");
    const std::vector<Use> readers = result.uses();
    Value* merged = placer_.arrange(&result, shape, {.isCertain = false}, shape[0]);
    for (const Use& use : readers) use.node->setInput(use.index, merged);
  }

  /// The operands that say how large the result is.
  void rewriteSizes(Node& node) {
    if (node.op != Op::Expand && node.op != Op::Resize && node.op != Op::Slice) return;
    const Placement& place = *placer_.placeOf(node.output());
    if (node.op == Op::Slice) return sliceWhole(node, place.axis);
    const Value* sizes = inputOf(node, Role::Sizes);
    if (sizes == nullptr || sizes->fact.staticDims() == Ints{0}) return;
    const Shape shape = placer_.grown(shapeOf(*node.output()), place);
    Shape listed;
    for (const size_t axis :
         normalizeAxes(node.intsAttribute("axes", {}), shape.size()).value_or(std::vector<size_t>()))
      listed.push_back(shape[axis]);
    node.setInput(inputWith(node.op, Role::Sizes).value(), placer_.list(listed.empty() ? shape : listed));
  }

  void sliceWhole(Node& slice, size_t axis) {
    const std::vector<SlicedAxis> axes = slicedAxes(slice).value();
    const auto index = static_cast<size_t>(std::ranges::find(axes, axis, &SlicedAxis::axis) - axes.begin());
    for (const auto& [name, input, bound] : {std::tuple("starts", 1U, int64_t{0}), std::tuple("ends", 2U, kSliceEnd)}) {
      auto bounds = constantListOperand(slice, name, input);
      if (!bounds || index >= bounds->size()) continue;
      (*bounds)[index] = bound;
      if (const Value* old = slice.input(input)) {
        slice.setInput(input, &model_.sharedConstant(Tensor::ofIntegers(old->type(), {std::ssize(*bounds)}, *bounds)));
      } else {
        setAttribute(slice, name, *bounds);
      }
    }
  }

  /// Each sample picks from its own data by its own indices.
  void gatherForEachSample(Node& node) {
    constexpr int kFirstWithBatchDims = 12;
    const Shape result = shapeOf(*node.output());
    if (change_.oldSize != 1 || model_.opset() < kFirstWithBatchDims || result.empty() || axisOf(node, 0) != 0U)
      throw CannotFollow("it works across that axis");
    Values operands;
    for (Value* input : node.inputs()) {
      Shape shape = withAxis(shapeOf(*input), -1).first;
      if (node.op == Op::Gather && !operands.empty()) shape.emplace_back(1);
      operands.push_back(placer_.arrange(input, shape, {}, 1));
    }
    operands[1] = placer_.add(Op::Cast, {operands[1]}, {{"to", static_cast<int64_t>(DataType::Int64)}});
    Value* picked = placer_.add(Op::GatherND, operands, {{"batch_dims", node.intAttribute("batch_dims", 0) + 1}});
    picked->fact = node.output()->fact;
    placer_.settle(picked, withAxis(result, -1).first, {});
    replace(node, placer_.arrange(picked, result, {.isCertain = false}, result[0]));
  }

  /// The operator has one table for all samples. So theirs lie one after the other, and each looks up its own rows.
  void rotateByOwnRows(Node& node) {
    if (change_.oldSize != 1 || node.input(kPositions) == nullptr || node.input(kSines) == nullptr)
      throw CannotFollow("its tables differ from sample to sample");
    const Shape shape = shapeOf(*node.input(0));
    const Shape table = shapeOf(*node.input(kCosines));
    if (shape.size() < 3 || shape[0] != 1 || table.size() != 2) throw CannotFollow("it rotates more than one sequence");
    const auto range = [&](const Dim& end, const Dim& step) {
      const auto scalar = [&](const Dim& dim) { return placer_.reshape(placer_.list({dim}), {}); };
      return placer_.add(Op::Range, {scalar(0), scalar(end), scalar(step)});
    };
    Value* positions = node.input(kPositions);
    const bool isStart = shapeOf(*positions).size() < 2;
    if (isBatched(positions)) positions = placer_.arrange(positions, {1, product(shapeOf(*positions))}, {}, 1);
    if (isStart) positions = placer_.add(Op::Add, {positions, range(shape[shape.size() - 2], 1)});
    Value* firstRows = placer_.reshape(range(newSize_ * table[0], table[0]), {newSize_, 1});
    node.setInput(kPositions, placer_.add(Op::Add, {firstRows, positions}));
    node.setInput(0, placer_.arrange(node.input(0), shape, {}, 1));
    for (const size_t i : {kCosines, kSines}) node.setInput(i, placer_.arrange(node.input(i), table, {}, table[0]));
    placer_.settle(node.output(), shape, {});
  }

  /// A batch of 1 that was merged into another dim gets an axis of 1 back. If there is none, the samples lie one after
  /// the other. A larger batch stays where the original had it.
  void finishOutput(size_t index) {
    const Value* output = model_.graph->outputs()[index];
    if (sizeReaders_.dependsOnSize(output) || sizeReaders_.counts(output))
      giveUp(BatchObstacle::Kind::Length, "it is computed from the size of that axis");
    if (!isBatched(output) || change_.oldSize > 1) return;
    const Placement place = *placer_.placeOf(output);
    const Shape shape = shapeOf(*output);
    const auto isForBatch = [&](size_t axis) { return axis + 1 < shape.size() && shape[axis] == 1; };
    const auto one = static_cast<size_t>(std::ranges::find(shape, Dim(1)) - shape.begin());
    placeOutput(*model_.graph, index,
                {place.isCertain || isForBatch(place.axis) ? place.axis
                 : isForBatch(one)                         ? one
                                                           : 0});
  }

  Model& model_;
  const BatchChange& change_;
  Dim newSize_;
  BatchPlacer placer_;
  SizeReaders sizeReaders_;
  BatchObstacle::Kind kindOfObstacle_ = BatchObstacle::Kind::Other;
};

}  // namespace
}  // namespace onnxslim::batch

namespace onnxslim {

std::optional<BatchObstacle> rebatch(Model& model, const BatchChange& change) {
  eraseDead(model);
  forgetFacts(model);  // the ports have changed
  std::optional<BatchObstacle> found;
  const auto follow = [&](Model& inferred) {
    batch::Follower follower(inferred, change);
    try {
      follower.run();
      eraseDead(inferred);
    } catch (const batch::CannotFollow& obstacle) {
      found = {follower.kindOfObstacle(), obstacle.what()};
    }
    return TransformResult();
  };
  applyTransform({"change-batch", follow, {.facts = true, .inlining = forAnyCall}, true}, model);
  return found;
}

}  // namespace onnxslim
