#include <algorithm>

#include "cli/arguments.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

Quantization parseQuantization(const std::string& name) {
  const std::string lower = lowerCase(name);
  if (lower == "q4f16") throw UsageError("for q4f16, give --quantize q4 --dtype fp16");
  if (lower != "q8" && lower != "q4") throw UsageError(quote(name) + " is neither q8 nor q4");
  return lower == "q8" ? Quantization::Q8 : Quantization::Q4;
}

int parseBlockSize(const std::string& text) {
  const uint64_t size = parseCount(text);
  if (std::ranges::count(kBlockSizes, size) == 0) throw UsageError("it must be 16, 32, 64, 128 or 256");
  return static_cast<int>(size);
}

}  // namespace

void addQuantizeFlags(Flags& flags, Arguments& arguments) {
  QuantizeOptions& options = arguments.options.quantize;
  flags.section("QUANTIZING");
  flags.value("--quantize", "q8|q4", "Store the weights as integers of 8 or 4 bits, which changes the results",
              [&](const std::string& name) { options.type = parseQuantization(name); });
  flags.value("--block-size", "N", "How many numbers share a scale: 16, 32, 64, 128 or 256",
              [&](const std::string& text) { options.blockSize = parseBlockSize(text); });
  flags.names("--keep-float", "NAME ...", "Operator types or node names whose weights are not quantized",
              [&](const std::string& name) { options.keepFloat.push_back(name); });
}

void requireConsistent(const QuantizeOptions& options) {
  if (options.isWanted()) return;
  if (options.blockSize) throw UsageError("--block-size needs --quantize");
  if (!options.keepFloat.empty()) throw UsageError("--keep-float needs --quantize");
}

}  // namespace onnxslim::cli
