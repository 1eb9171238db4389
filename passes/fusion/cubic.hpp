#pragma once

#include <array>

#include "ir/graph.hpp"

namespace onnxslim {

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

/// `value` as a polynomial in `x` with scalar constants, however it is spelled. Its nodes are added to `nodes`.
std::optional<Cubic> cubicIn(Value* value, const Value* x, std::vector<Node*>& nodes);

/// Whether the coefficients agree, but for the rounding of several constants of this type.
bool isAbout(const Cubic& found, const Cubic& wanted, DataType type);

}  // namespace onnxslim
