#include "graphs/builder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace onnxslim::fuzz {
namespace {

std::string typeText(DataType type) { return type == DataType::Float ? "float" : std::string(nameOf(type)); }

template <typename Axes>
std::string axesText(const Axes& axes) {
  return axes.empty() ? "" : fmt::format("[{}]", fmt::join(axes, ","));
}

}  // namespace

Size Size::operator*(const Size& other) const {
  constexpr int64_t kModulus = 2147483647;  // keeps the stand-ins from overflowing
  return {number % kModulus * (other.number % kModulus) % kModulus, isDynamic || other.isDynamic};
}

std::string listAttribute(const std::string& name, const Ints& numbers) {
  return fmt::format("{}: ints = [{}]", name, fmt::join(numbers, ", "));
}

std::string intAttribute(const std::string& name, int64_t number) { return fmt::format("{} = {}", name, number); }

Builder::Builder(uint64_t seed)
    : random_(seed),
      opset_(oneOf({9, 10, 11, 12, 13, 14, 15, 17, 17, 18, 18, 20, 21, 23})),
      declaredPercent_(oneOf({0, 0, 50, 100})),
      stalePercent_(oneOf({0, 30})) {}

std::string Builder::inputText(const GraphInput& input) {
  Names axes = input.axes;
  for (std::string& axis : axes) {
    const bool isNamed = std::isalpha(static_cast<unsigned char>(axis[0])) != 0;
    if (axis.find('+') != std::string::npos) axis = '"' + axis + '"';
    if (isNamed && chance(stalePercent_ / 6)) axis = "-1";
  }
  return typeText(input.type) + axesText(axes) + " " + input.name;
}

std::string Builder::declare(const Flow& value) {
  Names axes;
  for (const Size& size : value.shape) {
    const std::string truth = size.isDynamic ? "?" : std::to_string(size.number);
    const bool isGiven = chance(declaredPercent_);
    const bool isStale = chance(size.isDynamic ? stalePercent_ : stalePercent_ / 4);
    axes.push_back(!isGiven ? "?" : (isStale ? oneOf({"-1", "-1", "1", "3", "N", "batch"}) : truth));
  }
  return "float" + axesText(axes) + " " + value.name;
}

std::string Builder::finish(const std::vector<Flow>& outputs) {
  Names inputs;
  for (const GraphInput& input : inputs_) inputs.push_back(inputText(input));
  for (const auto& [name, dims] : weights_) inputs.push_back("float" + axesText(dims) + " " + name);
  exposed_.insert(exposed_.end(), outputs.begin(), outputs.end());
  std::set<std::string> declared;
  Names results;
  for (const Flow& output : exposed_) {
    if (declared.insert(output.name).second) results.push_back(declare(output));
  }
  Names values = initializers_;
  for (const Flow& value : annotated_) {
    if (declared.insert(value.name).second) values.push_back(declare(value));
  }
  return fmt::format("<opset_import: [\"\" : {}{}]>\ng ({}) => ({})\n{}{{\n{}}}\n{}", opset_,
                     functions_.empty() ? "" : ", \"local\" : 1", fmt::join(inputs, ", "), fmt::join(results, ", "),
                     values.empty() ? "" : fmt::format("<{}>\n", fmt::join(values, ", ")), body_, functions_);
}

