#include "transforms/edit/shape_fit.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "infer/operands.hpp"
#include "ir/print.hpp"
#include "ir/roles.hpp"
#include "ir/walks.hpp"
#include "observe/observer.hpp"
#include "proto/schema.hpp"
#include "samples/samples.hpp"
#include "support/wording.hpp"

namespace onnxslim {
namespace {

Dim dimOf(const Value* value, size_t axis) {
  const Shape* shape = value != nullptr ? value->shape() : nullptr;
  return shape != nullptr && axis < shape->size() ? (*shape)[axis] : Dim::unknown();
}

bool areOtherNumbers(const Dim& a, const Dim& b) { return a.isConstant() && b.isConstant() && a != b; }

/// What libonnx leaves for a runtime to find.
bool hasWrongCount(const Node& node) {
  if (node.op == Op::Reshape) {
    const Shape* from = node.input(0)->shape();
    const Shape* to = node.output()->shape();
    return from != nullptr && to != nullptr && areOtherNumbers(product(*from), product(*to));
  }
  if (node.op == Op::Gemm) {
    return areOtherNumbers(dimOf(node.input(0), node.intAttribute("transA", 0) != 0 ? 0 : 1),
                           dimOf(node.input(1), node.intAttribute("transB", 0) != 0 ? 1 : 0));
  }
  const Dim channels = dimOf(node.input(0), 1);
  if (node.op == Op::ConvTranspose) return areOtherNumbers(channels, dimOf(node.input(1), 0));
  if (node.op == Op::BatchNormalization || node.op == Op::InstanceNormalization)
    return areOtherNumbers(channels, dimOf(node.input(1), 0));
  return hasAnyTrait(node.op, kConvolves) && node.domain.empty() &&
         areOtherNumbers(channels, dimOf(inputOf(node, Role::Weight), 1) * node.intAttribute("group", 1));
}

std::string describeOperands(const Node& node) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> operands;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (input == nullptr) continue;
    const auto numbers = roleOf(node.op, i) == Role::Sizes ? input->fact.constantElements() : std::nullopt;
    std::vector<std::string> sizes;
    for (const int64_t number : numbers.value_or(Ints())) sizes.push_back(std::to_string(number));
    operands.push_back(numbers ? "the sizes (" + listOf(sizes) + ")" : printFact(input->fact));
  }
  return listOf(operands, kMostNamed, " and ");
}

/// What came of running a model on inputs of its declared shapes.
struct Trial {
  std::vector<Sample> samples;
  /// Why the runtime first refused it. A run that was too large or too long does not count.
  std::string refusal;
};

Trial tryToRun(Model& model) {
  Trial trial;
  Watch watch;
  try {
    Observer observer(model, watch);
    const Runner run = [&](const InputSet& inputs) {
      try {
        return observer.run(inputs);
      } catch (const RunAborted&) {
        throw;
      } catch (const RuntimeFailure& failure) {
        if (trial.refusal.empty()) trial.refusal = "on " + describe(inputs) + ": " + failure.what();
        throw;
      }
    };
    trial.samples = findSamples(model, {}, run).kept;
  } catch (const RunAborted&) {
    trial.refusal.clear();
  } catch (const RuntimeFailure& failure) {
    trial.refusal = failure.what();
  }
  return trial;
}

bool ranWithAnotherSize(const Trial& trial, const Graph& main, const DimChange& change) {
  return std::ranges::any_of(trial.samples, [&](const Sample& sample) {
    const auto input = std::ranges::find(sample.inputs, main.inputPorts[change.input].name, &NamedTensor::name);
    return input != sample.inputs.end() && input->tensor.dims().at(change.axis) != change.oldSize;
  });
}

}  // namespace

bool rejectsShapes(const Node& node) {
  return node.op != Op::Foreign && node.op != Op::Call && (hasWrongCount(node) || isRejectedByLibrary(node));
}

const Node* findRejectingNode(Model& model) {
  completeFacts(model);
  const auto needed = withAncestors({model.graph->sink});
  const std::vector<Node*>& nodes = model.graph->sort();
  const auto found =
      std::ranges::find_if(nodes, [&](const Node* node) { return needed.contains(node) && rejectsShapes(*node); });
  return found != nodes.end() ? *found : nullptr;
}

void requireShapesFit(Model& model) {
  if (const Node* node = findRejectingNode(model))
    throw Error("the new shapes do not fit " + node->label() + ", which would get " + describeOperands(*node));
}

void requireFreeDims(Model& model, const DimChanges& changes) {
  for (const DimChange& change : changes) {
    const Dim dim = Prover(*model.graph).resolve(dimOf(model.graph->inputs[change.input], change.axis));
    if (change.wanted.size >= 0 || !dim.isConstant()) continue;
    const ModelClone trial = model.clone();
    declareDims(*trial.model, {{change.input, change.axis, change.oldSize, {dim.offset() * 2 + 1}}});
    requireShapesFit(*trial.model);
  }
}

void requireRunning(Model& model, Model& original, const DimChanges& changes, TransformResult& result) {
  const Trial trial = tryToRun(model);
  const auto ran = [&](const DimChange& change) { return ranWithAnotherSize(trial, *model.graph, change); };
  if (std::ranges::all_of(changes, ran)) {
    result.notes.emplace_back("The model still runs in ONNX Runtime.");
    return;
  }
  completeFacts(original);
  if (!trial.refusal.empty() && !tryToRun(original).samples.empty())
    throw Error("with the new shapes it no longer runs: " + trial.refusal);
}

void requireRunningDoubled(Model& model, const DimChanges& changes, const std::string& untraced) {
  const ModelClone doubled = model.clone();
  declareDims(*doubled.model, withSizesTimes(changes, 2));
  completeFacts(*doubled.model);
  const Trial trial = tryToRun(*doubled.model);
  if (!trial.samples.empty()) return;
  throw Error(describeAxes(model, changes) + " cannot change, since a constant behind " + untraced +
              " may rely on the old size: the shapes there are unknown, and the model does not run at twice that size" +
              (trial.refusal.empty() ? "" : ": " + trial.refusal));
}

}  // namespace onnxslim
