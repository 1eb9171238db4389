#include "transforms/quantize/weights.hpp"

#include <algorithm>
#include <cmath>

#include "ir/roles.hpp"
#include "transforms/lossy/front_end.hpp"

namespace onnxslim::quantize {
namespace {

using Kind = Reader::Kind;
/// Why a weight stays float, or nothing.
using Objection = std::optional<std::string>;

constexpr int64_t kFewestNumbers = 1024;
constexpr size_t kWordTableInput = 2;  // of EmbedLayerNormalization

bool isFloatMatrix(const Tensor& tensor) { return isFloat(tensor.type()) && tensor.rank() >= 2; }

bool isFloatCast(const Node& node) { return node.op == Op::Cast && isFloat(node.output()->type()); }

bool isMatrixTranspose(const Node& node) {
  return node.op == Op::Transpose && node.input(0)->fact.hasRank(2) && node.intsAttribute("perm", {1, 0}) == Ints{1, 0};
}

/// Whether it is a value for each feature that a rotary embedding could turn: no statistic, mask or other table's rows.
bool holdsActivations(const Value& factor) {
  const Node* lookup = factor.producedBy(Op::Gather);
  const Shape* shape = factor.shape();
  if (factor.constant || (lookup != nullptr && lookup->input(0)->constant)) return false;
  return shape == nullptr || (!shape->empty() && shape->back() != 1);
}

/// Whether looked-up rows multiply activations, as the sines and cosines of a rotary embedding do.
bool actsAsFactor(const Value& rows, int steps) {
  return std::ranges::any_of(rows.uses(), [&](const Use& use) {
    const Node& node = *use.node;
    if (node.op == Op::Mul) return node.input(0) != node.input(1) && holdsActivations(*node.input(1 - use.index));
    if (node.op == Op::RotaryEmbedding || node.op == Op::MsRotaryEmbedding) return use.index > 0;
    return steps > 0 && (onlyMoves(node.op) || node.op == Op::Cast) && actsAsFactor(*node.output(), steps - 1);
  });
}

/// Whether looked-up rows become integers or flags, or are compared, as ids and masks are.
bool mustBeExact(const Value& rows, int steps) {
  using enum Op;
  return std::ranges::any_of(rows.uses(), [&](const Use& use) {
    const Node& node = *use.node;
    if (node.op == Cast && !isFloat(node.output()->type())) return true;
    if (node.op == Equal || node.op == Round || node.op == Floor || node.op == Ceil || node.op == OneHot) return true;
    const auto isConstant = [](const Value* input) { return input->constant.has_value(); };
    const bool keepsRows = onlyMoves(node.op) || node.op == Cast ||
                           (broadcasts(node.op) && std::ranges::any_of(node.inputs(), isConstant));
    return steps > 0 && keepsRows && node.output() != nullptr && mustBeExact(*node.output(), steps - 1);
  });
}

bool holdsWholeNumbers(const Tensor& tensor) {
  return tensor.allChunks([](int64_t /*first*/, std::span<const double> numbers) {
    return std::ranges::all_of(numbers, [](double number) { return number == std::round(number); });
  });
}

Objection objectionToLookup(const Node& gather, const Value& table) {
  constexpr int64_t kWidestHead = 512;
  constexpr int kMostMoves = 4;
  if (!table.fact.hasRank(2) || normalizeAxis(gather.intAttribute("axis", 0), 2) != 0)
    return gather.label() + " does not take rows of a matrix";
  if (gather.input(1)->shape() == nullptr) return "the indices of " + gather.label() + " have no known rank";
  if (table.fact.staticDims()->back() <= kWidestHead && actsAsFactor(*gather.output(), kMostMoves))
    return "its rows are factors, as in a rotary embedding";
  if (mustBeExact(*gather.output(), kMostMoves) || holdsWholeNumbers(*constantBehind(table)->constant))
    return "it is a table of ids or masks";
  return std::nullopt;
}

bool endsInProducts(const Value& value, int steps) {
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    const Op op = use.node->op;
    if (op == Op::MatMul || op == Op::Gemm || op == Op::Einsum || op == Op::Shape) return true;
    return steps > 0 && (onlyMoves(op) || op == Op::Cast) && endsInProducts(*use.node->output(), steps - 1);
  });
}

std::optional<Kind> kindOf(const Use& use) {
  switch (use.node->op) {
    case Op::MatMul:
    case Op::Gemm:
    case Op::MsAttention:
      return roleOf(use) == Role::Weight ? std::optional(Kind::Product) : std::nullopt;
    case Op::Conv:
      return roleOf(use) == Role::Weight ? std::optional(Kind::Convolution) : std::nullopt;
    case Op::Gather:
      return roleOf(use) == Role::Data ? std::optional(Kind::Lookup) : std::nullopt;
    case Op::MsEmbedLayerNormalization:
      return use.index == kWordTableInput ? std::optional(Kind::Lookup) : std::nullopt;
    default:
      return std::nullopt;
  }
}

