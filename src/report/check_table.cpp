#include <fmt/format.h>

#include <algorithm>

#include "report/phrases.hpp"
#include "report/text_table.hpp"

namespace onnxslim {
namespace {

using Status = OutputCheck::Status;
using Style = TextTable::Style;

std::string errorText(double error) { return error == 0 ? "0" : fmt::format("{:.1e}", error); }

std::string figureText(const std::optional<double>& figure, fmt::format_string<double> format) {
  return figure ? fmt::format(format, double{*figure}) : "";
}

TextTable::Cell verdictCell(const OutputCheck& output, bool isLossy) {
  if (output.status == Status::Random) return {"not comparable: random"};
  if (output.status == Status::Empty) return {"not comparable: no numbers"};
  if (output.status == Status::Resized) return {"not comparable: another size"};
  if (output.status == Status::Differs) return {"differs", Style::Bad};
  if (isLossy) return {"passes", Style::Good};
  return {output.noise ? "within its noise of " + errorText(*output.noise) : "matches", Style::Good};
}

std::string outputsOf(const CheckReport& check, bool color) {
  if (check.outputs.empty()) return {};
  const bool hasScores =
      std::ranges::any_of(check.outputs, [](const OutputCheck& output) { return output.klDivergence.has_value(); });
  TextTable table(1);
  const auto addRow = [&](std::vector<TextTable::Cell> cells) {
    if (!hasScores) cells.erase(cells.end() - 3, cells.end() - 1);
    table.addRow(std::move(cells));
  };
  std::vector<TextTable::Cell> header;
  for (const char* title : {"Output", "Absolute error", "Relative error", "Cosine", "Top-1", "KL", "Check"})
    header.push_back({title, Style::Bold});
  addRow(header);
  table.addRule();
  for (const OutputCheck& output : check.outputs) {
    const bool isCompared = output.status == Status::Matches || output.status == Status::Differs;
    addRow({{output.name},
            {isCompared ? errorText(output.absoluteError) : ""},
            {isCompared ? errorText(output.relativeError) : ""},
            {figureText(output.cosine, "{:.6f}")},
            {figureText(output.top1Agreement, "{:.3f}")},
            {figureText(output.klDivergence, "{:.2g}")},
            verdictCell(output, check.isLossy)});
  }
  return table.render(color) + "\n";
}

}  // namespace

std::string formatCheck(const CheckReport& check, bool color, bool withInputs) {
  std::string text = outputsOf(check, color);
  for (size_t i = 0; withInputs && i < check.inputSets.size(); ++i) {
    text += fmt::format("Input set {}: {}\n", i + 1, check.inputSets[i]);
  }
  text += verdictOf(check) + "\n";
  for (const std::string& gap : gapsOf(check)) text += gap + "\n";
  return text;
}

}  // namespace onnxslim
