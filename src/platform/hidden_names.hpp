#pragma once

#include <filesystem>

// The names of files on their way into place. They follow from the destination, so the next run finds what a killed
// one left without listing the folder.
namespace onnxslim {

/// So many names are looked at for leftovers. Further ones are used only while all of these are taken.
constexpr int kUsualHiddenNames = 4;

/// For a file that is about to be renamed to `destination`.
std::filesystem::path pendingName(const std::filesystem::path& destination, int number);

/// For the data that an interim model reads while `dataFile` is replaced.
std::filesystem::path interimDataName(const std::filesystem::path& dataFile, int number);

bool isHiddenName(const std::filesystem::path& path);
bool isInterimData(const std::filesystem::path& path);

/// The data file in its folder that this interim data stands in for. Empty if there is none.
std::filesystem::path dataFileBehind(const std::filesystem::path& interimData);

}  // namespace onnxslim
