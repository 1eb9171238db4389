#pragma once

#include "onnxslim/report.hpp"
#include "report/text_table.hpp"

namespace onnxslim {

/// As in "-3", "+1.25 MB" and "-12.5%". Each is empty if nothing changed.
std::string difference(uint64_t before, uint64_t after);
std::string byteDifference(uint64_t before, uint64_t after);
std::string percent(uint64_t before, uint64_t after);

TextTable::Style styleOf(uint64_t before, uint64_t after);

/// Both counts of each operator that either model has.
std::map<std::string, std::pair<uint64_t, uint64_t>> operatorCounts(const ModelSummary& before,
                                                                    const ModelSummary& after);

/// As in "ai.onnx 17, com.microsoft 1". The domains are not yet escaped.
std::string describeOpsets(const ModelSummary& model);

}  // namespace onnxslim
