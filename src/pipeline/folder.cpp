#include <algorithm>

#include "pipeline/copying.hpp"
#include "pipeline/fitting_data.hpp"
#include "pipeline/folder_listing.hpp"
#include "pipeline/genai_config.hpp"
#include "pipeline/kept_names.hpp"
#include "pipeline/replacing.hpp"
#include "pipeline/rule_selection.hpp"
#include "pipeline/shared_data.hpp"
#include "pipeline/slim.hpp"
#include "pipeline/variants.hpp"
#include "pipeline/web_folder.hpp"
#include "pipeline/workers.hpp"
#include "platform/pending_file.hpp"
#include "support/failure.hpp"
#include "support/model_names.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "target/profile.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

struct Job {
  /// Below the input folder, and below the output folder.
  fs::path name;
  fs::path result;
  Survey survey;
  /// The files of samples that fit it.
  std::vector<fs::path> samples;
  std::optional<Report> report;
  std::optional<Failure> failure;
};

void makeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error("cannot make the folder " + quote(folder.string()) + ": " + error.message());
}

class FolderRun {
 public:
  FolderRun(fs::path input, std::optional<fs::path> output, const Options& options)
      : input_(std::move(input)),
        output_(std::move(output)),
        options_(options),
        inPlace_(output_ && isSamePlace(*output_, input_)),
        listing_(listFolder(input_, output_.value_or(fs::path()))) {}

  Outcome run(unsigned threads) {
    selectPhases(options_);  // a wrong name is one error, not one for each model
    for (const fs::path& model : listing_.models) jobs_.push_back({model, isForWeb() ? placeForWeb(model) : model});
    workers_.run(jobs_.size(), threads, [&](size_t i) { jobs_[i].survey = surveyModel(input_ / jobs_[i].name); });
    std::erase_if(jobs_, [&](const Job& job) { return inPlace_ && isLinkToAnother(input_ / job.name); });
    for (const Job& job : jobs_) readers_.add(input_ / job.name, job.survey.data);
    std::erase_if(jobs_, [&](const Job& job) { return readers_.isRead(realPath(input_ / job.name)); });  // only data
    std::erase_if(jobs_, [&](const Job& job) { return isRemadeAsVariant(job.name); });
    if (isForWeb()) planForWeb();
    requireNamesUsed();
    requireKeptNames(options_, input_, listing_.models);
    shareOutSamples();
    if (output_) prepareOutput();
    workers_.run(jobs_.size(), threads, [&](size_t i) { runJob(jobs_[i]); });

    outcome_.failures = listing_.unreadable;
    for (Job& job : jobs_) {
      if (job.report) outcome_.runs.push_back(std::move(*job.report));
      if (job.failure) outcome_.failures.push_back(std::move(*job.failure));
    }
    if (copies() && !outcome_.runs.empty()) copyOtherFiles();
    if (output_) updateGenAiConfigs(input_, *output_, profileOf(options_.target).wantsGenAiConfig, outcome_);
    if (output_ && isForWeb() && !outcome_.runs.empty()) describeForWeb();
    for (const fs::path& link : listing_.folderLinks)
      outcome_.warnings.push_back(quote((input_ / link).string()) + " is a link to a folder, and is left out");
    warnOfSharedData();
    return std::move(outcome_);
  }

 private:
  bool copies() const { return output_ && !inPlace_; }
  bool isForWeb() const { return profileOf(options_.target).loadsWebFolders; }

  void planForWeb() {
    std::erase_if(jobs_, [&](const Job& job) {
      if (!isUnmergedDecoder(job.name, listing_.models)) return false;
      leftOut_.push_back(quote(job.name.generic_string()));
      return true;
    });
    std::map<fs::path, fs::path> sources;
    for (const Job& job : jobs_) {
      const std::string source = quote((input_ / job.name).string());
      if (inPlace_ && job.result != job.name)
        throw Error("cannot move " + source + " into a folder named 'onnx' in place; give another output folder");
      for (const fs::path& result : resultsOf(job)) {
        if (const auto [other, isNew] = sources.emplace(result, job.name); !isNew)
          throw Error("both " + source + " and " + quote((input_ / other->second).string()) + " would become " +
                      quote(result.generic_string()));
      }
    }
  }