Ints Builder::permutation(int64_t count) {
  Ints order(static_cast<size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

std::string Builder::addInput(DataType type, Names axes, const InputRole& role) {
  return capture(inputs_.emplace_back(freshName("in"), type, std::move(axes), role).name);
}

Flow Builder::floatInput(const Names& axes) {
  const std::map<std::string, int64_t> standIns{{"N", 1009}, {"S", 10007}, {"T", 20011}, {"P", 30011}, {"H", 40009}};
  Flow input{addInput(DataType::Float, axes), {}, true};
  for (const std::string& axis : axes) {
    input.shape.push_back(standIns.contains(axis) ? Size(standIns.at(axis), true) : Size(std::stoll(axis)));
  }
  return input;
}

std::string Builder::constant(const std::string& type, const std::string& numbers) {
  if (captures_ || chance(30)) return node("Constant", {}, fmt::format("value = {} {{{}}}", type, numbers));
  std::string name = freshName("c");
  initializers_.push_back(fmt::format("{} {} = {{{}}}", type, name, numbers));
  return name;
}

std::string Builder::ints(const Ints& numbers) {
  return constant(fmt::format("int64[{}]", numbers.size()), fmt::to_string(fmt::join(numbers, ", ")));
}

std::string Builder::integer(int64_t number) { return constant("int64", std::to_string(number)); }

std::string Builder::real(double number, int64_t rank) { return filled(Ints(static_cast<size_t>(rank), 1), number); }

std::string Builder::filled(const Ints& dims, double number) {
  const Names numbers(static_cast<size_t>(elementCount(dims).value()), fmt::format("{:.9e}", number));
  return constant("float" + axesText(dims), fmt::to_string(fmt::join(numbers, ", ")));
}

std::string Builder::weight(const Ints& dims, bool positive) {
  for (const auto& [name, known] : weights_) {
    if (known == dims && name.starts_with("Var") == positive && chance(12)) return capture(name);
  }
  return capture(weights_.emplace_back(freshName(positive ? "Var" : "W"), dims).first);
}

Names Builder::nodes(const std::string& op, const Names& inputs, const std::string& attributes, int64_t outputs) {
  Names names;
  for (int64_t i = 0; i < outputs; ++i) names.push_back(freshName("v"));
  body_ += fmt::format("{:{}}{} = {}{}({})\n", "", 2 + 2 * depth_, fmt::join(names, ", "), op,
                       attributes.empty() ? "" : "<" + attributes + ">", fmt::join(inputs, ", "));
  return names;
}

std::string Builder::node(const std::string& op, const Names& inputs, const std::string& attributes) {
  return nodes(op, inputs, attributes, 1)[0];
}

Flow Builder::flow(Sizes shape, const std::string& op, const Names& inputs, const std::string& attributes) {
  Flow result{node(op, inputs, attributes), std::move(shape)};
  if (depth_ == 0 && chance(2)) exposed_.push_back(result);
  if (depth_ == 0 && chance(declaredPercent_ / 4)) annotated_.push_back(result);
  return result;
}

Flow Builder::unary(const std::string& op, const Flow& x, const std::string& attributes) {
  return flow(x.shape, op, {x.name}, attributes);
}

Flow Builder::binary(const std::string& op, const Flow& x, const std::string& other) {
  const bool swaps = (op == "Add" || op == "Mul") && chance(40);
  return flow(x.shape, op, swaps ? Names{other, x.name} : Names{x.name, other});
}

std::string Builder::withAxes(const std::string& op, const std::string& x, const Ints& axes,
                              const std::string& attributes) {
  if (opset_ >= (op.starts_with("Reduce") && op != "ReduceSum" ? 18 : 13)) return node(op, {x, ints(axes)}, attributes);
  return node(op, {x}, listAttribute("axes", axes) + (attributes.empty() ? "" : ", " + attributes));
}

std::string Builder::slice(const std::string& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (opset_ < 10) return node("Slice", {x}, fmt::format("axes = [{}], starts = [{}], ends = [{}]", axis, start, end));
  Names inputs{x, ints({start}), ints({end}), ints({axis})};
  if (step != 1 || chance(50)) inputs.push_back(ints({step}));
  return node("Slice", inputs);
}

std::string Builder::concat(const Names& parts, int64_t axis) {
  return node("Concat", parts, intAttribute("axis", axis));
}

std::string Builder::cast(const std::string& x, DataType type) {
  return node("Cast", {x}, intAttribute("to", static_cast<int64_t>(type)));
}

Flow Builder::transpose(const Flow& x, const Ints& order) {
  Sizes shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  Flow result = flow(shape, "Transpose", {x.name}, listAttribute("perm", order));
  result.isExact = x.isExact;
  return result;
}

std::string Builder::sizeOf(const Flow& x, int64_t axis) {
  if (!x.shape[axis].isDynamic && chance(60)) return ints({x.shape[axis].number});
  if (opset_ >= 15 && chance(25)) return node("Shape", {x.name}, fmt::format("start = {}, end = {}", axis, axis + 1));
  const std::string shape = node("Shape", {x.name});
  if (chance(25)) return slice(shape, 0, axis, axis + 1);
  if (chance(20)) return node("Gather", {shape, ints({spell(axis, x.rank())})});
  std::string size = node("Gather", {shape, integer(spell(axis, x.rank()))});
  if (chance(15)) size = cast(cast(size, oneOf({DataType::Int32, DataType::Float, DataType::Int64})), DataType::Int64);
  return withAxes("Unsqueeze", size, {0});
}

std::string Builder::shapeLike(const Sizes& shape, const Flow& source) {
  Names parts;
  for (const Size& size : shape) {
    const auto axis = std::ranges::find(source.shape, size);
    parts.push_back(axis != source.shape.end() ? sizeOf(source, axis - source.shape.begin()) : ints({size.number}));
  }
  return concat(parts, 0);
}

Flow Builder::reshape(const Flow& x, const Sizes& shape, const Flow& source) {
  Ints target;
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool copies = i < x.shape.size() && x.shape[i] == shape[i];
    target.push_back(shape[i].isDynamic ? (copies ? 0 : -1) : shape[i].number);
  }
  if (std::ranges::count(target, -1) <= 1 && chance(40)) return flow(shape, "Reshape", {x.name, ints(target)});
  return flow(shape, "Reshape", {x.name, shapeLike(shape, source)}, opset_ >= 14 && chance(30) ? "allowzero = 1" : "");
}

std::string Builder::nested(const std::function<void()>& fill) {
  std::string outer = std::exchange(body_, {});
  ++depth_;
  fill();
  --depth_;
  return "{\n" + std::exchange(body_, std::move(outer)) + std::string(2 + 2 * depth_, ' ') + "}";
}

std::string Builder::capture(std::string name) {
  if (captures_ && std::ranges::count(*captures_, name) == 0) captures_->push_back(name);
  return name;
}

LocalFunction Builder::function(const std::string& x, const std::function<std::string()>& fill) {
  std::optional<Names> outer = std::exchange(captures_, Names());
  std::string result;
  const std::string body = nested([&] { result = fill(); });
  const Names captures = std::exchange(captures_, std::move(outer)).value_or(Names());
  Names parameters{x};
  for (const std::string& name : captures) parameters.push_back(capture(name));
  const std::string name = freshName("f");
  functions_ +=
      fmt::format("<domain: \"local\", opset_import: [\"\" : {}, \"local\" : 1]>\n{} <slope> ({}) => ({}) {}\n", opset_,
                  name, fmt::join(parameters, ", "), result, body);
  return {"local." + name, captures};
}

}  // namespace onnxslim::fuzz
