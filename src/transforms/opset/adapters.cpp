// Changes after opset 7.
#include "transforms/opset/adapters.hpp"

#include <algorithm>
#include <limits>

#include "tensor/recipes.hpp"

namespace onnxslim::adapt {
namespace {

/// Runs the node on the input with its dims from `axis` on merged, and restores them afterwards.
void flattenAround(Conversion& c, int64_t axis, const std::optional<Ints>& merged) {
  constexpr int kFirstWithAllowZero = 14;
  Value* input = c.node().input(0);
  if (const int64_t count = merged ? elementCount(*merged).value_or(0) : 0; count > 0) {
    const auto afterLeading = [&](Ints dims) {
      dims.insert(dims.begin(), c.fact(0).shape.value().size() - merged->size(), 0);
      return dims;
    };
    c.append([&](Value* result) { return build::reshape(c, result, afterLeading(*merged)); });
    return c.setInput(0, build::reshape(c, input, afterLeading({count})));
  }
  if (c.opset() < kFirstWithAllowZero) throw Unconvertible("it flattens dims that may be empty, which needs opset 14");
  Value* shape = c.add(Op::Shape, {input});
  c.append([&](Value* result) { return c.add(Op::Reshape, {result, shape}, {{"allowzero", int64_t{1}}}); });
  c.setInput(0, c.add(Op::Flatten, {input}, {{"axis", axis}}));
}

}  // namespace

void keepFirstOutput(Conversion& c, const std::string& why) {
  const auto isPinned = [](const Value* output) { return output != nullptr && output->pinned; };
  Values& outputs = c.node().outputs;
  if (c.node().usesExtraOutputs() || std::any_of(outputs.begin() + 1, outputs.end(), isPinned))
    throw Unconvertible(why);
  outputs.resize(1);
}

Value* takeList(Conversion& c, std::string_view name) {
  Value* list = c.take(name);
  return list != nullptr ? list : c.list({});
}

void batchNorm9(Conversion& c) {
  if (c.get<int64_t>("spatial", 1) == 0 && !c.fact(1).hasRank(1)) {
    throw Unconvertible("opset 9 has no statistics for each position (spatial=0)");
  }
  c.drop("spatial");
}

void batchNorm14(Conversion& c) {
  Values& outputs = c.node().outputs;
  if (std::any_of(outputs.begin() + 1, outputs.end(), [](const Value* output) { return output != nullptr; })) {
    throw Unconvertible("it is in training mode, whose outputs changed in opset 14");
  }
  outputs.resize(1);
}

void dropout10(Conversion& c) { keepFirstOutput(c, "its mask is read, and has another type from opset 10 on"); }

void dropout12(Conversion& c) {
  keepFirstOutput(c, "its mask is read, and has other values from opset 12 on");
  c.setInput(1, c.take("ratio"));
}

void slice10(Conversion& c) {
  c.setInput(1, takeList(c, "starts"));
  c.setInput(2, takeList(c, "ends"));
  c.setInput(3, c.take("axes"));
}

void topK10(Conversion& c) {
  Value* k = takeList(c, "k");
  c.setInput(1, k->constant ? c.constant(k->constant->reshaped({k->constant->count()})) : build::unsqueeze(c, k, {0}));
}

void clip11(Conversion& c) {
  // An absent bound was float32's limit; now it is that of the input's type.
  const DataType type = c.fact(0).type;
  const auto bound = [&](std::string_view name, float limit) {
    Value* given = c.take(name);
    const bool mayBeWider = type == DataType::Double || type == DataType::Undefined;
    return c.inInputType(given == nullptr && mayBeWider ? c.scalar(DataType::Float, limit) : given);
  };
  c.setInput(1, bound("min", std::numeric_limits<float>::lowest()));
  c.setInput(2, bound("max", std::numeric_limits<float>::max()));
}

void pad11(Conversion& c) {
  c.setInput(1, takeList(c, "pads"));
  Value* fill = c.take("value");
  const bool isZero =
      fill == nullptr || (fill->constant && identical(*fill->constant, Tensor::scalar(DataType::Float, 0)));
  if (!isZero) c.setInput(2, c.inInputType(fill));
}

void scatter11(Conversion& c) { c.node().type = "ScatterElements"; }

void axesToInput(Conversion& c) { c.setInput(1, c.node().type == "Unsqueeze" ? takeList(c, "axes") : c.take("axes")); }

void erf13(Conversion& c) {
  if (isInteger(c.fact(0).type)) throw Unconvertible("it takes no integers from opset 13 on");
}

/// The default is the same, but ONNX's strict checker fails on version 13 unless it is spelled out.
void meanVarianceNorm13(Conversion& c) {
  if (c.node().findAttribute("axes") == nullptr) c.set("axes", Ints{0, 2, 3});
}

/// Until 13 the operator ran over all dims from `axis` on, as one.
void softmax13(Conversion& c) {
  const auto axis = c.get<int64_t>("axis", 1);
  const auto shape = c.fact(0).shape;
  const auto first = shape ? normalizeAxis(axis, shape->size()) : std::nullopt;
  if (axis == -1) return;
  c.set("axis", int64_t{-1});
  if (!first) return flattenAround(c, axis, std::nullopt);
  const auto merged = std::span(*shape).subspan(*first);
  const auto mayBeLong = [](const Dim& dim) { return dim != 1; };
  if (std::ranges::count_if(merged, mayBeLong) > 1) return flattenAround(c, axis, constants(merged));
  const auto only = std::ranges::find_if(merged, mayBeLong);
  if (only != merged.end()) c.set("axis", static_cast<int64_t>(only - merged.end()));
}

void split13(Conversion& c) { c.setInput(1, c.take("split")); }

void split18(Conversion& c) {
  if (c.node().input(1) != nullptr && c.fact(1).staticDims() != Ints{0}) return;
  const int64_t parts = std::ssize(c.node().outputs);
  const auto axis = c.get<int64_t>("axis", 0);
  const auto shape = c.fact(0).shape;
  const auto index = shape ? normalizeAxis(axis, shape->size()) : std::nullopt;
  if (index && c.isProvenPositive((*shape)[*index])) {
    c.setInput(1, nullptr);
    return c.set("num_outputs", parts);
  }
  // With num_outputs, ONNX Runtime rejects an empty axis.
  Attributes range{{"start", axis}};
  if (axis != -1) range.push_back({"end", checkedAdd(axis, 1).value_or(axis)});
  Value* length = c.add(Op::Shape, {c.node().input(0)}, range);
  c.setInput(1, c.add(Op::Div, {length, c.list(Ints(static_cast<size_t>(parts), parts))}));
}

void roiAlign16(Conversion& c) { c.set("coordinate_transformation_mode", "output_half_pixel"); }

void dft20(Conversion& c) {
  Value* axis = c.take("axis");
  c.setInput(2, axis != nullptr ? axis : c.scalar(DataType::Int64, 1));
}

void gridSample20(Conversion& c) {
  const auto mode = c.get<std::string>("mode", "");
  if (mode == "bilinear" || mode == "bicubic") c.set("mode", mode.substr(2));
}

/// Scale and bias had an element for each group; now they have one for each channel.
void groupNorm21(Conversion& c) {
  constexpr int64_t kMostChannels = 1 << 20;
  const auto groups = c.get<int64_t>("num_groups", 0);
  const Fact input = c.fact(0);
  const int64_t channels = input.shape && input.shape->size() > 1 ? (*input.shape)[1].constant().value_or(0) : 0;
  if (groups <= 0 || channels <= 0 || channels > kMostChannels || channels % groups != 0) {
    throw Unconvertible("the number of channels in each of its groups is unknown");
  }
  if (input.type == DataType::Double) c.set("stash_type", static_cast<int64_t>(input.type));
  if (channels == groups) return;
  Ints groupOf;
  for (int64_t channel = 0; channel < channels; ++channel) groupOf.push_back(channel / (channels / groups));
  for (const size_t index : {1U, 2U}) {
    const auto weight = c.constantInput(index);
    c.setInput(index, weight && weight->dims() == Ints{groups} && isFloat(weight->type())
                          ? c.constant(gathered(*weight, 0, groupOf, {channels}))
                          : c.add(Op::Gather, {c.node().input(index), c.list(groupOf)}));
  }
}

}  // namespace onnxslim::adapt
