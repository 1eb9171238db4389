#include <fmt/format.h>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

Flow branch(Builder& b, const Flow& x);

/// Gives a new value of the same shape, as a subgraph's output must be.
std::string transform(Builder& b, Flow x) {
  const Blocks blocks = elementwiseBlocks();
  for (int64_t left = b.between(0, 2); left > 0; --left) {
    x = b.chance(10) ? branch(b, x) : blocks[b.between(0, std::ssize(blocks) - 1)](b, x);
  }
  return b.node(b.oneOf({"Identity", "Tanh"}), {x.name});
}

std::string condition(Builder& b, const Flow& x) {
  if (b.chance(25)) return b.addInput(DataType::Bool, {}, {InputRole::Kind::Flag});
  if (b.chance(25)) return b.cast(b.integer(b.between(0, 1)), DataType::Bool);
  const std::string size = b.sizeOf(x, b.between(0, x.rank() - 1));
  return b.node(b.oneOf({"Equal", "Greater", "Less"}), {size, b.ints({b.between(0, 3)})});
}

Flow branch(Builder& b, const Flow& x) {
  const auto arm = [&] {
    std::string result;
    const std::string body = b.nested([&] { result = transform(b, x); });
    return fmt::format("{} () => ({}) {}", b.freshName("arm"), b.declare({result, x.shape}), body);
  };
  const std::string test = condition(b, x);
  const std::string first = arm();
  return b.flow(x.shape, "If", {test}, fmt::format("then_branch = {}, else_branch = {}", first, arm()));
}

/// The state may grow, so that its shape in the first round holds for no other.
Flow loop(Builder& b, const Flow& x) {
  const bool grows = b.chance(30);
  Flow state{b.freshName("state"), x.shape};
  if (grows) state.shape[0] = b.unknown();
  const std::string going = b.freshName("going");
  std::string next;
  std::string goOn;
  const std::string body = b.nested([&] {
    goOn = b.node("Identity", {going});
    const std::string size = b.node("Sin", {b.cast(b.sizeOf(state, 0), DataType::Float)});
    next = b.node("Tanh", {transform(b, b.binary("Add", state, size))});
    next = grows ? b.concat({next, x.name}, 0) : b.node("Add", {next, x.name});
  });
  const std::string rounds =
      b.chance(60) ? b.integer(b.between(0, 3)) : b.addInput(DataType::Int64, {}, {InputRole::Kind::Count});
  const std::string signature = fmt::format("(int64 {}, bool {}, {}) => (bool {}, {})", b.freshName("round"), going,
                                            b.declare(state), goOn, b.declare({next, state.shape}));
  const std::string starts = b.cast(b.integer(b.nearMiss() ? 0 : 1), DataType::Bool);
  return b.flow(state.shape, "Loop", {rounds, starts, x.name},
                fmt::format("body = {} {} {}", b.freshName("body"), signature, body));
}

/// A few trips that mostly fold: the body works on constants and on the trip's number, and may end the loop early.
Flow countedLoop(Builder& b, const Flow& x) {
  const std::string round = b.freshName("round");
  const std::string going = b.freshName("going");
  const Flow state{b.freshName("state"), x.shape};
  Names results;
  const std::string body = b.nested([&] {
    const std::string number = b.cast(round, DataType::Float);
    results.push_back(b.chance(30) ? b.node("Less", {number, b.real(1)}) : b.node("Identity", {going}));
    const std::string offset = b.node("Sin", {b.node("Add", {b.node("Mul", {number, b.real(0.5)}), b.real(1)})});
    const Flow moved = b.binary("Add", state, offset);
    results.push_back(b.chance(25) ? branch(b, moved).name : b.node("Identity", {moved.name}));
    results.push_back(b.node("Cos", {offset}));
  });
  const std::string signature = fmt::format("(int64 {}, bool {}, {}) => (bool {}, {}, float {})", round, going,
                                            b.declare(state), results[0], b.declare({results[1], x.shape}), results[2]);
  const Names inputs{b.integer(b.between(1, 3)), b.cast(b.integer(1), DataType::Bool), x.name};
  const Names outputs =
      b.nodes("Loop", inputs, fmt::format("body = {} {} {}", b.freshName("body"), signature, body), 2);
  return b.binary("Mul", {outputs[0], x.shape}, b.node("ReduceMean", {outputs[1]}, "keepdims = 0"));
}

/// Nodes that run only if a size of `x` is, or is not, a certain number.
struct Hazard {
  int64_t axis;
  int64_t size;
  bool divides;

  /// True where the nodes can run.
  std::string guard(Builder& b, const Flow& x) const {
    const std::string actual = b.sizeOf(x, axis);
    const std::string isEqual = b.node("Equal", {actual, b.ints({size})});
    return divides ? b.node("Not", {isEqual}) : isEqual;
  }

