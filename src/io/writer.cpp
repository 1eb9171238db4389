#include "io/writer.hpp"

#include <algorithm>

#include "io/file_layout.hpp"
#include "io/formats.hpp"
#include "platform/hidden_names.hpp"
#include "platform/output_lock.hpp"
#include "platform/pending_file.hpp"
#include "platform/signals.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// Protobuf parses less than 2 GiB, and needs a few bytes of that as a margin.
constexpr uint64_t kLargestModelFile = INT32_MAX - 1024;

/// Up to this size, the data of an interim model is a copy. A hard link is faster, but onnx refuses a file that has
/// two.
constexpr uint64_t kLargestCopiedData = uint64_t{64} << 20U;

/// A model with all its external tensors in one new file.
struct FreshLayout {
  std::string dataName;
  Externalize externalize;
  FileLayout files;
};

std::string usualDataName(const fs::path& model, const ModelFiles& input, const WriteOptions& options) {
  const bool likeOptimum = options.isForTransformersJs || std::ranges::any_of(input.data, [](const DataFile& data) {
                             return data.location.ends_with("_data");
                           });
  return model.filename().string() + (likeOptimum ? "_data" : ".data");
}

/// Moves no more tensors out of the model than it has to.
std::optional<FreshLayout> planFitting(const LayoutPlanner& planner, const std::string& dataName, bool withDataFile) {
  using enum Externalize;
  for (const Externalize externalize : {Nothing, Initializers, AttributesToo, LongOperandsToo}) {
    if (externalize == Nothing && withDataFile) continue;
    FileLayout files = planner.plan(externalize, dataName);
    if (files.model.size() <= kLargestModelFile) return FreshLayout{dataName, externalize, std::move(files)};
  }
  return std::nullopt;
}

FreshLayout planFresh(const LayoutPlanner& planner, const ModelFiles& input, const std::string& dataName,
                      const WriteOptions& options) {
  if (auto fresh = planFitting(planner, dataName, wantsDataFile(input, options))) return std::move(*fresh);
  throw Error("the result of " + quote(input.model->path().string()) + " passes 2 GB even with a data file");
}

class Writer {
 public:
  Writer(const Skeleton& skeleton, const ModelFiles& input, fs::path output, const WriteOptions& options)
      : planner_(skeleton),
        input_(input),
        output_(std::move(output)),
        folder_(realFolderOf(output_)),
        options_(options),
        inPlace_(entriesBehind(input.model->path()).contains(entryOf(output_))),
        dataName_(chooseDataName()) {}

  WriteResult run() {
    if (inPlace_ && !input_.data.empty() && !readsInterimData()) {
      if (const FileLayout around = planAroundOldData(); isWorthKeeping(around)) return publishAlone(around);
    }
    const FreshLayout fresh = planFresh(planner_, input_, dataName_, options_);
    if (fresh.files.data.empty()) return publishAlone(fresh.files);
    const fs::path dataPath = output_.parent_path() / fresh.dataName;
    requireSpare(dataPath);
    const std::string conflict = findConflict(dataPath);
    if (conflict.empty()) return publishWithData(fresh, dataPath);
    if (!inPlace_) throw Error("cannot write " + quote(output_.string()) + ": " + conflict + "; choose another name");
    const FileLayout around = planAroundOldData();
    if (around.model.size() > kLargestModelFile || (options_.forceExternalData && around.keptBytes == 0)) {
      throw Error("cannot slim " + quote(output_.string()) + " in place: it needs a new data file, and " + conflict +
                  "; write it to another folder");
    }
    return publishAlone(around);
  }

