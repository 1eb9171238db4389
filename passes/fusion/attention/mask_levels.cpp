#include "fusion/attention/mask_levels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <unordered_set>

#include "infer/operands.hpp"
#include "infer/ramp.hpp"

namespace onnxslim::attention {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The bounds of one element. Booleans are 0 and 1.
struct Level {
  double low = -kInfinity;
  double high = kInfinity;
  /// For an integer that is a formula of the element's place.
  Dim formula = Dim::unknown();

  static Level of(double number) {
    if (std::isnan(number)) return {};
    const bool isSmallInteger = std::abs(number) < INT32_MAX && number == std::round(number);
    return {number, number, isSmallInteger ? Dim(static_cast<int64_t>(number)) : Dim::unknown()};
  }
  static Level ofFlag(bool isSurelyTrue, bool isSurelyFalse) {
    return {isSurelyTrue ? 1.0 : 0.0, isSurelyFalse ? 0.0 : 1.0};
  }

  bool isTrue() const { return low > 0 || high < 0; }
  bool isFalse() const { return low == 0 && high == 0; }
};

Level eitherLevel(const Level& a, const Level& b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

template <typename Operation>
Level overCorners(const Level& a, const Level& b, const Operation& operation) {
  const auto corners = {operation(a.low, b.low), operation(a.low, b.high), operation(a.high, b.low),
                        operation(a.high, b.high)};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) return {};
  return {std::min(corners), std::max(corners)};
}

/// Works out an element of a value from the nodes above it. Any coordinate of a place may be unknown.
class LevelReader {
 public:
  explicit LevelReader(const Prover& prover, const Value* zeroedInput = nullptr)
      : prover_(prover), zeroedInput_(zeroedInput) {}

  /// `frame` is the shape that the value is broadcast to, and `place` lies in that.
  Level broadcastAt(const Value& value, const Shape& frame, const Shape& place) {
    if (value.shape() == nullptr || value.shape()->size() > frame.size()) return {};
    Shape own(place.end() - std::ssize(*value.shape()), place.end());
    for (size_t i = 0; i < own.size(); ++i) {
      const Dim& size = (*value.shape())[i];
      if (!prover_.equal(size, frame[frame.size() - own.size() + i])) own[i] = size == 1 ? Dim(0) : Dim::unknown();
    }
    return at(value, own);
  }

 private:
  Level at(const Value& value, const Shape& place) {
    if (&value == zeroedInput_) return Level::of(0);
    if (--fuel_ < 0) return {};
    if (const auto ramp = rampOf(value, prover_)) {
      Dim formula = ramp->offset;
      for (size_t i = 0; i < place.size(); ++i)
        formula = ramp->slopes[i] == 0 ? formula : formula + ramp->slopes[i] * place[i];
      return formula.isConstant() ? Level::of(static_cast<double>(formula.offset())) : Level{.formula = formula};
    }
    Level level;
    if (value.constant) level = ofConstant(*value.constant, place);
    if (value.producer != nullptr && value.producer->output() == &value) level = ofNode(*value.producer, place);
    return value.type() == DataType::Bool ? Level::ofFlag(level.isTrue(), level.isFalse()) : level;
  }

  Level anywhereIn(const Value& value) {
    return value.shape() != nullptr ? at(value, Shape(value.shape()->size(), Dim::unknown())) : Level();
  }

  /// Over the diagonals of its last two axes that the place may lie on.
  Level ofConstant(const Tensor& table, const Shape& place) const {
    if (!table.isNumeric()) return {};
    if (const auto number = table.uniformValue()) return Level::of(*number);
    const Dim diagonal = table.rank() >= 2 ? prover_.resolve(place.back() - place[place.size() - 2]) : Dim::unknown();
    if (!diagonal.isKnown()) return {};
    const int64_t first = prover_.lowest(diagonal).value_or(INT64_MIN);
    const int64_t last = -prover_.lowest(-diagonal).value_or(-INT64_MAX);
    const int64_t width = table.dims().back();
    const int64_t height = table.dims()[table.rank() - 2];
    Level level{kInfinity, -kInfinity};
    table.allChunks([&](int64_t index, std::span<const double> numbers) {
      for (const double number : numbers) {
        const int64_t own = index % width - index / width % height;
        if (own >= first && own <= last) level = eitherLevel(level, Level::of(number));
        ++index;
      }
      return true;
    });
    return level.low <= level.high ? level : Level();
  }