  std::string apply(Builder& b, const Flow& x) const {
    if (divides) {
      const std::string actual = b.sizeOf(x, axis);
      const std::string divisor = b.node("Sub", {actual, b.ints({size})});
      const std::string dividend = b.chance(50) ? b.ints({6}) : b.cast(b.node("Size", {x.name}), DataType::Int64);
      const std::string quotient = b.node(b.opset() >= 10 && b.chance(30) ? "Mod" : "Div", {dividend, divisor});
      return b.node("Add", {x.name, b.cast(quotient, DataType::Float)});
    }
    if (size == 1) return b.withAxes("Unsqueeze", b.withAxes("Squeeze", x.name, {axis}), {axis});
    Ints dims(x.shape.size(), 1);
    dims[axis] = size;
    return b.node("Add", {x.name, b.weight(dims)});
  }
};

Hazard hazardFor(Builder& b, const Flow& x) { return {b.between(0, x.rank() - 1), b.between(1, 3), b.chance(40)}; }

/// False, though only the data show it.
std::string never(Builder& b, const Flow& x) {
  const std::string sum = b.node("ReduceSum", {b.node("Abs", {x.name})}, "keepdims = 0");
  return b.node("Less", {sum, b.real(-1)});
}

/// One branch misfits or divides by zero at the sizes at which it is not taken.
Flow deadBranch(Builder& b, const Flow& x) {
  const Hazard hazard = hazardFor(b, x);
  std::string test = b.chance(30) ? never(b, x) : hazard.guard(b, x);
  if (b.chance(40)) test = b.node("And", {test, b.addInput(DataType::Bool, {}, {InputRole::Kind::Flag})});
  Names arms;
  for (const bool isRisky : {true, false}) {
    std::string result;
    const std::string body = b.nested([&] { result = isRisky ? hazard.apply(b, x) : transform(b, x); });
    arms.push_back(fmt::format("{} () => ({}) {}", b.freshName("arm"), b.declare({result, x.shape}), body));
  }
  if (b.chance(30)) {
    test = b.node("Not", {test});
    std::swap(arms[0], arms[1]);
  }
  return b.flow(x.shape, "If", {test}, fmt::format("then_branch = {}, else_branch = {}", arms[0], arms[1]));
}

/// The same for the body of a loop that then runs no round.
Flow deadLoop(Builder& b, const Flow& x) {
  const Hazard hazard = hazardFor(b, x);
  const std::string test = b.chance(30) ? never(b, x) : hazard.guard(b, x);
  const std::string runs = b.node("Reshape", {test, b.ints({1})});
  const Flow state{b.freshName("state"), x.shape};
  const std::string going = b.freshName("going");
  std::string next;
  std::string goOn;
  const std::string body = b.nested([&] {
    goOn = b.node("Identity", {going});
    next = b.node("Add", {b.node("Tanh", {hazard.apply(b, x)}), state.name});
  });
  const std::string signature = fmt::format("(int64 {}, bool {}, {}) => (bool {}, {})", b.freshName("round"), going,
                                            b.declare(state), goOn, b.declare({next, x.shape}));
  const std::string flag = b.withAxes("Squeeze", runs, {0});
  const Names inputs = b.chance(50)
                           ? Names{b.integer(2), flag, x.name}
                           : Names{b.cast(flag, DataType::Int64), b.cast(b.integer(1), DataType::Bool), x.name};
  return b.flow(x.shape, "Loop", inputs, fmt::format("body = {} {} {}", b.freshName("body"), signature, body));
}

/// A few blocks in a local function, which is called once or twice.
Flow call(Builder& b, const Flow& x) {
  Flow inner{b.freshName("operand"), x.shape};
  const LocalFunction function = b.function(std::string(inner.name), [&] {
    for (int64_t left = b.between(1, 2); left > 0; --left) {
      const Blocks blocks =
          b.oneOf({shapeBlocks, layoutBlocks, elementwiseBlocks, elementwiseBlocks, layerBlocks, controlBlocks})();
      inner = blocks[b.between(0, std::ssize(blocks) - 1)](b, inner);
    }
    return b.node("LeakyRelu", {inner.name}, "alpha: float = @slope");
  });
  const auto callOn = [&](const std::string& operand) {
    Names inputs{operand};
    inputs.insert(inputs.end(), function.captures.begin(), function.captures.end());
    return b.flow(inner.shape, function.op, inputs, b.oneOf({"slope = 0.5", "slope = 1.0", ""}));
  };
  Flow first = callOn(x.name);
  if (b.chance(50)) return first;
  return b.binary("Add", first, callOn(b.chance(50) ? x.name : b.node("Tanh", {x.name})).name);
}

}  // namespace

Blocks controlBlocks() {
  return {branch, branch, loop, countedLoop, deadBranch, deadBranch, deadLoop, call, call, call};
}

}  // namespace onnxslim::fuzz