  void describeForWeb() {
    PathSet folders;
    for (const Job& job : jobs_) folders.insert(job.result.parent_path().parent_path());
    for (const fs::path& folder : folders) updateWebConfig(input_ / folder, *output_ / folder, outcome_);
    if (!leftOut_.empty())
      outcome_.runs.front().notes.push_back("Left out " + listOf(leftOut_, SIZE_MAX, " and ") +
                                            ", since Transformers.js loads only the merged decoder.");
  }

  bool getsVariants(const Job& job) const {
    return !baseOf(job.name) && !(isForWeb() && isVariantAlready(job.name, job.survey.summary));
  }

  /// A symlink to another model of the folder needs no work, since it changes when that model does.
  bool isLinkToAnother(const fs::path& model) const {
    std::error_code error;
    return fs::is_symlink(model, error) && fs::exists(model, error) &&
           std::ranges::count(listing_.models, realPath(model).lexically_relative(realPath(input_))) > 0;
  }

  /// The model beside this one that it is a variant of, as an earlier run may have left it.
  std::optional<fs::path> baseOf(const fs::path& name) const {
    const std::optional<fs::path> base = options_.variants.empty() ? std::nullopt : baseOfVariant(name);
    return base && std::ranges::count(listing_.models, *base) > 0 ? base : std::nullopt;
  }

  bool isRemadeAsVariant(const fs::path& name) const {
    const std::optional<fs::path> base = baseOf(name);
    return base && !baseOf(*base) &&
           std::ranges::any_of(options_.variants, [&](Variant variant) { return variantPath(*base, variant) == name; });
  }

  void requireNamesUsed() const {
    std::vector<std::string> inputs;
    std::vector<std::string> dims;
    std::vector<std::string> ports;
    for (const Job& job : jobs_) {
      const Survey survey = withEditedNames(job.survey);
      inputs.insert(inputs.end(), survey.inputNames.begin(), survey.inputNames.end());
      dims.insert(dims.end(), survey.dimNames.begin(), survey.dimNames.end());
      ports.insert(ports.end(), survey.outputNames.begin(), survey.outputNames.end());
    }
    ports.insert(ports.end(), inputs.begin(), inputs.end());
    const auto require = [&](const std::vector<std::string>& known, const std::string& name, const char* kind) {
      if (std::ranges::count(known, name) > 0) return;
      throw Error("no model below " + quote(input_.string()) + " has " + kind + " named " + quote(name) +
                  didYouMean(name, known));
    };
    for (const InputShape& shape : options_.edits.inputShapes) require(inputs, shape.name, "an input");
    for (const DimSize& dim : options_.edits.dims) require(dims, dim.name, "a dim");
    for (const FixedInput& input : options_.edits.fixedInputs) require(inputs, input.name, "an input");
    for (const Rename& rename : options_.edits.renames) require(ports, rename.name, "an input or output");
  }

  void shareOutSamples() {
    if (!options_.check || options_.check->data.empty()) return;
    FittingData data(options_);
    for (Job& job : jobs_) job.samples = data.filesFor(input_ / job.name, optionsOf(job));
    data.requireAllTaken(input_);
  }

  Survey withEditedNames(Survey survey) const {
    for (const Endpoint& input : options_.edits.inputs) survey.inputNames.insert(input.name);
    for (const Endpoint& output : options_.edits.outputs) survey.outputNames.insert(output.name);
    for (const InputShape& shape : options_.edits.inputShapes) {
      for (const InputShape::Axis& axis : shape.dims) {
        const auto* name = std::get_if<std::string>(&axis);
        if (name != nullptr && survey.inputNames.contains(shape.name)) survey.dimNames.insert(*name);
      }
    }
    return survey;
  }

