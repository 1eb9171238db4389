#include "io/writer.hpp"

#include <algorithm>

#include "io/file_layout.hpp"
#include "io/pending_file.hpp"
#include "io/write_rope.hpp"
#include "ir/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// Protobuf parses less than 2 GiB, and keeps a few bytes of that to itself.
constexpr uint64_t kLargestModelFile = INT32_MAX - 1024;

/// The folder entry that a path names: its last part is not followed.
fs::path entryOf(const fs::path& path) { return realFolderOf(path) / path.filename(); }

bool entryExists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

/// Whether replacing `entry` changes what `path` leads to.
bool leadsThrough(fs::path path, const fs::path& entry) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && entryExists(path); ++links) {
    if (entryOf(path) == entry) return true;
    if (!fs::is_symlink(path, error)) break;
    path = realFolderOf(path) / fs::read_symlink(path, error);
  }
  return false;
}

bool holdsInputData(const fs::path& entry, const ModelFiles& input) {
  const fs::path folder = realFolderOf(input.model->path());
  return std::ranges::any_of(input.data, [&](const DataFile& data) {
    return data.file->path() == entry || leadsThrough(folder / data.location, entry);
  });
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
        inPlace_(leadsThrough(input.model->path(), entryOf(output_))) {}

  WriteResult run() {
    if (const auto layout = layoutAroundOldData()) {
      publishAlone(layout->model);
      return {layout->model.size() + input_.bytes() - input_.model->size()};
    }
    const std::string dataName = chooseDataName();
    Externalize externalize =
        options_.forceExternalData || !input_.data.empty() ? Externalize::Initializers : Externalize::Nothing;
    FileLayout layout = planner_.plan(externalize, dataName);
    while (layout.model.size() > kLargestModelFile) {
      if (externalize == Externalize::AttributesToo)
        throw Error("cannot write " + quote(output_.native()) + ": it would pass 2 GB");
      externalize = externalize == Externalize::Nothing ? Externalize::Initializers : Externalize::AttributesToo;
      layout = planner_.plan(externalize, dataName);
    }
    if (layout.data.empty()) {
      publishAlone(layout.model);
    } else {
      publishWithData(layout, externalize, dataName);
    }
    WriteResult result{layout.model.size() + layout.dataBytes};
    for (const DataFile& data : input_.data) {
      if (inPlace_ && (layout.data.empty() || data.location != dataName)) result.orphans.push_back(data.location);
    }
    return result;
  }

 private:
  /// In place, copying gigabytes to drop a few bytes is not worth it.
  std::optional<FileLayout> layoutAroundOldData() const {
    constexpr double kSlack = 0.05;
    const auto staysReachable = [&](const DataFile& data) {
      return liesUnder(data.file->path(), folder_) && entryExists(folder_ / data.location);
    };
    if (!inPlace_ || input_.data.empty() || !std::ranges::all_of(input_.data, staysReachable)) return std::nullopt;
    FileLayout layout = planner_.planAround(input_.data);
    const auto dataBytes = static_cast<double>(input_.bytes() - input_.model->size());
    const bool isWorthKeeping = static_cast<double>(layout.keptBytes) >= (1 - kSlack) * dataBytes &&
                                static_cast<double>(layout.model.insertedBytes) <= kSlack * dataBytes;
    return isWorthKeeping && layout.model.size() <= kLargestModelFile ? std::optional(std::move(layout)) : std::nullopt;
  }

  std::string chooseDataName() const {
    if (inPlace_ && input_.data.size() == 1 && entryExists(folder_ / input_.data[0].location) &&
        liesUnder(entryOf(folder_ / input_.data[0].location), folder_)) {
      return input_.data[0].location;
    }
    const bool likeOptimum =
        std::ranges::any_of(input_.data, [](const DataFile& data) { return data.location.ends_with("_data"); });
    return output_.filename().native() + (likeOptimum ? "_data" : ".data");
  }

  void copy(const ByteSource& source, const PendingFile& file, uint64_t start) {
    source.stream([&](uint64_t offset, std::span<const std::byte> piece) {
      file.write(start + offset, piece);
      doneBytes_ += piece.size();
      if (options_.onProgress) options_.onProgress(doneBytes_, std::max(doneBytes_, totalBytes_));
    });
  }

  void finish(const PendingFile& file) const {
    if (inPlace_) file.sync();
  }

  void fill(const PendingFile& file, const Rope& rope) {
    writeRope(file, rope, [&](const ByteSource& source, uint64_t start) { copy(source, file, start); });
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

  void publishAlone(const Rope& rope) {
    totalBytes_ = rope.insertedBytes;
    PendingFile model(output_, rope.size());
    fill(model, rope);
    requireInputUnchanged();
    const SignalPause pause;
    publish(model);
  }

  void publishWithData(const FileLayout& layout, Externalize externalize, const std::string& dataName) {
    const fs::path dataPath = output_.parent_path() / dataName;
    requireReplaceable(dataPath);
    if (!inPlace_ &&
        (holdsInputData(entryOf(dataPath), input_) || leadsThrough(input_.model->path(), entryOf(dataPath)))) {
      throw Error("cannot write " + quote(dataPath.native()) + ": the input model needs that file");
    }
    totalBytes_ = layout.model.insertedBytes + layout.dataBytes;
    PendingFile data(dataPath, layout.dataBytes);
    PendingFile model(output_, layout.model.size());
    for (const FileLayout::Placement& placement : layout.data) copy(*placement.source, data, placement.offset);
    finish(data);
    fill(model, layout.model);
    if (entryExists(output_) && entryExists(dataPath)) return replacePair(model, data, externalize, dataName);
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
  void replacePair(PendingFile& model, PendingFile& data, Externalize externalize, const std::string& dataName) {
    const fs::path subfolder = fs::path(dataName).parent_path();
    TemporaryName hidden(folder_ / subfolder, "onnxslim-data");
    const Rope interimRope = planner_.plan(externalize, subfolder / hidden.path().filename()).model;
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
  if (holdsInputData(entryOf(output), input)) {
    throw Error("cannot write " + quote(output.native()) + ": it holds the input model's weights");
  }
}

WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const fs::path& output,
                       const WriteOptions& options) {
  requireWritable(output, input);
  return Writer(skeleton, input, output, options).run();
}

}  // namespace onnxslim
