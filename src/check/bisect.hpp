#pragma once

#include "check/reference.hpp"

namespace onnxslim {

/// Decides whether a rewrite may be applied.
using Permit = std::function<bool(std::string_view rule, const Node& root)>;
/// Slims the original afresh. The same permits must give the same rewrites in the same order.
using Attempt = std::function<Skeleton(const Permit&)>;
using Judge = std::function<CheckReport(const Skeleton&)>;

struct CheckedModel {
  Skeleton skeleton;
  CheckReport report;
};

/// Slims, and for as long as the result fails, finds the first rewrite at fault and slims again without it.
/// The result is that of the last attempt. Throws CheckFailure if no rewrite is to blame.
CheckedModel slimUntilPassing(const Attempt& attempt, const Judge& judge, Watch& watch);

}  // namespace onnxslim
