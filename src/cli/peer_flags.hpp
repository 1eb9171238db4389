#pragma once

#include <string_view>

namespace onnxslim::cli {

/// onnxslim takes any start of a flag that fits just one, so scripts hold such flags. Empty if this is none.
std::string_view expandOnnxslimFlag(std::string_view start);

/// Empty unless it is a flag of onnxsim that is spelt differently here.
std::string_view counterpartOfOnnxsimFlag(std::string_view name);

}  // namespace onnxslim::cli
