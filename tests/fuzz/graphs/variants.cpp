#include "graphs/variants.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "target/profile.hpp"

namespace onnxslim::fuzz {
namespace {

void fixShapes(Variant& variant, const InputSet& inputs) {
  variant.flags += " --input-shapes";
  for (const auto& [name, tensor] : inputs) {
    variant.flags += fmt::format(" {}:{}", name, fmt::join(tensor.dims(), ","));
    variant.options.edits.inputShapes.push_back({name, {tensor.dims().begin(), tensor.dims().end()}});
  }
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

/// Each option is drawn by itself, so that any combination comes up.
Variant drawVariant(const std::string& target, const InputSet& inputs, std::mt19937_64& random) {
  const auto chance = [&](uint64_t percent) { return random() % 100 < percent; };
  Variant variant{"--target " + target, {.target = targetNamed(target), .verifyPasses = true}};
  Options& options = variant.options;
  if (chance(40)) {
    options.opset = chance(50) ? 23 : 11 + static_cast<int>(random() % 15);
    if (const int highest = profileOf(options.target).highestOpset) options.opset = std::min(*options.opset, highest);
    variant.flags += fmt::format(" --opset {}", *options.opset);
  }
  if (chance(15)) {
    options.precision = {Precision::Fp16, true};
    variant.flags += " --dtype fp16 --keep-io-types";
  }
  if (chance(25)) {
    const size_t kind = random() % (options.precision.type == Precision::Fp16 ? 2 : 3);
    options.quantize.type = std::array{Quantization::Q8, Quantization::Q4, Quantization::Int8}.at(kind);
    variant.flags += std::string(" --quantize ") + std::array{"q8", "q4", "int8"}.at(kind);
  }
  if (chance(20)) fixShapes(variant, inputs);
  if (chance(10)) {
    options.edits.inlineFunctions = true;
    variant.flags += " --inline-functions";
  }
  if (chance(25)) forbidSomeOps(variant);
  if (chance(30)) skipSomeRules(variant, random);
  if (options.quantize.isWanted() && options.precision.type != Precision::Fp16 && chance(80)) {  // which saves time
    options.noRun = true;
    variant.flags += " --no-run";
  }
  return variant;
}

}  // namespace

std::vector<Variant> variantsFor(uint64_t seed, const InputSet& inputs) {
  static const std::vector<std::string> kTargets = targetNames();
  std::mt19937_64 random(~seed);
  return {{"--target onnx", {.verifyPasses = true}},
          drawVariant("onnx", inputs, random),
          drawVariant("onnxruntime", inputs, random),
          drawVariant(kTargets[random() % kTargets.size()], inputs, random)};
}

}  // namespace onnxslim::fuzz
