#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "cleanup/cleanup.hpp"
#include "ir/build.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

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
  for (uint64_t i = 0; i < 4; ++i) hash = mixHash(hash, hashOfPiece(tensor, (pieces - 1) * i / 3 * kPiece, kPiece));
  return hash;
}

/// A hash of some of a matrix's elements, and the hash that its transpose has of the same ones.
struct MatrixHash {
  uint64_t plain = 0;
  uint64_t transposed = 0;

  /// Takes in a run of elements, which starts at the row-major index `first`. The order of the calls does not matter.
  void add(const Tensor& matrix, uint64_t first, std::span<const std::byte> run) {
    const auto rows = static_cast<uint64_t>(matrix.dims()[0]);
    const auto columns = static_cast<uint64_t>(matrix.dims()[1]);
    const size_t width = bytesOf(matrix.type());
    const std::byte* end = run.data() + run.size();
    uint64_t index = first;
    for (const std::byte* element = run.data(); element < end; element += width, ++index) {
      uint64_t bits = 0;
      std::memcpy(&bits, element, width < sizeof(bits) ? width : sizeof(bits));
      if (bits == 0) continue;
      const uint64_t content = mixHash(0, bits);
      plain += mixHash(content, index);
      transposed += mixHash(content, index % columns * rows + index / columns);
    }
  }
};

/// Of the dims and the top left corner.
MatrixHash cornerHash(const Tensor& matrix) {
  constexpr uint64_t kSide = 32;
  const auto rows = static_cast<uint64_t>(matrix.dims()[0]);
  const auto columns = static_cast<uint64_t>(matrix.dims()[1]);
  const size_t width = bytesOf(matrix.type());
  MatrixHash hash{mixHash(mixHash(0, rows), columns), mixHash(mixHash(0, columns), rows)};
  Bytes run(std::min(columns, kSide) * width);
  for (uint64_t row = 0; row < std::min(rows, kSide); ++row) {
    matrix.source()->read(row * columns * width, run);
    hash.add(matrix, row * columns, run);
  }
  return hash;
}

MatrixHash wholeHash(const Tensor& matrix) {
  MatrixHash hash;
  matrix.source()->streamInOrder(
      [&](uint64_t offset, std::span<const std::byte> run) { hash.add(matrix, offset / bytesOf(matrix.type()), run); });
  return hash;
}

bool isTieable(const Value* value) { return value != nullptr && value->constant && !value->pinned; }

/// Weights with one sample hash. Where there are many, as with sparse ones, a hash of all their bytes parts them, so
/// that not every pair is compared.
class Lookalikes {
 public:
  void add(Value& weight) { unhashed_.push_back(&weight); }

  /// Those that may have the hash `wanted()`. Neither function is called while there are few.
  const Values& candidates(const std::function<uint64_t(const Value&)>& hashOf,
                           const std::function<uint64_t()>& wanted) {
    constexpr size_t kMostComparisons = 2;
    if (byHash_.empty() && unhashed_.size() <= kMostComparisons) return unhashed_;
    for (Value* weight : std::exchange(unhashed_, {})) byHash_[hashOf(*weight)].push_back(weight);
    return byHash_[wanted()];
  }

 private:
  Values unhashed_;
  std::unordered_map<uint64_t, Values> byHash_;
};

/// Reads each weight for its hash at most once.
template <auto Compute>
class HashCache {
 public:
  auto of(const Value& weight) {
    const auto [entry, isNew] = hashes_.try_emplace(&weight);
    if (isNew) entry->second = Compute(*weight.constant);
    return entry->second;
  }

 private:
  std::unordered_map<const Value*, std::invoke_result_t<decltype(Compute), const Tensor&>> hashes_;
};

/// Finds an earlier identical weight for each new one.
class WeightIndex {
 public:
  Value* twinOf(Value& weight) {
    if (!visited_.insert(&weight).second || weight.isGraphOutput()) return nullptr;
    Lookalikes& group = bySample_[sampleHash(*weight.constant)];
    const auto hashOf = [this](const Value& value) { return hashes_.of(value); };
    for (Value* other : group.candidates(hashOf, [&] { return hashOf(weight); })) {
      if (identical(*other->constant, *weight.constant)) return other;
    }
    group.add(weight);
    return nullptr;
  }

 private:
  std::unordered_set<const Value*> visited_;
  std::unordered_map<uint64_t, Lookalikes> bySample_;
  HashCache<contentHash> hashes_;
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
    Lookalikes& group = byCorner_[corners_.of(weight).transposed];
    for (Value* other : group.candidates([this](const Value& value) { return hashes_.of(value).plain; },
                                         [&] { return hashes_.of(weight).transposed; })) {
      const bool staysStored = !other->uses().empty() && (other->id < weight.id || !isOnlyMultiplied(*other));
      if (staysStored && isTransposeOf(*other->constant, *weight.constant)) return known->second = other;
    }
    return nullptr;
  }

 private:
  void index(Model& model) {
    for (Value* constant : model.usedConstants()) {
      if (constant->id >= indexedUpTo_ && isLargeMatrix(constant))
        byCorner_[corners_.of(*constant).plain].add(*constant);
    }
    indexedUpTo_ = model.valueCount();
  }

  size_t indexedUpTo_ = 0;
  std::unordered_map<uint64_t, Lookalikes> byCorner_;
  HashCache<cornerHash> corners_;
  HashCache<wholeHash> hashes_;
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
