#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// What an input is for, as told by the operators that read it.
struct InputRole {
  enum class Kind : uint8_t {
    /// Floats, or the bytes of an image.
    Data,
    /// Indexes a table.
    Index,
    /// Zeros and ones.
    Mask,
    /// A single zero or one.
    Flag,
    /// Any other integers: lengths, positions, numbers of steps.
    Count,
  };

  Kind kind = Kind::Data;
  /// For an Index: how many rows the smallest of its tables has.
  int64_t limit = 0;
  /// The axis along which something is appended to it, as to a cache.
  std::optional<size_t> growingAxis;
  /// Whether a convolution or a pooling reads it, before any matrix product does.
  bool isConvolved = false;
  /// Floats in one channel along a dynamic last axis, as in a waveform.
  bool isSignal = false;
  /// Whether it is a signal that a convolution or a Fourier transform cuts into windows.
  bool isWindowed = false;
  /// The constants that the model compares it with. For a single number, those on both sides of each bound too.
  std::vector<double> notableValues;
};

/// The input's model must have been inferred.
InputRole roleOf(const Value& input);

}  // namespace onnxslim
