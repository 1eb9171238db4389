#pragma once

#include <filesystem>
#include <set>
#include <vector>

// Paths from here have their names as they are stored, so they compare rightly where a file system ignores capitals.
namespace onnxslim {

using PathSet = std::set<std::filesystem::path>;

/// Absolute, with no symlinks left as far as it exists.
std::filesystem::path realPath(const std::filesystem::path& path);

/// The folder that holds `file`, with no symlinks left. `file` itself need not exist; throws Error if the folder does
/// not.
std::filesystem::path realFolderOf(const std::filesystem::path& file);

/// The folder entry that a path names, which is what a rename replaces: its last part is not followed.
std::filesystem::path entryOf(const std::filesystem::path& path);

/// Whether the entry is a link to something that exists: a symlink or, on Windows, a junction.
bool leadsElsewhere(const std::filesystem::path& path);

/// True for a broken symlink too.
bool entryExists(const std::filesystem::path& path);

/// The entry of `path`, and then that which each symlink names. The last need not exist.
std::vector<std::filesystem::path> linkChain(const std::filesystem::path& path);

/// The entries whose replacement changes what `path` leads to: each symlink on the way, and the file.
PathSet entriesBehind(const std::filesystem::path& path);

/// Where writing through `path` would land, even if the last symlink is broken.
std::filesystem::path targetOf(const std::filesystem::path& path);

/// Whether it stands for something that a process has open, as /dev/stdout does, even if that is a regular file.
bool leadsToDescriptor(const std::filesystem::path& path);

bool liesUnder(const std::filesystem::path& file, const std::filesystem::path& folder);

/// Whether both paths lead to one place. Two hard links to a file are two places.
bool isSamePlace(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace onnxslim
