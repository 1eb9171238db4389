#include "pipeline/step_runner.hpp"

#include <algorithm>
#include <utility>

#include "ir/verify.hpp"
#include "support/error_context.hpp"

namespace onnxslim {
namespace {

#ifdef NDEBUG
constexpr bool kDebugBuild = false;
#else
constexpr bool kDebugBuild = true;
#endif

Settings withTarget(Settings settings, const Profile& target) {
  settings.target = &target;
  return settings;
}

/// Every branch ends with the same steps, which may say the same again.
void addNew(const Notes& sentences, Notes& known) {
  for (const std::string& sentence : sentences) {
    if (std::ranges::count(known, sentence) == 0) known.push_back(sentence);
  }
}

}  // namespace

Step Step::of(Transform transform, std::string failure) {
  return {.choose = [transform = std::move(transform)](const StepContext&) { return transform; },
          .failure = std::move(failure)};
}

StepRunner::StepRunner(Model& model, const Settings& settings, Report& report, Stopwatch& stopwatch,
                       Rewriter::Filter filter)
    : verifies(kDebugBuild),
      model_(model),
      target_(*settings.target),
      targetOfRepairs_(target_.withoutDemands()),
      report_(report),
      stopwatch_(stopwatch),
      inference_(model),
      rewriter_(model, inference_, settings, filter),
      repairer_(model, inference_, withTarget(settings, targetOfRepairs_), std::move(filter)) {}

void StepRunner::run(const Steps& steps) {
  for (const Step& step : steps) {
    if (step.choose) {
      const std::optional<Transform> transform = step.choose({model_, target_, missedFusions()});
      if (!transform) continue;
      apply(*transform, step.failure);
    }
    Rewriter& rewriter = step.repairs ? repairer_ : rewriter_;
    const auto before = rewriter.ledger().rewrites;
    for (const Phase& phase : step.phases) run(phase, rewriter);
    for (const auto& [rule, count] : rewriter.ledger().rewrites) {
      const uint64_t added = count - (before.contains(rule) ? before.at(rule) : 0);
      if (added > 0) report_.rewrites[std::string(rule)] += added;
    }
  }
}

void StepRunner::apply(const Transform& transform, const std::string& failure) {
  const auto change = [&] {
    TransformResult result = applyTransform(transform, model_);
    if (result.obstacle) throw Error(*result.obstacle);
    return result;
  };
  const TransformResult result = failure.empty() ? change() : withContext(failure, change);
  addNew(result.notes, report_.notes);
  addNew(result.warnings, report_.warnings);
  if (result.rewrites > 0) report_.rewrites[std::string(transform.name)] += result.rewrites;
  stopwatch_.lap(transform.name);
}

void StepRunner::infer() {
  if (model_.facts == FactState::Complete) return;
  inference_.run();
  stopwatch_.lap("infer");
}

void StepRunner::run(const Phase& phase, Rewriter& rewriter) {
  constexpr int kMostRounds = 24;
  for (int round = 0; round < kMostRounds; ++round) {
    infer();
    for (const Pass& pass : phase) {
      if (rewriter.sweep(pass.rules) > 0) model_.facts = FactState::Partial;
      if (verifies) verify(model_);
      stopwatch_.lap(pass.name);
    }
    if (model_.facts == FactState::Complete) return;
  }
  infer();
  addNew({"the passes stopped at their round limit; a second run may remove more"}, report_.warnings);
}

MissedFusions StepRunner::missedFusions() const {
  MissedFusions missed;
  for (const auto& [key, miss] : rewriter_.ledger().misses) {
    if (miss.node->isAttached() && miss.lacking) ++missed[*miss.lacking];
  }
  return missed;
}

void StepRunner::reportMisses() const {
  for (const Ledger* ledger : {&rewriter_.ledger(), &repairer_.ledger()}) {
    for (const auto& [key, miss] : ledger->misses) {
      if (miss.node->isAttached())
        report_.nearMisses.push_back({miss.node->label(), std::string(key.second), miss.reason});
    }
    std::ranges::copy(ledger->compromises, std::back_inserter(report_.nearMisses));
  }
  const MissedFusions missed = missedFusions();
  for (const auto& [op, count] : missed) report_.missedFusions[std::string(typeOf(op))] += count;
  if (std::string line = describeMissed(missed, target_); !line.empty()) report_.notes.push_back(std::move(line));
}

}  // namespace onnxslim
