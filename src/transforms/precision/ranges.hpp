#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "transforms/transform.hpp"

namespace onnxslim::precision {

constexpr double kLargestHalf = 65504;
/// fp16 has every whole number only up to here.
constexpr double kLargestCount = 2048;
/// Other inputs than those of the calibration give larger numbers, so measured ones keep this factor in hand.
constexpr double kHeadroom = 8;
constexpr double kLargestSafe = kLargestHalf / kHeadroom;

/// The largest finite magnitudes seen in a model's fp32 values, by the ids of that model.
class Ranges {
 public:
  enum class Subject : uint8_t {
    Value,
    // The others go by a node's id.
    /// The length of one head's vector in a fused attention.
    Queries,
    Keys,
    /// An element of the projection in a fused attention.
    Projection,
    /// The positive part of a Softmax's input, or of a fused attention's bias.
    PositiveScores,
  };
  using Key = std::pair<Subject, uint32_t>;

  Ranges() = default;
  /// Reads every weight once.
  explicit Ranges(Model& model);

  /// The same ranges by the ids of a clone, which may hold only a part of the model.
  Ranges mapped(const IdMap& ids) const;
  static Key mapped(Key key, const IdMap& ids);

  void record(Key key, double peak);
  /// Nothing for what no run has reached.
  std::optional<double> find(Key key) const;
  std::optional<double> of(const Value& value) const;

 private:
  std::map<Key, double> peaks_;
};

/// Nodes that make a clone of an inferred model measure its own values, in subgraphs too.
class Probes {
 public:
  /// Adds the nodes to the clone, and one more output for their results.
  Transform insertion(const IdMap& toOriginal);
  /// Records that output of one run in the ranges of the original.
  void read(const Tensor& output, Ranges& ranges) const;

 private:
  std::vector<Ranges::Key> keys_;
};

/// The size of one head of a fused attention's queries and keys, if the model fixes it.
std::optional<int64_t> headSizeOf(const Node& attention);

double peakOf(const Tensor& tensor);

/// As in "1.2e+05".
std::string roughly(double number);

}  // namespace onnxslim::precision
