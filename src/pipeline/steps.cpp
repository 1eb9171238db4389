#include "pipeline/steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "cleanup/repairs.hpp"
#include "fold/fold.hpp"
#include "ir/print.hpp"
#include "ir/walks.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/rule_selection.hpp"
#include "rewrite/dead_code.hpp"
#include "support/error_context.hpp"
#include "transforms/decoder/cache_buffers.hpp"
#include "transforms/decompose/spell_out.hpp"
#include "transforms/edit/edits.hpp"
#include "transforms/namesakes/namesakes.hpp"
#include "transforms/opset/lowering.hpp"
#include "transforms/opset/opset.hpp"
#include "transforms/precision/bfloat16.hpp"
#include "transforms/quantize/quantize.hpp"

namespace onnxslim {
namespace {

using Choice = std::optional<Transform>;

void append(Steps& steps, Steps more) { std::ranges::move(more, std::back_inserter(steps)); }

Steps stepsOf(const std::vector<Transform>& edits, const std::filesystem::path& input) {
  Steps steps;
  for (const Transform& edit : edits) steps.push_back(Step::of(edit, cannot("edit", input)));
  return steps;
}

/// A transform that only has something to say.
Transform note(std::string sentence) {
  return {"note", [sentence = std::move(sentence)](Model&) { return TransformResult{{sentence}}; }};
}

/// An obstacle is no error here, since the user has not asked for this opset. Some nodes can only be raised with what
/// a later opset brings, so those up to `highest` are tried too.
Transform tryToRaiseOpset(int opset, int highest, std::string_view purpose) {
  return {"raise-opset", [=](Model& model) {
            const int from = model.opset();
            std::optional<std::string> obstacle = applyTransform(raiseOpset(opset), model).obstacle;
            for (int later = opset + 1; obstacle && later <= highest; ++later) {
              if (!applyTransform(raiseOpset(later), model).obstacle) obstacle.reset();
            }
            return TransformResult{
                {obstacle ? fmt::format("The opset stays {}, though {} need {}: {}.", from, purpose, opset, *obstacle)
                          : fmt::format("Raised the opset from {} to {} for {}.", from, model.opset(), purpose)}};
          }};
}

Choice opsetForFusions(const StepContext& context) {
  const int opset = opsetWorthRaisingTo(context.missedFusions, context.target);
  return opset > context.model.opset() ? Choice(tryToRaiseOpset(opset, opset, "the fusions")) : std::nullopt;
}

Choice inliningForRepairs(const StepContext& context) {
  if (!callsMisfit(context.model) && !callsFaultyNode(context.model)) return std::nullopt;
  Transform inlining = note("A node in a local function would fail on the model's shapes.");
  inlining.needs.inlining = forAnyCall;
  return inlining;
}

Choice legalizing(const StepContext& context) {
  return holdsRejectedNode(context.model, context.target) ? Choice(spellOutRejected(context.target)) : std::nullopt;
}

Choice sharingCacheBuffers(const StepContext& context) {
  return onlyShapesKeepCacheBuffersOut(*context.model.graph) ? Choice(measureCacheByMask()) : std::nullopt;
}

Choice noteOnGroupQuery(const StepContext& context) {
  std::vector<Node*> attentions = nodesBelow(*context.model.graph);
  std::erase_if(attentions, [](const Node* node) { return node->op != Op::MsGroupQueryAttention; });
  if (attentions.empty()) return std::nullopt;
  const auto hasWindow = [](const Node* node) { return node->intAttribute("local_window_size", -1) > 0; };
  return note(
      "With GroupQueryAttention, results at padded positions differ. Once the cache holds tokens, a batch of several "
      "sequences can only go on one token at a time." +
      std::string(std::ranges::any_of(attentions, hasWindow)
                      ? " The sliding window counts padding, as in the original, so pad a batch on the left."
                      : ""));
}

Choice checkingSizes(const StepContext& context) {
  return assumesSizes(context.model) ? Choice(checkAssumedSizes()) : std::nullopt;
}

Profile profileToSlimFor(const Model& model, const Options& options) {
  constexpr uint64_t kFoldAllowance = uint64_t{1} << 20U;
  const auto isStatic = [](const Port& port) {
    const auto isSize = [](const DeclaredType::Axis& axis) { return axis.size >= 0; };
    return port.declared.axes && std::ranges::all_of(*port.declared.axes, isSize);
  };
  Profile target = profileFor(options);
  // With its shapes fixed, a model is meant for a tool that expects all constants to be computed.
  const bool fixesShapes = !options.edits.inputShapes.empty() || !options.edits.dims.empty();
  if (fixesShapes && std::ranges::all_of(model.graph->inputPorts, isStatic))
    target.foldAllowance = std::max(target.foldAllowance, kFoldAllowance);
  return target;
}

}  // namespace

Steps editSteps(const Options& options, const std::filesystem::path& input) {
  std::vector<Transform> edits = editsBeforePasses(options.edits);
  if (options.precision.type != Precision::Unchanged)
    edits.push_back(widenBfloat16(precision::exemptPorts(options.precision, options.edits), checksSlimming(options)));
  return stepsOf(edits, input);
}

Step opsetForWeights(const Options& options, std::vector<Phase> phases) {
  const auto choose = [&options](const StepContext& context) {
    const bool willBeHalf = options.precision.type == Precision::Fp16;
    const int opset = options.opset ? 0 : opsetToQuantize(context.model, options.quantize, context.target, willBeHalf);
    constexpr int kOpsetWithAllowZero = 14;
    if (opset <= context.model.opset()) return Choice();
    return Choice(tryToRaiseOpset(opset, kOpsetWithAllowZero, "the quantized weights"));
  };
  return {choose, std::move(phases)};
}

Steps slimSteps(const Options& options, const std::filesystem::path& input, int opset) {
  const Profile& target = profileOf(options.target);
  const auto [simplify, fuse, compact, tidy] = selectPhases(options);
  // First, so that nothing is learnt from a node that need not run.
  Steps steps{
      Step::of({"remove-dead-node", [](Model& model) { return TransformResult{.rewrites = eraseDead(model)}; }})};
  if (target.mayDemandEqualSizes && options.inferShapes) steps.push_back(Step::of(assumeNamesakesEqual()));
  steps.push_back(
      {.phases = {simplify}});  // before any change of opset: a node that folds away need not be convertible
  steps.push_back({inliningForRepairs, {simplify}});
  const int highest = target.highestOpset > 0 ? target.highestOpset : INT_MAX;
  if (options.opset > highest) throw Error(fmt::format("--target {} takes no opset above {}", target.name, highest));
  if (const int asked = options.opset.value_or(std::min(opset, highest)); asked != opset) {
    const std::string failure = fmt::format("{} to opset {}", cannot(asked < opset ? "lower" : "raise", input), asked);
    steps.push_back(Step::of(asked < opset ? lowerOpset(asked) : raiseOpset(asked), failure));
    steps.back().phases = {simplify};
  }
  if (options.opset || target.highestOpset > 0) steps.push_back(Step::of(lowerIrVersion()));
  steps.push_back(opsetForWeights(options, {simplify}));
  steps.push_back({legalizing, {simplify}});
  steps.push_back({.phases = {fuse}});
  if (!options.opset) steps.push_back({opsetForFusions, {fuse}});
  steps.push_back({.phases = {compact}});
  if (target.wantsGenAiConfig) append(steps, {{sharingCacheBuffers, {simplify, fuse, compact}}, {noteOnGroupQuery}});
  return steps;
}

Steps finishSteps(const Options& options, Model& before) {
  const Phase tidy = selectPhases(options).tidy;
  return {
      {.phases = {tidy}}, {legalizing, {tidy}}, {checkingSizes}, {.phases = {{finalPass(before)}}, .repairs = true}};
}

bool asksForChange(const Options& options, int opset) {
  Steps steps = editSteps(options, {});
  append(steps, slimSteps(options, {}, opset));
  append(steps, stepsOf(editsAfterPasses(options.edits), {}));
  return options.quantize.isWanted() || !options.variants.empty() ||
         std::ranges::any_of(steps, [](const Step& step) { return !step.failure.empty(); });
}

void runSteps(const Steps& steps, Model& model, const Options& options, Report& report, Stopwatch& stopwatch) {
  const Profile target = profileFor(options);
  StepRunner runner(model, {&target, options.sizeThreshold, options.stopAfter}, report, stopwatch);
  runner.verifies |= options.verifyPasses;
  runner.run(steps);
}

void slimModel(Model& model, const Options& options, Report& report, Stopwatch& stopwatch, Rewriter::Filter filter) {
  const std::filesystem::path input = report.before.path;
  runSteps(editSteps(options, input), model, options, report, stopwatch);
  Steps steps = slimSteps(options, input, model.opset());
  append(steps, finishSteps(options, model));
  append(steps, stepsOf(editsAfterPasses(options.edits), input));
  const Profile target = profileToSlimFor(model, options);
  StepRunner runner(model, {&target, options.sizeThreshold, options.stopAfter, options.onTrace}, report, stopwatch,
                    std::move(filter));
  runner.verifies |= options.verifyPasses;
  runner.run(steps);
  runner.reportMisses();
  if (options.onTrace) options.onTrace(printGraph(*model.graph));
}

}  // namespace onnxslim