  Level ofNode(const Node& node, const Shape& place) {
    if (isElementwise(node.op)) return ofElementwise(node, place);
    if (node.op == Op::ConstantOfShape) {
      const auto* number = node.attribute<Tensor>("value");
      return number == nullptr ? Level::of(0) : ofConstant(*number, {0});
    }
    if (node.inputs().empty() || node.input(0) == nullptr || node.input(0)->shape() == nullptr) return {};
    const Value& data = *node.input(0);
    if (onlyReshapes(node.op)) return at(data, placeBeforeReshape(node, place));
    switch (node.op) {
      case Op::Expand:
        return broadcastAt(data, *node.output()->shape(), place);
      case Op::Transpose:
      case Op::Slice:
        return at(data, placeBeforeMove(node, place));
      case Op::Concat:
        return ofConcat(node, place);
      case Op::Trilu:
        return ofTriangle(node, place);
      case Op::Gather:
      case Op::GatherND:
      case Op::Tile:
        return anywhereIn(data);
      default:
        return {};
    }
  }

  /// The last axes keep their coordinates, as far as they keep their sizes but for axes of 1.
  Shape placeBeforeReshape(const Node& node, const Shape& place) const {
    const Shape& before = *node.input(0)->shape();
    const Shape& after = *node.output()->shape();
    Shape result(before.size(), Dim::unknown());
    for (size_t from = before.size(), to = after.size(); from > 0;) {
      if (to > 0 && prover_.equal(before[from - 1], after[to - 1])) {
        result[--from] = place[--to];
      } else if (before[from - 1] == 1) {
        result[--from] = 0;
      } else if (to > 0 && after[to - 1] == 1) {
        --to;
      } else {
        break;
      }
    }
    return result;
  }

  Shape placeBeforeMove(const Node& node, const Shape& place) const {
    Shape result(place.size(), Dim::unknown());
    if (const auto order = node.op == Op::Transpose ? permutationOf(node) : std::nullopt) {
      for (size_t i = 0; i < place.size(); ++i) result[static_cast<size_t>((*order)[i])] = place[i];
    } else if (const auto slices = node.op == Op::Slice ? slicedAxes(node) : std::nullopt) {
      result = place;
      for (const SlicedAxis& slice : *slices)
        result[slice.axis] =
            sliceRange(slice, (*node.input(0)->shape())[slice.axis], prover_).first + place[slice.axis] * slice.step;
    }
    return result;
  }

  Level ofConcat(const Node& node, const Shape& place) {
    const auto axis = axisOf(node, 0);
    std::optional<Level> level;
    Shape own = place;
    for (const Value* part : node.inputs()) {
      if (!axis || !part->fact.hasRank(place.size())) return {};
      const Dim& length = (*part->shape())[*axis];
      if (!prover_.atLeast(-1, own[*axis]) && !prover_.atLeast(own[*axis], length))
        level = level ? eitherLevel(*level, at(*part, own)) : at(*part, own);
      own[*axis] = own[*axis] - length;
    }
    return level.value_or(Level());
  }

  Level ofTriangle(const Node& node, const Shape& place) {
    const auto shift = node.input(1) != nullptr ? elementsOf(node.input(1)) : Shape{0};
    if (!shift || shift->size() != 1 || place.size() < 2) return {};
    const Dim beyond =
        (place.back() - place[place.size() - 2] - shift->front()) * (node.intAttribute("upper", 1) != 0 ? 1 : -1);
    if (prover_.atLeast(-1, beyond)) return Level::of(0);
    const Level kept = at(*node.input(0), place);
    return prover_.atLeast(beyond, 0) ? kept : eitherLevel(kept, Level::of(0));
  }

  bool isBelow(const Level& a, const Level& b, bool mayEqual) const {
    if (mayEqual ? a.high <= b.low : a.high < b.low) return true;
    return prover_.atLeast(b.formula, a.formula + (mayEqual ? 0 : 1));
  }

  Level ofElementwise(const Node& node, const Shape& place) {
    const auto operand = [&](size_t index) { return broadcastAt(*node.input(index), *node.output()->shape(), place); };
    Level a = operand(0);
    if (node.op == Op::Where) {
      if (a.isTrue() || a.isFalse()) return operand(a.isTrue() ? 1 : 2);
      return eitherLevel(operand(1), operand(2));
    }
    if (node.op == Op::Not) return Level::ofFlag(a.isFalse(), a.isTrue());
    if (node.op == Op::Neg) return isFloat(node.output()->type()) ? Level{-a.high, -a.low} : Level();
    if (node.op == Op::Cast) {
      const DataType to = node.output()->type();
      const bool keepsSign =
          isFloat(to) && (std::abs(a.low) >= 1 || a.low == 0) && (std::abs(a.high) >= 1 || a.high == 0);
      if (to == DataType::Bool || holdsAllValues(to, node.input(0)->type())) return a;
      return keepsSign ? Level{a.low, a.high} : Level();
    }
    return node.inputs().size() == 2 ? ofBinary(node, a, operand(1)) : Level();
  }