/// Whether the node sums products with the operand, in a way that has no form of its own.
bool appliesOtherwise(const Use& use) {
  constexpr int kMostMoves = 3;
  const Node& node = *use.node;
  if (hasAnyTrait(node.op, kRecurs)) return use.index == 1 || use.index == 2;
  if (node.op == Op::ConvTranspose) return use.index == 1;
  if (node.op == Op::MatMul || node.op == Op::Gemm) return use.index == 0;
  if (node.op == Op::Einsum) return node.inputs().size() > 1;
  const bool picksMatrices = node.op == Op::Gather && use.index == 0 && !node.input(0)->fact.hasRank(2);
  return picksMatrices && endsInProducts(*node.output(), kMostMoves);
}

/// What the body of a Loop calls a state that it returns unchanged, if nothing reads the final one.
const Value* unchangedStateAt(const Use& use) {
  const Graph* body = use.node->op == Op::Loop && use.index >= 2 ? use.node->subgraph("body") : nullptr;
  if (body == nullptr || use.index >= body->inputs.size()) return nullptr;
  const Value* state = body->inputs[use.index];
  const Value* last = use.node->output(use.index - 2);
  const bool stays = body->sink->input(use.index - 1) == state && std::ranges::count(body->outputs(), state) == 1;
  return stays && (last == nullptr || last->uses().empty()) ? state : nullptr;
}

std::string whyNoReader(const Node& node) {
  if (node.op == Op::Return) return "it is an output";
  if (isQuantize(node.op) || isDequantize(node.op) || node.op == Op::MsMatMulNBits ||
      node.op == Op::MsGatherBlockQuantized) {
    return "it belongs to a weight that is already quantized";
  }
  return node.label() + " needs it as floats";
}

Objection objectionTo(const Reader& reader, const Value& operand) {
  const Node& node = *reader.node;
  if (reader.type != DataType::Float && reader.type != DataType::Float16)
    return node.label() + " computes in " + std::string(nameOf(reader.type));
  // No schema has checked the operators of com.microsoft.
  const bool isWhole = node.input(0) != nullptr && node.output() != nullptr;
  if (!isWhole || (node.op != Op::MatMul && node.op != Op::Conv && !operand.fact.hasRank(2)))
    return node.op == Op::Gather ? objectionToLookup(node, operand) : whyNoReader(node);
  if (node.output()->pinned) return "something refers to the result of " + node.label() + " by name";
  const Node* source = node.input(0)->producer;
  if (reader.kind != Kind::Lookup && source != nullptr && isDequantize(source->op))
    return "the input of " + node.label() + " is already quantized";
  return node.op == Op::Gather ? objectionToLookup(node, operand) : std::nullopt;
}

/// Collects the readers of one constant.
class ReaderSearch {
 public:
  explicit ReaderSearch(Value& constant) : constant_(constant) {}

  Objection run() {
    if (Objection objection = follow(constant_, false)) return objection;
    if (!needsFloats_) return std::nullopt;
    const DataType type = constant_.constant->type();
    if (type != DataType::Float && type != DataType::Float16) return "it is stored in " + std::string(nameOf(type));
    if (holdsWholeNumbers(*constant_.constant)) return "it is a table of ids or masks";
    readers_.clear();
    for (const Use& use : constant_.uses()) readers_.push_back({Kind::Other, use.node, use.index, type});
    depthAxis_ = 1;
    return std::nullopt;
  }

  Weight weight() && {
    constexpr int64_t kShortestRun = 32;
    const Tensor& tensor = *constant_.constant;
    int64_t channels = depthAxis_ == 0 ? tensor.dims().back() : tensor.dims().front();
    for (size_t axis = 1; needsFloats_ && axis + 1 < tensor.rank(); ++axis) {
      if (tensor.count() / channels / tensor.dims()[axis] < kShortestRun) break;
      channels *= tensor.dims()[axis];
    }
    Ints dims{channels, channels};
    dims[depthAxis_] = tensor.count() / channels;
    std::ranges::stable_sort(readers_, {}, [](const Reader& reader) { return reader.node->id; });
    return {&constant_, tensor.reshaped(std::move(dims)), depthAxis_, std::move(readers_)};
  }

 private:
  Objection follow(const Value& value, bool isTransposed) {
    if (value.pinned) return "something refers to it by name";
    for (const Use& use : value.uses()) {
      const Node& node = *use.node;
      const bool swaps = isMatrixTranspose(node);
      Objection objection;
      if (swaps || isFloatCast(node)) {
        objection = follow(*node.output(), isTransposed != swaps);
      } else if (const Value* state = unchangedStateAt(use)) {
        needsFloats_ = true;
        objection = follow(*state, isTransposed);
      } else if (appliesOtherwise(use)) {
        needsFloats_ = true;
      } else if (value.graph == nullptr || value.producer != nullptr || &node != value.graph->sink) {
        objection = add(use, isTransposed);
      }
      if (objection) return objection;
    }
    return std::nullopt;
  }

