#pragma once

#include "cli/flags.hpp"

namespace onnxslim::cli {

/// These throw UsageError for anything else, a negative number too.
uint64_t parseCount(const std::string& text);
double parseAmount(const std::string& text);

/// Gives the handler each part of a value such as "If,Loop".
Flag::Handler splittingAtCommas(Flag::Handler handle);

}  // namespace onnxslim::cli
