// Takes the rotary embeddings of Q and K into a GroupQueryAttention. Its kernels have three demands. The tables must
// have a row for each key, even if only a few are read. In a prompt without a cache, every sequence gets the rows of
// the first. And on WebGPU a token gets the row of its place among the keys, whatever the kernel is told. So each table
// has a row for each cached key, which nothing reads, and then the rows of the new tokens, sequence by sequence.
#include <algorithm>

#include "fusion/attention/group_query.hpp"
#include "fusion/attention/mask_levels.hpp"
#include "fusion/attention/rotary_tables.hpp"
#include "fusion/fusion.hpp"
#include "ir/build.hpp"
#include "ir/roles.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"

namespace onnxslim::attention {
namespace {

class RotaryInputs {
 public:
  RotaryInputs(const Node& attention, const Turn& turn, const Dim& keys, Patch& patch)
      : attention_(attention),
        turn_(turn),
        patch_(patch),
        prover_(patch.prover()),
        batch_(prover_.resolve((*turn.x->shape())[0])),
        queries_(prover_.resolve((*turn.x->shape())[1])),
        keys_(prover_.resolve(keys)),
        builder_(patch, prover_),
        relayout_(patch, prover_, [this](const Shape& elements) { return builder_.list(elements); }) {
    builder_.offerBehind(attention.input(kKeyCountInput));
  }

  /// The model's own tables, with rows of zeros before them.
  bool addSharedTables(Values& inputs) {
    Value* padding = builder_.list({cached(), 0, 0, 0});
    Value* target = builder_.list({batch_, queries_});
    Value* rows = range(cached(), keys_);
    inputs[kCosinesInput] = relayout_.reshape(turn_.cosines, {queries_, turn_.pairs});
    inputs[kSinesInput] = relayout_.reshape(turn_.sines, {queries_, turn_.pairs});
    if (!areAll({padding, target, rows, inputs[kCosinesInput], inputs[kSinesInput]})) return false;
    for (const size_t table : {kCosinesInput, kSinesInput})
      inputs[table] = patch_.add(Op::Pad, {inputs[table], padding});
    inputs[kTableRowsInput] = patch_.add(Op::Expand, {rows, target});
    return true;
  }

  /// New tables, for positions that the sequences of a prompt agree on.
  bool addTablesOf(const Waves& waves, Values& inputs) {
    Value* positions = aligned(relayout_.reshape(waves.positions, {batch_, queries_}));
    Value* filler = range(0, cached());
    Value* shape = builder_.list({batch_, queries_});
    Value* places = range(cached(), keys_);
    if (!areAll({positions, filler, shape, places, scalar(cached())})) return false;
    Value* all = build::concat(patch_, {filler, build::reshape(patch_, positions, {-1})}, 0);
    Value* angles = patch_.add(
        Op::Einsum, {build::cast(patch_, all, DataType::Float), patch_.constant(waves.frequencies, "frequencies")},
        {{"equation", std::string("p,f->pf")}});
    inputs[kCosinesInput] = tableOf(patch_.add(Op::Cos, {angles}), waves.amplitude);
    inputs[kSinesInput] = tableOf(patch_.add(Op::Sin, {angles}), waves.amplitude);
    // If the sequences disagree, there are too few rows for the Reshape, and the run ends with an error.
    Value* rows = patch_.add(Op::Range, {firstRowOf(positions), patch_.add(Op::Size, {all}), scalar(1)});
    inputs[kTableRowsInput] = patch_.add(Op::Reshape, {rows, shape});
    // The same numbers as before, from values that are needed anyway.
    Value* lastPlaces =
        patch_.add(Op::Gather, {patch_.add(Op::Expand, {places, shape}), scalar(-1)}, {{"axis", int64_t{1}}});
    inputs[kLastKeysInput] = build::cast(patch_, lastPlaces, DataType::Int32);
    return true;
  }

 private:
  static bool areAll(const Values& values) { return std::ranges::count(values, nullptr) == 0; }

  Dim cached() const { return keys_ - queries_; }

  Value* scalar(const Dim& dim) {
    const auto plan = builder_.plan({{dim}, true});
    return plan ? plan->build() : nullptr;
  }

  Value* range(const Dim& start, const Dim& end) {
    const Values bounds{scalar(start), scalar(end), scalar(1)};
    return areAll(bounds) ? patch_.add(Op::Range, bounds) : nullptr;
  }

  Value* tableOf(Value* wave, double amplitude) {
    if (amplitude != 1) wave = patch_.add(Op::Mul, {wave, patch_.scalar(DataType::Float, amplitude)});
    return turn_.x->type() == DataType::Float ? wave : build::cast(patch_, wave, turn_.x->type());
  }

