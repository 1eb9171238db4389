#include "check/bisect.hpp"

#include <algorithm>
#include <set>

#include "support/wording.hpp"

namespace onnxslim {
namespace {

/// Identifies a rewrite from one attempt to the next, which ids do not.
struct RewriteKey {
  std::string rule;
  std::string node;
  std::string output;

  auto operator<=>(const RewriteKey&) const = default;
};

class Bisection {
 public:
  Bisection(const Attempt& attempt, const Judge& judge, Watch& watch)
      : attempt_(attempt), judge_(judge), watch_(watch) {}

  CheckedModel run() {
    while (true) {
      watch_.beginTask("checking");
      std::vector<RewriteKey> applied;
      Skeleton result = slim(SIZE_MAX, applied);
      CheckReport report = judge_(result);
      if (report.passed()) {
        report.leftOut = std::move(leftOut_);
        return {std::move(result), std::move(report)};
      }
      leaveOutFirstFault(applied, std::move(report.mismatch));
    }
  }

 private:
  /// Stops rewriting after `limit` rewrites.
  Skeleton slim(size_t limit, std::vector<RewriteKey>& applied) const {
    return attempt_([&](std::string_view rule, const Node& root) {
      watch_.tick();
      if (applied.size() >= limit || bannedRules_.contains(rule)) return false;
      RewriteKey key{std::string(rule), root.label(), root.output() != nullptr ? root.output()->name : ""};
      if (bannedRewrites_.contains(key)) return false;
      applied.push_back(std::move(key));
      return true;
    });
  }

  std::string mismatchAfter(size_t rewrites) const {
    std::vector<RewriteKey> applied;
    std::optional<Skeleton> result;
    try {
      result = slim(rewrites, applied);
    } catch (const CheckTimeout&) {
      throw;
    } catch (const Error&) {
      return {};  // some steps, such as a change of opset, work only after a later rewrite
    }
    return judge_(*result).mismatch;
  }

  void leaveOutFirstFault(const std::vector<RewriteKey>& applied, std::string symptom) {
    watch_.beginTask("bisecting");
    if (const std::string mismatch = applied.empty()    ? symptom
                                     : leftOut_.empty() ? mismatchAfter(0)
                                                        : "";
        !mismatch.empty()) {
      throw CheckFailure("the result differs even with every rewrite left out: " + mismatch);
    }
    size_t bad = applied.size();
    for (good_ = good_ < bad ? good_ : 0; bad - good_ > 1;) {
      watch_.beginTask("bisecting, " + countOf(bad - good_, "suspect") + " left");
      const size_t middle = good_ + (bad - good_) / 2;
      std::string mismatch = mismatchAfter(middle);
      (mismatch.empty() ? good_ : bad) = middle;
      if (!mismatch.empty()) symptom = std::move(mismatch);
    }
    const RewriteKey& key = applied[good_];
    bannedRewrites_.insert(key);
    // Each fault costs a search, and a rule that is wrong this often is likely wrong everywhere.
    constexpr ptrdiff_t kMostFaults = 3;
    const bool wholeRule = std::ranges::count(leftOut_, key.rule, &LeftOutRewrite::rule) + 1 >= kMostFaults;
    if (wholeRule) bannedRules_.insert(key.rule);
    leftOut_.push_back({key.rule, key.node, std::move(symptom), wholeRule});
    const auto isBanned = [&](const RewriteKey& other) { return wholeRule ? other.rule == key.rule : other == key; };
    good_ = static_cast<size_t>(std::ranges::find_if(applied, isBanned) - applied.begin());
    if (good_ + 1 < bad) good_ = 0;  // banning an earlier rewrite changes all later ones
  }

  const Attempt& attempt_;
  const Judge& judge_;
  Watch& watch_;
  std::set<RewriteKey> bannedRewrites_;
  std::set<std::string, std::less<>> bannedRules_;
  std::vector<LeftOutRewrite> leftOut_;
  /// The model passes after this many rewrites.
  size_t good_ = 0;
};

}  // namespace

CheckedModel slimUntilPassing(const Attempt& attempt, const Judge& judge, Watch& watch) {
  return Bisection(attempt, judge, watch).run();
}

}  // namespace onnxslim
