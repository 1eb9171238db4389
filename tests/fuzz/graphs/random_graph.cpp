#include "graphs/random_graph.hpp"

#include <algorithm>

#include "graphs/blocks.hpp"
#include "samples/input_values.hpp"

namespace onnxslim::fuzz {
namespace {

Flow firstInput(Builder& b) {
  const auto sized = [&](const char* name) { return b.chance(65) ? name : std::to_string(b.between(1, 5)); };
  const std::string width = b.oneOf({"2", "3", "4", "6", "8"});
  switch (b.between(0, 5)) {
    case 0:
      return b.floatInput({sized("N"), width});
    case 1:
    case 3:
      return b.floatInput({sized("N"), width, sized("H"), sized("S")});
    case 2:
      return b.floatInput({sized("N"), sized("S"), sized("T")});
    default:
      return b.floatInput({sized("N"), sized("S"), width});
  }
}

/// A second input that meets `x` in a broadcast, under dim names of its own.
Flow joinInput(Builder& b, const Flow& x) {
  Names axes;
  Sizes shape = x.shape;
  for (Size& size : shape) {
    axes.push_back(size.isDynamic ? b.oneOf({"N", "S", "T", "1"}) : std::to_string(size.number));
    if (size.isDynamic && axes.back() != "1") size = b.unknown();
  }
  return b.flow(shape, "Add", {x.name, b.floatInput(axes).name});
}

bool isLarge(const Flow& x) {
  int64_t count = 1;
  for (const Size& size : x.shape) count *= size.isDynamic ? 4 : size.number;
  return count > 2000;
}

Flow addBlocks(Builder& b, Flow x, int64_t count, std::vector<Flow>& outputs) {
  const std::vector<Blocks> families{shapeBlocks(),   layoutBlocks(), elementwiseBlocks(), layerBlocks(),
                                     algebraBlocks(), imageBlocks(),  controlBlocks(),     precisionBlocks()};
  const int64_t favourite = x.rank() == 4 && b.chance(40) ? 5 : b.between(0, 4);
  for (int64_t tries = 3 * count; count > 0 && tries > 0 && !isLarge(x); --tries) {
    const Blocks& family = families[b.chance(45) ? favourite : b.oneOf({0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7})];
    const Flow next = b.chance(2) ? joinInput(b, x) : family[b.between(0, std::ssize(family) - 1)](b, x);
    if (next.name == x.name) continue;
    --count;
    if (b.chance(10)) {
      outputs.push_back(next);  // a side branch
    } else {
      x = next;
    }
  }
  return x;
}

Flow addTransformer(Builder& b) {
  Flow x = b.floatInput({"N", "S", b.oneOf({"4", "8"})});
  for (int64_t layers = b.between(1, 2); layers > 0; --layers) x = attention(b, x);
  return x;
}

InputSet makeInputs(const Builder& b, const std::map<char, int64_t>& sizes, const ValuePlan& plan,
                    std::mt19937& random) {
  InputSet inputs;
  for (const GraphInput& input : b.inputs()) {
    Ints dims;
    for (const std::string& axis : input.axes) {
      const bool isSum = axis.find('+') != std::string::npos;
      dims.push_back(sizes.contains(axis[0]) ? sizes.at(axis[0]) + (isSum ? sizes.at(axis.back()) : 0)
                                             : std::stoll(axis));
    }
    inputs.push_back({input.name, makeInput(input.type, dims, input.role, plan, random)});
  }
  return inputs;
}

std::vector<InputSet> makeInputSets(Builder& b, uint64_t seed) {
  constexpr int kSets = 6;
  std::mt19937 random(seed);
  std::vector<InputSet> sets;
  for (int set = 0; set < kSets; ++set) {
    std::map<char, int64_t> sizes;
    for (const char name : {'N', 'S', 'T', 'P', 'H'}) {
      const int64_t least = b.attends && name != 'P' ? 1 : 0;
      sizes[name] = set < 2 ? 1 + 2 * set : (set < 4 ? b.between(2, 7) : b.between(least, 2));
    }
    sets.push_back(makeInputs(b, sizes, {static_cast<ValuePlan::Padding>(set % 4), set % 2 == 0, 3}, random));
  }
  if (b.inputs().size() > 1) {
    std::map<char, int64_t> sizes{{'N', 2}, {'S', 3}, {'T', 3}, {'P', 2}, {'H', 3}};
    InputSet& apart = sets.emplace_back(makeInputs(b, sizes, {.largestCount = 3}, random));
    sizes[b.oneOf({'N', 'N', 'S'})] = 1;
    const auto input = static_cast<size_t>(b.between(0, std::ssize(apart) - 1));
    apart[input] = makeInputs(b, sizes, {.largestCount = 3}, random)[input];
  }
  return sets;
}

}  // namespace

RandomGraph makeRandomGraph(uint64_t seed) {
  Builder b(seed);
  std::vector<Flow> outputs;
  const bool attends = b.chance(20);
  Flow start = attends ? addTransformer(b) : firstInput(b);
  if (b.chance(10)) start = quantized(b, start);
  const Flow end = addBlocks(b, start, attends ? b.between(0, 2) : b.between(2, 8), outputs);
  outputs.push_back(end);
  return {b.finish(outputs), makeInputSets(b, seed), b.usesHalf, b.rounds || b.attends};
}

}  // namespace onnxslim::fuzz
