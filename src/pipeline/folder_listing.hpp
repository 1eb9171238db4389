#pragma once

#include <set>

#include "onnxslim/report.hpp"
#include "platform/paths.hpp"

namespace onnxslim {

/// What lies below a folder, by relative path and sorted.
struct FolderListing {
  std::vector<std::filesystem::path> models;
  std::vector<std::filesystem::path> otherFiles;
  std::vector<std::filesystem::path> folders;
  /// Symlinks to folders, which are not followed.
  std::vector<std::filesystem::path> folderLinks;
  /// Entries whose names start with a dot, but for the writer's own. They are in no other list, and are not entered.
  std::vector<std::filesystem::path> hidden;
  std::vector<Failure> unreadable;
};

/// What lies in the folder itself, as far as it can be listed.
PathSet listEntries(const std::filesystem::path& folder, std::error_code& error);

/// Leaves out the subfolder `except`. Throws Error if there is no model.
FolderListing listFolder(const std::filesystem::path& folder, const std::filesystem::path& except = {});

/// What a model needs and takes. It is empty for a file that cannot be read.
struct Survey {
  /// Its data files, and the symlinks through which it reads them.
  PathSet data;
  std::set<std::string> inputNames;
  std::set<std::string> dimNames;
  std::set<std::string> outputNames;
  std::optional<ModelSummary> summary;
};

Survey surveyModel(const std::filesystem::path& model);

}  // namespace onnxslim
