#pragma once

#include "cost/columns.hpp"
#include "onnxslim/report.hpp"

// What the formatters share. None of it escapes a model's names.
namespace onnxslim::cost {

/// A figure for the whole model.
struct Total {
  std::string title;
  Count count;
  bool isBytes = false;
};

/// The last one is the traffic with local memory, if the report has it.
std::vector<Total> totalsOf(const CostReport& report);

/// As in "4.09 G", "1.25 MB" or the formula; ">= " marks a partial count, and "?" one of which nothing is known.
std::string brief(const Count& count, bool isBytes);
/// As in "512 KiB".
std::string capacityText(uint64_t bytes);
/// As in "-12.5%". Empty unless both are complete numbers, and differ.
std::string changeText(const Count& before, const Count& after);
/// Which dims need a size. Empty if none does.
std::string adviceOnDims(const CostReport& report);
/// The sizes used, the gaps and the notes, as sentences that are safe to print.
std::vector<std::string> remarksOn(const CostReport& report);
/// The remarks of both reports. A remark that applies to only one of them names it.
std::vector<std::string> remarksOn(const CostReport& before, const CostReport& after);
/// The weight, input and output bytes together, where all are numbers.
uint64_t bytesMoved(const Cost& cost);

}  // namespace onnxslim::cost
