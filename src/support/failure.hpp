#pragma once

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Turns any exception into an entry of a report. One that is no Error gets "cannot VERB 'path'" as its context.
Failure failureOf(const std::exception& fault, std::string_view verb, const std::filesystem::path& path);

}  // namespace onnxslim
