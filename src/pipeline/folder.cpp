#include <algorithm>

#include "pipeline/folder_listing.hpp"
#include "pipeline/genai_config.hpp"
#include "pipeline/rule_selection.hpp"
#include "pipeline/shared_data.hpp"
#include "pipeline/slim.hpp"
#include "pipeline/variants.hpp"
#include "pipeline/workers.hpp"
#include "platform/pending_file.hpp"
#include "support/failure.hpp"
#include "support/model_names.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "target/profile.hpp"
#include "tensor/file_range.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

struct Job {
  /// Below the folder.
  fs::path name;
  Survey survey;
  std::optional<Report> report;
  std::optional<Failure> failure;
};

void makeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error("cannot make the folder " + quote(folder.string()) + ": " + error.message());
}

/// Follows a symlink, and replaces the destination in one step.
void copyFile(const fs::path& from, const fs::path& to) {
  if (isSamePlace(to, from)) return;
  requireReplaceable(to);
  const auto source = std::make_shared<const InputFile>(from, quote(from.string()), true);
  PendingFile copy(to, source->size());
  FileRange(source, 0, source->size()).stream([&](uint64_t offset, std::span<const std::byte> piece) {
    copy.write(offset, piece);
  });
  copy.publish();
  std::error_code ignored;  // not every file system has permissions
  fs::permissions(to, fs::status(from, ignored).permissions() & fs::perms::all, ignored);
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
    for (const fs::path& model : listing_.models) jobs_.push_back({model});
    workers_.run(jobs_.size(), threads, [&](size_t i) { jobs_[i].survey = surveyModel(input_ / jobs_[i].name); });
    std::erase_if(jobs_, [&](const Job& job) { return inPlace_ && isLinkToAnother(input_ / job.name); });
    for (const Job& job : jobs_) readers_.add(input_ / job.name, job.survey.data);
    std::erase_if(jobs_, [&](const Job& job) { return readers_.isRead(realPath(input_ / job.name)); });  // only data
    std::erase_if(jobs_, [&](const Job& job) { return isRemadeAsVariant(job.name); });
    requireNamesUsed();
    if (copies()) {
      makeFolders();
      findBystanders();
    }
    workers_.run(jobs_.size(), threads, [&](size_t i) { runJob(jobs_[i]); });

    outcome_.failures = listing_.unreadable;
    for (Job& job : jobs_) {
      if (job.report) outcome_.runs.push_back(std::move(*job.report));
      if (job.failure) outcome_.failures.push_back(std::move(*job.failure));
    }
    if (copies()) copyOtherFiles();
    if (output_ && profileOf(options_.target).wantsGenAiConfig) writeGenAiConfigs(input_, *output_, outcome_);
    for (const fs::path& link : listing_.folderLinks)
      outcome_.warnings.push_back(quote((input_ / link).string()) + " is a link to a folder, and is left out");
    warnOfSharedData();
    return std::move(outcome_);
  }

 private:
  bool copies() const { return output_ && !inPlace_; }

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

  /// A folder of the output may be one of the input: through a link, or where the input lies within the output.
  void makeFolders() const {
    std::vector<fs::path> folders = listing_.folders;
    folders.insert(folders.begin(), fs::path());
    PathSet sources;
    for (const fs::path& folder : folders) sources.insert(realPath(input_ / folder));
    for (const fs::path& folder : folders) {
      if (sources.contains(realPath(*output_ / folder)))
        throw Error("cannot write to " + quote((*output_ / folder).string()) + ": it is a part of the input");
    }
    makeFolder(*output_);
    for (const fs::path& folder : listing_.folders) makeFolder(*output_ / folder);
  }

  void findBystanders() {
    PathSet results;
    for (const Job& job : jobs_) {
      results.insert(entryOf(*output_ / job.name));
      if (baseOf(job.name)) continue;
      for (const Variant variant : options_.variants)
        results.insert(entryOf(variantPath(*output_ / job.name, variant)));
    }
    bystanders_.addFolder(*output_, results);
    for (const fs::path& folder : listing_.folders) bystanders_.addFolder(*output_ / folder, results);
  }

  void runJob(Job& job) {
    const fs::path source = input_ / job.name;
    try {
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
      if (baseOf(job.name)) options.variants.clear();
      const auto output = output_ ? std::optional(*output_ / job.name) : std::nullopt;
      job.report =
          slimWith(source, output, options, [&](const Skeleton& result, const ModelFiles& files, Destination to) {
            Workers::Writing writing(workers_);
            to.options.onProgress = [&](uint64_t done, uint64_t total) {
              writing.allowSignals();
              if (options.onProgress) options.onProgress(done, total);
            };
            to.options.otherReaderOf = [&](const fs::path& entry) {
              if (bystanders_.isRead(entry)) return bystanders_.readerOf(entry);
              return readers_.readerOf(entry, source.parent_path() / to.path.filename());
            };
            return writeModel(result, files, to.path, to.options);
          });
      job.report->before.name = job.report->after.name = job.name.generic_string();
      for (Report& variant : job.report->variants)
        variant.after.name = (job.name.parent_path() / variant.after.name).generic_string();
    } catch (const std::exception& fault) {
      job.failure = failureOf(fault, "slim", source);
    }
  }

  void copyOtherFiles() {
    std::map<fs::path, const Job*> reserved;  // a copy there could replace a result's new data
    for (const Job& job : jobs_) {
      for (const fs::path& name : usualDataNames(job.name)) reserved[name] = &job;
      for (const Variant variant : options_.variants) {
        for (const fs::path& name : usualDataNames(variantPath(job.name, variant))) reserved[name] = &job;
      }
    }
    for (const fs::path& name : listing_.otherFiles) {
      const fs::path source = input_ / name;
      if (readers_.isRead(realPath(source))) continue;
      if (const auto owner = reserved.find(name); owner != reserved.end()) {
        if (!owner->second->failure)
          outcome_.warnings.push_back(quote(source.string()) + " is not copied: it is a data file that no model reads");
        continue;
      }
      try {
        if (const fs::path reader = bystanders_.readerOf(entryOf(*output_ / name)); !reader.empty()) {
          throw Error("cannot copy " + quote(source.string()) + ": it would replace the data of " +
                      quote(reader.string()));
        }
        copyFile(source, *output_ / name);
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
