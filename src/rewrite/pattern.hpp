#pragma once

#include <array>
#include <functional>
#include <memory>

#include "rewrite/rule.hpp"

// Patterns that read as formulas, such as `Mul(x, Tanh(Softplus(x)))`. docs/development/writing-rules.md has the
// language.
namespace onnxslim {

class Capture;
class Match;
struct PatternTerm;

/// Describes a value by the nodes that compute it. It never changes, and is cheap to copy.
class Pattern {
 public:
  /// A `scalar` that is exactly this number. The conversion is implicit, so that a formula can say `Pow(x, 2)`.
  Pattern(double number);
  explicit Pattern(PatternTerm term);

  /// Gives the value a name.
  Pattern as(const Capture& capture) const;
  Pattern ofRank(size_t rank) const;
  /// The node has this attribute, with this number or text.
  Pattern with(std::string attribute, double number) const;
  Pattern with(std::string attribute, std::string text) const;
  /// The same, but the node may also leave the attribute out.
  Pattern withDefault(std::string attribute, double number) const;
  Pattern withDefault(std::string attribute, std::string text) const;
  /// The value, or the node that computes it, passes a test. The test sees only what has matched this pattern.
  Pattern where(std::function<bool(const Value&)> test) const;
  Pattern where(std::function<bool(const Node&)> test) const;

  /// Offers each way in which the value matches to `accept`, until that returns true. Returns whether it did.
  bool anyMatch(Value* value, const std::function<bool(const Match&)>& accept) const;
  /// The first way in which the value matches.
  std::optional<Match> match(Value* value) const;

  const PatternTerm& term() const { return *term_; }

 private:
  std::shared_ptr<const PatternTerm> term_;
};

/// Stands for any value, and for the same one wherever it recurs. A copy is the same capture.
class Capture : public Pattern {
 public:
  Capture();
};

/// One way in which a value matches a pattern.
class Match {
 public:
  /// Null if the capture is in a part of the pattern that this match does not use.
  Value* operator[](const Capture& capture) const;
  /// The node that computes a captured value.
  Node& node(const Capture& capture) const { return *(*this)[capture]->producer; }
  /// The number in a captured `scalar`.
  double number(const Capture& capture) const;
  /// The node that computes the whole value.
  Node& root() const { return *root_; }
  /// The other nodes that the operators matched, outermost first, except for those that are `shared`.
  const std::vector<Node*>& innerNodes() const { return innerNodes_; }

 private:
  friend class Matcher;

  Node* root_ = nullptr;
  std::vector<std::pair<const PatternTerm*, Value*>> captured_;
  std::vector<Node*> innerNodes_;
};

/// Matches the first output of a node of some operators. `(Gemm | MatMul)(a, b)` matches a node of either.
class Operator {
 public:
  constexpr Operator() = default;
  constexpr explicit Operator(Op op) { members_.at(static_cast<size_t>(op)) = true; }

  Operator operator|(const Operator& other) const;
  bool includes(Op op) const { return members_[static_cast<size_t>(op)]; }

  /// The node has these inputs and no more. The two inputs of a commutative operator match in either order.
  template <typename... Operands>
  Pattern operator()(const Operands&... operands) const {
    return appliedTo({Pattern(operands)...});
  }

 private:
  Pattern appliedTo(std::vector<Pattern> operands) const;

