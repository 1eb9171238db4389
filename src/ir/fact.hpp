#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/dim.hpp"
#include "tensor/tensor.hpp"

namespace onnxslim {

/// Elements are tracked for integer and boolean tensors up to this size: enough for shapes, axes and pads.
constexpr int64_t kMostTrackedElements = 64;

/// What holds for a value in every run that reaches it.
struct Fact {
  enum class Kind : uint8_t { Unknown, Tensor, Sequence, Other };

  Kind kind = Kind::Unknown;
  /// For a sequence, these two describe each item; a dim in which items differ is unknown.
  DataType type = DataType::Undefined;
  std::optional<Shape> shape;
  /// Row-major; single elements may be unknown.
  std::optional<std::vector<Dim>> elements;

  static Fact tensor(DataType type, std::optional<Shape> shape = std::nullopt) {
    return {Kind::Tensor, type, std::move(shape), std::nullopt};
  }
  static Fact of(const Tensor& constant);

  bool isTensor() const { return kind == Kind::Tensor; }
  bool hasRank(size_t rank) const { return isTensor() && shape && shape->size() == rank; }
  std::optional<Ints> staticDims() const { return isTensor() && shape ? constants(*shape) : std::nullopt; }
  std::optional<Ints> constantElements() const { return elements ? constants(*elements) : std::nullopt; }
};

bool tracksElements(DataType type);

/// The type that a file states for a value. Only those of the model's inputs are believed.
struct DeclaredType {
  struct Axis {
    int64_t size = -1;  // negative: dynamic
    std::string name;
    bool operator==(const Axis&) const = default;
  };

  Fact::Kind kind = Fact::Kind::Unknown;
  DataType type = DataType::Undefined;
  std::optional<std::vector<Axis>> axes;

  bool operator==(const DeclaredType&) const = default;
};

/// Whether a dim's name only says that its size is unknown.
bool isPlaceholder(std::string_view name);

/// What a graph's operators demand of its symbols: no run that breaks this gets through the graph.
struct Assumptions {
  /// From single atoms to what stands for them.
  std::unordered_map<Dim, Dim, DimHash> equalTo;
  /// Lower bounds of polynomials that have no constant part.
  std::unordered_map<Dim, int64_t, DimHash> atLeast;

  // Remembered answers. An outdated one is less sharp than it might be, never wrong.
  std::unordered_map<Dim, Dim, DimHash> resolved;
  std::unordered_map<Dim, int64_t, DimHash> lowest;
};

}  // namespace onnxslim
