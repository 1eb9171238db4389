#include "platform/private_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace onnxslim {

PrivateFile::PrivateFile(const std::filesystem::path& folder, const std::string& hint, std::string label)
    : name_(folder, hint),
      label_(std::move(label)),
      descriptor_(::open(name_.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  if (!descriptor_) throwErrno("cannot write " + label_);
}

FileDescriptor openNamelessFile(const std::filesystem::path& folder) {
  std::string name = folder / "onnxslim-XXXXXX";
  FileDescriptor descriptor(::mkstemp(name.data()));
  if (descriptor) ::unlink(name.c_str());
  return descriptor;
}

}  // namespace onnxslim
