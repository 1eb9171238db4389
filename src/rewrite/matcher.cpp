#include <algorithm>

#include "infer/operands.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern_term.hpp"

namespace onnxslim {

/// A depth-first search. What is left to match, and what has matched so far, are two lists whose links live on the call
/// stack. So returning undoes a choice, and a node that does not match costs no allocation, except in a `multiplied`.
class Matcher {
 public:
  static bool search(const Pattern& pattern, Value* value, const std::function<bool(const Match&)>& accept) {
    const Goal goal{&pattern.term(), value};
    return value != nullptr && mayMatch(pattern, value) && Matcher(value->producer, accept).solve(&goal, nullptr);
  }

 private:
  using Kind = PatternTerm::Kind;

  /// A value that has yet to match a term.
  struct Goal {
    const PatternTerm* term;
    Value* value;
    const Node* reader = nullptr;
    bool isShared = false;
    const Goal* next = nullptr;

    Goal withTerm(const Pattern& part, const Goal* then) const { return {&part.term(), value, reader, isShared, then}; }
  };

  /// A value that was captured, or nodes that were matched.
  struct Finding {
    const PatternTerm* capture;
    Value* value;
    std::span<Node* const> nodes;
    const Finding* previous;
  };

  Matcher(Node* root, const std::function<bool(const Match&)>& accept) : root_(root), accept_(accept) {}

  /// Whether this goal and all that follow it can be met in a way that is accepted.
  bool solve(const Goal* goal, const Finding* found) const {
    if (goal == nullptr) {
      Match match;
      match.root_ = root_;
      record(found, match);
      return accept_(match);
    }
    const PatternTerm& term = *goal->term;
    switch (term.kind) {
      case Kind::Capture:
        return goal->value != nullptr && solveCapture(*goal, found);
      case Kind::Test:
        return goal->value != nullptr && term.test(*goal->value, goal->reader) && solve(goal->next, found);
      case Kind::Absent:
        return goal->value == nullptr && solve(goal->next, found);
      case Kind::Operation:
        return solveOperation(*goal, found);
      case Kind::Product:
        return solveProduct(*goal, found);
      case Kind::AnyOf:
        return std::ranges::any_of(term.parts, [&](const Pattern& part) {
          const Goal alternative = goal->withTerm(part, goal->next);
          return mayMatch(part, goal->value) && solve(&alternative, found);
        });
      case Kind::Both: {
        const Goal second = goal->withTerm(term.parts[1], goal->next);
        const Goal first = goal->withTerm(term.parts[0], &second);
        return mayMatch(term.parts[1], goal->value) && solve(&first, found);
      }
      case Kind::Shared: {
        Goal part = goal->withTerm(term.parts[0], goal->next);
        part.isShared = true;
        return solve(&part, found);
      }
      case Kind::Others:
        break;
    }
    return false;
  }

  /// Compares only the operator. Each value passes this test before it becomes a goal, and most fail it.
  static bool mayMatch(const Pattern& pattern, const Value* value) {
    const auto& operators = pattern.term().operators;
    if (!operators) return true;
    const Node* node = value != nullptr ? value->producer : nullptr;
    return node != nullptr && operators->includes(node->op) && node->output() == value;
  }

  bool solveCapture(const Goal& goal, const Finding* found) const {
    for (const Finding* earlier = found; earlier != nullptr; earlier = earlier->previous) {
      if (earlier->capture == goal.term) return earlier->value == goal.value && solve(goal.next, found);
    }
    const Finding captured{goal.term, goal.value, {}, found};
    return solve(goal.next, &captured);
  }

  bool solveOperation(const Goal& goal, const Finding* found) const {
    Node* node = goal.value->producer;
    const Values& inputs = node->inputs();
    const size_t count = goal.term->parts.size();
    for (size_t i = count; !goal.term->isOpen && i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) return false;
    }
    const Finding matched{nullptr, nullptr, {&node, goal.isShared ? 0U : 1U}, found};
    if (solveOperands(goal, inputs, count, goal.next, &matched)) return true;
    return inputs.size() == 2 && inputs[0] != inputs[1] && commutes(node->op) &&
           solveOperands(goal, std::array{inputs[1], inputs[0]}, count, goal.next, &matched);
  }

  bool solveProduct(const Goal& goal, const Finding* found) const {
    Product product = productOf(goal.value);
    const size_t count = goal.term->parts.size();
    if (product.nodes.empty()) return false;
    if (!goal.term->isOpen && (product.factor != 1 || product.operands.size() > count)) return false;
    if (product.operands.size() < count) product.operands.resize(count);  // only `ifGiven` matches these
    if (goal.isShared) product.nodes.clear();
    const Finding matched{nullptr, nullptr, product.nodes, found};
    return solveInAnyOrder(goal, product.operands, 0, &matched);
  }

  /// Tries each of the operands from `place` on in that place.
  bool solveInAnyOrder(const Goal& goal, Values& operands, size_t place, const Finding* found) const {
    if (place == goal.term->parts.size()) return solveOperands(goal, operands, place, goal.next, found);
    const auto here = operands.begin() + static_cast<ptrdiff_t>(place);
    for (auto chosen = here; chosen != operands.end(); ++chosen) {
      if (!mayMatch(goal.term->parts[place], *chosen)) continue;
      if (std::find(here, chosen, *chosen) != chosen) continue;  // an equal one was tried
      std::iter_swap(here, chosen);
      if (solveInAnyOrder(goal, operands, place + 1, found)) return true;
      std::iter_swap(here, chosen);
    }
    return false;
  }

  /// Puts a goal for each of the first `count` operands before `next`, and solves them all.
  bool solveOperands(const Goal& parent, std::span<Value* const> operands, size_t count, const Goal* next,
                     const Finding* found) const {
    if (count == 0) return solve(next, found);
    Value* operand = count <= operands.size() ? operands[count - 1] : nullptr;
    const Pattern& part = parent.term->parts[count - 1];
    const Goal last{&part.term(), operand, parent.value->producer, parent.isShared, next};
    return mayMatch(part, operand) && solveOperands(parent, operands, count - 1, &last, found);
  }

  void record(const Finding* found, Match& match) const {
    if (found == nullptr) return;
    record(found->previous, match);
    if (found->capture != nullptr) match.captured_.emplace_back(found->capture, found->value);
    for (Node* node : found->nodes) {
      if (node != root_ && std::ranges::count(match.innerNodes_, node) == 0) match.innerNodes_.push_back(node);
    }
  }

  Node* root_;
  const std::function<bool(const Match&)>& accept_;
};

bool Pattern::anyMatch(Value* value, const std::function<bool(const Match&)>& accept) const {
  return Matcher::search(*this, value, accept);
}

std::optional<Match> Pattern::match(Value* value) const {
  std::optional<Match> first;
  anyMatch(value, [&](const Match& found) {
    first = found;
    return true;
  });
  return first;
}

Value* Match::operator[](const Capture& capture) const {
  for (const auto& [term, value] : captured_) {
    if (term == &capture.term()) return value;
  }
  return nullptr;
}

double Match::number(const Capture& capture) const { return scalarOf((*this)[capture]).value(); }

}  // namespace onnxslim
