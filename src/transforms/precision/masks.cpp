#include "transforms/precision/masks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "infer/operands.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim::precision {
namespace {

constexpr double kSmallestFill = 1e4;

class ClampedSource final : public ByteSource {
 public:
  ClampedSource(SourcePtr floats, double limit)
      : ByteSource(floats->size(), floats->depth() + 1), floats_(std::move(floats)), limit_(limit) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    floats_->read(offset, out);
    std::vector<double> numbers(out.size() / sizeof(float));
    decodeNumbers(DataType::Float, out, numbers);
    for (double& number : numbers) number = std::isfinite(number) ? std::clamp(number, -limit_, limit_) : number;
    encodeNumbers(DataType::Float, numbers, out);
  }

 private:
  SourcePtr floats_;
  double limit_;
};

Tensor clamped(const Tensor& tensor, double limit) {
  return fromRecipe(tensor.type(), tensor.dims(), std::make_shared<ClampedSource>(tensor.source(), limit));
}

bool hasOneFill(const Tensor& tensor) {
  std::optional<double> fill;
  return tensor.allChunks([&](int64_t /*first*/, std::span<const double> numbers) {
    return std::ranges::all_of(numbers, [&](double number) {
      if (!std::isfinite(number) || std::abs(number) < kLargestSafe) return true;
      if (!fill) fill = number;
      return number == fill;
    });
  });
}

/// Whether a factor switches a fill on and off, and does not scale it.
bool isSwitch(const Value& value, int depth = 0) {
  constexpr int kDeepest = 12;
  if (value.constant) {
    return value.constant->allChunks([](int64_t /*first*/, std::span<const double> numbers) {
      return std::ranges::all_of(numbers, [](double number) { return number == 0 || std::abs(number) == 1; });
    });
  }
  const Node* node = value.producer;
  if (node == nullptr || depth > kDeepest) return false;
  if (node->op == Op::Cast && !isFloat(node->input(0)->type())) return true;
  if (node->op == Op::Sub && (uniformOf(node->input(0)) == 1 || uniformOf(node->input(1)) == 1)) return true;
  if (node->op == Op::ConstantOfShape) {
    const auto* fill = node->attribute<Tensor>("value");
    return fill == nullptr || fill->uniformValue() == 0 || fill->uniformValue() == 1;
  }
  const bool keepsSwitches = movesOrCasts(*node) || node->op == Op::Mul || node->op == Op::Neg ||
                             node->op == Op::ReduceMax || node->op == Op::Min || node->op == Op::Max;
  return keepsSwitches && std::ranges::all_of(node->inputs(), [&](const Value* input) {
           return input == nullptr || !isFloat(input->type()) || isSwitch(*input, depth + 1);
         });
}

/// What a node does with a huge number.
struct Effect {
  bool passesOn = false;
  bool suitsMask = false;
  bool isSoftmax = false;
};

Effect effectOf(const Use& use) {
  const Node& node = *use.node;
  if (softmaxInputOf(node) == use.index) return {false, true, true};
  const Value* other = use.index < 2 ? node.input(1 - use.index) : nullptr;
  const auto isMild = [](double factor) { return factor >= 1.0 / 16 && factor <= 1; };
  switch (node.op) {
    case Op::Mul:
      return {true, isMild(scalarOf(other).value_or(0)) || isSwitch(*other)};
    case Op::Div:
      return {use.index == 0, use.index == 0 && isMild(1 / scalarOf(other).value_or(-1))};
    case Op::Gemm:
      return {use.index == 2, use.index == 2 && isMild(node.floatAttribute("beta", 1))};
    case Op::Equal:
      return {false, std::abs(scalarOf(other).value_or(1)) >= kSmallestFill || scalarOf(other) == 0 ||
                         node.input(use.index)->constant.has_value()};
    case Op::Less:
    case Op::Greater:
      return {false, scalarOf(other) == 0};
    case Op::Add:
    case Op::Sub:
    case Op::Sum:
    case Op::Neg:
    case Op::Min:
    case Op::Max:
    case Op::Clip:
    case Op::ReduceMax:
    case Op::ReduceMin:
      return {true, true};
    default:
      return {movesOrCasts(node), movesOrCasts(node)};
  }
}

