#include "pipeline/shared_data.hpp"

#include <algorithm>

#include "pipeline/folder_listing.hpp"
#include "platform/hidden_names.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

void DataReaders::add(const fs::path& model, const PathSet& dataEntries) {
  for (const fs::path& entry : dataEntries) byEntry_[entry].push_back(model);
}

void DataReaders::addFolder(const fs::path& folder, const PathSet& replacedEntries) {
  const auto isReplaced = [&](const fs::path& entry) { return replacedEntries.contains(entry); };
  std::error_code error;
  for (const fs::path& model : listEntries(folder, error)) {
    if (isHiddenName(model) || std::ranges::any_of(entriesBehind(model), isReplaced)) continue;
    if (const std::optional<ModelOutline> outline = readOutline(model)) add(model, outline->dataEntries);
  }
}

fs::path DataReaders::readerOf(const fs::path& entry, const fs::path& except) const {
  if (!isRead(entry)) return {};
  for (const fs::path& model : byEntry_.at(entry)) {
    if (model != except) return model;
  }
  return {};
}

std::map<fs::path, size_t> DataReaders::sharedFiles() const {
  std::map<fs::path, size_t> files;
  for (const auto& [entry, models] : byEntry_) {
    std::error_code error;
    if (models.size() > 1 && !fs::is_symlink(entry, error)) files[entry] = models.size();
  }
  return files;
}

DataReaders neighborsOf(const fs::path& output, const ModelFiles& input) {
  const fs::path home = realFolderOf(output);
  PathSet folders{home};
  for (const DataFile& data : input.data) folders.insert(entryOf(home / data.location).parent_path());
  DataReaders readers;
  for (const fs::path& folder : folders) readers.addFolder(folder, {entryOf(output)});
  return readers;
}

}  // namespace onnxslim