 private:
  FileLayout planAroundOldData() const {
    std::vector<DataFile> kept = input_.data;
    // The result is a regular file, so it may not keep data that lies outside its folder or behind a symlink.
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

  /// Whether the input is the interim model of a run that was killed.
  bool readsInterimData() const { return input_.data.size() == 1 && isInterimData(input_.data[0].location); }

  std::string chooseDataName() const {
    if (inPlace_ && readsInterimData()) {
      const fs::path location = input_.data[0].location;
      const fs::path usual = dataFileBehind(folder_ / location);
      if (usual.empty() || !liesUnder(entryOf(usual), folder_)) return usualDataName(output_, input_, options_);
      return (location.parent_path() / usual.filename()).generic_string();
    }
    if (inPlace_ && input_.data.size() == 1 && entryExists(folder_ / input_.data[0].location) &&
        liesUnder(entryOf(folder_ / input_.data[0].location), folder_)) {
      return input_.data[0].location;
    }
    return usualDataName(output_, input_, options_);
  }

  void requireSpare(const fs::path& dataPath) const {
    requireReplaceable(dataPath);
    const fs::path entry = entryOf(dataPath);
    if (!inPlace_ && (input_.dataEntries().contains(entry) || entriesBehind(input_.model->path()).contains(entry)))
      throw Error("cannot write " + quote(dataPath.string()) + ": the input model needs that file");
  }

  fs::path otherReaderOf(const fs::path& entry) const {
    return options_.otherReaderOf && entryExists(entry) ? options_.otherReaderOf(entry) : fs::path();
  }

  /// Why no data file may be written, or empty if one may. In place, a new file beside data that another model still
  /// reads would store the weights twice.
  std::string findConflict(const fs::path& dataPath) const {
    PathSet entries{entryOf(dataPath)};
    for (const DataFile& data : input_.data) {
      if (inPlace_ && liesUnder(data.file->path(), folder_)) entries.insert(data.file->path());
    }
    for (const fs::path& entry : entries) {
      if (const fs::path reader = otherReaderOf(entry); !reader.empty())
        return "another model reads " + quote(entry.filename().string()) + ", namely " + quote(reader.string());
    }
    return {};
  }

  WriteResult resultOf(const FileLayout& layout, const Rope& model, const std::string& newData) const {
    WriteResult result{layout.bytes() - layout.model.size() + model.size()};
    if (readsInterimData()) return result;  // that file is removed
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

  /// In place, the result may refer to the old data, and must not undo what another run has done.
  void requireInputAtItsPath() const {
    const auto isReplaced = [](const DataFile& data) { return data.file->isReplaced(); };
    if (inPlace_ && (input_.model->isReplaced() || std::ranges::any_of(input_.data, isReplaced))) {
      throw Error("cannot slim " + quote(output_.string()) +
                  " in place: another run has replaced it meanwhile, and its result is kept");
    }
  }

  OutputLock awaitTurn() const {
    OutputLock lock(output_, [this] {
      if (options_.onProgress) options_.onProgress(totalBytes_, totalBytes_);  // where a folder run takes Ctrl-C
    });
    requireInputAtItsPath();
    return lock;
  }

  void publish(PendingFile& file) const {
    file.publish();
    if (inPlace_) syncFolder(folder_);
  }

  /// Only once the result is in place, since the model before it may have been an interim one.
  void removeLeftovers(const FileLayout& layout) const {
    removeAbandonedFiles(folder_ / dataName_);
    PathSet leftovers;
    for (int number = 0; number < kUsualHiddenNames; ++number)
      leftovers.insert(entryOf(interimDataName(folder_ / dataName_, number)));
    if (inPlace_ && readsInterimData()) leftovers.insert(entryOf(folder_ / input_.data[0].location));
    for (const DataFile& data : input_.data) {
      if (!inPlace_ || layout.keptFiles.contains(data.file.get())) leftovers.erase(data.file->path());
    }
    for (const fs::path& leftover : leftovers) {
      std::error_code ignored;
      if (liesUnder(leftover, folder_) && otherReaderOf(leftover).empty()) fs::remove(leftover, ignored);
    }
  }

  WriteResult publishAlone(const FileLayout& layout) {
    const Rope content = inFormatOf(output_, layout.model);
    WriteResult result = resultOf(layout, content, {});
    totalBytes_ = content.size();
    PendingFile model(output_, content.size());
    fill(model, content);
    const OutputLock lock = awaitTurn();
    requireInputUnchanged();
    const SignalPause pause;
    publish(model);
    removeLeftovers(layout);
    return result;
  }

  WriteResult publishWithData(const FreshLayout& fresh, const fs::path& dataPath) {
    const FileLayout& layout = fresh.files;
    const Rope content = inFormatOf(output_, layout.model);
    WriteResult result = resultOf(layout, content, fresh.dataName);
    totalBytes_ = content.size();
    for (const FileLayout::Placement& placement : layout.data) totalBytes_ += placement.source->size();
    PendingFile data(dataPath, layout.dataBytes);
    PendingFile model(output_, content.size());
    layout.streamData(sinkInto(data));
    finish(data);
    fill(model, content);
    const OutputLock lock = awaitTurn();
    if (entryExists(output_) && entryExists(dataPath)) {
      replacePair(model, data, fresh);
    } else {
      publishPair(model, data, dataPath);
    }
    removeLeftovers(layout);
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
    int number = 0;
    while (entryExists(folder_ / interimDataName(dataName_, number))) ++number;
    const fs::path hiddenName = interimDataName(dataName_, number);
    const Rope interimRope = inFormatOf(output_, planner_.plan(fresh.externalize, hiddenName.generic_string()).model);
    PendingFile interim(output_, interimRope.size());
    fill(interim, interimRope);
    requireInputUnchanged();
    const SignalPause pause;
    TemporaryName hidden(folder_ / hiddenName);
    if (fresh.files.dataBytes <= kLargestCopiedData || !data.linkAs(hidden)) data.copyAs(hidden, inPlace_);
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
  /// Of the data file, if one is written.
  std::string dataName_;
  uint64_t doneBytes_ = 0;
  uint64_t totalBytes_ = 0;
};

}  // namespace

void requireWritable(const fs::path& output, const ModelFiles& input) {
  if (const std::string why = whyNoModelName(output); !why.empty())
    throw Error("cannot write " + quote(output.string()) + ": " + why);
  requireReplaceable(output);
  if (input.dataEntries().contains(entryOf(realFolderOf(output) / output.filename()))) {
    throw Error("cannot write " + quote(output.string()) + ": it holds the input model's weights");
  }
}

WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const fs::path& output,
                       const WriteOptions& options) {
  requireWritable(output, input);
  return Writer(skeleton, input, output, options).run();
}

bool wantsDataFile(const ModelFiles& input, const WriteOptions& options) {
  return options.forceExternalData || (!input.data.empty() && !options.isForTransformersJs);
}

FileLayout layOutModel(const Skeleton& skeleton, const std::string& dataName, bool withDataFile) {
  if (auto fresh = planFitting(LayoutPlanner(skeleton), dataName, withDataFile)) return std::move(fresh->files);
  throw Error("the model passes 2 GB even with a data file");
}

uint64_t measureModel(const Skeleton& skeleton, const ModelFiles& input, const fs::path& output,
                      const WriteOptions& options) {
  return planFresh(LayoutPlanner(skeleton), input, usualDataName(output, input, options), options).files.bytes();
}

}  // namespace onnxslim
