#include "graphs/variants.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

namespace onnxslim::fuzz {
namespace {

Variant withShapesOf(const InputSet& inputs) {
  Variant variant{"--input-shapes"};
  for (const auto& [name, tensor] : inputs) {
    variant.flags += fmt::format(" {}:{}", name, fmt::join(tensor.dims(), ","));
    variant.options.edits.inputShapes.push_back({name, {tensor.dims().begin(), tensor.dims().end()}});
  }
  return variant;
}

void skipSomeRules(Variant& variant, std::mt19937_64& random) {
  static const std::vector<RuleInfo> kRules = listRules();
  const uint64_t percent = 5 + random() % 45;
  for (const RuleInfo& rule : kRules) {
    if (random() % 100 < percent) variant.options.skip.push_back(rule.name);
  }
  if (!variant.options.skip.empty())
    variant.flags += fmt::format(" --skip-optimizations {}", fmt::join(variant.options.skip, " "));
}

/// Rules then remove these wherever they can, and not only where that saves nodes.
void forbidSomeOps(Variant& variant) {
  variant.options.forbiddenOps = {"Einsum", "Loop", "ScatterND"};
  variant.flags += fmt::format(" --forbid-op {}", fmt::join(variant.options.forbiddenOps, " "));
}

}  // namespace

std::vector<Variant> variantsFor(uint64_t seed, const InputSet& inputs) {
  std::mt19937_64 random(~seed);
  std::vector<Variant> variants{
      {"--target onnx", {}},
      {"--target onnxruntime", {.target = Target::OnnxRuntime}},
      {"--opset 23", {.opset = 23}},
      random() % 3 == 0 ? Variant{"--dtype fp16 --keep-io-types", {.precision = {Precision::Fp16, true}}}
                        : withShapesOf(inputs),
  };
  for (Variant& variant : variants) {
    variant.options.verifyPasses = true;
    if (random() % 4 == 0) forbidSomeOps(variant);
    if (random() % 3 == 0) skipSomeRules(variant, random);
  }
  return variants;
}

}  // namespace onnxslim::fuzz
