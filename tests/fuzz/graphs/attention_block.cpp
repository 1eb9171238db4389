#include <cfloat>
#include <cmath>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

/// One attention block, in one of its many spellings or a near miss of one.
class Attention {
 public:
  Attention(Builder& builder, Flow x)
      : b_(builder), x_(std::move(x)), heads_(b_.oneOf({1, 2, 2, 4})), headSize_(b_.oneOf({2, 4, 8})) {}

  Flow build() {
    const bool crosses = b_.chance(20);
    const bool caches = !crosses && b_.chance(30);
    keyAxis_ = crosses ? "T" : (caches ? "P + S" : "S");
    const Flow memory = crosses ? b_.floatInput({"N", "T", "4"}) : x_;
    const int64_t keyHeads = heads_ > 1 && b_.chance(25) ? heads_ / 2 : heads_;
    Flow query = project(x_, heads_);
    Flow key = project(memory, keyHeads);
    Flow value = project(memory, keyHeads);
    if (!crosses && b_.chance(25)) rotateBoth(query, key);
    if (caches) key = remember(key);
    if (caches) value = remember(value);
    const Flow weights = softmax(masked(scores(query, repeat(key))));
    const Flow mixed = b_.flow(query.shape, "MatMul", {weights.name, repeat(value).name});
    const Flow rows = b_.nearMiss() ? mixed : b_.transpose(mixed, {0, 2, 1, 3});
    Flow result = linear(b_, b_.reshape(rows, {x_.shape[0], x_.shape[1], heads_ * headSize_}, x_), x_.shape[2].number);
    return b_.chance(50) ? b_.binary("Add", result, x_.name) : result;
  }

 private:
  Flow project(const Flow& source, int64_t heads) {
    const Flow wide = linear(b_, source, heads * headSize_);
    const Size batch = source.shape[0];
    const Size length = source.shape[1];
    if (b_.chance(2)) return b_.reshape(wide, {batch, heads, length, headSize_}, source);
    if (b_.chance(2)) return b_.transpose(b_.reshape(wide, {batch, length, headSize_, heads}, source), {0, 3, 1, 2});
    return b_.transpose(b_.reshape(wide, {batch, length, heads, headSize_}, source), {0, 2, 1, 3});
  }

  void rotateBoth(Flow& query, Flow& key) {
    const int64_t half = headSize_ / 2;
    const std::string angles = b_.floatInput({b_.oneOf({"N", "1"}), "S", std::to_string(half)}).name;
    const std::string table = b_.concat({angles, b_.nearMiss() ? b_.node("Abs", {angles}) : angles}, 2);
    const std::string cos = b_.withAxes("Unsqueeze", b_.node("Cos", {table}), {1});
    const std::string sin = b_.withAxes("Unsqueeze", b_.node("Sin", {table}), {1});
    for (Flow* part : {&query, &key}) {
      Names halves{b_.slice(part->name, 3, half, INT64_MAX), b_.slice(part->name, 3, 0, half)};
      std::string& negated = halves[b_.nearMiss() ? 1 : 0];
      negated = b_.node("Neg", {negated});
      const Flow turned = b_.binary("Mul", {b_.concat(halves, 3), part->shape}, sin);
      *part = b_.binary("Add", b_.binary("Mul", *part, cos), turned.name);
    }
  }

  Flow remember(const Flow& fresh) {
    const Flow past = b_.floatInput({"N", std::to_string(fresh.shape[1].number), "P", std::to_string(headSize_)});
    Flow present{b_.concat(b_.nearMiss() ? Names{fresh.name, past.name} : Names{past.name, fresh.name}, b_.spell(2, 4)),
                 fresh.shape};
    present.shape[2] = past.shape[2] + fresh.shape[2];
    if (b_.chance(85)) b_.expose(present);
    return present;
  }

  Flow repeat(const Flow& x) {
    if (x.shape[1] == heads_) return x;
    const int64_t axis = b_.chance(10) ? 1 : 2;  // the first gives the heads in another order
    Sizes wide = x.shape;
    wide.insert(wide.begin() + axis, 2);
    const Flow repeated = b_.flow(wide, "Expand", {b_.withAxes("Unsqueeze", x.name, {axis}), b_.shapeLike(wide, x)});
    return b_.reshape(repeated, {x.shape[0], heads_, x.shape[2], headSize_}, x);
  }

