#include "rewrite/pattern.hpp"

#include <algorithm>
#include <stdexcept>

#include "infer/operands.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern_term.hpp"

namespace onnxslim {
namespace {

using TermKind = PatternTerm::Kind;

Pattern passing(std::function<bool(const Value&, const Node*)> test) {
  return Pattern({TermKind::Test, {}, std::move(test)});
}

Pattern both(const Pattern& first, const Pattern& second) {
  return Pattern({TermKind::Both, {first, second}, {}, first.term().operators});
}

Pattern withOperands(TermKind kind, const Operator& operators, std::vector<Pattern> operands) {
  const auto isOthers = [](const Pattern& operand) { return operand.term().kind == TermKind::Others; };
  const bool isOpen = !operands.empty() && isOthers(operands.back());
  if (isOpen) operands.pop_back();
  if (std::ranges::any_of(operands, isOthers)) throw std::logic_error("anyOthers() must be the last operand");
  return Pattern({kind, std::move(operands), {}, operators, isOpen});
}

bool hasAttribute(const Node& node, std::string_view name, double number) {
  if (const auto* integer = node.attribute<int64_t>(name)) return static_cast<double>(*integer) == number;
  const auto* real = node.attribute<float>(name);
  return real != nullptr && *real == static_cast<float>(number);
}

bool hasAttribute(const Node& node, std::string_view name, std::string_view text) {
  const auto* found = node.attribute<std::string>(name);
  return found != nullptr && *found == text;
}

template <typename T>
std::function<bool(const Node&)> attributeTest(std::string name, T wanted, bool isDefault) {
  return [name = std::move(name), wanted = std::move(wanted), isDefault](const Node& node) {
    return node.findAttribute(name) == nullptr ? isDefault : hasAttribute(node, name, wanted);
  };
}

}  // namespace

Pattern::Pattern(PatternTerm term) : term_(std::make_shared<const PatternTerm>(std::move(term))) {}

Pattern::Pattern(double number)
    : Pattern(scalar().where([number](const Value& value) { return scalarOf(&value) == number; })) {}

Capture::Capture() : Pattern({TermKind::Capture}) {}

Pattern Pattern::as(const Capture& capture) const { return both(*this, capture); }

Pattern Pattern::ofRank(size_t rank) const {
  return where([rank](const Value& value) { return value.fact.hasRank(rank); });
}

Pattern Pattern::with(std::string attribute, double number) const {
  return where(attributeTest(std::move(attribute), number, false));
}

Pattern Pattern::with(std::string attribute, std::string text) const {
  return where(attributeTest(std::move(attribute), std::move(text), false));
}

Pattern Pattern::withDefault(std::string attribute, double number) const {
  return where(attributeTest(std::move(attribute), number, true));
}

Pattern Pattern::withDefault(std::string attribute, std::string text) const {
  return where(attributeTest(std::move(attribute), std::move(text), true));
}

Pattern Pattern::where(std::function<bool(const Value&)> test) const {
  return both(*this, passing([test = std::move(test)](const Value& value, const Node*) { return test(value); }));
}

Pattern Pattern::where(std::function<bool(const Node&)> test) const {
  return both(*this, passing([test = std::move(test)](const Value& value, const Node*) {
    return value.producer != nullptr && test(*value.producer);
  }));
}

Operator Operator::operator|(const Operator& other) const {
  Operator either;
  std::ranges::transform(members_, other.members_, either.members_.begin(), std::logical_or());
  return either;
}

Pattern Operator::appliedTo(std::vector<Pattern> operands) const {
  return withOperands(TermKind::Operation, *this, std::move(operands));
}

Pattern anything() {
  return passing([](const Value&, const Node*) { return true; });
}

Pattern anyOthers() { return Pattern({TermKind::Others}); }
Pattern ifGiven(const Pattern& input) { return anyOf({input, Pattern({TermKind::Absent})}); }

Pattern constant(const Pattern& value) {
  return both(passing([](const Value& found, const Node*) { return found.constant.has_value(); }), value);
}

Pattern scalar(const Pattern& value) {
  const auto isScalar = [](const Value& found, const Node* reader) {
    return reader != nullptr && actsAsScalar(found, *reader) && scalarOf(&found).has_value();
  };
  return both(passing(isScalar), value);
}

Pattern about(double number) {
  return scalar().where([number](const Value& value) { return isAbout(*scalarOf(&value), number, value.type()); });
}

Pattern anyOf(std::vector<Pattern> alternatives) {
  std::optional operators = Operator();
  for (const Pattern& alternative : alternatives) {
    const auto& more = alternative.term().operators;
    operators = operators && more ? std::optional(*operators | *more) : std::nullopt;
  }
  return Pattern({TermKind::AnyOf, std::move(alternatives), {}, operators});
}

Pattern maybe(const Pattern& node) {
  const PatternTerm* term = &node.term();
  while (term->kind == TermKind::Both) term = &term->parts[0].term();
  if (term->kind != TermKind::Operation || term->parts.empty())
    throw std::logic_error("maybe() takes an operator with an operand");
  return anyOf({node, term->parts[0]});
}

Pattern multiplied(std::vector<Pattern> factors) {
  return withOperands(TermKind::Product, Mul | Div, std::move(factors));
}

Pattern shared(const Pattern& part) { return Pattern({TermKind::Shared, {part}, {}, part.term().operators}); }

Rule rule(std::string_view name, const Pattern& pattern, std::function<Verdict(const Match&, Patch&)> body) {
  std::vector<Op> roots;
  const auto& operators = pattern.term().operators;
  for (size_t op = 0; operators && op < kOpCount; ++op) {
    if (operators->includes(static_cast<Op>(op))) roots.push_back(static_cast<Op>(op));
  }
  return {name, std::move(roots), [pattern, body = std::move(body)](Node& node, Patch& patch) {
            Verdict outcome;
            const auto rewrites = [&](const Match& match) {
              Verdict verdict = body(match, patch);
              if (verdict.rewrites) {
                patch.swallow(match.innerNodes());
              } else {
                patch.clear();
              }
              if (verdict.rewrites || !verdict.reason.empty()) outcome = std::move(verdict);
              return outcome.rewrites;
            };
            pattern.anyMatch(node.output(), std::cref(rewrites));  // a reference needs no allocation
            return outcome;
          }};
}

}  // namespace onnxslim
