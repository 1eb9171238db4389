#pragma once

#include <functional>
#include <string_view>

namespace onnxslim {

/// Unpacks each entry of a zip archive in turn. Throws an Error that names the cause, but not the file.
void forEachZipEntry(std::string_view archive,
                     const std::function<void(std::string_view name, std::string_view content)>& visit);

}  // namespace onnxslim
