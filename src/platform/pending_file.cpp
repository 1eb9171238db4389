#include "platform/pending_file.hpp"

#include <array>
#include <atomic>
#include <cerrno>

#include "onnxslim/error.hpp"
#include "platform/hidden_names.hpp"
#include "platform/paths.hpp"
#include "platform/signals.hpp"
#include "platform/system_files.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

using NameText = const fs::path::value_type*;

/// Lock-free, because a signal handler reads it.
std::array<std::atomic<NameText>, 256>& liveNames() {
  static constinit std::array<std::atomic<NameText>, 256> names{};
  return names;
}

fs::path folderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

fs::path unusedName(const fs::path& folder, const std::string& hint) {
  static std::atomic<uint64_t> counter;
  fs::path path;
  do {
    path = folder / ("." + hint + "-" + std::to_string(os::processId()) + "-" + std::to_string(counter++));
  } while (entryExists(path));
  return path;
}

}  // namespace

TemporaryName::TemporaryName(const fs::path& folder, const std::string& hint)
    : TemporaryName(unusedName(folder, hint)) {}

TemporaryName::TemporaryName(fs::path path) : path_(std::move(path)) {
  for (int slot = 0; slot < std::ssize(liveNames()) && slot_ < 0; ++slot) {
    NameText free = nullptr;
    if (liveNames().at(static_cast<size_t>(slot)).compare_exchange_strong(free, path_.c_str())) slot_ = slot;
  }
}

TemporaryName::~TemporaryName() {
  if (!released_) os::removeName(path_.c_str());
  release();
}

void TemporaryName::release() {
  released_ = true;
  if (slot_ >= 0) liveNames()[static_cast<size_t>(std::exchange(slot_, -1))] = nullptr;
}

void removeTemporaryNames() noexcept {
  for (const auto& entry : liveNames()) {
    if (const NameText name = entry.load()) os::removeName(name);
  }
}

PendingFile::PendingFile(fs::path destination, uint64_t size)
    : destination_(std::move(destination)),
      label_(quote(destination_.string())),
      size_(size),
      descriptor_(os::createUnnamed(folderOf(destination_))) {
  removeAbandonedFiles(destination_);
  if (!descriptor_)
    claimName([&](const fs::path& name) { return static_cast<bool>(descriptor_ = os::createClaimed(name)); });
  if (!descriptor_) throwErrno("cannot write " + label_);
  os::copyPermissions(destination_, descriptor_);
  // Reserving finds a full disk at once, and spares the file system a flush when this replaces a file.
  if (!os::reserve(descriptor_, size) || !os::resize(descriptor_, size)) throwErrno("cannot write " + label_);
}

void PendingFile::sync() const {
  if (!os::syncFile(descriptor_)) throwErrno("cannot write " + label_);
}

bool PendingFile::claimName(const std::function<bool(const fs::path&)>& make) {
  const SignalPause pause;
  for (int number = 0;; ++number) {
    const fs::path name = pendingName(destination_, number);
    if (make(name)) {
      name_.emplace(name);
      return true;
    }
    if (errno != EEXIST) return false;
  }
}

bool PendingFile::linkTo(const fs::path& name) const {
  return os::addName(descriptor_, name_ ? name_->path() : fs::path(), name);
}

void PendingFile::copyInto(const FileDescriptor& copy, bool syncs) const {
  if (!copy) throwErrno("cannot write " + label_);
  os::copyPermissions(destination_, copy);
  Bytes buffer;
  for (uint64_t offset = 0; offset < size_; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(kChunkBytes, size_ - offset));
    descriptor_.readAt(offset, buffer, label_);
    copy.writeAt(offset, buffer, label_);
  }
  if (syncs && !os::syncFile(copy)) throwErrno("cannot write " + label_);
}

void PendingFile::copyAs(const TemporaryName& name, bool syncs) const {
  copyInto(os::createClaimed(name.path()), syncs);
}

void PendingFile::publish() {
  const SignalPause pause;  // once it is renamed, its hidden name may be another run's
  if (name_ && !os::confirmWrites(descriptor_)) throwErrno("cannot write " + label_);
  if (!name_ && !claimName([&](const fs::path& name) { return linkTo(name); })) {
    FileDescriptor copy;
    claimName([&](const fs::path& name) { return static_cast<bool>(copy = os::createClaimed(name)); });
    copyInto(copy, true);
    descriptor_ = std::move(copy);
  }
  os::renameOver(name_->path(), destination_, label_);
  name_->release();
  descriptor_ = FileDescriptor();  // so that Windows can replace it in turn
}

void removeAbandonedFiles(const fs::path& destination) {
  for (int number = 0; number < kUsualHiddenNames; ++number) os::removeIfAbandoned(pendingName(destination, number));
}

void requireReplaceable(const fs::path& path) {
  const std::string refusal = "cannot write " + quote(path.string()) + ": ";
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename()) throw Error(refusal + "it is a folder");
  if (leadsToDescriptor(path)) throw Error(refusal + "it leads to a stream, not a regular file; give a file's name");
  if (fs::exists(status) && !fs::is_regular_file(status)) throw Error(refusal + "it is not a regular file");
}

bool holdsBytes(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && fs::file_size(path, error) != 0;
}

void refuseToReplace(const fs::path& path, const std::string& cause) {
  throw Error("will not replace " + quote(path.string()) + ": " + cause + "; --force replaces it");
}

}  // namespace onnxslim
