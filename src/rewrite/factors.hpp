#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// A value times a number.
struct Scaled {
  Value* value = nullptr;
  double factor = 1;
};

/// Reads a float Mul or Div by a finite scalar constant other than 0.
std::optional<Scaled> asScaled(const Node& node);

/// A float value as a number times other values, however its Mul and Div nodes are nested.
struct Product {
  double factor = 1;
  Values operands;
  /// The Mul and Div nodes, outermost first.
  std::vector<Node*> nodes;
};

/// Looks into operands only where nothing else reads them, and never into `atom`.
Product productOf(Value* value, const Value* atom = nullptr);

/// Whether a constant of this type is `wanted`, but for rounding.
bool isAbout(double number, double wanted, DataType type);
/// Whether `constant` has one element, and adds no axis when `reader` broadcasts it.
bool actsAsScalar(const Value& constant, const Node& reader);

}  // namespace onnxslim
