#include "pipeline/pass_manager.hpp"

#include <utility>

#include "cleanup/workarounds.hpp"
#include "fold/fold.hpp"
#include "ir/verify.hpp"
#include "rewrite/dead_code.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {
namespace {

#ifdef NDEBUG
constexpr bool kDebugBuild = false;
#else
constexpr bool kDebugBuild = true;
#endif

}  // namespace

PassManager::PassManager(Model& model, const Settings& settings, Stopwatch& stopwatch, Rewriter::Filter filter)
    : model_(model),
      stopwatch_(stopwatch),
      inference_(model),
      rewriter_(model, inference_, settings, std::move(filter)),
      deadNodes_(eraseDead(model)) {  // first, so that nothing is learnt from a node that need not run
  verifies = kDebugBuild;
}

TransformResult PassManager::apply(const Transform& transform) {
  if (transform.needs.facts) infer();
  TransformResult result = applyTransform(transform, model_);
  stopwatch_.lap(transform.name);
  return result;
}

bool PassManager::inlineCallsOfMisfits() {
  infer();
  if (!callsMisfit(model_) && !callsEmptyArithmetic(model_)) return false;
  apply(inlineFunctions());
  return true;
}

void PassManager::infer() {
  if (model_.facts == FactState::Complete) return;
  inference_.run();
  stopwatch_.lap("infer");
}

void PassManager::run(const Phase& phase) {
  constexpr int kMostRounds = 24;
  for (int round = 0; round < kMostRounds; ++round) {
    infer();
    for (const Pass& pass : phase) {
      if (rewriter_.sweep(pass.rules) > 0) model_.facts = FactState::Partial;
      if (verifies) verify(model_);
      stopwatch_.lap(pass.name);
    }
    if (model_.facts == FactState::Complete) return;
  }
  infer();
  settled_ = false;
}

MissedFusions PassManager::missedFusions() const {
  MissedFusions missed;
  for (const auto& [key, miss] : rewriter_.ledger().misses) {
    if (miss.node->isAttached() && miss.lacking) ++missed[*miss.lacking];
  }
  return missed;
}

void PassManager::fillIn(Report& report) const {
  const Ledger& ledger = rewriter_.ledger();
  for (const auto& [rule, count] : ledger.rewrites) report.rewrites[std::string(rule)] += count;
  if (deadNodes_ > 0) report.rewrites["remove-dead-node"] += deadNodes_;
  for (const auto& [key, miss] : ledger.misses) {
    if (!miss.node->isAttached()) continue;
    report.nearMisses.push_back({miss.node->label(), std::string(key.second), miss.reason});
  }
  report.nearMisses.insert(report.nearMisses.end(), ledger.compromises.begin(), ledger.compromises.end());
  for (const auto& [op, count] : missedFusions()) report.missedFusions[std::string(typeOf(op))] += count;
  if (!settled_) report.warnings.emplace_back("the passes stopped at their round limit; a second run may remove more");
}

}  // namespace onnxslim
