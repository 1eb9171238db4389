#include "io/paths.hpp"

#include <algorithm>

#include "ir/text.hpp"
#include "onnxslim/error.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

fs::path realPath(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(absolute, error);
  if (error) real = absolute.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

fs::path realFolderOf(const fs::path& file) {
  std::error_code error;
  fs::path folder = fs::canonical(file.has_parent_path() ? file.parent_path() : ".", error);
  if (error) throw Error("cannot reach the folder of " + quote(file.native()) + ": " + error.message());
  return folder;
}

fs::path entryOf(const fs::path& path) {
  return realPath(path.has_parent_path() ? path.parent_path() : ".") / path.filename();
}

bool entryExists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

PathSet entriesBehind(fs::path path) {
  PathSet entries;
  std::error_code error;
  while (entryExists(path) && entries.insert(entryOf(path)).second && fs::is_symlink(path, error))
    path = realFolderOf(path) / fs::read_symlink(path, error);
  return entries;
}

bool liesUnder(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

bool isSamePlace(const fs::path& a, const fs::path& b) {
  return !a.empty() && !b.empty() && realPath(a) == realPath(b);
}

}  // namespace onnxslim
