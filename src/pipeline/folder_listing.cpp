#include "pipeline/folder_listing.hpp"

#include "io/reader.hpp"
#include "onnxslim/onnxslim.hpp"
#include "platform/hidden_names.hpp"
#include "support/model_names.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

void addEntries(const fs::path& root, const fs::path& below, const fs::path& except, FolderListing& listing) {
  std::error_code error;
  const PathSet entries = listEntries(root / below, error);
  if (error) {
    listing.unreadable.push_back(
        {Failure::Kind::Input, root / below, "cannot list " + quote((root / below).string()) + ": " + error.message()});
  }
  for (const fs::path& path : entries) {
    const fs::path entry = below / path.filename();
    if (isHiddenName(entry)) continue;
    if (entry.filename().string().starts_with('.') || entry.filename() == "__pycache__") {
      if (realPath(root / entry) != except) listing.hidden.push_back(entry);
    } else if (!fs::is_directory(root / entry, error)) {
      (isModelInFolder(entry) ? listing.models : listing.otherFiles).push_back(entry);
    } else if (leadsElsewhere(root / entry)) {
      listing.folderLinks.push_back(entry);
    } else if (realPath(root / entry) != except) {
      listing.folders.push_back(entry);
      addEntries(root, entry, except, listing);
    }
  }
}

}  // namespace

PathSet listEntries(const fs::path& folder, std::error_code& error) {
  PathSet entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry); entry.increment(error))
    entries.insert(entry->path());
  return entries;
}

FolderListing listFolder(const fs::path& folder, const fs::path& except) {
  FolderListing listing;
  addEntries(folder, {}, except.empty() ? except : realPath(except), listing);
  if (!listing.models.empty()) return listing;
  if (!listing.unreadable.empty()) throw Error(listing.unreadable.front().message);
  throw Error("there is no .onnx file below " + quote(folder.string()));
}

std::vector<fs::path> findModels(const fs::path& folder) {
  FolderListing listing = listFolder(folder);
  if (!listing.unreadable.empty()) throw Error(listing.unreadable.front().message);
  for (fs::path& model : listing.models) model = folder / model;
  return std::move(listing.models);
}

std::vector<fs::path> findDataFiles(const fs::path& model) {
  const PathSet entries = readModel(model).files.dataEntries();
  return {entries.begin(), entries.end()};
}

Survey surveyModel(const fs::path& model) {
  Survey survey;
  try {
    const LoadedModel loaded = readModel(model);
    survey.data = loaded.files.dataEntries();
    ModelSummary& summary = survey.summary.emplace(summarize(loaded.skeleton));
    summary.path = model;
    for (const PortSummary& output : summary.outputs) survey.outputNames.insert(output.name);
    for (const PortSummary& input : summary.inputs) {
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

}  // namespace onnxslim
