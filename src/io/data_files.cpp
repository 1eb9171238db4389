#include "io/data_files.hpp"

#include <algorithm>

#include "io/wire.hpp"
#include "platform/paths.hpp"
#include "support/text.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

bool isLfsPointer(const InputFile& file) {
  constexpr std::string_view kStart = "version https://git-lfs";
  std::string start(std::min<uint64_t>(file.size(), kStart.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start == kStart;
}

DataFiles::DataFiles(const fs::path& model) : folder_(realFolderOf(model)) {
  std::error_code error;
  const fs::path target = fs::canonical(model, error);
  targetFolder_ = error ? folder_ : realPath(target.parent_path());
}

fs::path DataFiles::resolve(const std::string& location) const {
  const std::string what = "its data file " + quote(location);
  if (location.empty() || location.find('\0') != std::string::npos) throw Malformed(what + " has no usable name");
  // An exporter on Windows may have written backslashes. Elsewhere they can also be a part of a name.
  std::string withSlashes = location;
  std::ranges::replace(withSlashes, '\\', '/');
  std::error_code error;
  fs::path path;
  for (const fs::path& candidate :
       {folder_ / location, targetFolder_ / location, folder_ / withSlashes, targetFolder_ / withSlashes}) {
    path = fs::canonical(candidate, error);
    if (!error) break;
  }
  if (error) throw Malformed("cannot open " + what + ": " + error.default_error_condition().message());
  path = realPath(path);
  if (!liesUnder(path, folder_) && !liesUnder(path, targetFolder_))
    throw Malformed(what + " lies outside the model's folder");
  return path;
}

std::shared_ptr<const InputFile> DataFiles::open(const std::string& location) {
  constexpr size_t kMostOpen = 128;
  if (const auto found = byLocation_.find(location); found != byLocation_.end()) return found->second;
  const fs::path path = resolve(location);
  auto& file = byPath_[path];
  if (!file) {
    file = std::make_shared<InputFile>(path, quote(path.string()), kReplacesOpenFiles && opened_.size() < kMostOpen);
    if (isLfsPointer(*file)) {
      throw Malformed("its data file " + quote(location) + " is a Git LFS pointer; run `git lfs pull`");
    }
    opened_.push_back({fs::path(location).generic_string(), file});  // a result must load on other systems too
  }
  return byLocation_[location] = file;
}

}  // namespace onnxslim
