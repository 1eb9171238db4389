#include "platform/text_file.hpp"

#include <cerrno>
#include <fstream>

#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "platform/signals.hpp"
#include "platform/system_files.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// Reserves the space first, so that a full disk leaves the old text.
void overwrite(const fs::path& file, std::string_view text) {
  const std::string label = quote(file.string());
  const FileDescriptor descriptor = os::openToWrite(file);
  if (!descriptor || !os::reserve(descriptor, text.size())) throwErrno("cannot write " + label);
  const SignalPause pause;
  descriptor.writeAt(0, std::as_bytes(std::span(text)), label);
  if (!os::resize(descriptor, text.size())) throwErrno("cannot write " + label);
}

}  // namespace

void requireWriteAccess(const fs::path& path) {
  std::error_code error;
  const fs::path decisive = fs::exists(path, error) ? path : fs::absolute(path, error).parent_path();
  if (!os::mayWrite(decisive)) throwErrno("cannot write " + quote(path.string()));
}

void replaceTextFile(const fs::path& path, std::string_view text) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (leadsToDescriptor(path) || (exists && !fs::is_regular_file(path, error))) return appendToTextFile(path, text);
  if (os::takesNoRename(targetOf(path))) return overwrite(path, text);
  PendingFile file(fs::is_symlink(path, error) ? targetOf(path) : path, text.size());
  file.write(0, std::as_bytes(std::span(text)));
  if (exists) file.sync();
  file.publish();
}

void appendToTextFile(const fs::path& path, std::string_view text) {
  std::error_code noFile;
  const uintmax_t oldSize = fs::file_size(path, noFile);
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << text;
  file.close();
  if (file) return;
  const int cause = errno;
  if (!noFile) fs::resize_file(path, oldSize, noFile);
  errno = cause;
  throwErrno("cannot write " + quote(path.string()));
}

}  // namespace onnxslim
