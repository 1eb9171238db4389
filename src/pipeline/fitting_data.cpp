#include "pipeline/fitting_data.hpp"

#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "proto/import.hpp"
#include "samples/user_data.hpp"
#include "support/text.hpp"
#include "transforms/edit/edits.hpp"

namespace onnxslim {
namespace {

std::unique_ptr<Model> editedModelIn(const std::filesystem::path& file, const Options& options) {
  try {
    Skeleton skeleton = readModel(file).skeleton;
    if (!whyOpaque(skeleton).empty()) return nullptr;
    std::unique_ptr<Model> model = importModel(std::move(skeleton), options.mutableInitializers).model;
    for (const Transform& edit : editsBeforePasses(options.edits)) applyTransform(edit, *model);
    completeFacts(*model);
    return model;
  } catch (const Error&) {
    return nullptr;  // its own run says why
  }
}

}  // namespace

FittingData::FittingData(const Options& options)
    : files_(listDataFiles(options.check.value_or(CheckOptions()).data).files) {}

std::vector<std::filesystem::path> FittingData::filesFor(const std::filesystem::path& model, const Options& options) {
  const std::unique_ptr<Model> edited = files_.empty() ? nullptr : editedModelIn(model, options);
  if (edited == nullptr) return {};
  const std::vector<std::string> reasons = whyDataMisfits(files_, *edited->graph);
  if (reasons_.empty()) reasons_ = reasons;
  Paths fitting;
  for (size_t i = 0; i < files_.size(); ++i) {
    if (!reasons[i].empty()) continue;
    reasons_[i].clear();
    fitting.push_back(files_[i]);
  }
  return fitting;
}

void FittingData::requireAllTaken(const std::filesystem::path& folder) const {
  for (const std::string& reason : reasons_) {
    if (!reason.empty())
      throw Error("no model below " + quote(folder.string()) + " takes all of --data; for the first, " + reason);
  }
}

}  // namespace onnxslim
