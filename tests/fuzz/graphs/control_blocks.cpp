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
    return fmt::format("{} () => ({}) {}", b.freshName("arm"), declaration(result, x.rank()), body);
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
                                            declaration(state.name, x.rank()), goOn, declaration(next, x.rank()));
  const std::string starts = b.cast(b.integer(b.nearMiss() ? 0 : 1), DataType::Bool);
  return b.flow(state.shape, "Loop", {rounds, starts, x.name},
                fmt::format("body = {} {} {}", b.freshName("body"), signature, body));
}

}  // namespace

Blocks controlBlocks() { return {branch, branch, loop}; }

}  // namespace onnxslim::fuzz
