#pragma once

#include "rewrite/builder.hpp"
#include "transforms/quantize/rounding.hpp"

namespace onnxslim::quantize {

/// The constants of a weight's scales.
struct StoredScales {
  /// Of this type, or else int8 multiples of the units.
  Value* scales;
  Value* units;
  DataType type;

  /// `layOut` is given the scales and the units, as `Rounded` holds them.
  static StoredScales of(Model& model, const Weight& weight, const Form& form, const Rounded& rounded,
                         const std::function<Tensor(const Tensor&)>& layOut);
};

/// Adds a carrier's nodes beside one reader of a weight. The carrier was chosen for the target, which is not asked
/// again.
class ReaderBuilder final : public Builder {
 public:
  ReaderBuilder(Model& model, Inference& inference, const Weight& weight, const Reader& reader)
      : Builder(model, inference, profiles().front(), *reader.node, weight.constant->name),
        reader_(reader),
        channels_(weight.channels()) {}

  /// Gives the product of a value with the weight.
  using Multiplier = std::function<Value*(Value* data)>;

  const Reader& reader() const { return reader_; }

  /// Rows of this length that come after `rank` other axes, each in one piece.
  Value* joinRows(Value* rows, size_t rank, int64_t length);
  /// A value of this type, in the type that the reader computes in.
  Value* asReaderType(Value* value, DataType type);
  Value* scalesAs(const StoredScales& stored, DataType type);

  /// Gives the readers of the node's result this value.
  void replaceResult(Value* result) const;
  /// Spells a product out around `multiply`.
  void replaceProduct(const Multiplier& multiply);
  /// Has a lookup take its rows from `rowsAt`, which is given the indices and their rank.
  void replaceLookup(const std::function<Value*(Value* indices, size_t rank)>& rowsAt);

 private:
  const Reader& reader_;
  int64_t channels_;
};

}  // namespace onnxslim::quantize
