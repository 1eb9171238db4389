#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "cleanup/cleanup.hpp"
#include "ir/view.hpp"
#include "rewrite/builders.hpp"

namespace onnxslim {
namespace {

constexpr uint64_t kSamples = 8;

uint64_t hashOfPiece(const Tensor& tensor, uint64_t offset, uint64_t size) {
  std::string piece(size, '\0');
  tensor.source()->read(offset, std::as_writable_bytes(std::span(piece)));
  return std::hash<std::string>()(piece);
}

/// Of the type, the dims and a few pieces: enough to find candidates without reading the weight.
uint64_t sampleHash(const Tensor& tensor) {
  constexpr uint64_t kPiece = 64;
  uint64_t hash =
      mixHash(static_cast<uint64_t>(tensor.type()), DimHash()(Shape(tensor.dims().begin(), tensor.dims().end())));
  const uint64_t pieces = tensor.byteSize() / kPiece;
  for (uint64_t i = 0; i < kSamples / 2; ++i)
    hash = mixHash(hash, hashOfPiece(tensor, (pieces - 1) * i / 3 * kPiece, kPiece));
  return hash;
}

/// With `transposed`, the hash that the transpose of the matrix has.
uint64_t matrixSampleHash(const Tensor& matrix, bool transposed) {
  const auto rows = static_cast<uint64_t>(matrix.dims()[transposed ? 1 : 0]);
  const auto columns = static_cast<uint64_t>(matrix.dims()[transposed ? 0 : 1]);
  const uint64_t width = bytesOf(matrix.type());
  uint64_t hash = mixHash(rows, columns);
  for (uint64_t i = 0; i < kSamples; ++i) {
    const uint64_t row = mixHash(i, 1) % rows;
    const uint64_t column = mixHash(i, 2) % columns;
    hash =
        mixHash(hash, hashOfPiece(matrix, (transposed ? column * rows + row : row * columns + column) * width, width));
  }
  return hash;
}

bool isTieable(const Value* value) { return value != nullptr && value->constant && !value->pinned; }

/// Finds an earlier identical weight for each new one.
class WeightIndex {
 public:
  Value* twinOf(Value& weight) {
    if (!visited_.insert(&weight).second || weight.isGraphOutput()) return nullptr;
    // Many weights that agree in the sample and still differ, such as sparse ones, are told apart by a full hash.
    constexpr size_t kMostComparisons = 4;
    uint64_t hash = sampleHash(*weight.constant);
    if (Value* twin = find(hash, weight)) return twin;
    if (byHash_.count(hash) >= kMostComparisons) {
      hash = contentHash(*weight.constant);
      if (Value* twin = find(hash, weight)) return twin;
    }
    byHash_.emplace(hash, &weight);
    return nullptr;
  }

 private:
  Value* find(uint64_t hash, const Value& weight) const {
    for (auto [entry, end] = byHash_.equal_range(hash); entry != end; ++entry) {
      if (identical(*entry->second->constant, *weight.constant)) return entry->second;
    }
    return nullptr;
  }

  std::unordered_set<const Value*> visited_;
  std::unordered_multimap<uint64_t, Value*> byHash_;
};

/// Below this, a Transpose node costs more than the bytes are worth.
bool isLargeMatrix(const Value* value) {
  constexpr uint64_t kLarge = uint64_t{256} << 10U;
  return isTieable(value) && value->constant->rank() == 2 && bytesOf(value->type()) > 0 &&
         value->constant->byteSize() >= kLarge;
}

bool isOnlyMultiplied(const Value& weight) {
  return std::ranges::all_of(weight.uses(), [](const Use& use) {
    return (use.node->op == Op::MatMul || use.node->op == Op::Gemm) && use.index == 1;
  });
}

/// Finds the matrix to keep for one that is stored again transposed. A table that Gather reads is always kept.
class TransposeIndex {
 public:
  Value* originalOf(Value& weight, Model& model) {
    if (weight.id >= indexedUpTo_) index(model);
    const auto [known, isNew] = originals_.try_emplace(&weight);
    if (!isNew) return known->second != nullptr && !known->second->uses().empty() ? known->second : nullptr;
    for (auto [entry, end] = byHash_.equal_range(matrixSampleHash(*weight.constant, true)); entry != end; ++entry) {
      Value& other = *entry->second;
      const bool staysStored = !other.uses().empty() && (other.id < weight.id || !isOnlyMultiplied(other));
      if (staysStored && isTransposeOf(*other.constant, *weight.constant)) return known->second = &other;
    }
    return nullptr;
  }

 private:
  void index(Model& model) {
    for (Value* constant : model.usedConstants()) {
      if (constant->id >= indexedUpTo_ && isLargeMatrix(constant))
        byHash_.emplace(matrixSampleHash(*constant->constant, false), constant);
    }
    indexedUpTo_ = model.valueCount();
  }

  size_t indexedUpTo_ = 0;
  std::multimap<uint64_t, Value*> byHash_;
  std::unordered_map<const Value*, Value*> originals_;
};

/// A rule that replaces each constant input for which `twinOf` finds another.
Rule tieInputs(std::string_view name, std::function<Value*(Value&, Model&)> twinOf) {
  return {name,
          {},
          [twinOf = std::move(twinOf)](Node& node, Patch& patch) {
            Verdict verdict;
            for (Value* input : node.inputs()) {
              Value* twin = isTieable(input) ? twinOf(*input, patch.model()) : nullptr;
              if (twin == nullptr || twin == input) continue;
              patch.replace(input, twin);
              verdict = Verdict::rewrite();
            }
            return verdict;
          },
          Rule::Group::Tying};
}

}  // namespace

Rule shareSmallConstants() {
  return tieInputs("share-constant",
                   [shared = std::make_shared<std::unordered_set<Value*>>()](Value& constant, Model& model) {
                     if (!Model::isShareable(*constant.constant) || shared->contains(&constant)) return &constant;
                     return *shared->insert(&model.share(constant)).first;
                   });
}

Rule tieWeights() {
  return tieInputs("tie-weights", [index = std::make_shared<WeightIndex>()](Value& weight, Model&) {
    return Model::isShareable(*weight.constant) ? nullptr : index->twinOf(weight);
  });
}

Rule tieTransposedWeights() {
  return {"tie-transposed-weights",
          {Op::MatMul, Op::Gemm},
          [index = std::make_shared<TransposeIndex>()](Node& node, Patch& patch) {
            Value* weight = node.input(1);
            if (!isLargeMatrix(weight) || !isOnlyMultiplied(*weight)) return Verdict::noMatch();
            if (patch.settings().sizeThreshold >= weight->constant->byteSize())
              return Verdict::noMatch();  // it would fold back
            Value* original = index->originalOf(*weight, patch.model());
            if (original == nullptr) return Verdict::noMatch();
            Values inputs = node.inputs();
            inputs[1] = build::transpose(patch, original, {1, 0});
            return replaceWith(node, patch.addLike(node, inputs).output(), patch);
          },
          Rule::Group::Tying};
}

}  // namespace onnxslim