  /// The output folder, and its subfolders that the run writes to.
  std::vector<fs::path> outputFolders() const {
    std::vector<fs::path> folders{*output_};
    for (const fs::path& folder : listing_.folders) folders.push_back(*output_ / folder);
    for (const Job& job : jobs_) {
      const fs::path folder = *output_ / job.result.parent_path();
      if (job.result != job.name && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
    }
    return folders;
  }

  /// Whatever stands in the way is refused before the first result is written, which would make the folder ours.
  void prepareOutput() {
    if (copies()) {
      requireApartFromInput();
      chooseCopies();
    }
    for (const Job& job : jobs_) {
      if (job.survey.summary) requireOnlyResultsReplaced(*job.survey.summary, *output_ / job.result, optionsOf(job));
    }
    if (copies()) {
      if (!options_.force) requireOtherFilesReplaceable();
      std::ranges::for_each(outputFolders(), makeFolder);
    }
    findBystanders();
  }

  /// A folder of the output may be one of the input: through a link, or where the input lies within the output.
  void requireApartFromInput() const {
    PathSet sources{realPath(input_)};
    for (const fs::path& folder : listing_.folders) sources.insert(realPath(input_ / folder));
    for (const fs::path& folder : outputFolders()) {
      if (sources.contains(realPath(folder)))
        throw Error("cannot write to " + quote(folder.string()) + ": it is a part of the input");
    }
  }

  /// The names of the job's result and of its variants.
  std::vector<fs::path> resultsOf(const Job& job) const {
    std::vector<fs::path> names{job.result};
    if (!getsVariants(job)) return names;
    for (const Variant variant : options_.variants) names.push_back(variantPath(job.result, variant));
    return names;
  }

  void chooseCopies() {
    PathSet reserved;  // a copy there could replace a result's new data
    for (const Job& job : jobs_) {
      for (const fs::path& result : resultsOf(job)) {
        for (const fs::path& name : usualDataNames(result)) reserved.insert(name);
      }
    }
    const auto skip = [&](const fs::path& name, const char* cause) {
      outcome_.warnings.push_back(quote((input_ / name).string()) + " is not copied: " + cause);
    };
    std::vector<fs::path> candidates;
    PathSet candidateFiles;
    for (const fs::path& name : listing_.otherFiles) {
      if (readers_.isRead(realPath(input_ / name))) continue;
      if (!reserved.contains(name)) {
        candidates.push_back(name);
        candidateFiles.insert({entryOf(input_ / name), realPath(input_ / name)});
      } else if (std::ranges::all_of(jobs_, [](const Job& job) { return job.survey.summary.has_value(); })) {
        skip(name, "it is a data file that no model reads");
      }
    }
    for (const fs::path& name : candidates) {
      // The copy of a backup would find the result's data under the name of the old data.
      const std::optional<ModelOutline> model = readOutline(input_ / name);
      if (model && !std::ranges::includes(candidateFiles, model->dataEntries)) {
        skip(name, "it is a model whose data is not copied");
      } else {
        copies_.push_back(name);
      }
    }
  }

  bool holdsOurResults() const {
    return std::ranges::any_of(outputFolders(), [](const fs::path& folder) {
      std::error_code absent;
      return std::ranges::any_of(listEntries(folder, absent),
                                 [](const fs::path& entry) { return isModelInFolder(entry) && isStampedModel(entry); });
    });
  }

  void requireOtherFilesReplaceable() const {
    if (holdsOurResults()) return;
    const std::string cause = "its folder holds no earlier results";
    for (const fs::path& name : copies_) {
      const fs::path path = *output_ / name;
      if (holdsBytes(path) && !haveSameBytes(path, input_ / name) && !isGeneratedGenAiConfig(path))
        refuseToReplace(path, cause);
    }
    if (!profileOf(options_.target).wantsGenAiConfig) return;
    for (const Job& job : jobs_) {
      const std::optional<fs::path> name = genAiConfigNameFor(input_, job.name);
      if (name && !holdsBytes(input_ / *name) && holdsBytes(*output_ / *name) &&
          !isGeneratedGenAiConfig(*output_ / *name))
        refuseToReplace(*output_ / *name, cause);
    }
  }

  void findBystanders() {
    PathSet replaced;
    PathSet folders;
    for (const Job& job : jobs_) {
      for (const fs::path& name : resultsOf(job)) replaced.insert(entryOf(*output_ / name));
      folders.insert(realFolderOf(*output_ / job.result));
      for (const fs::path& entry : inPlace_ ? job.survey.data : PathSet()) folders.insert(entry.parent_path());
    }
    for (const fs::path& name : copies_) replaced.insert(entryOf(*output_ / name));
    for (const fs::path& folder : copies() ? outputFolders() : std::vector(folders.begin(), folders.end()))
      bystanders_.addFolder(folder, replaced);
  }

  /// Without the edits, samples and variants that do not apply to this model.
  Options optionsOf(const Job& job) const {
    Options options = options_;
    const Survey survey = withEditedNames(job.survey);
    std::erase_if(options.edits.dims, [&](const DimSize& dim) { return !survey.dimNames.contains(dim.name); });
    std::erase_if(options.edits.inputShapes,
                  [&](const InputShape& shape) { return !survey.inputNames.contains(shape.name); });
    std::erase_if(options.edits.fixedInputs,
                  [&](const FixedInput& input) { return !survey.inputNames.contains(input.name); });
    std::erase_if(options.edits.renames, [&](const Rename& rename) {
      return !survey.inputNames.contains(rename.name) && !survey.outputNames.contains(rename.name);
    });
    if (options.check) options.check->data = job.samples;
    narrowKeptNames(options, input_ / job.name);
    if (!getsVariants(job)) options.variants.clear();
    return options;
  }

  std::vector<WriteResult> store(std::vector<ModelOutput> outputs, const ModelFiles& files) {
    Workers::Writing writing(workers_);
    for (ModelOutput& output : outputs) {
      output.options.onProgress = [&](uint64_t done, uint64_t total) {
        writing.allowSignals();
        if (options_.onProgress) options_.onProgress(done, total);
      };
      const fs::path itself = files.model->path().parent_path() / output.path.filename();
      output.options.otherReaderOf = [this, itself](const fs::path& entry) {
        return bystanders_.isRead(entry) ? bystanders_.readerOf(entry) : readers_.readerOf(entry, itself);
      };
    }
    return writeModels(outputs, files);
  }

  void runJob(Job& job) {
    const fs::path source = input_ / job.name;
    try {
      const auto output = output_ ? std::optional(*output_ / job.result) : std::nullopt;
      job.report = slimWith(source, output, optionsOf(job), std::bind_front(&FolderRun::store, this));
      job.report->before.name = job.name.generic_string();
      job.report->after.name = job.result.generic_string();
      for (Report& variant : job.report->variants)
        variant.after.name = (job.result.parent_path() / variant.after.name).generic_string();
    } catch (const std::exception& fault) {
      job.failure = failureOf(fault, "slim", source);
    }
  }

  void copyOtherFiles() {
    for (const fs::path& name : listing_.hidden) outcome_.leftBehind.push_back(name.generic_string());
    for (const fs::path& name : copies_) {
      const fs::path source = input_ / name;
      try {
        if (const fs::path reader = bystanders_.readerOf(entryOf(*output_ / name)); !reader.empty()) {
          throw Error("cannot copy " + quote(source.string()) + ": it would replace the data of " +
                      quote(reader.string()));
        }
        copyFile(source, *output_ / name);
        outcome_.copied.push_back(name.generic_string());
      } catch (const std::exception& fault) {
        outcome_.failures.push_back(failureOf(fault, "copy", source));
      }
    }
  }

  void warnOfSharedData() {
    if (!output_) return;
    for (const auto& [file, count] : readers_.sharedFiles()) {
      outcome_.warnings.push_back(
          std::to_string(count) + " models read " + quote(file.string()) +
          (inPlace_ ? ", so it is left as it is" : "; each result has its own copy of the weights"));
    }
  }

  fs::path input_;
  std::optional<fs::path> output_;
  const Options& options_;
  bool inPlace_;
  FolderListing listing_;
  std::vector<Job> jobs_;
  /// The other files that go to the output folder.
  std::vector<fs::path> copies_;
  /// The quoted names of the models that the target has no use for.
  std::vector<std::string> leftOut_;
  DataReaders readers_;
  /// Models that lie in the output folder already, and stay.
  DataReaders bystanders_;
  Workers workers_;
  Outcome outcome_;
};

}  // namespace

Outcome slimFolder(const fs::path& input, const std::optional<fs::path>& output, const Options& options,
                   unsigned jobs) {
  return FolderRun(input, output, options).run(jobs);
}

}  // namespace onnxslim
