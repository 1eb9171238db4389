#include "pipeline/folder_listing.hpp"

#include <algorithm>

#include "io/reader.hpp"
#include "ir/text.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

void addEntries(const fs::path& root, const fs::path& below, const fs::path& except, FolderListing& listing) {
  std::set<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(root / below, error); !error && entry != fs::end(entry); entry.increment(error))
    entries.insert(below / entry->path().filename());
  if (error) {
    listing.unreadable.push_back(
        {Failure::Kind::Input, root / below, "cannot list " + quote((root / below).native()) + ": " + error.message()});
  }
  for (const fs::path& entry : entries) {
    if (entry.filename() == ".git") continue;
    if (!fs::is_directory(root / entry, error)) {
      (isModelName(entry) ? listing.models : listing.otherFiles).push_back(entry);
    } else if (fs::is_symlink(root / entry, error)) {
      listing.folderLinks.push_back(entry);
    } else if (realPath(root / entry) != except) {
      listing.folders.push_back(entry);
      addEntries(root, entry, except, listing);
    }
  }
}

}  // namespace

FolderListing listFolder(const fs::path& folder, const fs::path& except) {
  FolderListing listing;
  addEntries(folder, {}, except.empty() ? except : realPath(except), listing);
  if (!listing.models.empty()) return listing;
  if (!listing.unreadable.empty()) throw Error(listing.unreadable.front().message);
  throw Error("there is no .onnx file below " + quote(folder.native()));
}

std::vector<fs::path> findModels(const fs::path& folder) {
  FolderListing listing = listFolder(folder);
  if (!listing.unreadable.empty()) throw Error(listing.unreadable.front().message);
  for (fs::path& model : listing.models) model = folder / model;
  return std::move(listing.models);
}

Survey surveyModel(const fs::path& model) {
  Survey survey;
  try {
    const LoadedModel loaded = readModel(model);
    for (const DataFile& data : loaded.files.data) survey.data.insert(data.file->path());
    for (const PortSummary& input : summarize(loaded.skeleton).inputs) {
      survey.inputNames.insert(input.name);
      for (const PortSummary::Axis& axis : input.shape.value_or(std::vector<PortSummary::Axis>())) {
        const auto* name = std::get_if<std::string>(&axis);
        if (name != nullptr && !name->empty()) survey.dimNames.insert(*name);
      }
    }
  } catch (const std::exception&) {
    return {};  // its own run says why
  }
  return survey;
}

bool isModelName(const fs::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension == ".onnx" && !path.filename().native().starts_with("._");  // macOS keeps attributes in those
}

std::vector<fs::path> usualDataNames(const fs::path& model) {
  return {model.native() + ".data", model.native() + "_data"};
}

fs::path realPath(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(absolute, error);
  if (error) real = absolute.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace onnxslim
