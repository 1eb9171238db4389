#include "report/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "support/text.hpp"

namespace onnxslim {
namespace {

constexpr size_t kGap = 2;

/// fmt knows which characters are two columns wide, and says so by how much it pads.
size_t widthOf(const std::string& text) {
  const size_t room = text.size() + 1;
  return room - (fmt::formatted_size("{:<{}}", text, room) - text.size());
}

}  // namespace

void TextTable::addRow(std::vector<Cell> cells) {
  for (Cell& cell : cells) cell.text = printable(cell.text);
  rows_.push_back(std::move(cells));
}

std::string TextTable::render(bool color) const {
  constexpr std::array kEscapes{"", "\033[1m", "\033[32m", "\033[33m"};
  constexpr size_t kWidest = 64;  // one very long name should not push every row off the screen
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(kWidest, widthOf(row[i].text)));
  }
  std::string text;
  for (const auto& row : rows_) {
    if (row.empty()) text.append(std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1)), '-');
    for (size_t i = 0; i < row.size(); ++i) {
      const Cell& cell = row[i];
      const std::string padding(widths[i] - std::min(widths[i], widthOf(cell.text)), ' ');
      const bool isStyled = color && cell.style != Style::Plain && !cell.text.empty();
      const std::string shown =
          isStyled ? kEscapes.at(static_cast<size_t>(cell.style)) + cell.text + "\033[0m" : cell.text;
      text.append(i > 0 ? kGap : 0, ' ').append(i >= firstNumeric_ ? padding + shown : shown + padding);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string formatBytes(uint64_t bytes) {
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; scaled >= 999.995 && unit + 1 < kUnits.size(); ++unit) scaled /= 1000;
  return fmt::format("{:.2f} {}", scaled, kUnits.at(unit));
}

}  // namespace onnxslim
