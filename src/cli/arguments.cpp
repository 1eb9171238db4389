#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include <charconv>

#include "ir/text.hpp"

namespace onnxslim::cli {
namespace {

constexpr const char* kExamples = R"(
Examples:
  onnxslim-cpp raw.onnx slim.onnx                            same opset, same inputs and outputs
  onnxslim-cpp raw.onnx slim.onnx --target onnxruntime       with Attention, SkipLayerNorm, BiasGelu
  onnxslim-cpp model.onnx model.onnx                         in place
  onnxslim-cpp raw.onnx slim.onnx --save-as-external-data    weights in slim.onnx.data

Exit codes: 0 done, 1 bad input or I/O failure, 2 usage.
)";

/// CLI11 would read "-1" as the largest unsigned number.
uint64_t parseCount(const std::string& flag, const std::string& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw CLI::ValidationError(flag, "'" + text + "' is not a whole number");
  return number;
}

class VerbatimFooter : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    return Formatter::make_help(app, std::move(name), mode) + kExamples;
  }
};

}  // namespace

std::variant<Arguments, ExitCode> parseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  Options& options = arguments.options;
  std::string input;
  std::string output;
  CLI::App app("Slims an ONNX model: fewer nodes, the same results.", "onnxslim-cpp");
  app.formatter(std::make_shared<VerbatimFooter>());
  app.set_version_flag("--version", "onnxslim-cpp " + std::string(version()), "Print the version and exit");
  app.add_option("input", input, "The model to slim")->required()->type_name("FILE");
  app.add_option("output", output, "Where to write the result; may be the input")->required()->type_name("FILE");
  app.add_option_function<std::string>(
         "--target",
         [&](const std::string& name) { options.target = name == "onnx" ? Target::Onnx : Target::OnnxRuntime; },
         "onnx adds only standard operators; onnxruntime also its own fused ones")
      ->check(CLI::IsMember({"onnx", "onnxruntime"}));
  app.add_option("--opset", options.opset, "Raise the model to this opset, for the fused operators that it has")
      ->check(CLI::Range(1, 1000))
      ->type_name("N");
  app.add_flag("--explain", arguments.explain, "List each near miss: the node, the rule, and why it declined");
  app.add_flag("--save-as-external-data", options.saveAsExternalData, "Write the weights to OUTPUT.data");
  app.add_flag("--mutable-initializer", options.mutableInitializers,
               "Keep initializers that are listed as inputs overridable");
  app.add_option_function<std::string>(
         "--size-threshold",
         [&](const std::string& text) { options.sizeThreshold = parseCount("--size-threshold", text); },
         "Fold every result up to this size, however the file grows")
      ->type_name("BYTES");
  CLI::Option* quiet = app.add_flag("-q,--quiet", arguments.quiet, "Print only warnings and errors");
  app.add_flag("--verbose", arguments.verbose, "Also print each rule's rewrites and each pass's time")->excludes(quiet);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitCode::Done;
  } catch (const CLI::ParseError& error) {
    std::cerr << "onnxslim-cpp: " << printable(error.what())
              << "\nUsage: onnxslim-cpp [OPTIONS] input output; --help lists the options.\n";
    return ExitCode::Usage;
  }
  arguments.input = input;
  arguments.output = output;
  return arguments;
}

}  // namespace onnxslim::cli
