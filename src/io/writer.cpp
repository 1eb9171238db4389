#include "io/writer.hpp"

#include <algorithm>

#include "io/file_layout.hpp"
#include "io/pending_file.hpp"
#include "ir/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// Protobuf parses less than 2 GiB, and keeps a few bytes of that to itself.
constexpr uint64_t kLargestModelFile = INT32_MAX - 1024;

/// A model with all its external tensors in one new file.
struct FreshLayout {
  std::string dataName;
  Externalize externalize;
  FileLayout files;
};

std::string usualDataName(const fs::path& model, const ModelFiles& input) {
  const bool likeOptimum =
      std::ranges::any_of(input.data, [](const DataFile& data) { return data.location.ends_with("_data"); });
  return model.filename().native() + (likeOptimum ? "_data" : ".data");
}

/// Moves no more tensors out of the model than it has to.
FreshLayout planFresh(const LayoutPlanner& planner, const ModelFiles& input, const std::string& dataName,
                      const WriteOptions& options) {
  using enum Externalize;
  for (const Externalize externalize : {Nothing, Initializers, AttributesToo}) {
    if (externalize == Nothing && (options.forceExternalData || !input.data.empty())) continue;
    FileLayout files = planner.plan(externalize, dataName);
    if (files.model.size() <= kLargestModelFile) return {dataName, externalize, std::move(files)};
  }
  throw Error("the result of " + quote(input.model->path().native()) + " passes 2 GB even with a data file");
}

void requireReplaceable(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename())
    throw Error("cannot write " + quote(path.native()) + ": it is a folder");
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error("cannot write " + quote(path.native()) + ": it is not a regular file");
  }
}

class Writer {
 public:
  Writer(const Skeleton& skeleton, const ModelFiles& input, fs::path output, const WriteOptions& options)
      : planner_(skeleton),
        input_(input),
        output_(std::move(output)),
        folder_(realFolderOf(output_)),
        options_(options),
        inPlace_(entriesBehind(input.model->path()).contains(entryOf(output_))) {}

  WriteResult run() {
    if (inPlace_ && !input_.data.empty()) {
      if (const FileLayout around = planAroundOldData(); isWorthKeeping(around)) return publishAlone(around);
    }
    const FreshLayout fresh = planFresh(planner_, input_, chooseDataName(), options_);
    if (fresh.files.data.empty()) return publishAlone(fresh.files);
    const fs::path dataPath = output_.parent_path() / fresh.dataName;
    requireSpare(dataPath);
    const std::string conflict = findConflict(dataPath);
    if (conflict.empty()) return publishWithData(fresh, dataPath);
    if (!inPlace_) throw Error("cannot write " + quote(output_.native()) + ": " + conflict + "; choose another name");
    const FileLayout around = planAroundOldData();
    if (around.model.size() > kLargestModelFile || (options_.forceExternalData && around.keptBytes == 0)) {
      throw Error("cannot slim " + quote(output_.native()) + " in place: it needs a new data file, and " + conflict +
                  "; write it to another folder");
    }
    return publishAlone(around);
  }

 private:
  FileLayout planAroundOldData() const {
    std::vector<DataFile> kept = input_.data;
    // A link out of the folder is no longer allowed once the model is no link.
    std::erase_if(kept, [&](const DataFile& data) {
      return !liesUnder(data.file->path(), folder_) || realPath(folder_ / data.location) != data.file->path();
    });
    return planner_.planAround(kept);
  }

  /// In place, copying gigabytes to drop a few bytes is not worth it.
  bool isWorthKeeping(const FileLayout& around) const {
    constexpr double kSlack = 0.05;
    const auto dataBytes = static_cast<double>(input_.bytes() - input_.model->size());
    return static_cast<double>(around.keptBytes) >= (1 - kSlack) * dataBytes &&
           static_cast<double>(around.model.insertedBytes) <= kSlack * dataBytes &&
           around.model.size() <= kLargestModelFile;
  }

  std::string chooseDataName() const {
    if (inPlace_ && input_.data.size() == 1 && entryExists(folder_ / input_.data[0].location) &&
        liesUnder(entryOf(folder_ / input_.data[0].location), folder_)) {
      return input_.data[0].location;
    }
    return usualDataName(output_, input_);
  }

  void requireSpare(const fs::path& dataPath) const {
    requireReplaceable(dataPath);
    const fs::path entry = entryOf(dataPath);
    if (!inPlace_ && (input_.dataEntries().contains(entry) || entriesBehind(input_.model->path()).contains(entry)))
      throw Error("cannot write " + quote(dataPath.native()) + ": the input model needs that file");
  }

  fs::path otherReaderOf(const fs::path& entry) const {
    return options_.otherReaderOf && entryExists(entry) ? options_.otherReaderOf(entry) : fs::path();
  }

