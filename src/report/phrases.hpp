#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxslim/report.hpp"

// Pieces of text that several reports and messages share.
namespace onnxslim {

/// As in "1 node" and "2 nodes".
std::string countOf(uint64_t count, std::string_view noun);

/// The first `most` items, as in "a, b and 3 more". Safe to print.
std::string listOf(const std::vector<std::string>& items, size_t most, std::string_view joint = ", ");

/// As in "The check passed on 5 input sets."
std::string verdictOf(const CheckReport& check);

/// As in "The result needs ONNX Runtime 1.18 or newer, for opset 21."
std::string describeNeed(const RuntimeNeed& need);

/// A sentence for each output that the check cannot vouch for. Safe to print.
std::vector<std::string> blindSpotsOf(const CheckReport& check);

}  // namespace onnxslim