  Level ofBinary(const Node& node, const Level& a, const Level& b) const {
    const bool mayWrap = !isFloat(node.output()->type()) && node.output()->type() != DataType::Int64;
    switch (node.op) {
      case Op::And:
        return Level::ofFlag(a.isTrue() && b.isTrue(), a.isFalse() || b.isFalse());
      case Op::Or:
        return Level::ofFlag(a.isTrue() || b.isTrue(), a.isFalse() && b.isFalse());
      case Op::Less:
      case Op::LessOrEqual:
        return Level::ofFlag(isBelow(a, b, node.op != Op::Less), isBelow(b, a, node.op == Op::Less));
      case Op::Greater:
      case Op::GreaterOrEqual:
        return Level::ofFlag(isBelow(b, a, node.op != Op::Greater), isBelow(a, b, node.op == Op::Greater));
      case Op::Equal:
        return Level::ofFlag(isBelow(a, b, true) && isBelow(b, a, true), isBelow(a, b, false) || isBelow(b, a, false));
      case Op::Add:
        return mayWrap ? Level() : overCorners(a, b, std::plus());
      case Op::Sub:
        return mayWrap ? Level() : overCorners(a, b, std::minus());
      case Op::Mul:
        return mayWrap ? Level() : overCorners(a, b, std::multiplies());
      case Op::Min:
        return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case Op::Max:
        return {std::max(a.low, b.low), std::max(a.high, b.high)};
      default:
        return {};
    }
  }

  const Prover& prover_;
  const Value* zeroedInput_;
  int fuel_ = 256;
};

/// The level of a term for any query and any key that lies `distance` or more before its own, or that far after it.
class Pairs {
 public:
  Pairs(const Grid& grid, int64_t distance, bool isAfter, const Value* zeroedInput = nullptr)
      : grid_(grid), zeroedInput_(zeroedInput), query_(grid.model.newSymbol()) {
    key_ = query_ + grid.keys - grid.queries + (grid.model.newSymbol() + distance) * (isAfter ? 1 : -1);
  }

  Level levelOf(const Value& term) const {
    if (term.shape() == nullptr) return {};
    Shape frame(std::max<size_t>(term.shape()->size(), 2) - 2, Dim::unknown());
    Shape place = frame;
    frame.insert(frame.end(), {grid_.queries, grid_.keys});
    place.insert(place.end(), {query_, key_});
    return LevelReader(grid_.prover, zeroedInput_).broadcastAt(term, frame, place);
  }

 private:
  const Grid& grid_;
  const Value* zeroedInput_;
  Dim query_;
  Dim key_;
};

/// Beside a key that is not hidden, such a key gets a weight of exactly 0.
bool hidesKey(double addend, DataType type) { return addend <= (type == DataType::Float16 ? -3e4 : -1e9); }

bool hidesAll(const std::vector<Step>& steps, const Pairs& pairs) {
  double later = 1;
  for (const Step& step : std::views::reverse(steps)) {
    later *= step.factor;
    if (step.term == nullptr || later <= 0) continue;
    const Level level = pairs.levelOf(step.condition != nullptr ? *step.condition : *step.term);
    if (step.condition != nullptr && (step.kind == Step::Kind::FillWhereTrue ? level.isTrue() : level.isFalse()))
      return true;
    if (step.condition == nullptr &&
        hidesKey(later * (step.kind == Step::Kind::Add ? level.high : -level.low), step.term->type()))
      return true;
  }
  return false;
}

}  // namespace

bool hidesFuture(const std::vector<Step>& steps, const Grid& grid) {
  return grid.prover.equal(grid.queries, 1) || hidesAll(steps, Pairs(grid, 1, true));
}

std::optional<int64_t> windowOf(const std::vector<Step>& steps, const Grid& grid) {
  constexpr int64_t kWidestWindow = int64_t{1} << 20;
  const auto showsKeysBeyond = [&](int64_t window) { return !hidesAll(steps, Pairs(grid, window, false)); };
  if (showsKeysBeyond(kWidestWindow)) return std::nullopt;
  const auto windows = std::views::iota(int64_t{1}, kWidestWindow + 1);
  return *std::ranges::partition_point(windows, showsKeysBeyond);
}

bool isZeroUpToOwnKey(const Value& addend, const Grid& grid) { return Pairs(grid, 0, false).levelOf(addend).isFalse(); }

bool hidesWhereZero(const Value& addend, const Value& input, const Grid& grid) {
  return hidesKey(Pairs(grid, 0, false, &input).levelOf(addend).high, addend.type());
}

Value* inputBehindMask(const Values& values) {
  constexpr size_t kMostVisited = 256;  // a mask takes few nodes, but a bias may stem from all the layers before
  Value* input = nullptr;
  size_t masks = 0;
  std::unordered_set<const Value*> seen;
  for (Values pending = values; !pending.empty();) {
    Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->constant || !seen.insert(value).second) continue;
    if (seen.size() > kMostVisited) return nullptr;
    const Node* node = value->producer;
    if (node != nullptr && (node->op == Op::Shape || node->op == Op::Size)) continue;
    if (node != nullptr) {
      pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
    } else if (value->fact.hasRank(2) && !isFloat(value->type())) {
      input = ++masks == 1 ? value : nullptr;
    }
  }
  return input;
}

}  // namespace onnxslim::attention
