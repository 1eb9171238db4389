#pragma once

#include "ir/node_builder.hpp"
#include "transforms/quantize/weights.hpp"

namespace onnxslim::quantize {

/// The place of one reader, where a carrier adds its nodes.
class Site {
 public:
  Site(Model& model, const Weight& weight, const Reader& reader)
      : model_(model),
        reader_(reader),
        builder_(NodeBuilder::beside(model, *reader.node)),
        stem_(weight.constant->name) {}

  const Reader& reader() const { return reader_; }
  Node& node() const { return *reader_.node; }

  Value* add(Op op, Values inputs, Attributes attributes = {}) const;
  /// The outputs of a Split into these widths along the last axis.
  Values split(Value* whole, const Ints& widths) const;
  /// Rows of this length that come after `rank` other axes, each in one piece.
  Value* joinRows(Value* rows, size_t rank, int64_t length) const;
  Value* cast(Value* value, DataType type) const;
  Value* constant(const Tensor& small) const { return &model_.sharedConstant(small); }
  Value* list(const Ints& numbers) const { return constant(Tensor::list(numbers)); }
  /// A value of this type, in the type that the reader computes in.
  Value* asReaderType(Value* value, DataType type) const;

  /// Gives the readers of the node's result this value.
  void replaceResult(Value* result) const;
  /// Has a lookup take its rows from `rowsAt`, which is given the indices and their rank.
  void replaceLookup(const std::function<Value*(Value* indices, size_t rank)>& rowsAt) const;

 private:
  Model& model_;
  const Reader& reader_;
  NodeBuilder builder_;
  const std::string& stem_;
};

}  // namespace onnxslim::quantize
