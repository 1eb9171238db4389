#include <cmath>

#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

/// An attribute with one number, or with one for each feature.
Value* perFeature(Decomposer& s, std::string_view attribute) {
  const auto* numbers = s.node().attribute<Attribute::Floats>(attribute);
  if (numbers == nullptr || numbers->empty()) throw Unconvertible("it lacks a list of floats");
  const size_t rank = Decomposer::shapeOf(s.input()).size();
  if (rank != 1 && rank != 2) throw Unconvertible("its input is no table of features");
  const int64_t count = std::ssize(*numbers);
  if (count > 1 && count != Decomposer::fixedSizeOf(s.input(), rank - 1))
    throw Unconvertible("it does not have a number for each feature");
  return s.constant(Tensor::ofNumbers(DataType::Float, {count}, std::vector<double>(numbers->begin(), numbers->end())));
}

Value* floatFeatures(const Decomposer& s) {
  if (s.input()->type() != DataType::Float) throw Unconvertible("its input is not float32");
  return s.input();
}

}  // namespace

Values scaler(Decomposer& s) {
  Value* centered = s.add(Op::Sub, {floatFeatures(s), perFeature(s, "offset")});
  return {s.add(Op::Mul, {centered, perFeature(s, "scale")})};
}

Values imputer(Decomposer& s) {
  Value* x = floatFeatures(s);
  const float missing = s.node().floatAttribute("replaced_value_float", 0);
  Value* isMissing = std::isnan(missing) ? s.add(Op::IsNaN, {x}) : s.add(Op::Equal, {x, s.number(missing, x)});
  return {s.add(Op::Where, {isMissing, perFeature(s, "imputed_value_floats"), x})};
}

/// The result is a matrix even if the input is a list.
Values featureExtractor(Decomposer& s) {
  Value* table = s.input();
  if (Decomposer::shapeOf(table).size() == 1) table = build::unsqueeze(s, table, {0});
  const int64_t last = std::ssize(Decomposer::shapeOf(table)) - 1;
  return {s.add(Op::Gather, {table, build::reshape(s, s.input(1), {-1})}, {{"axis", last}})};
}

}  // namespace onnxslim::spell
