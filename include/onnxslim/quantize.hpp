#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxslim {

/// The width of the integers that stand for a weight's numbers. `Int8` also rounds the activations, and multiplies
/// integers, wherever that is faster. Its convolutions need `CheckOptions::data`.
enum class Quantization : uint8_t { None, Q8, Q4, Int8 };

constexpr std::array kBlockSizes{16, 32, 64, 128, 256};

struct QuantizeOptions {
  Quantization type = Quantization::None;
  /// How many numbers share a scale: one of `kBlockSizes`. Without it, the type and the target decide.
  std::optional<int> blockSize;
  /// Operator types or node names whose weights stay float. `*` stands for any text, and `?` for any one byte.
  std::vector<std::string> keepFloat;
  /// Rounds with error compensation, from the real inputs of the layers.
  bool calibrate = false;
  /// In place of `type`: calibrates, and picks a width for each weight so that the files fit in this many bytes.
  /// If they cannot, the result is the smallest that can be made, and `applyGates` fails it.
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
  /// Its layer multiplies integers.
  bool isInteger = false;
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
  /// The size that the files were to fit in.
  std::optional<uint64_t> fitSize;

  /// The share of those bytes that was quantized, from 0 to 1.
  double share() const {
    uint64_t taken = 0;
    for (const QuantizedWeight& weight : quantized) taken += weight.bytesBefore;
    return taken > 0 ? static_cast<double>(taken) / static_cast<double>(tensorBytes) : 0;
  }
};

/// A further form of a result, under the name that Transformers.js loads it by.
enum class Variant : uint8_t { Fp16, Q8, Q4, Q4Fp16, Int8 };

constexpr std::array kVariants{Variant::Fp16, Variant::Q8, Variant::Q4, Variant::Q4Fp16, Variant::Int8};

/// What --variants takes: "fp16", "q8", "q4", "q4f16" or "int8".
std::string_view nameOf(Variant variant);
/// Beside the result, as in "model_q4.onnx" for "model.onnx".
std::filesystem::path variantPath(const std::filesystem::path& result, Variant variant);

/// Grouped by reason, with a count and an example. Empty if there is no weight.
std::string formatFloatWeights(const std::vector<FloatWeight>& weights);

}  // namespace onnxslim
