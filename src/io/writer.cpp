#include "io/writer.hpp"

#include <algorithm>
#include <list>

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

struct Plan {
  /// Which tensors go to a new data file.
  Externalize externalize = Externalize::Nothing;
  FileLayout files;
};

std::string usualDataName(const fs::path& model, const ModelFiles& input, const WriteOptions& options) {
  const bool likeOptimum = options.isForTransformersJs || std::ranges::any_of(input.data, [](const DataFile& data) {
                             return data.location.ends_with("_data");
                           });
  return model.filename().string() + (likeOptimum ? "_data" : ".data");
}

/// Moves no more tensors out of the model than it has to.
std::optional<Plan> planFitting(const LayoutPlanner& planner, const std::string& dataName, bool withDataFile) {
  using enum Externalize;
  for (const Externalize externalize : {Nothing, Initializers, AttributesToo, LongOperandsToo}) {
    if (externalize == Nothing && withDataFile) continue;
    FileLayout files = planner.plan(externalize, dataName);
    if (files.model.size() <= kLargestModelFile) return Plan{externalize, std::move(files)};
  }
  return std::nullopt;
}

Plan planFresh(const LayoutPlanner& planner, const ModelFiles& input, const std::string& dataName,
               const WriteOptions& options) {
  if (auto fresh = planFitting(planner, dataName, wantsDataFile(input, options))) return std::move(*fresh);
  throw Error("the result of " + quote(input.model->path().string()) + " passes 2 GB even with a data file");
}

bool endsInDataStamp(const fs::path& path) {
  try {
    const InputFile file(path, quote(path.string()), kReplacesOpenFiles);
    std::string end(std::min<uint64_t>(file.size(), kDataStamp.size()), '\0');
    file.read(file.size() - end.size(), std::as_writable_bytes(std::span(end)));
    return end == kDataStamp;
  } catch (const Error&) {
    return false;
  }
}

/// Writes one model in three steps. Constructing it plans the files and refuses what may not be replaced, `fill` takes
/// the disk space, and `publish` gives the files their names.
class Writer {
 public:
  Writer(const ModelOutput& output, const ModelFiles& input)
      : planner_(output.skeleton),
        input_(input),
        output_(output.path),
        folder_(realFolderOf(output_)),
        options_(output.options),
        inPlace_(replacesInput(output_, input)),
        dataName_(chooseDataName()),
        dataPath_(output_.parent_path() / dataName_),
        plan_(choosePlan()),
        content_(inFormatOf(output_, plan_.files.model)),
        result_(resultOfPlan()) {}

  const WriteResult& result() const { return result_; }

  bool isTooLarge() const { return inPlace_ && result_.bytes > options_.mostBytesInPlace.value_or(UINT64_MAX); }

  void fill() {
    const FileLayout& layout = plan_.files;
    totalBytes_ = content_.size();
    for (const FileLayout::Placement& placement : layout.data) totalBytes_ += placement.source->size();
    if (!layout.data.empty()) data_.emplace(dataPath_, layout.dataBytes);
    model_.emplace(output_, content_.size());
    if (data_) fillData();
    fill(*model_, content_);
  }

  OutputLock awaitTurn() const {
    OutputLock lock(output_, [this] {
      if (options_.onProgress) options_.onProgress(totalBytes_, totalBytes_);  // where a folder run takes Ctrl-C
    });
    requireInputAtItsPath();
    return lock;
  }

  void requireInputAtItsPath() const {
    // In place, the result may refer to the old data, and must not undo what another run has done.
    const auto isReplaced = [](const DataFile& data) { return data.file->isReplaced(); };
    if (inPlace_ && (input_.model->isReplaced() || std::ranges::any_of(input_.data, isReplaced))) {
      throw Error("cannot slim " + quote(output_.string()) +
                  " in place: another run has replaced it meanwhile, and its result is kept");
    }
  }

