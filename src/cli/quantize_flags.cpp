#include <algorithm>

#include "cli/arguments.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

Quantization parseQuantization(const std::string& name) {
  const std::string lower = lowerCase(name);
  if (lower == "q4f16") throw UsageError("for q4f16, give --quantize q4 --dtype fp16");
  if (lower == "int8") return Quantization::Int8;
  if (lower != "q8" && lower != "q4") throw UsageError(quote(name) + " is none of int8, q8 and q4");
  return lower == "q8" ? Quantization::Q8 : Quantization::Q4;
}

int parseBlockSize(const std::string& text) {
  const uint64_t size = parseCount(text);
  if (std::ranges::count(kBlockSizes, size) == 0) throw UsageError("it must be 16, 32, 64, 128 or 256");
  return static_cast<int>(size);
}

Variant parseVariant(const std::string& name) {
  for (const Variant variant : kVariants) {
    if (nameOf(variant) == lowerCase(name)) return variant;
  }
  throw UsageError(quote(name) + " is none of fp16, q8, q4, q4f16 and int8");
}

bool hasVariant(const Options& options, std::initializer_list<Variant> wanted) {
  return std::ranges::find_first_of(options.variants, wanted) != options.variants.end();
}

}  // namespace

void addQuantizeFlags(Flags& flags, Arguments& arguments) {
  QuantizeOptions& options = arguments.options.quantize;
  flags.section("QUANTIZING");
  flags.value("--quantize", "int8|q8|q4",
              "Store the weights in 8 or 4 bits; int8 also computes in integers, which is faster",
              [&](const std::string& name) { options.type = parseQuantization(name); });
  flags.value("--block-size", "N", "How many numbers share a scale: 16, 32, 64, 128 or 256",
              [&](const std::string& text) { options.blockSize = parseBlockSize(text); });
  flags.names("--keep-float", "NAME ...", "Operator types or node names whose weights are not quantized",
              [&](const std::string& name) { options.keepFloat.push_back(name); });
  flags.toggle("--calibrate", "Take more time and samples, to round with less loss", options.calibrate);
  flags.amount("--fit-size", "SIZE", "Pick 4 bits, 8 bits or float for each weight, to fit with the least loss",
               [&](const std::string& text) { options.fitSize = parseByteSize(text); });
  flags.names(
      "--variants", "fp16,q8,q4,q4f16,int8", "Also write these forms of the result, named as Transformers.js has them",
      splittingAtCommas([&](const std::string& name) { arguments.options.variants.push_back(parseVariant(name)); }));
}

void addUsualVariants(Arguments& arguments) {
  Options& options = arguments.options;
  const bool namesForms =
      !options.variants.empty() || options.quantize.isWanted() || options.precision.type == Precision::Fp16;
  std::error_code error;
  if (options.target == Target::TransformersJs && !namesForms && !arguments.paths.empty() &&
      std::filesystem::is_directory(arguments.paths[0], error))
    options.variants = {Variant::Fp16, Variant::Q8, Variant::Q4, Variant::Q4Fp16};
}

void requireConsistentQuantizing(const Options& options) {
  const QuantizeOptions& quantize = options.quantize;
  if (quantize.fitSize && quantize.type != Quantization::None)
    throw UsageError("--fit-size excludes --quantize, since it picks the widths itself");
  if (quantize.type == Quantization::Int8 && options.precision.type == Precision::Fp16)
    throw UsageError("--quantize int8 excludes --dtype fp16, since the integer kernels take fp32");
  if (!options.variants.empty() && (quantize.isWanted() || options.precision.type == Precision::Fp16))
    throw UsageError("--variants excludes --quantize, --fit-size and --dtype fp16, since each variant has its own");
  if (quantize.isWanted() || hasVariant(options, {Variant::Q8, Variant::Q4, Variant::Q4Fp16, Variant::Int8})) return;
  if (quantize.blockSize) throw UsageError("--block-size needs --quantize");
  if (!quantize.keepFloat.empty()) throw UsageError("--keep-float needs --quantize");
  if (quantize.calibrate) throw UsageError("--calibrate needs --quantize");
}

}  // namespace onnxslim::cli
