#include "cli/arguments.hpp"

namespace onnxslim::cli {
namespace {

constexpr const char* kFooter = R"(
Examples:
  onnxslim-cpp raw.onnx slim.onnx                            same opset, same inputs and outputs
  onnxslim-cpp raw.onnx slim.onnx --target onnxruntime       with Attention, SkipLayerNorm, BiasGelu
  onnxslim-cpp raw.onnx slim.onnx --model-check              only a result that gives the same outputs
  onnxslim-cpp model.onnx model.onnx                         in place
  onnxslim-cpp raw.onnx slim.onnx --save-as-external-data    weights in slim.onnx.data
  onnxslim-cpp --compare a.onnx b.onnx                       whether and where two models differ

Exit codes: 0 done, 1 bad input or I/O failure, 2 usage, 3 the check failed.
)";

}  // namespace

void Arguments::requirePaths(const std::vector<std::string>& names) const {
  if (paths.size() < names.size()) throw UsageError(names[paths.size()] + " is required");
  if (paths.size() > names.size()) throw UsageError("the argument '" + paths[names.size()] + "' was not expected");
}

std::optional<Arguments> parseArguments(std::vector<std::string> words) {
  Arguments arguments;
  Flags flags;
  addSlimFlags(flags, arguments);
  addPrecisionFlags(flags, arguments);
  addCheckFlags(flags, arguments);
  if (!flags.parse(std::move(words), kFooter, arguments.paths)) return std::nullopt;
  if (arguments.quiet && arguments.verbose) throw UsageError("--verbose excludes --quiet");
  requireConsistent(arguments.options.precision);
  return arguments;
}

}  // namespace onnxslim::cli
