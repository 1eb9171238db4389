#include "platform/hidden_names.hpp"

#include <string>

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHiddenPrefix = ".onnxslim-";
constexpr std::string_view kInterimPrefix = ".onnxslim-data-";

/// It holds a hash, since the file's own name may be as long as a name can be.
std::string hiddenStem(std::string_view prefix, const fs::path& file) {
  return std::string(prefix) + std::to_string(std::hash<std::string>()(file.filename().string())) + "-";
}

}  // namespace

fs::path pendingName(const fs::path& destination, int number) {
  return destination.parent_path() / (hiddenStem(kHiddenPrefix, destination) + std::to_string(number));
}

fs::path interimDataName(const fs::path& dataFile, int number) {
  return dataFile.parent_path() / (hiddenStem(kInterimPrefix, dataFile) + std::to_string(number));
}

bool isHiddenName(const fs::path& path) { return path.filename().string().starts_with(kHiddenPrefix); }

bool isInterimData(const fs::path& path) { return path.filename().string().starts_with(kInterimPrefix); }

fs::path dataFileBehind(const fs::path& interimData) {
  std::error_code error;
  for (fs::directory_iterator entry(interimData.parent_path(), error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (interimData.filename().string().starts_with(hiddenStem(kInterimPrefix, entry->path()))) return entry->path();
  }
  return {};
}

}  // namespace onnxslim
