#pragma once

#include <functional>
#include <string_view>

#include "tensor/byte_source.hpp"

namespace onnxslim {

/// Unpacks each entry of a zip archive in turn. Throws an Error that names the cause, but not the file.
void forEachZipEntry(const ByteSource& archive,
                     const std::function<void(std::string_view name, SourcePtr content)>& visit);

}  // namespace onnxslim
