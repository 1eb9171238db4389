#include "report/loss_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/changes.hpp"
#include "report/text_table.hpp"
#include "support/wording.hpp"

namespace onnxslim {
namespace {

template <typename Worse>
std::string worstFigure(const Report& run, std::optional<double> OutputCheck::* measure, Worse isWorse,
                        fmt::format_string<double> format) {
  std::optional<double> worst;
  for (const OutputCheck& output : run.loss ? run.loss->outputs : std::vector<OutputCheck>()) {
    const std::optional<double>& figure = output.*measure;
    if (figure && !output.isCache && (!worst || isWorse(*figure, *worst))) worst = figure;
  }
  return worst ? fmt::format(format, double{*worst}) : "";
}

std::string inMilliseconds(double seconds) {
  return seconds >= 0.1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.3g} ms", seconds * 1000);
}

bool isTimed(const Report& run) { return run.latency && run.latency->whyUntimed.empty(); }

std::vector<std::string> rowOf(const Report& run) {
  return {run.after.name,
          formatBytes(run.after.bytes),
          percent(run.before.bytes, run.after.bytes),
          worstFigure(run, &OutputCheck::cosine, std::less(), "{:.5f}"),
          worstFigure(run, &OutputCheck::klDivergence, std::greater(), "{:.3g}"),
          worstFigure(run, &OutputCheck::top1Agreement, std::less(), "{:.3f}"),
          isTimed(run) ? inMilliseconds(run.latency->secondsAfter) : "",
          isTimed(run) ? fmt::format("{:.2f}x{}", run.latency->ratio, run.latency->isSlower() ? " slower" : "") : ""};
}

std::vector<std::string> methodOf(const Report& run) {
  const CheckReport& loss = run.loss.value();
  std::vector<std::string> sentences{
      fmt::format("The loss is the mean over {}{}.",
                  countOf(loss.inputSets.size(), loss.hasRealSamples ? "real sample" : "generated sample"),
                  loss.sharesCalibrationSample ? ", which calibration saw too; give --data more"
                                               : (loss.hasRealSamples ? "" : "; --data gives real ones"))};
  if (!loss.defaultLevelGap.empty())
    sentences.push_back("It was measured with the runtime's optimizer off, since " + loss.defaultLevelGap + ".");
  if (isTimed(run)) {
    sentences.push_back("The latency is that of one thread, on " + run.latency->inputs + ".");
  } else if (run.latency) {
    sentences.push_back("Nothing was timed: " + run.latency->whyUntimed + ".");
  }
  return sentences;
}

void dropEmptyColumns(LossRows& table) {
  for (size_t column = table.titles.size() - 1; column > 0; --column) {
    if (!std::ranges::all_of(table.rows, [&](const std::vector<std::string>& row) { return row[column].empty(); }))
      continue;
    table.titles.erase(table.titles.begin() + static_cast<ptrdiff_t>(column));
    for (std::vector<std::string>& row : table.rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
}

}  // namespace

LossRows lossRowsOf(const Report& run) {
  if (!run.loss && run.variants.empty()) return {};
  LossRows table{{"File", "Size", "Change", "Cosine", "KL", "Top-1", "Latency", "Ratio"}};
  const Report& measured = run.variants.empty() ? run : run.variants.back();
  table.rows.push_back({run.before.name, formatBytes(run.before.bytes), "", "", "", "",
                        isTimed(measured) ? inMilliseconds(measured.latency->secondsBefore) : "", ""});
  table.rows.push_back(rowOf(run));
  std::ranges::transform(run.variants, std::back_inserter(table.rows), rowOf);
  if (measured.loss) table.sentences = methodOf(measured);
  dropEmptyColumns(table);
  return table;
}

std::string formatLoss(const Report& report, bool color) {
  const LossRows loss = lossRowsOf(report);
  if (loss.rows.empty()) return {};
  TextTable table(1);
  const auto addRow = [&](const std::vector<std::string>& texts, TextTable::Style style) {
    std::vector<TextTable::Cell> cells;
    for (const std::string& text : texts) cells.push_back({text, style});
    table.addRow(std::move(cells));
  };
  addRow(loss.titles, TextTable::Style::Bold);
  table.addRule();
  for (const std::vector<std::string>& row : loss.rows) addRow(row, TextTable::Style::Plain);
  std::string text = table.render(color) + "\n";
  for (const std::string& sentence : loss.sentences) text += sentence + "\n";
  return text;
}

}  // namespace onnxslim
