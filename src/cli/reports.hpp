#pragma once

#include "cli/arguments.hpp"

namespace onnxslim::cli {

/// Whether it has the extension of one of the reports.
bool isNamedAsReport(const std::filesystem::path& path);

/// Throws now, before any work is done, if a report could not be written or would replace another file.
void requireReportsWritable(const Arguments& arguments);

/// Throws Error if the path leads to a file that is neither empty nor an earlier report, unless --force is given.
void requireOnlyReportReplaced(const std::filesystem::path& path, const Arguments& arguments);

/// Writes each report that was asked for. One that fails stops no other, and is entered in the outcome.
void writeReports(const Arguments& arguments, Outcome& outcome);

/// Throws Error.
void writeTextFile(const std::filesystem::path& path, const std::string& text);

}  // namespace onnxslim::cli
