#pragma once

#include <string>
#include <string_view>

namespace onnxslim {

/// Whether a file that starts with these bytes is JSON in some encoding, which no model can be.
bool startsLikeJson(std::string_view start);

/// A name as it comes back from a JSON report, which cannot hold invalid UTF-8.
std::string asReported(const std::string& name);

}  // namespace onnxslim