  /// Why no data file may be written, or nothing. In place, one beside shared data would double the weights.
  std::string findConflict(const fs::path& dataPath) const {
    PathSet entries{entryOf(dataPath)};
    for (const DataFile& data : input_.data) {
      if (inPlace_ && liesUnder(data.file->path(), folder_)) entries.insert(data.file->path());
    }
    for (const fs::path& entry : entries) {
      if (const fs::path reader = otherReaderOf(entry); !reader.empty())
        return "another model reads " + quote(entry.filename().native()) + ", namely " + quote(reader.native());
    }
    return {};
  }

  WriteResult resultOf(const FileLayout& layout, const std::string& newData) const {
    WriteResult result{layout.bytes()};
    for (const DataFile& data : input_.data) {
      const bool isUsed = data.location == newData || layout.keptFiles.contains(data.file.get());
      if (inPlace_ && !isUsed && otherReaderOf(data.file->path()).empty()) result.orphans.push_back(data.location);
    }
    return result;
  }

  ByteSink sinkInto(const PendingFile& file) {
    return [this, &file](uint64_t offset, std::span<const std::byte> piece) {
      file.write(offset, piece);
      doneBytes_ += piece.size();
      if (options_.onProgress) options_.onProgress(doneBytes_, std::max(doneBytes_, totalBytes_));
    };
  }

  void finish(const PendingFile& file) const {
    if (inPlace_) file.sync();
  }

  void fill(const PendingFile& file, const Rope& rope) {
    rope.stream(sinkInto(file));
    finish(file);
  }

  void requireInputUnchanged() const {
    input_.model->requireUnchanged();
    for (const DataFile& data : input_.data) data.file->requireUnchanged();
  }

  void publish(PendingFile& file) const {
    file.publish();
    if (inPlace_) syncFolder(folder_);
  }

  WriteResult publishAlone(const FileLayout& layout) {
    WriteResult result = resultOf(layout, {});
    totalBytes_ = layout.model.size();
    PendingFile model(output_, layout.model.size());
    fill(model, layout.model);
    requireInputUnchanged();
    const SignalPause pause;
    publish(model);
    return result;
  }

  WriteResult publishWithData(const FreshLayout& fresh, const fs::path& dataPath) {
    const FileLayout& layout = fresh.files;
    WriteResult result = resultOf(layout, fresh.dataName);
    totalBytes_ = layout.model.size();
    for (const FileLayout::Placement& placement : layout.data) totalBytes_ += placement.source->size();
    PendingFile data(dataPath, layout.dataBytes);
    PendingFile model(output_, layout.model.size());
    layout.streamData(sinkInto(data));
    finish(data);
    fill(model, layout.model);
    if (entryExists(output_) && entryExists(dataPath)) {
      replacePair(model, data, fresh);
    } else {
      publishPair(model, data, dataPath);
    }
    return result;
  }

  void publishPair(PendingFile& model, PendingFile& data, const fs::path& dataPath) const {
    requireInputUnchanged();
    const SignalPause pause;
    const bool isNewData = !entryExists(dataPath);
    publish(data);
    try {
      publish(model);
    } catch (const Error&) {
      std::error_code ignored;
      if (isNewData) fs::remove(dataPath, ignored);
      throw;
    }
  }

  /// Two files cannot change in one step. So an interim model, which reads the new data under a hidden name, holds
  /// the path while the data file is replaced.
  void replacePair(PendingFile& model, PendingFile& data, const FreshLayout& fresh) {
    const fs::path subfolder = fs::path(fresh.dataName).parent_path();
    TemporaryName hidden(folder_ / subfolder, "onnxslim-data");
    const Rope interimRope = planner_.plan(fresh.externalize, subfolder / hidden.path().filename()).model;
    PendingFile interim(output_, interimRope.size());
    fill(interim, interimRope);
    requireInputUnchanged();
    const SignalPause pause;
    if (!data.linkAs(hidden)) data.copyAs(hidden);
    publish(interim);
    hidden.release();  // the model at the path needs it now, whatever fails next
    publish(data);
    publish(model);
    std::error_code ignored;
    fs::remove(hidden.path(), ignored);
  }

  LayoutPlanner planner_;
  const ModelFiles& input_;
  fs::path output_;
  fs::path folder_;
  const WriteOptions& options_;
  bool inPlace_;
  uint64_t doneBytes_ = 0;
  uint64_t totalBytes_ = 0;
};

}  // namespace

void requireWritable(const fs::path& output, const ModelFiles& input) {
  requireReplaceable(output);
  if (input.dataEntries().contains(realFolderOf(output) / output.filename())) {
    throw Error("cannot write " + quote(output.native()) + ": it holds the input model's weights");
  }
}

WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const fs::path& output,
                       const WriteOptions& options) {
  requireWritable(output, input);
  return Writer(skeleton, input, output, options).run();
}

uint64_t measureModel(const Skeleton& skeleton, const ModelFiles& input, const WriteOptions& options) {
  return planFresh(LayoutPlanner(skeleton), input, usualDataName(input.model->path(), input), options).files.bytes();
}

}  // namespace onnxslim
