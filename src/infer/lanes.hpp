#pragma once

#include <algorithm>
#include <map>

#include "ir/graph.hpp"

// How the axes of a node's inputs map to those of its outputs.
namespace onnxslim {

/// An axis along which a node treats each position by itself, and all positions alike.
/// An axis below 0, or one past the last, is one that the values could be given.
struct Lane {
  struct Operand {
    int64_t axis = 0;
    /// Whether a dim of 1 there is repeated by the operator itself.
    bool broadcasts = false;
  };

  /// By input. One that is not listed serves all positions alike.
  std::map<size_t, Operand> operands;
  /// The axis in each output; the last entry is for all further ones.
  Ints results;

  int64_t resultAxis(size_t output) const { return results[std::min(output, results.size() - 1)]; }
};

using Lanes = std::vector<Lane>;

/// Nothing if the operator, a rank or an axis is not known, or if the operator only reshapes.
std::optional<Lanes> lanesOf(const Node& node);

/// For an operator that is told its axes, such as a reduction, Softmax, Concat or Slice: those of its first input that
/// it works along, in order. Nothing for other operators, or if they are not known.
std::optional<std::vector<size_t>> workedAxes(const Node& node);

struct ValueAxis {
  Value* value;
  size_t axis;
};

/// The axes of operands that an axis of a computed value continues. Two positions that are equal in all of them are
/// equal in the value, so with none it only repeats. Nothing if its producer works across that axis, or is random.
std::optional<std::vector<ValueAxis>> sourcesOfAxis(const Value& value, size_t axis);

}  // namespace onnxslim
