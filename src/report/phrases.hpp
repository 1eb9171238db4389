#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxslim/report.hpp"

// Pieces of text that several reports and messages share.
namespace onnxslim {

/// As in "The check passed on 5 input sets."
std::string verdictOf(const CheckReport& check);
/// A line for each thing that the input sets did not cover.
std::vector<std::string> gapsOf(const CheckReport& check);

/// As in "The result needs ONNX Runtime 1.18 or newer, for opset 21."
std::string describeNeed(const RuntimeNeed& need);

}  // namespace onnxslim
