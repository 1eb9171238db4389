#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace onnxslim {

/// Takes up to eight bytes.
uint64_t littleEndian(std::string_view bytes);

/// Reads as much of the zip format as NumPy writes. Throws an Error that names the cause, but not the file.
void forEachZipEntry(std::string_view archive,
                     const std::function<void(std::string_view name, std::string_view content)>& visit);

}  // namespace onnxslim