  std::array<bool, kOpCount> members_{};
};

// The operators that rules have needed so far. Add others as they are needed.
constexpr Operator Abs{Op::Abs};
constexpr Operator Add{Op::Add};
constexpr Operator AveragePool{Op::AveragePool};
constexpr Operator BatchNormalization{Op::BatchNormalization};
constexpr Operator Cast{Op::Cast};
constexpr Operator Clip{Op::Clip};
constexpr Operator Concat{Op::Concat};
constexpr Operator ConstantOfShape{Op::ConstantOfShape};
constexpr Operator ConvInteger{Op::ConvInteger};
constexpr Operator ConvTranspose{Op::ConvTranspose};
constexpr Operator Conv{Op::Conv};
constexpr Operator DequantizeLinear{Op::DequantizeLinear};
constexpr Operator Div{Op::Div};
constexpr Operator Erf{Op::Erf};
constexpr Operator Expand{Op::Expand};
constexpr Operator Flatten{Op::Flatten};
constexpr Operator Gather{Op::Gather};
constexpr Operator Gelu{Op::Gelu};
constexpr Operator Gemm{Op::Gemm};
constexpr Operator GlobalAveragePool{Op::GlobalAveragePool};
constexpr Operator Greater{Op::Greater};
constexpr Operator HardSigmoid{Op::HardSigmoid};
constexpr Operator InstanceNormalization{Op::InstanceNormalization};
constexpr Operator IsNaN{Op::IsNaN};
constexpr Operator LayerNormalization{Op::LayerNormalization};
constexpr Operator Less{Op::Less};
constexpr Operator Log{Op::Log};
constexpr Operator MatMul{Op::MatMul};
constexpr Operator MaxPool{Op::MaxPool};
constexpr Operator Max{Op::Max};
constexpr Operator Min{Op::Min};
constexpr Operator MsFastGelu{Op::MsFastGelu};
constexpr Operator MsGelu{Op::MsGelu};
constexpr Operator Mul{Op::Mul};
constexpr Operator Neg{Op::Neg};
constexpr Operator OptionalGetElement{Op::OptionalGetElement};
constexpr Operator Optional{Op::Optional};
constexpr Operator Pad{Op::Pad};
constexpr Operator Pow{Op::Pow};
constexpr Operator QuantizeLinear{Op::QuantizeLinear};
constexpr Operator RMSNormalization{Op::RMSNormalization};
constexpr Operator Reciprocal{Op::Reciprocal};
constexpr Operator ReduceL1{Op::ReduceL1};
constexpr Operator ReduceL2{Op::ReduceL2};
constexpr Operator ReduceMean{Op::ReduceMean};
constexpr Operator ReduceSumSquare{Op::ReduceSumSquare};
constexpr Operator ReduceSum{Op::ReduceSum};
constexpr Operator Relu{Op::Relu};
constexpr Operator Reshape{Op::Reshape};
constexpr Operator Sigmoid{Op::Sigmoid};
constexpr Operator Slice{Op::Slice};
constexpr Operator Softmax{Op::Softmax};
constexpr Operator Softplus{Op::Softplus};
constexpr Operator Sqrt{Op::Sqrt};
constexpr Operator Squeeze{Op::Squeeze};
constexpr Operator Sub{Op::Sub};
constexpr Operator Tanh{Op::Tanh};
constexpr Operator Tile{Op::Tile};
constexpr Operator Transpose{Op::Transpose};
constexpr Operator Unsqueeze{Op::Unsqueeze};
constexpr Operator Where{Op::Where};

Pattern anything();
/// As the last operand, it stands for any number of further ones.
Pattern anyOthers();
/// An input that the node may also leave out.
Pattern ifGiven(const Pattern& input);

Pattern constant(const Pattern& value = anything());
/// A constant of one element, whose rank adds no axis to the result of the node that reads it.
Pattern scalar(const Pattern& value = anything());
/// A `scalar` that is this number, but for rounding.
Pattern about(double number);

/// The alternatives are tried in order.
Pattern anyOf(std::vector<Pattern> alternatives);
/// An optional node: `maybe(Mul(x, gain))` is `Mul(x, gain)`, or else its first operand alone.
Pattern maybe(const Pattern& node);
/// A product of these factors in any order, however its Mul nodes are nested. See `productOf`. It has no scalar factor,
/// unless the list ends in `anyOthers()`.
Pattern multiplied(std::vector<Pattern> factors);
/// The nodes of this part may have other readers, so a rule does not swallow them.
Pattern shared(const Pattern& part);

/// A rule for the nodes that match a pattern. `body` is given each match in turn until it rewrites one, whose inner
/// nodes are then swallowed. If it rewrites none, its last reason to decline is reported.
Rule rule(std::string_view name, const Pattern& pattern, std::function<Verdict(const Match&, Patch&)> body);

/// The common ending of a body: `value` takes the place of the matched one.
inline Verdict replaceWith(const Match& match, Value* value, Patch& patch) {
  return replaceWith(match.root(), value, patch);
}

}  // namespace onnxslim
