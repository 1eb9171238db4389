#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/skeleton.hpp"

// Doc strings and metadata_props. All of this also works on a model that cannot be imported.
namespace onnxslim {

/// Removes the doc strings inside the model, and each stack trace. What describes the model as a whole stays: its own
/// doc string and metadata_props, and the doc strings of its main graph, inputs and outputs.
void dropExportTraces(Skeleton& skeleton);

/// Removes all doc strings, and all metadata_props but the model's own.
void dropAllMetadata(Skeleton& skeleton);

/// The entry of the model's metadata_props by which a later run knows a result of this program.
std::optional<std::string> resultStampOf(const Skeleton& skeleton);
void setResultStamp(Skeleton& skeleton, std::string_view stamp);

}  // namespace onnxslim
