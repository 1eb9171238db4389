#include "platform/private_file.hpp"

#include "platform/system_files.hpp"

namespace onnxslim {

PrivateFile::PrivateFile(const std::filesystem::path& folder, const std::string& hint, std::string label)
    : name_(folder, hint), label_(std::move(label)), descriptor_(os::createPrivate(name_.path())) {
  if (!descriptor_) throwErrno("cannot write " + label_);
}

FileDescriptor openNamelessFile(const std::filesystem::path& folder) { return os::createScratch(folder); }

}  // namespace onnxslim
