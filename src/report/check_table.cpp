#include <fmt/format.h>

#include "onnxslim/check.hpp"
#include "report/text_table.hpp"

namespace onnxslim {
namespace {

using Status = OutputCheck::Status;
using Style = TextTable::Style;

std::string errorText(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

std::string outputsOf(const CheckReport& check, bool colour) {
  if (check.outputs.empty()) return {};
  TextTable table(1);
  table.addRow({{"Output", Style::Bold},
                {"Absolute error", Style::Bold},
                {"Relative error", Style::Bold},
                {"Check", Style::Bold}});
  table.addRule();
  for (const OutputCheck& output : check.outputs) {
    if (output.status == Status::Random) {
      table.addRow({{output.name}, {}, {}, {"not comparable: random"}});
      continue;
    }
    const bool matches = output.status == Status::Matches;
    table.addRow({{output.name},
                  {errorText(output.absoluteError)},
                  {errorText(output.relativeError)},
                  {matches ? "matches" : "differs", matches ? Style::Good : Style::Bad}});
  }
  return table.render(colour) + "\n";
}

}  // namespace

std::string formatCheck(const CheckReport& check, bool colour, bool withInputs) {
  std::string text = outputsOf(check, colour);
  for (size_t i = 0; withInputs && i < check.inputSets.size(); ++i) {
    text += fmt::format("Input set {}: {}\n", i + 1, check.inputSets[i]);
  }
  const size_t sets = check.inputSets.size();
  text +=
      fmt::format("The check {} on {} input set{}", check.passed() ? "passed" : "failed", sets, sets == 1 ? "" : "s");
  if (check.droppedSets > 0) text += fmt::format("; the original could not run {} more", check.droppedSets);
  return text + ".\n";
}

}  // namespace onnxslim
