#include "transforms/edit/shape_fit.hpp"

#include <algorithm>

#include "check/runnable_model.hpp"
#include "check/samples.hpp"
#include "infer/operands.hpp"
#include "ir/print.hpp"
#include "ir/roles.hpp"
#include "ir/walks.hpp"
#include "proto/export.hpp"
#include "proto/schema.hpp"
#include "support/wording.hpp"
#include "transforms/edit/facts.hpp"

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
  std::vector<std::string> outputs;
  for (const Port& port : model.graph->outputPorts) outputs.push_back(port.name);
  Watch watch;
  try {
    const RunnableModel runnable(exportModel(model, false), watch);
    IsolatedSession session = runnable.open();
    const Runner run = [&](const InputSet& inputs) {
      try {
        return session.run(inputs, outputs);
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

void requireNoMisfit(Model& model) {
  inferAfresh(model);
  const auto needed = withAncestors({model.graph->sink});
  for (const Node* node : model.graph->sort()) {
    if (!needed.contains(node) || node->op == Op::Foreign || node->op == Op::Call) continue;
    if (hasWrongCount(*node) || isRejectedByLibrary(*node))
      throw Error("the new shapes do not fit " + node->label() + ", which would get " + describeOperands(*node));
  }
}

void requireFreeDims(Model& model, const std::vector<DimChange>& changes) {
  for (const DimChange& change : changes) {
    const Dim dim = Prover(*model.graph).resolve(dimOf(model.graph->inputs[change.input], change.axis));
    if (change.wanted.size >= 0 || !dim.isConstant()) continue;
    const ModelClone trial = model.clone();
    trial.model->graph->inputPorts[change.input].declared.axes.value()[change.axis] = {dim.offset() * 2 + 1};
    requireNoMisfit(*trial.model);
  }
}

void requireRunning(Model& model, Model& original, const std::vector<DimChange>& changes, TransformResult& result) {
  const Trial trial = tryToRun(model);
  const auto ran = [&](const DimChange& change) { return ranWithAnotherSize(trial, *model.graph, change); };
  if (std::ranges::all_of(changes, ran)) {
    result.notes.emplace_back("A fixed dim is changed, and the model still runs in ONNX Runtime.");
    return;
  }
  inferAfresh(original);
  if (!trial.refusal.empty() && !tryToRun(original).samples.empty())
    throw Error("with the new shapes it no longer runs: " + trial.refusal);
  result.warnings.emplace_back(
      "a fixed dim is changed, and constants in the graph may rely on it; the model could not be run to find out");
}

}  // namespace onnxslim
