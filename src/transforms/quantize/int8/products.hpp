#pragma once

#include "transforms/quantize/choice.hpp"
#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {

/// Makes the products of one model multiply integers. Those that read the same value round it only once.
class IntegerProducts {
 public:
  /// Both must outlive this.
  IntegerProducts(Model& model, const Profile& target) : model_(model), target_(target) {}

  /// Leaves the old nodes unread.
  void carry(const Weight& weight, const Choice& choice);

 private:
  struct Input {
    /// With its rows scaled or its pair of Quantize and Dequantize.
    Value* floats = nullptr;
    Value* rowSizes = nullptr;
    /// The results of its DynamicQuantizeLinear, once that is needed.
    Values rounded;
  };

  Input& prepare(ReaderBuilder& builder, Value* data, const Choice& choice);
  Value* multiplyDynamic(ReaderBuilder& builder, Input& input, Value* codes, Value* scales) const;

  Model& model_;
  const Profile& target_;
  std::map<std::tuple<const Graph*, const Value*, const InputRounding*>, Input> inputs_;
};

}  // namespace onnxslim::quantize