  /// Moves a sequence on by as much of its left padding as its positions leave out. That is the same in every step, so
  /// no distance changes. Padding gets the position of its place.
  Value* aligned(Value* positions) {
    Value* addend = inputOf(attention_, Role::Addend);
    Value* mask = inputBehindMask({addend});
    if (positions == nullptr || mask == nullptr) return positions;
    const Grid grid{queries_, keys_, prover_, patch_.model()};
    Value* places = range(cached(), keys_);
    if (places == nullptr || !prover_.equal(mask->shape()->front(), batch_) || !hidesWhereZero(*addend, *mask, grid))
      return nullptr;
    Value* flags = mask->type() == DataType::Bool ? mask : build::cast(patch_, mask, DataType::Bool);
    Value* numbers = mask->type() == DataType::Bool ? build::cast(patch_, mask, DataType::Int32) : mask;
    Value* padding = patch_.add(Op::ArgMax, {numbers}, {{"axis", int64_t{1}}});
    Value* moved = patch_.add(Op::Min, {patch_.add(Op::Add, {positions, padding}), places});
    Value* isReal = patch_.add(Op::Gather, {flags, places}, {{"axis", int64_t{1}}});
    return patch_.add(Op::Where, {isReal, patch_.add(Op::Max, {moved, positions}), places});
  }

  /// The row after those of the cache. A later one if all keys are new and the sequences still have different
  /// positions.
  Value* firstRowOf(Value* positions) {
    Value* spread = patch_.add(Op::Sub, {positions, build::reduce(patch_, Op::ReduceMin, positions, {0})});
    Value* widest = patch_.add(Op::ReduceMax, {spread}, {{"keepdims", int64_t{0}}});
    return patch_.add(Op::Where, {patch_.add(Op::Equal, {scalar(cached()), scalar(0)}), widest, scalar(cached())});
  }

  const Node& attention_;
  const Turn& turn_;
  Patch& patch_;
  const Prover& prover_;
  Dim batch_;
  Dim queries_;
  Dim keys_;
  ShapeBuilder builder_;
  Relayout relayout_;
};

Verdict takeRotary(Node& node, Patch& patch) {
  constexpr int kWithIntegerMax = 12;
  const Prover& prover = patch.prover();
  if (!patch.allows(node.op) || node.intAttribute("do_rotary", 0) != 0 || node.input(kKeyCountInput) == nullptr ||
      node.input(0) == nullptr || node.input(1) == nullptr) {
    return Verdict::noMatch();
  }
  const auto query = turnGiving(*node.input(0), prover);
  const auto key = turnGiving(*node.input(1), prover);
  const auto& count = node.input(kKeyCountInput)->fact.elements;
  if (!query || !key || !count || count->size() != 1) return Verdict::noMatch();
  if (query->cosines != key->cosines || query->sines != key->sines || query->isInterleaved != key->isInterleaved ||
      query->heads < 1 || query->heads != node.intAttribute("num_heads", 0) ||
      key->heads != node.intAttribute("kv_num_heads", 0)) {
    return Verdict::decline("its queries and keys are not rotated alike");
  }
  const int64_t headSize = query->x->shape()->back().constant().value_or(0) / query->heads;
  if (headSize == 0 || headSize % 16 != 0 || query->pairs % 8 != 0)
    return Verdict::decline("the kernel rotates only heads, and parts of them, whose size 16 divides");
  if (patch.opset() < kWithIntegerMax) return Verdict::lacks(Op::Einsum);
  const auto waves = query->isShared ? std::nullopt : wavesOf(*query, prover);
  if (!query->isShared && !waves)
    return Verdict::decline("each sequence has its own tables, which are not provably waves over its positions");

  Values inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), kTableRowsInput + 1));
  inputs[0] = query->x;
  inputs[1] = key->x;
  RotaryInputs tables(node, *query, count->front(), patch);
  if (!(waves ? tables.addTablesOf(*waves, inputs) : tables.addSharedTables(inputs)))
    return Verdict::decline("the padding or the length of its sequences cannot be computed before it");
  const Attributes changes{{"do_rotary", int64_t{1}}, {"rotary_interleaved", int64_t{query->isInterleaved ? 1 : 0}}};
  patch.replace(node, patch.addLike(node, inputs, changes));
  return Verdict::rewrite();
}

}  // namespace
}  // namespace onnxslim::attention

namespace onnxslim {

Rule fuseAttentionRotary() {
  return inexact({"fuse-attention-rotary", {Op::MsGroupQueryAttention}, attention::takeRotary});
}

}  // namespace onnxslim
