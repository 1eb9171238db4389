#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rewrite/patch.hpp"

namespace onnxslim {

/// What a rule makes of a node.
struct Verdict {
  bool rewrites = false;
  /// Why a rule that recognized its pattern leaves it alone, or settles for less than it tried first.
  std::string reason;
  /// The operator that the target lacks, if that is the reason.
  std::optional<Op> lacking;

  static Verdict noMatch() { return {}; }
  static Verdict decline(std::string reason) { return {false, std::move(reason)}; }
  static Verdict lacks(Op op) { return {false, "the target has no " + std::string(typeOf(op)) + " operator", op}; }
  static Verdict rewrite() { return {true, {}}; }
};

/// Reads the graph around a node and describes a change in the patch. It never changes the graph itself.
struct Rule {
  /// What the user can skip as one.
  enum class Group : uint8_t { Fusion, Folding, Removal, Subexpressions, Tying };

  std::string_view name;
  /// The operators to try it on; empty for all. A rule for `Op::Return` sees each graph once, after its nodes.
  std::vector<Op> roots;
  std::function<Verdict(Node&, Patch&)> apply;
  Group group = Group::Fusion;
  bool changesRounding = false;
  bool restsOnShapes = false;
  bool isRequired = false;
};

/// Marks a rule whose result is the same only up to rounding.
inline Rule inexact(Rule rule) {
  rule.changesRounding = true;
  return rule;
}

/// Marks a rule that writes inferred sizes into the graph, or removes the nodes that would compute them.
inline Rule shapeBased(Rule rule) {
  rule.restsOnShapes = true;
  return rule;
}

/// Marks a rule without which the result may not load or run. `Settings::stopAfter` does not stop it.
inline Rule required(Rule rule) {
  rule.isRequired = true;
  return rule;
}

using Rules = std::vector<Rule>;

/// The common ending of a rule: `value` takes the place of the node's first output.
inline Verdict replaceWith(Node& node, Value* value, Patch& patch) {
  patch.replace(node.output(), value);
  return Verdict::rewrite();
}

/// The same, if `value` exists and the patch removes at least `leastGain` nodes more than it adds.
inline Verdict replaceIfGains(Node& node, Value* value, Patch& patch, int64_t leastGain = 1) {
  if (value != nullptr) patch.replace(node.output(), value);
  if (value != nullptr && patch.gain() >= leastGain) return Verdict::rewrite();
  patch.clear();
  return Verdict::noMatch();
}

}  // namespace onnxslim