class HugeFlowSearch {
 public:
  HugeFlowSearch(const Sites& sites, const Ranges& ranges)
      : sites_(sites), ranges_(ranges), leaders_(sites.all().size()), marks_(sites.all().size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  std::vector<HugeFlow> run() {
    for (size_t i = 0; i < marks_.size(); ++i) seed(i);
    while (!pending_.empty()) {
      const size_t site = pending_.back();
      pending_.pop_back();
      for (const Value* result : sites_.all()[site].results) {
        for (const Use& use : result->uses()) follow(site, use);
      }
    }
    return collect();
  }

 private:
  struct Mark {
    bool isReached = false;
    bool passesOn = false;
    bool suitsMask = true;
    bool isSoftmax = false;
    double peak = 0;
    std::vector<Use> sources;
  };

  size_t leaderOf(size_t site) {
    while (leaders_[site] != site) site = leaders_[site] = leaders_[leaders_[site]];
    return site;
  }

  void reach(size_t site, Effect effect) {
    Mark& mark = marks_[site];
    if (effect.passesOn && !mark.passesOn) pending_.push_back(site);
    mark.isReached = true;
    mark.passesOn |= effect.passesOn;
    mark.suitsMask &= effect.suitsMask;
    mark.isSoftmax |= effect.isSoftmax;
  }

  Effect effectAt(size_t site, const Use& use) const {
    const Site::Kind kind = sites_.all()[site].kind;
    return kind == Site::Kind::Operator ? effectOf(use) : Effect{true, kind == Site::Kind::ControlFlowValue};
  }

  void seed(size_t index) {
    const Site& site = sites_.all()[index];
    Mark& mark = marks_[index];
    for (const Use& read : site.reads) {
      const Value* value = read.node->input(read.index);
      const double peak = value != nullptr && value->constant ? ranges_.of(*value).value_or(0) : 0;
      if (peak < kSmallestFill || isBoundBeyondHalf(read)) continue;
      reach(index, effectAt(index, read));
      mark.suitsMask = mark.suitsMask && hasOneFill(*value->constant);
      mark.peak = std::max(mark.peak, peak);
      mark.sources.push_back(read);
    }
    const bool fills = site.node != nullptr && site.node->op == Op::ConstantOfShape;
    const Tensor* fill = fills ? site.node->attribute<Tensor>("value") : nullptr;
    if (fill == nullptr || peakOf(*fill) < kSmallestFill) return;
    reach(index, {true, true});
    mark.peak = peakOf(*fill);
  }

  void follow(size_t from, const Use& use) {
    size_t site = sites_.ofRead(use);
    if (site == Sites::kEither) {
      const Value* result = use.node->output();
      if (use.node->op != Op::Cast || result == nullptr || result->type() == DataType::Bool) return;
      site = sites_.ofResult(*result);
    }
    if (site == Sites::kFixed) {
      marks_[from].suitsMask = false;
      return;
    }
    leaders_[leaderOf(site)] = leaderOf(from);
    reach(site, effectAt(site, use));
  }

  std::vector<HugeFlow> collect() {
    std::map<size_t, HugeFlow> byLeader;
    std::set<size_t> withSoftmax;
    for (size_t i = 0; i < marks_.size(); ++i) {
      const Mark& mark = marks_[i];
      if (!mark.isReached) continue;
      HugeFlow& flow = byLeader[leaderOf(i)];
      flow.sites.push_back(i);
      std::ranges::copy(mark.sources, std::back_inserter(flow.sources));
      if (mark.passesOn) std::ranges::copy(sites_.all()[i].results, std::back_inserter(flow.carriers));
      flow.peak = std::max(flow.peak, mark.peak);
      flow.isMask &= mark.suitsMask;
      if (mark.isSoftmax) withSoftmax.insert(leaderOf(i));
    }
    std::vector<HugeFlow> flows;
    for (auto& [leader, flow] : byLeader) {
      flow.isMask &= withSoftmax.contains(leader);
      flows.push_back(std::move(flow));
    }
    return flows;
  }

  const Sites& sites_;
  const Ranges& ranges_;
  std::vector<size_t> leaders_;
  std::vector<Mark> marks_;
  std::vector<size_t> pending_;
};

}  // namespace

std::vector<HugeFlow> findHugeFlows(const Sites& sites, const Ranges& ranges) {
  return HugeFlowSearch(sites, ranges).run();
}

void shrinkFills(Model& model, const Sites& sites, const HugeFlow& mask) {
  std::map<uint32_t, Value*> shrunk;
  for (const Use& source : mask.sources) {
    const Value& fill = *source.node->input(source.index);
    Value*& replacement = shrunk[fill.id];
    if (replacement == nullptr) replacement = &model.newConstant(clamped(*fill.constant, kHalfFill), fill.name);
    source.node->setInput(source.index, replacement);
  }
  for (const size_t site : mask.sites) {
    Node& node = *sites.all()[site].node;
    if (node.op != Op::ConstantOfShape) continue;
    for (Attribute& attribute : node.attributes) {
      if (auto* fill = std::get_if<Tensor>(&attribute.content)) *fill = clamped(*fill, kHalfFill);
    }
  }
}

bool isBoundBeyondHalf(const Use& use) {
  const Op op = use.node->op;
  const bool isLower = op == Op::Max || (op == Op::Clip && use.index == 1);
  const bool isUpper = op == Op::Min || (op == Op::Clip && use.index == 2);
  const double bound = isLower || isUpper ? scalarOf(use.node->input(use.index)).value_or(0) : 0;
  return isLower ? bound <= -kLargestHalf : bound >= kLargestHalf;
}

void shrinkBounds(Model& model, const Site& site) {
  for (const Use& read : site.reads) {
    if (!isBoundBeyondHalf(read)) continue;
    read.node->setInput(read.index,
                        &model.sharedConstant(clamped(*read.node->input(read.index)->constant, kLargestHalf)));
  }
}

}  // namespace onnxslim::precision
