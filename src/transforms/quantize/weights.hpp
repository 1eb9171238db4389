#pragma once

#include <map>
#include <unordered_set>

#include "ir/model.hpp"
#include "onnxslim/quantize.hpp"

// Which weights can be quantized, and how they are read.
namespace onnxslim::quantize {

/// A node that computes with a weight, maybe behind Cast and Transpose nodes.
struct Reader {
  enum class Kind : uint8_t {
    /// MatMul, Gemm and the packed Attention, which multiply their `Role::Data` input by the weight.
    Product,
    /// Gather and EmbedLayerNormalization, which take rows of a table.
    Lookup,
    Convolution,
    /// Any node that gets the whole weight back as floats, such as an LSTM. A weight has only these, or none.
    Other,
  };

  Kind kind;
  Node* node;
  /// The input at which it takes the weight.
  size_t input;
  /// The float type in which it does.
  DataType type;
};

/// Each channel of the original weight is the mean, plus the new channel times the axes.
struct Basis {
  Tensor axes;
  Tensor mean;
};

/// A weight, seen as a matrix of *channels*. A channel is a run of `depth` numbers: those that a product or a
/// convolution sums into one result, or one row of a table. In a product's terms, the depth is K and the channels are
/// N.
struct Weight {
  Value* constant = nullptr;
  /// The constant's numbers in their stored order, under two dims. A stack of matrices becomes one tall matrix.
  Tensor matrix;
  /// The axis of `matrix` along which each channel runs.
  size_t depthAxis = 0;
  std::vector<Reader> readers;
  /// Exact changes that suit `matrix` to rounding, and that the model must then undo. First comes the basis. Then the
  /// depth is divided by the factors of the smoothing, which weights that read the same values share.
  std::optional<Basis> basis;
  std::shared_ptr<const Tensor> smoothing;

  int64_t depth() const { return matrix.dims()[depthAxis]; }
  int64_t channels() const { return matrix.dims()[1 - depthAxis]; }
  bool hasReader(Reader::Kind kind) const;
};

/// Why each weight must stay float, by the id of its constant.
using KeptWeights = std::map<uint32_t, std::string>;

void keepWeightsOf(const Node& node, const std::string& reason, KeptWeights& kept);

struct Listing {
  /// In the order of their constants' ids.
  std::vector<Weight> weights;
  std::vector<FloatWeight> keptFloat;
  uint64_t tensorBytes = 0;
};

/// The model's facts must be up to date. A weight is listed only if all its readers can do without the floats.
Listing listWeights(Model& model, KeptWeights kept);

/// A small convolution, such as a network's first, loses more by rounding than a large one, and saves next to nothing.
void keepSmallestConvolutions(Listing& listing, const std::unordered_set<const Value*>& except);

/// Whether the tensor is of a type, a rank and a size that are worth quantizing.
bool isLargeWeight(const Tensor& tensor);

/// Numbers of a float tensor, from the `first` on.
void readFloats(const Tensor& tensor, int64_t first, std::span<float> out);

/// The same for one constant, with the readers that it has now.
std::optional<Weight> weightAt(Value& constant);

}  // namespace onnxslim::quantize