  /// The caller holds the lock, and has paused the signals.
  void publish() {
    if (!data_) {
      publish(*model_);
    } else if (replacesPair()) {
      replacePair();
    } else {
      publishPair();
    }
    removeLeftovers();
    result_.isWritten = true;
  }

 private:
  Plan choosePlan() const {
    if (inPlace_ && !input_.data.empty() && !readsInterimData()) {
      if (FileLayout around = planAroundOldData(); isWorthKeeping(around)) return {.files = std::move(around)};
    }
    Plan fresh = planFresh(planner_, input_, dataName_, options_);
    if (fresh.files.data.empty()) return fresh;
    requireSpareDataPath();
    const std::string conflict = findConflict();
    if (conflict.empty()) {
      requireOnlyOldDataReplaced();
      return fresh;
    }
    if (!inPlace_) throw Error("cannot write " + quote(output_.string()) + ": " + conflict + "; choose another name");
    FileLayout around = planAroundOldData();
    if (around.model.size() > kLargestModelFile || (options_.forceExternalData && around.keptBytes == 0)) {
      throw Error("cannot slim " + quote(output_.string()) + " in place: it needs a new data file, and " + conflict +
                  "; write it to another folder");
    }
    return {.files = std::move(around)};
  }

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

  void requireSpareDataPath() const {
    requireReplaceable(dataPath_);
    const fs::path entry = entryOf(dataPath_);
    if (!inPlace_ && (input_.dataEntries().contains(entry) || replacesInput(dataPath_, input_)))
      throw Error("cannot write " + quote(dataPath_.string()) + ": the input model needs that file");
  }

  void requireOnlyOldDataReplaced() const {
    if (options_.force || !holdsBytes(dataPath_) || endsInDataStamp(dataPath_)) return;
    const std::optional<ModelOutline> old = readOutline(output_);
    // An interim model has taken the place of the one that read this file.
    if (old && (old->dataEntries.contains(entryOf(dataPath_)) || std::ranges::any_of(old->dataEntries, isInterimData)))
      return;
    refuseToReplace(dataPath_, "it is not the data of an earlier result");
  }

  fs::path otherReaderOf(const fs::path& entry) const {
    return options_.otherReaderOf && entryExists(entry) ? options_.otherReaderOf(entry) : fs::path();
  }

  /// Why no data file may be written, or empty if one may. In place, a new file beside data that another model still
  /// reads would store the weights twice.
  std::string findConflict() const {
    PathSet entries{entryOf(dataPath_)};
    for (const DataFile& data : input_.data) {
      if (inPlace_ && liesUnder(data.file->path(), folder_)) entries.insert(data.file->path());
    }
    for (const fs::path& entry : entries) {
      if (const fs::path reader = otherReaderOf(entry); !reader.empty())
        return "another model reads " + quote(entry.filename().string()) + ", namely " + quote(reader.string());
    }
    return {};
  }

