#include "observe/runnable_model.hpp"

#include <algorithm>

#include "io/writer.hpp"
#include "proto/stamps.hpp"
#include "support/model_names.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

constexpr uint64_t kLargestInMemory = uint64_t{32} << 20U;

RunLimits limitsFor(const Skeleton& model, std::optional<double> timeoutSeconds, Memory memory) {
  using Seconds = std::chrono::duration<double>;
  constexpr uint64_t kGibibyte = uint64_t{1} << 30U;
  const uint64_t bytes = weightBytesOf(model);
  // Only a Loop can run forever. Any other model is merely slow, and gets far more time.
  const bool mayHang = summarize(model).ops.contains("Loop");
  const Seconds forWeights(200.0 * static_cast<double>(bytes) / kGibibyte);
  const Seconds askedFor(timeoutSeconds.value_or(0) / 4);
  return {.memoryBytes = memory == Memory::Limited ? 4 * (kGibibyte + bytes) : UINT64_MAX,
          .outputBytes = memory == Memory::Limited ? kGibibyte + bytes : UINT64_MAX,
          .runTime = std::max(Seconds(mayHang ? 20 : 600) + forWeights, askedFor),
          .loadTime = std::max(Seconds(600) + forWeights, askedFor)};
}

std::shared_ptr<const Bytes> flatten(const Rope& rope) {
  auto bytes = std::make_shared<Bytes>(rope.size());
  rope.stream([&](uint64_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, bytes->begin() + static_cast<ptrdiff_t>(offset));
  });
  return bytes;
}

std::unique_ptr<PrivateFile> newScratchFile(bool isOneOfTwo) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) throw Error("cannot find a temporary folder for the check: " + error.message());
  return std::make_unique<PrivateFile>(folder, "onnxslim-check", "a file for the check in " + quote(folder.string()),
                                       isOneOfTwo);
}

ByteSink sinkInto(const PrivateFile& file, Watch& watch) {
  return [&](uint64_t offset, std::span<const std::byte> piece) {
    file.write(offset, piece);
    watch.tick();
  };
}

Skeleton withRuntimeStamps(const Skeleton& skeleton) {
  if (!isNewerThanRuntime(skeleton.proto())) return skeleton;
  Skeleton copy = deepCopy(skeleton);
  stampForRuntime(copy.proto());
  return copy;
}

}  // namespace

// A skeleton also holds tensors that nothing refers to any more, so its layout is asked.
uint64_t weightBytesOf(const Skeleton& model) { return layOutModel(model, "data", false).bytes(); }

FileLayout leanStorage(const Skeleton& model, const std::string& dataName) {
  constexpr uint64_t kLargestInOneFile = uint64_t{256} << 20U;
  return layOutModel(model, dataName, weightBytesOf(model) > kLargestInOneFile);
}

RunnableModel::RunnableModel(const Skeleton& model, Watch& watch, Memory memory, const Storage& storage)
    : watch_(&watch), limits_(limitsFor(model, watch.timeoutSeconds(), memory)) {
  encode(model, storage);
}

RunnableModel::RunnableModel(const Skeleton& model, Watch& watch, Memory memory, const std::filesystem::path& file)
    : watch_(&watch), limits_(limitsFor(model, watch.timeoutSeconds(), memory)), location_(file) {
  if (formatOf(file) != Format::Binary || isNewerThanRuntime(model.proto())) encode(model, leanStorage);
}

void RunnableModel::encode(const Skeleton& model, const Storage& storage) {
  const Skeleton loadable = withRuntimeStamps(model);
  FileLayout layout = storage(loadable, "data");
  if (layout.data.empty() && layout.model.size() <= kLargestInMemory) {
    location_ = flatten(layout.model);
    return;
  }
  if (!layout.data.empty()) {
    dataFile_ = newScratchFile(true);
    layout = storage(loadable, dataFile_->path().filename().string());
    layout.streamData(sinkInto(*dataFile_, *watch_));
    dataFile_->finish();
  }
  modelFile_ = newScratchFile(dataFile_ != nullptr);
  layout.model.stream(sinkInto(*modelFile_, *watch_));
  modelFile_->finish();
  location_ = modelFile_->path();
}

IsolatedSession RunnableModel::open(RuntimeLevel level) const {
  return {location_, level, limits_, [watch = watch_] { watch->tick(); }, watch_->idleProcesses()};
}

}  // namespace onnxslim
