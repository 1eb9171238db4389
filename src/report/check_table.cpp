#include <fmt/format.h>

#include "report/phrases.hpp"
#include "report/text_table.hpp"

namespace onnxslim {
namespace {

using Status = OutputCheck::Status;
using Style = TextTable::Style;

std::string errorText(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

std::string outputsOf(const CheckReport& check, bool color) {
  if (check.outputs.empty()) return {};
  TextTable table(1);
  table.addRow({{"Output", Style::Bold},
                {"Absolute error", Style::Bold},
                {"Relative error", Style::Bold},
                {"Check", Style::Bold}});
  table.addRule();
  for (const OutputCheck& output : check.outputs) {
    if (const bool isRandom = output.status == Status::Random; isRandom || output.status == Status::Empty) {
      table.addRow({{output.name}, {}, {}, {isRandom ? "not comparable: random" : "not comparable: no numbers"}});
      continue;
    }
    const bool matches = output.status == Status::Matches;
    table.addRow({{output.name},
                  {errorText(output.absoluteError)},
                  {errorText(output.relativeError)},
                  {matches ? "matches" : "differs", matches ? Style::Good : Style::Bad}});
  }
  return table.render(color) + "\n";
}

}  // namespace

std::string formatCheck(const CheckReport& check, bool color, bool withInputs) {
  std::string text = outputsOf(check, color);
  for (size_t i = 0; withInputs && i < check.inputSets.size(); ++i) {
    text += fmt::format("Input set {}: {}\n", i + 1, check.inputSets[i]);
  }
  return text + verdictOf(check) + "\n";
}

}  // namespace onnxslim
