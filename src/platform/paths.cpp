#include "platform/paths.hpp"

#include <algorithm>

#include "onnxslim/error.hpp"
#include "platform/system_files.hpp"
#include "support/text.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

namespace {

fs::path withStoredName(const fs::path& entry) {
  const bool hasName = entry.has_filename() && entry.filename() != "." && entry.filename() != "..";
  return hasName && entryExists(entry) ? os::asStored(entry) : entry;
}

fs::path withStoredNames(const fs::path& absolute) {
  fs::path stored = absolute.root_path();
  for (const fs::path& name : absolute.relative_path()) stored = withStoredName(stored / name);
  return stored;
}

}  // namespace

std::vector<fs::path> linkChain(const fs::path& path) {
  std::vector chain{entryOf(path)};
  for (std::error_code error; fs::is_symlink(chain.back(), error);) {
    fs::path next = entryOf(chain.back().parent_path() / fs::read_symlink(chain.back(), error));
    if (std::ranges::count(chain, next) > 0) break;
    chain.push_back(std::move(next));
  }
  return chain;
}

fs::path realPath(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(absolute, error);
  if (error) real = absolute.lexically_normal();
  return withStoredNames(real.has_filename() ? real : real.parent_path());
}

fs::path realFolderOf(const fs::path& file) {
  std::error_code error;
  const fs::path folder = fs::canonical(file.has_parent_path() ? file.parent_path() : ".", error);
  if (error) throw Error("cannot reach the folder of " + quote(file.string()) + ": " + error.message());
  return withStoredNames(folder);
}

fs::path entryOf(const fs::path& path) {
  return withStoredName(realPath(path.has_parent_path() ? path.parent_path() : ".") / path.filename());
}

bool leadsElsewhere(const fs::path& path) { return realPath(path) != entryOf(path); }

bool entryExists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

PathSet entriesBehind(const fs::path& path) {
  PathSet entries;
  std::ranges::copy_if(linkChain(path), std::inserter(entries, entries.end()), entryExists);
  return entries;
}

fs::path targetOf(const fs::path& path) { return linkChain(path).back(); }

bool liesUnder(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

bool isSamePlace(const fs::path& a, const fs::path& b) {
  return !a.empty() && !b.empty() && realPath(targetOf(a)) == realPath(targetOf(b));
}

}  // namespace onnxslim
