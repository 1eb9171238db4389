#include <algorithm>

#include "cli/arguments.hpp"

namespace onnxslim::cli {
namespace {

Precision parsePrecision(const std::string& name) {
  if (name != "fp16" && name != "fp32") throw UsageError("'" + name + "' is neither fp16 nor fp32");
  return name == "fp16" ? Precision::Fp16 : Precision::Fp32;
}

}  // namespace

void addPrecisionFlags(Flags& flags, Arguments& arguments) {
  PrecisionOptions& options = arguments.options.precision;
  flags.section("PRECISION");
  flags
      .value("--dtype", "fp16|fp32", "Convert weights and activations; what would overflow fp16 stays fp32",
             [&](const std::string& name) { options.type = parsePrecision(name); })
      .alsoFor(Mode::Compare);
  flags.toggle("--keep-io-types", "With --dtype, leave the types of inputs and outputs as they are",
               options.keepIoTypes);
  flags.names("--keep-fp32", "NAME ...", "With --dtype fp16, operator types or node names that stay fp32",
              [&](const std::string& name) { options.keepFp32.push_back(name); });
}

void requireConsistentPrecision(const Options& options) {
  const PrecisionOptions& precision = options.precision;
  const auto isHalf = [](Variant variant) { return variant == Variant::Fp16 || variant == Variant::Q4Fp16; };
  if (std::ranges::any_of(options.variants, isHalf)) return;
  if (precision.keepIoTypes && precision.type == Precision::Unchanged)
    throw UsageError("--keep-io-types needs --dtype");
  if (!precision.keepFp32.empty() && precision.type != Precision::Fp16)
    throw UsageError("--keep-fp32 needs --dtype fp16");
}

}  // namespace onnxslim::cli
