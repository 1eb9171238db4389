#pragma once

#include <map>
#include <string_view>

#include "cost/sizes.hpp"

namespace onnxslim::cost {

/// Primitive operations. A count that needs a shape which is not known is unknown.
struct Work {
  Dim mac;
  Dim alu;
  Dim expLog;
  Dim div;
  Dim trig;
  Dim sqrt;
};

inline const Work kAlu{.alu = 1};

Work operator+(const Work& a, const Work& b);
Work operator*(const Work& work, const Dim& times);

/// A node's shapes. Asking for what is absent, or not known, gives an unknown dim.
struct Operands {
  const Node& node;
  Sizes& sizes;

  bool has(size_t input) const { return node.input(input) != nullptr; }
  const Shape* shape(size_t input) const { return shapeOf(node.input(input)); }
  const Shape* resultShape() const { return shapeOf(node.output()); }
  size_t rank(size_t input) const { return shape(input) != nullptr ? shape(input)->size() : 0; }
  /// Axes may count from the end.
  Dim dim(size_t input, int64_t axis) const;
  /// The product of the dims from `axis` on.
  Dim countFrom(size_t input, int64_t axis) const;
  Dim count(size_t input) const { return shape(input) != nullptr ? product(*shape(input)) : Dim::unknown(); }
  Dim results() const { return resultShape() != nullptr ? product(*resultShape()) : Dim::unknown(); }
  /// 1 if the input is there, else 0.
  Dim ifGiven(size_t input) const { return has(input) ? 1 : 0; }

 private:
  const Shape* shapeOf(const Value* value) const;
};

/// The type, with the domain in front unless that is the default one.
std::string operatorName(const Node& node);

/// Nothing if the operator has no cost model. Subgraphs are not included.
std::optional<Work> workOf(const Operands& operands);

// The cost models, by operator name.
using WorkModels = std::map<std::string_view, Work (*)(const Operands&)>;
const WorkModels& layerModels();
const WorkModels& productModels();
/// The operations for each element of the result, for an operator whose cost depends on nothing else.
std::optional<Work> workPerElement(std::string_view name);

inline const Work kSoftmaxElement{.alu = 3, .expLog = 1, .div = 1};

}  // namespace onnxslim::cost