  Objection add(const Use& use, bool isTransposed) {
    const std::optional<Kind> kind = kindOf(use);
    if (!kind) return whyNoReader(*use.node);
    const Value& operand = *use.node->input(use.index);
    const Reader reader{*kind, use.node, use.index, operand.type()};
    if (*kind == Kind::Lookup && constantBehind(operand) == nullptr) return whyNoReader(*use.node);
    if (Objection objection = objectionTo(reader, operand)) return objection;
    const bool takesDepthFirst = *kind == Kind::Product && use.node->intAttribute("transB", 0) == 0;
    const size_t axis = takesDepthFirst != isTransposed ? 0 : 1;
    needsFloats_ |= !readers_.empty() && axis != depthAxis_;
    depthAxis_ = axis;
    readers_.push_back(reader);
    return std::nullopt;
  }

  Value& constant_;
  std::vector<Reader> readers_;
  size_t depthAxis_ = 0;
  bool needsFloats_ = false;
};

}  // namespace

bool Weight::hasReader(Kind kind) const { return std::ranges::count(readers, kind, &Reader::kind) > 0; }

bool isLargeWeight(const Tensor& tensor) { return isFloatMatrix(tensor) && tensor.count() >= kFewestNumbers; }

void readFloats(const Tensor& tensor, int64_t first, std::span<float> out) {
  const uint64_t offset = static_cast<uint64_t>(first) * bytesOf(tensor.type());
  if (tensor.type() == DataType::Float) return tensor.source()->read(offset, std::as_writable_bytes(out));
  Bytes bytes(out.size() * bytesOf(tensor.type()));
  tensor.source()->read(offset, bytes);
  decodeFloats(tensor.type(), bytes, out);
}

std::optional<Weight> weightAt(Value& constant) {
  ReaderSearch search(constant);
  if (constant.uses().empty() || search.run()) return std::nullopt;
  return std::move(search).weight();
}

void keepWeightsOf(const Node& node, const std::string& reason, KeptWeights& kept) {
  for (const Value* input : node.inputs()) {
    if (const Value* constant = input != nullptr ? constantBehind(*input) : nullptr) kept.emplace(constant->id, reason);
  }
}

Listing listWeights(Model& model, KeptWeights kept) {
  for (const Node* node : nodesOfLogSpectra(model))
    keepWeightsOf(*node, "it makes a spectrum that goes into a Log", kept);
  Listing listing;
  for (Value* constant : model.usedConstants()) {
    const Tensor& tensor = *constant->constant;
    listing.tensorBytes += tensor.byteSize();
    if (!isFloatMatrix(tensor)) continue;
    ReaderSearch search(*constant);
    Objection objection = isLargeWeight(tensor) ? search.run() : "it is small";
    if (const auto found = kept.find(constant->id); found != kept.end()) objection = found->second;
    if (objection) {
      listing.keptFloat.push_back({constant->name, tensor.byteSize(), std::move(*objection)});
    } else {
      listing.weights.push_back(std::move(search).weight());
    }
  }
  for (const Port& port : model.graph->inputPorts) {
    if (!port.fallback) continue;
    listing.tensorBytes += port.fallback->byteSize();
    if (isFloatMatrix(*port.fallback))
      listing.keptFloat.push_back({port.name, port.fallback->byteSize(), "the caller may override it"});
  }
  return listing;
}

void keepSmallestConvolutions(Listing& listing, const std::unordered_set<const Value*>& except) {
  constexpr uint64_t kShareKept = 100;  // one byte in so many
  uint64_t allBytes = 0;
  std::vector<const Value*> convolutions;
  for (const Weight& weight : listing.weights) {
    allBytes += weight.matrix.byteSize();
    if (weight.hasReader(Kind::Convolution) && !except.contains(weight.constant))
      convolutions.push_back(weight.constant);
  }
  std::ranges::stable_sort(convolutions, {}, [](const Value* weight) { return weight->constant->byteSize(); });
  std::unordered_set<const Value*> kept;
  uint64_t keptBytes = 0;
  for (const Value* weight : convolutions) {
    keptBytes += weight->constant->byteSize();
    if (keptBytes > allBytes / kShareKept) break;
    kept.insert(weight);
    listing.keptFloat.push_back({weight->name, weight->constant->byteSize(), "it is one of the smallest convolutions"});
  }
  std::erase_if(listing.weights, [&](const Weight& weight) { return kept.contains(weight.constant); });
}

}  // namespace onnxslim::quantize
