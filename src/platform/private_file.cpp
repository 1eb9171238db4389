#include "platform/private_file.hpp"

#include "platform/system_files.hpp"

namespace onnxslim {

PrivateFile::PrivateFile(const std::filesystem::path& folder, const std::string& hint, std::string label,
                         bool mustLieInFolder)
    : label_(std::move(label)) {
  if (!mustLieInFolder) {
    descriptor_ = os::createScratch(folder);
    path_ = os::pathToOpen(descriptor_);
    if (!path_.empty()) return;
  }
  path_ = name_.emplace(folder, hint).path();
  remover_ = os::removeOnceKilled(path_);
  descriptor_ = os::createPrivate(path_);
  if (!descriptor_) throwErrno("cannot write " + label_);
}

void PrivateFile::finish() {
  if (name_) descriptor_ = FileDescriptor();
}

FileDescriptor openNamelessFile(const std::filesystem::path& folder) { return os::createScratch(folder); }

}  // namespace onnxslim
