#include "pipeline/shared_data.hpp"

#include <algorithm>

#include "io/file_layout.hpp"
#include "io/pending_file.hpp"
#include "io/write_rope.hpp"
#include "ir/text.hpp"
#include "pipeline/folder_listing.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> fileAtRisk(const FileSet& spared, const ModelFiles& input, const fs::path& output) {
  std::vector<fs::path> candidates = usualDataNames(output);
  for (const DataFile& data : input.data) candidates.push_back(data.file->path());
  const auto found =
      std::ranges::find_if(candidates, [&](const fs::path& path) { return spared.contains(realPath(path)); });
  return found != candidates.end() ? std::optional(*found) : std::nullopt;
}

void fill(const PendingFile& file, const Rope& rope, const WriteOptions& options) {
  uint64_t done = 0;
  writeRope(file, rope, [&](const ByteSource& source, uint64_t start) {
    source.stream([&](uint64_t offset, std::span<const std::byte> piece) { file.write(start + offset, piece); });
    done += source.size();
    if (options.onProgress) options.onProgress(done, rope.insertedBytes);
  });
}

}  // namespace

bool replaces(const fs::path& output, const fs::path& input) { return realPath(output) == realPath(input); }

FileSet dataOfNeighbours(const fs::path& model, const ModelFiles& files) {
  const fs::path home = realFolderOf(model);
  const fs::path entry = home / model.filename();
  FileSet folders{home};
  for (const DataFile& data : files.data) folders.insert(realFolderOf(home / data.location));
  FileSet found;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (const fs::path& other : fs::directory_iterator(folder, error)) {
      const bool isItself = other == entry || realPath(other) == entry;
      if (isModelName(other) && !isItself) found.merge(surveyModel(other).data);
    }
  }
  return found;
}

WriteResult writeSparing(const FileSet& spared, const Skeleton& result, const ModelFiles& input, const fs::path& output,
                         const WriteOptions& options) {
  constexpr uint64_t kLargestModelFile = INT32_MAX - 1024;
  const auto shared = fileAtRisk(spared, input, output);
  if (!shared) return writeModel(result, input, output, options);

  const fs::path folder = realFolderOf(output);
  std::vector<DataFile> kept = input.data;
  std::erase_if(kept,
                [&](const DataFile& data) {  // a link out of the folder is no longer allowed once the model is no link
                  return !liesUnder(data.file->path(), folder) || realPath(folder / data.location) != data.file->path();
                });
  const FileLayout layout = LayoutPlanner(result).planAround(kept);
  if (layout.model.size() > kLargestModelFile || (options.forceExternalData && layout.keptBytes == 0)) {
    throw Error("cannot slim " + quote(output.native()) +
                " in place: it needs a new data file, and another model reads " + quote(shared->native()) +
                "; write it to another folder");
  }
  PendingFile file(output, layout.model.size());
  fill(file, layout.model, options);
  file.sync();
  input.model->requireUnchanged();
  for (const DataFile& data : input.data) data.file->requireUnchanged();
  const SignalPause pause;
  file.publish();
  syncFolder(folder);
  return {readModel(output).files.bytes()};
}

}  // namespace onnxslim
