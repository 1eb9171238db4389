#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim::precision {

constexpr double kLargestHalf = 65504;
/// Other inputs than those of the calibration give larger numbers, so these keep a factor of 8 in hand.
constexpr double kLargestSafe = kLargestHalf / 8;

/// The largest finite magnitudes seen in a model's fp32 values. It goes by ids, which every import of one skeleton
/// gives alike.
class Ranges {
 public:
  enum class Subject : uint8_t { Value, Queries, Keys, Projection };
  /// A value, or something inside a fused attention: the length of one head's vector, or an element of its projection.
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
