#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "samples/input_roles.hpp"

namespace onnxslim::fuzz {

/// A dynamic size is stood for by a large number, so that sizes that are equal as numbers are equal in every run.
struct Size {
  int64_t number = 1;
  bool isDynamic = false;

  Size(int64_t size = 1, bool dynamic = false) : number(size), isDynamic(dynamic) {}
  bool operator==(const Size&) const = default;
  Size operator+(const Size& other) const { return {number + other.number, isDynamic || other.isDynamic}; }
  Size operator*(const Size& other) const;
};

using Sizes = std::vector<Size>;
using Names = std::vector<std::string>;

/// A float tensor of the graph.
struct Flow {
  std::string name;
  Sizes shape;
  /// No rewrite may change its bits, so it is safe to round or compare.
  bool isExact = false;

  int64_t rank() const { return std::ssize(shape); }
};

struct GraphInput {
  std::string name;
  DataType type;
  /// Each is a number, a dim's name, or two names and a plus.
  Names axes;
  InputRole role;
};

struct LocalFunction {
  std::string op;
  /// The operands that follow the first.
  Names captures;
};

/// Writes a graph in ONNX's text syntax, and spells each operator as the opset wants it.
class Builder {
 public:
  explicit Builder(uint64_t seed);

  int opset() const { return opset_; }
  const std::vector<GraphInput>& inputs() const { return inputs_; }
  /// The model, with these outputs and some intermediate ones.
  std::string finish(const std::vector<Flow>& outputs);

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int percent) { return between(0, 99) < percent; }
  /// Decides where a pattern goes slightly wrong.
  bool nearMiss() { return chance(5); }
  template <typename T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Ints permutation(int64_t count);
  /// The axis, at times counted from the end.
  int64_t spell(int64_t axis, int64_t rank) { return opset_ >= 11 && chance(40) ? axis - rank : axis; }
  /// A size that equals no other.
  Size unknown() { return {unknownSizes_ += 1000003, true}; }

  std::string addInput(DataType type, Names axes, const InputRole& role = {});
  Flow floatInput(const Names& axes);
  /// As in "int8[2]" and "1, -1".
  std::string constant(const std::string& type, const std::string& numbers);
  std::string ints(const Ints& numbers);
  std::string integer(int64_t number);
  /// A float with this many axes, all of size 1.
  std::string real(double number, int64_t rank = 0);
  std::string filled(const Ints& dims, double number);
  /// Random numbers, at times shared with an earlier weight.
  std::string weight(const Ints& dims, bool positive = false);

  Names nodes(const std::string& op, const Names& inputs, const std::string& attributes, int64_t outputs);
  std::string node(const std::string& op, const Names& inputs, const std::string& attributes = {});
  /// At times the result is an output too, which no fusion may swallow.
  Flow flow(Sizes shape, const std::string& op, const Names& inputs, const std::string& attributes = {});
  Flow unary(const std::string& op, const Flow& x, const std::string& attributes = {});
  /// Has the shape of `x`. Operands that commute come in either order.
  Flow binary(const std::string& op, const Flow& x, const std::string& other);

  void expose(const Flow& output) { exposed_.push_back(output); }

  /// For Squeeze, Unsqueeze and the reductions.
  std::string withAxes(const std::string& op, const std::string& x, const Ints& axes,
                       const std::string& attributes = {});
  std::string slice(const std::string& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  std::string concat(const Names& parts, int64_t axis);
  std::string cast(const std::string& x, DataType type);
  Flow transpose(const Flow& x, const Ints& order);
  /// The size of an axis, computed in one of the ways that exporters do, as a list of one.
  std::string sizeOf(const Flow& x, int64_t axis);
  /// Each dynamic size must be that of an axis of `source`.
  std::string shapeLike(const Sizes& shape, const Flow& source);
  Flow reshape(const Flow& x, const Sizes& shape, const Flow& source);

  /// The text of the nodes that `fill` adds, which then form a subgraph.
  std::string nested(const std::function<void()>& fill);
  std::string freshName(const std::string& stem) { return stem + std::to_string(names_++); }

  /// Puts the nodes that `fill` adds into a local function, and gives its result. The function takes `x`, then the
  /// weights and inputs that those nodes read, and has a float attribute `slope`.
  LocalFunction function(const std::string& x, const std::function<std::string()>& fill);

  /// As in "float[?,3] x". In some graphs the dims are stale, or -1.
  std::string declare(const Flow& value);

  /// Whether the graph computes in fp16 somewhere.
  bool usesHalf = false;
  /// Whether the graph rounds to integers, which magnifies any change in precision.
  bool rounds = false;
  /// Fused attention need not take an empty batch or sequence.
  bool attends = false;

 private:
  std::string capture(std::string name);
  std::string inputText(const GraphInput& input);

  std::mt19937_64 random_;
  int opset_;
  /// How many in a hundred declared dims are given, and how many of those are stale.
  int declaredPercent_;
  int stalePercent_;
  std::vector<GraphInput> inputs_;
  std::vector<std::pair<std::string, Ints>> weights_;
  Names initializers_;
  std::vector<Flow> exposed_;
  std::vector<Flow> annotated_;
  std::string body_;
  std::string functions_;
  /// Of the function that is being written, if any.
  std::optional<Names> captures_;
  int depth_ = 0;
  int names_ = 0;
  int64_t unknownSizes_ = 0;
};

/// As in "perm = [1, 0]".
std::string listAttribute(const std::string& name, const Ints& numbers);
std::string intAttribute(const std::string& name, int64_t number);

}  // namespace onnxslim::fuzz