  Flow scores(Flow query, const Flow& key) {
    const double scale = b_.chance(80) ? 1 / std::sqrt(static_cast<double>(headSize_)) : b_.oneOf({0.1, -0.25});
    const int64_t place = b_.between(0, 4);
    Flow turned = b_.transpose(key, {0, 1, 3, 2});
    if (place == 0) query = b_.binary("Mul", query, b_.real(scale));
    if (place == 1) query = b_.binary("Mul", query, b_.real(std::sqrt(std::abs(scale))));
    if (place == 1) turned = b_.binary("Mul", turned, b_.real(std::sqrt(std::abs(scale))));
    const Flow product =
        b_.flow({query.shape[0], heads_, query.shape[2], key.shape[2]}, "MatMul", {query.name, turned.name});
    if (place == 2) return b_.binary("Div", product, b_.real(1 / scale));
    return place == 3 ? b_.binary("Mul", product, b_.real(scale)) : product;
  }

  Flow padded(const Flow& scores) {
    const std::string mask =
        b_.withAxes("Unsqueeze", b_.addInput(DataType::Int64, {"N", keyAxis_}, {InputRole::Kind::Mask}), {1, 2});
    const bool selects = b_.chance(30);
    // Adding -1e4 rounds a row that is masked whole to steps of 1e-3, which is all of the tolerance.
    const std::string fill = b_.real(b_.oneOf<double>({-FLT_MAX, -FLT_MAX, selects ? -1e4 : -100, -1e9, -2}));
    if (selects) return b_.flow(scores.shape, "Where", {b_.cast(mask, DataType::Bool), scores.name, fill});
    std::string bias = b_.chance(50)
                           ? b_.node("Mul", {b_.node("Sub", {b_.real(1), b_.cast(mask, DataType::Float)}), fill})
                           : b_.node("Where", {b_.cast(mask, DataType::Bool), b_.real(0), fill});
    if (b_.chance(40))
      bias = b_.node("Expand", {bias, b_.shapeLike({scores.shape[0], 1, scores.shape[2], scores.shape[3]}, scores)});
    return b_.binary("Add", scores, bias);
  }

  Flow causal(const Flow& scores) {
    const auto length = [&](int64_t axis) { return b_.withAxes("Squeeze", b_.sizeOf(scores, axis), {0}); };
    const std::string keys = length(3);
    const std::string first = b_.node("Sub", {keys, length(2)});
    const std::string rows = b_.withAxes("Unsqueeze", b_.node("Range", {first, keys, b_.integer(1)}), {1});
    const std::string columns = b_.node("Range", {b_.integer(0), keys, b_.integer(1)});
    const std::string hidden = b_.node(b_.nearMiss() ? "Less" : "Greater", {columns, rows});
    const std::string fill = b_.real(b_.oneOf<double>({-FLT_MAX, -FLT_MAX, -1e30}));
    if (b_.chance(40)) return b_.flow(scores.shape, "Where", {hidden, fill, scores.name});
    return b_.binary("Add", scores, b_.node("Where", {hidden, fill, b_.real(0)}));
  }

  Flow masked(Flow scores) {
    if (b_.chance(20)) {
      const std::string heads = b_.chance(50) ? "1" : std::to_string(heads_);
      scores = b_.binary("Add", scores,
                         b_.addInput(DataType::Float, {b_.oneOf({"N", "1"}), heads, b_.oneOf({"S", "1"}), keyAxis_}));
    }
    if (b_.opset() >= 11 && keyAxis_ != "T" && b_.chance(35)) scores = causal(scores);
    if (b_.chance(60)) scores = padded(scores);
    return b_.nearMiss() ? b_.binary("Mul", scores, b_.real(0.5)) : scores;
  }

  Flow softmax(const Flow& scores) {
    Flow weights = b_.unary("Softmax", scores, intAttribute("axis", b_.nearMiss() ? 2 : b_.spell(3, 4)));
    if (b_.chance(15))
      weights = b_.flow(scores.shape, "Where", {b_.node("IsNaN", {weights.name}), b_.real(0), weights.name});
    return b_.nearMiss() ? b_.binary("Mul", weights, b_.weight({heads_, 1, 1})) : weights;
  }

  Builder& b_;
  Flow x_;
  int64_t heads_;
  int64_t headSize_;
  std::string keyAxis_;
};

}  // namespace

Flow attention(Builder& b, const Flow& x) {
  b.attends = true;
  return Attention(b, b.unary("Tanh", x)).build();  // bounded, since a sharp softmax magnifies rounding
}

}  // namespace onnxslim::fuzz
