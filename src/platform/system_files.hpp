#pragma once

#include <optional>

#include "platform/file.hpp"

// The calls on files that each operating system makes in its own way. Only this layer uses them. Each reports a failure
// by false or an empty result, and leaves the cause in errno.
namespace onnxslim::os {

void closeFile(FileDescriptor::Native file);

/// Each moves some of the bytes and says how many.
std::optional<size_t> readSome(const FileDescriptor& file, uint64_t offset, std::span<std::byte> out);
std::optional<size_t> writeSome(const FileDescriptor& file, uint64_t offset, std::span<const std::byte> bytes);

/// It opens folders and pipes too, without waiting, so that the caller can say what they are.
FileDescriptor openToRead(const std::filesystem::path& path);
FileDescriptor openToWrite(const std::filesystem::path& path);
std::optional<FileStamp> stampOf(const FileDescriptor& file);

/// A new file that `removeIfAbandoned` spares while it is open. The cause is EEXIST if the name is taken.
FileDescriptor createClaimed(const std::filesystem::path& name);
void removeIfAbandoned(const std::filesystem::path& name);
/// A claimed file without a name, which `addName` can give one. Not every system and file system has them.
FileDescriptor createUnnamed(const std::filesystem::path& folder);
/// A new file that only this user can read.
FileDescriptor createPrivate(const std::filesystem::path& name);
/// A private file that is gone once it is closed.
FileDescriptor createScratch(const std::filesystem::path& folder);
/// A path by which a child process can open this file, though it has no name. Only Linux has one.
std::filesystem::path pathToOpen(const FileDescriptor& file);
/// While the result lives, another process waits to remove the file as soon as this one ends. Null on Windows.
std::shared_ptr<void> removeOnceKilled(const std::filesystem::path& name);

/// Makes a hard link. `present` is the file's name, or empty if it has none.
bool addName(const FileDescriptor& file, const std::filesystem::path& present, const std::filesystem::path& added);
/// Replaces whatever is at `to` in one step. Throws Error, in which `label` names the file.
void renameOver(const std::filesystem::path& from, const std::filesystem::path& to, const std::string& label);
/// Safe to call from a signal handler.
void removeName(const std::filesystem::path::value_type* name) noexcept;

/// Does nothing unless `model` is a regular file.
void copyPermissions(const std::filesystem::path& model, const FileDescriptor& file);
/// Fails only if the disk is full. Where nothing can be reserved, it does nothing.
bool reserve(const FileDescriptor& file, uint64_t size);
bool resize(const FileDescriptor& file, uint64_t size);
bool syncFile(const FileDescriptor& file);
/// Fails if a network file system has not been able to store what was written.
bool confirmWrites(const FileDescriptor& file);

/// An existing entry, with its name as its folder spells it. Many file systems take `A.onnx` for `a.onnx`.
std::filesystem::path asStored(const std::filesystem::path& entry);

bool mayWrite(const std::filesystem::path& path);
/// A file may be writable in a folder that is not, or be mounted by itself, as into a container.
bool takesNoRename(const std::filesystem::path& file);

uint64_t processId();

}  // namespace onnxslim::os
