#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim::precision {

constexpr double kLargestHalf = 65504;
/// fp16 has every whole number only up to here.
constexpr double kLargestCount = 2048;
/// Other inputs than those of the calibration give larger numbers, so measured ones keep this factor in hand.
constexpr double kHeadroom = 8;
constexpr double kLargestSafe = kLargestHalf / kHeadroom;

/// The largest finite magnitudes seen in a model's fp32 values. It goes by ids, which every import of one skeleton
/// gives alike.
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
    Boost,
  };
  using Key = std::pair<Subject, uint32_t>;

  /// Reads every weight once.
  explicit Ranges(Model& model);

  void record(Key key, double peak);
  /// Nothing for what no run has reached.
  std::optional<double> find(Key key) const;
  std::optional<double> of(const Value& value) const;

 private:
  std::map<Key, double> peaks_;
};

/// Makes an inferred model measure itself, in subgraphs too: it gets one more output, which `read` takes.
class Probes {
 public:
  explicit Probes(Model& model);

  const std::string& outputName() const { return outputName_; }
  void read(const Tensor& output, Ranges& ranges) const;

 private:
  std::string outputName_ = "peaks";
  std::vector<Ranges::Key> keys_;
};

/// The size of one head of a fused attention's queries and keys, if the model fixes it.
std::optional<int64_t> headSizeOf(const Node& attention);

double peakOf(const Tensor& tensor);

/// As in "1.2e+05".
std::string roughly(double number);

}  // namespace onnxslim::precision
