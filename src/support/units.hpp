#pragma once

#include <optional>
#include <string>

// The units that may follow a number. Both functions take them in lower case.
namespace onnxslim {

/// 1000 for "kb", 1024 for "k" and "kib", and 1 for no unit at all. Nothing if a size cannot have this unit.
std::optional<double> bytesPerUnit(const std::string& unit);

/// Whether a person may have meant this as a unit, as with "mb", "gflops" or "million", even if no flag takes it.
bool looksLikeUnit(const std::string& word);

}  // namespace onnxslim
