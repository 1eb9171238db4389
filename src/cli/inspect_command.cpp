#include <algorithm>
#include <iostream>

#include "cli/outcome.hpp"
#include "cli/reports.hpp"
#include "cli/terminal.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

/// Into the current folder, under the names that onnxslim gives these files.
void dumpNodes(const Arguments& arguments, Outcome& outcome) {
  std::map<std::string, size_t> seen;
  for (const ModelSummary& model : outcome.inspected) {
    const std::string stem = model.path.filename().string();
    const size_t number = ++seen[stem];
    try {
      const std::string name = stem + (number > 1 ? "_" + std::to_string(number) : "") + "_model_info.csv";
      requireOnlyReportReplaced(name, arguments);
      writeTextFile(name, formatNodeCsv(listNodes(model.path)));
    } catch (const Error& fault) {
      outcome.failures.push_back({Failure::Kind::Input, model.path, fault.what()});
    }
  }
}

void print(const std::vector<ModelSummary>& models, bool withCost) {
  std::cout << formatInspection(models, wantsColour());
  if (!withCost) return;
  for (const ModelSummary& model : models) {
    if (models.size() > 1) std::cout << '\n' << printable(model.path.string()) << ":\n";
    std::cout << '\n' << formatCostTable(*model.cost, wantsColour());
  }
}

}  // namespace

void addInspectFlags(Flags& flags, Arguments& arguments) {
  flags.section("INSPECTING", {Mode::Inspect});
  flags.toggle("--inspect", "Describe each model or folder given, without slimming or reading weights",
               [&] { arguments.command = runInspect; });
  flags.toggle("--dump-to-disk", "With --inspect, list each node's outputs in ./MODEL_model_info.csv",
               arguments.dumpsNodes);
}

ExitCode runInspect(const Arguments& arguments) {
  if (arguments.paths.empty()) throw UsageError("a model is required");
  return runReported(arguments, [&] {
    Outcome outcome = inspectAll({arguments.paths.begin(), arguments.paths.end()}, arguments.options.cost);
    if (arguments.dumpsNodes) dumpNodes(arguments, outcome);
    if (arguments.printsTables()) print(outcome.inspected, arguments.showsCost);
    return outcome;
  });
}

}  // namespace onnxslim::cli
