#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxslim {

/// Aligned columns for a terminal.
class TextTable {
 public:
  enum class Style : uint8_t { Plain, Bold, Good, Bad };

  struct Cell {
    std::string text;
    Style style = Style::Plain;
  };

  /// Columns from `firstNumeric` on are aligned to the right.
  explicit TextTable(size_t firstNumeric) : firstNumeric_(firstNumeric) {}

  /// The text may come straight from a model: it is escaped here.
  void addRow(std::vector<Cell> cells);
  void addRule() { rows_.emplace_back(); }
  std::string render(bool color) const;

 private:
  size_t firstNumeric_;
  std::vector<std::vector<Cell>> rows_;
};

/// As in "1.25 MB".
std::string formatBytes(uint64_t bytes);

}  // namespace onnxslim
