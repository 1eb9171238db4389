#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxslim {

/// The width of the integers that stand for a weight's numbers.
enum class Quantization : uint8_t { None, Q8, Q4 };

constexpr std::array kBlockSizes{16, 32, 64, 128, 256};

struct QuantizeOptions {
  Quantization type = Quantization::None;
  /// How many numbers share a scale: one of `kBlockSizes`. Without it, the type and the target decide.
  std::optional<int> blockSize;
  /// Operator types or node names whose weights stay float.
  std::vector<std::string> keepFloat;
  /// Rounds with error compensation, from the real inputs of the layers.
  bool calibrate = false;
  /// Picks a width for each weight, so that the files fit in this many bytes.
  std::optional<uint64_t> fitSize;

  bool isWanted() const { return type != Quantization::None || fitSize.has_value(); }
};

struct QuantizedWeight {
  std::string name;
  int bits = 0;
  /// Absent if each channel has one scale.
  std::optional<int> blockSize;
  uint64_t bytesBefore = 0;
  /// With its scales.
  uint64_t bytesAfter = 0;
};

/// A float tensor of two or more dims that was left as it was.
struct FloatWeight {
  std::string name;
  uint64_t bytes = 0;
  /// Safe to print.
  std::string reason;
};

/// What quantizing did to the slimmed model.
struct QuantizeReport {
  std::vector<QuantizedWeight> quantized;
  std::vector<FloatWeight> keptFloat;
  /// The bytes of all its tensors, before any was quantized.
  uint64_t tensorBytes = 0;

  /// The share of those bytes that was quantized, from 0 to 1.
  double share() const {
    uint64_t taken = 0;
    for (const QuantizedWeight& weight : quantized) taken += weight.bytesBefore;
    return taken > 0 ? static_cast<double>(taken) / static_cast<double>(tensorBytes) : 0;
  }
};

/// One line for each weight, or nothing if there is none.
std::string formatFloatWeights(const std::vector<FloatWeight>& weights);

}  // namespace onnxslim
