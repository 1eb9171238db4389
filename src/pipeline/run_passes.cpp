#include "pipeline/run_passes.hpp"

#include "infer/inference.hpp"
#include "ir/print.hpp"
#include "ir/walks.hpp"
#include "pipeline/pass_manager.hpp"
#include "pipeline/rule_selection.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/decoder/cache_buffers.hpp"
#include "transforms/decompose/spell_out.hpp"
#include "transforms/edit/edits.hpp"
#include "transforms/namesakes/namesakes.hpp"
#include "transforms/opset/int8_pairs.hpp"
#include "transforms/opset/lowering.hpp"
#include "transforms/opset/opset.hpp"

namespace onnxslim {
namespace {

bool raiseForFusions(const Model& model, const Profile& target, PassManager& manager, Report& report) {
  const int from = model.opset();
  const int to = opsetWorthRaisingTo(manager.missedFusions(), target);
  if (to <= from) return false;
  const auto obstacle = manager.apply(raiseOpset(to)).obstacle;
  report.notes.push_back(obstacle ? "The opset stays " + std::to_string(from) + ", though fusions need " +
                                        std::to_string(to) + ": " + *obstacle + "."
                                  : "Raised the opset from " + std::to_string(from) + " to " + std::to_string(to) +
                                        " for the fusions.");
  return !obstacle;
}

void prepareForGenAi(Model& model, const std::vector<Phase>& phases, PassManager& manager, Report& report) {
  if (onlyShapesKeepCacheBuffersOut(*model.graph)) {
    manager.apply(measureCacheByMask());
    for (const Phase& phase : phases) manager.run(phase);
  }
  const auto isGroupQuery = [](const Node* node) { return node->op == Op::MsGroupQueryAttention; };
  if (std::ranges::any_of(nodesBelow(*model.graph), isGroupQuery)) {
    report.notes.emplace_back(
        "With GroupQueryAttention, results at padded positions differ, and a batch above 1 takes only one new token "
        "after a cache.");
  }
}

void changeOpset(const Model& model, int opset, PassManager& manager, Report& report) {
  const bool lowers = opset < model.opset();
  const std::string context =
      cannot(lowers ? "lower" : "raise", report.before.path) + " to opset " + std::to_string(opset);
  withContext(context, [&] {
    const TransformResult result = manager.apply(lowers ? lowerOpset(opset) : raiseOpset(opset));
    if (result.obstacle) throw Error(*result.obstacle);
    result.addTo(report);
  });
}

Profile withoutDemands(Profile target) {
  target.takenOps.clear();
  target.forbiddenOps.clear();
  target.limits.clear();
  return target;
}

/// With its shapes fixed, a model is meant for a tool that expects all constants to be computed.
void allowFoldsForFixedShapes(const Model& model, const Edits& edits, Profile& target) {
  constexpr uint64_t kAllowance = uint64_t{1} << 20U;
  const auto isStatic = [](const Port& port) {
    const auto isSize = [](const DeclaredType::Axis& axis) { return axis.size >= 0; };
    return port.declared.axes && std::ranges::all_of(*port.declared.axes, isSize);
  };
  const bool fixesShapes = !edits.inputShapes.empty() || !edits.dims.empty();
  if (fixesShapes && std::ranges::all_of(model.graph->inputPorts, isStatic))
    target.foldAllowance = std::max(target.foldAllowance, kAllowance);
}

}  // namespace

void runPasses(Model& model, const Options& options, Report& report, Stopwatch& stopwatch, Rewriter::Filter filter) {
  Profile target = profileFor(options);
  allowFoldsForFixedShapes(model, options.edits, target);
  const Settings settings{&target, options.sizeThreshold, options.stopAfter, options.onTrace};
  const Pass safeguard = finalPass(model);
  PassManager manager(model, settings, stopwatch, std::move(filter));
  manager.verifies |= options.verifyPasses;
  const std::vector<Phase> phases = selectPhases(options);
  // The edits are done by now, so they may be why pairs are missing.
  const bool lackedInt8Pairs = !changesInterface(options.edits) && lacksInt8Pairs(model);
  if (target.mayDemandEqualSizes && options.inferShapes) manager.apply(assumeNamesakesEqual());
  manager.run(phases.at(0));  // before any change of opset: a node that folds away need not be convertible
  if (manager.inlineCallsOfMisfits()) {
    report.notes.emplace_back("Local functions are inlined, since a node in one would fail on the model's shapes.");
    manager.run(phases.at(0));
  }
  if (options.opset && options.opset != model.opset()) {
    changeOpset(model, *options.opset, manager, report);
    manager.run(phases.at(0));
  }
  if (holdsRejectedNode(model, target)) {
    manager.apply(spellOutRejected(target)).addTo(report);
    manager.run(phases.at(0));
  }
  manager.run(phases.at(1));
  if (!options.opset && raiseForFusions(model, target, manager, report)) manager.run(phases.at(1));
  manager.run(phases.at(2));
  if (target.wantsGenAiConfig) prepareForGenAi(model, phases, manager, report);
  if (target.mayDemandEqualSizes) manager.apply(checkAssumedSizes()).addTo(report);
  const Profile asked = std::exchange(target, withoutDemands(target));  // a file that does not load suits nobody
  manager.run({safeguard});
  target = asked;
  manager.fillIn(report);
  if (options.onTrace) options.onTrace(printGraph(*model.graph));
  // Raising the opset can make these pairs necessary, and so can a rewrite that brings in a Reshape.
  if (!lackedInt8Pairs && lacksInt8Pairs(model)) manager.apply(addInt8Pairs()).addTo(report);
  if (std::string line = describeMissed(manager.missedFusions(), target); !line.empty()) {
    report.notes.push_back(std::move(line));
  }
}

Safeguard safeguardAgain(const Options& options) {
  return [target = withoutDemands(profileFor(options))](Model& before) -> Transform {
    completeFacts(before);
    return {"safeguard", [target, safeguard = finalPass(before), lacked = lacksInt8Pairs(before)](Model& model) {
              Report discarded;
              Stopwatch stopwatch(discarded);
              forgetFacts(model);
              const Settings settings{&target};
              PassManager manager(model, settings, stopwatch);
              manager.run({safeguard});
              return !lacked && lacksInt8Pairs(model) ? manager.apply(addInt8Pairs()) : TransformResult();
            }};
  };
}

}  // namespace onnxslim