  WriteResult resultOfPlan() const {
    const FileLayout& layout = plan_.files;
    WriteResult result{layout.bytes() - layout.model.size() + content_.size()};
    if (readsInterimData()) return result;  // that file is removed
    for (const DataFile& data : input_.data) {
      const bool isUsed =
          (!layout.data.empty() && data.location == dataName_) || layout.keptFiles.contains(data.file.get());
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

  void fillData() {
    const FileLayout& layout = plan_.files;
    if (replacesPair()) {
      fillInterim(freeInterimName());
      if (layout.dataBytes <= kLargestCopiedData) interimData_.emplace(dataPath_, layout.dataBytes);
    }
    const ByteSink sink = sinkInto(*data_);
    layout.streamData([&](uint64_t offset, std::span<const std::byte> piece) {
      if (interimData_) interimData_->write(offset, piece);
      sink(offset, piece);
    });
    finish(*data_);
    if (interimData_) finish(*interimData_);
  }

  bool replacesPair() const { return entryExists(output_) && entryExists(dataPath_); }

  fs::path freeInterimName() const {
    int number = 0;
    while (entryExists(folder_ / interimDataName(dataName_, number))) ++number;
    return interimDataName(dataName_, number);
  }

  void fillInterim(const fs::path& dataName) {
    const Rope rope = inFormatOf(output_, planner_.plan(plan_.externalize, dataName.generic_string()).model);
    interimName_ = dataName;
    interim_.emplace(output_, rope.size());
    rope.stream([&](uint64_t offset, std::span<const std::byte> piece) { interim_->write(offset, piece); });
    finish(*interim_);
  }

  void publish(PendingFile& file) const {
    file.publish();
    if (inPlace_) syncFolder(folder_);
  }

  /// Only once the result is in place, since the model before it may have been an interim one.
  void removeLeftovers() const {
    removeAbandonedFiles(folder_ / dataName_);
    PathSet leftovers;
    for (int number = 0; number < kUsualHiddenNames; ++number)
      leftovers.insert(entryOf(interimDataName(folder_ / dataName_, number)));
    if (inPlace_ && readsInterimData()) leftovers.insert(entryOf(folder_ / input_.data[0].location));
    for (const DataFile& data : input_.data) {
      if (!inPlace_ || plan_.files.keptFiles.contains(data.file.get())) leftovers.erase(data.file->path());
    }
    for (const fs::path& leftover : leftovers) {
      std::error_code ignored;
      if (liesUnder(leftover, folder_) && otherReaderOf(leftover).empty()) fs::remove(leftover, ignored);
    }
  }

  void publishPair() {
    const bool isNewData = !entryExists(dataPath_);
    publish(*data_);
    try {
      publish(*model_);
    } catch (const Error&) {
      std::error_code ignored;
      if (isNewData) fs::remove(dataPath_, ignored);
      throw;
    }
  }

  /// Two files cannot change in one step. So an interim model, which reads the new data under a hidden name, holds
  /// the path while the data file is replaced.
  void replacePair() {
    if (const fs::path name = freeInterimName(); name != interimName_) fillInterim(name);  // after another run
    TemporaryName hidden(folder_ / interimName_);
    const bool isLinked = interimData_ ? interimData_->linkAs(hidden)
                                       : plan_.files.dataBytes > kLargestCopiedData && data_->linkAs(hidden);
    interimData_.reset();
    if (!isLinked) data_->copyAs(hidden, inPlace_);
    publish(*interim_);
    hidden.release();  // the model at the path needs it now, whatever fails next
    publish(*data_);
    publish(*model_);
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
  fs::path dataPath_;
  Plan plan_;
  /// The model file, in the output's format.
  Rope content_;
  WriteResult result_;
  std::optional<PendingFile> model_;
  std::optional<PendingFile> data_;
  std::optional<PendingFile> interim_;
  std::optional<PendingFile> interimData_;
  /// Of the data that the interim model reads.
  fs::path interimName_;
  uint64_t doneBytes_ = 0;
  uint64_t totalBytes_ = 0;
};

}  // namespace

bool replacesInput(const fs::path& output, const ModelFiles& input) {
  return entriesBehind(input.model->path()).contains(entryOf(output));
}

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
  return writeModels({{skeleton, output, options}}, input).front();
}

std::vector<WriteResult> writeModels(const std::vector<ModelOutput>& outputs, const ModelFiles& input) {
  std::list<Writer> writers;
  for (const ModelOutput& output : outputs) {
    requireWritable(output.path, input);
    writers.emplace_back(output, input);
  }
  if (std::ranges::none_of(writers, &Writer::isTooLarge)) {
    for (Writer& writer : writers) writer.fill();
    std::optional<SignalPause> pause;
    for (Writer& writer : writers) {
      const OutputLock lock = writer.awaitTurn();
      if (!pause) {
        writers.back().requireInputAtItsPath();
        input.model->requireUnchanged();
        for (const DataFile& data : input.data) data.file->requireUnchanged();
        pause.emplace();
      }
      writer.publish();
    }
  }
  std::vector<WriteResult> results;
  for (const Writer& writer : writers) results.push_back(writer.result());
  return results;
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
