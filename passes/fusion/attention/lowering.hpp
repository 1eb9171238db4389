#pragma once

#include "fusion/attention/lowering_context.hpp"

namespace onnxslim::attention {

/// [batch, length, heads * size], or [batch, heads, length, size].
enum class HeadLayout : uint8_t { Merged, Split };

/// An operand as the fused operator takes it.
struct Input {
  Value* value = nullptr;
  double factor = 1;
  /// The layout nodes that it needs, old and new.
  size_t cost = SIZE_MAX / 8;
};

struct Inputs {
  Input query;
  Input key;
  Input value;

  size_t cost() const { return query.cost + key.cost + value.cost; }
};

/// `present = Concat(past, fresh)`, which only this block and the graph's outputs read.
struct Cache {
  Value* past;
  Value* fresh;
  Value* present;
  double factor;
};

/// Replaces a block by one fused operator. This is what all such operators share; a subclass says what its own takes.
class Lowering {
 public:
  Lowering(Op op, const Block& block, const Prover& prover, Patch& patch)
      : context_(block, prover, patch), block_(block), op_(op), prover_(prover), patch_(patch) {}
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  virtual ~Lowering() = default;

  Verdict run();

 protected:
  virtual DeadRows deadRows() const = 0;
  /// Whether K and V may have fewer heads than Q beside this addend, which may be null.
  virtual bool takesGroupedHeads(const Value* addend) const = 0;
  /// Brings Q, K and V into the cheapest forms that the operator takes. Its result has the form of Q.
  virtual Inputs chooseForms(const Operand& key, const Operand& value) = 0;
  virtual Attributes headAttributes(HeadLayout result) const = 0;
  /// Adds what only this operator takes. Gives the reason if it cannot stand for the block after all.
  virtual std::optional<Verdict> complete(Values& /*inputs*/, Attributes& /*attributes*/) { return std::nullopt; }

  /// Its value is null if the operand cannot be brought into the form.
  Input make(const Operand& operand, HeadLayout form);
  bool takesCache() const { return keyCache_ && valueCache_; }
  Dim valueSize() const { return block_.value[0].map.shape()[3]; }
  bool hasOneHeadSize() const { return block_.key[0].map.shape()[3] == valueSize(); }

  LoweringContext context_;
  const Block& block_;
  /// Of the K and V that the operator gets.
  int64_t keyHeads_ = block_.keyHeads;

 private:
  Value* withWholeBatch(Value* x);
  std::optional<Cache> cacheOf(const Operand& operand) const;
  Operand plainOperand(Value* split, double factor) const;
  Operand withAllHeads(const Operand& operand);
  void chooseInputs(const Value* addend);
  std::optional<Attributes> scaleAttributes() const;
  Values operands(Value* addend) const;
  Value* guarded(Value* result, const Bias& bias);
  Value* asContext(Value* result);
  bool givesMerged() const { return inputs_.query.value->fact.hasRank(3); }

  Op op_;
  const Prover& prover_;
  Patch& patch_;
  Inputs inputs_;
  std::optional<Cache> keyCache_;
  std::optional<Cache> valueCache_;
};

}  // namespace onnxslim::attention
