#include "platform/output_lock.hpp"

#include "platform/paths.hpp"
#include "platform/windows/handles.hpp"
#include "support/text.hpp"

namespace onnxslim {

// The lock is an object that is named after the output, and that exists while a run holds it open.
OutputLock::OutputLock(const std::filesystem::path& output, const std::function<void()>& onWait) {
  const std::string place = lowerCase((realFolderOf(output) / output.filename()).string());
  const std::string name = R"(Global\onnxslim-)" + std::to_string(std::hash<std::string>()(place));
  for (;;) {
    HANDLE object = ::CreateMutexA(nullptr, FALSE, name.c_str());
    const bool isTaken = ::GetLastError() == ERROR_ALREADY_EXISTS;
    held_ = os::owned(object);
    if (!isTaken) return;
    held_ = FileDescriptor();
    onWait();
    ::Sleep(1 + ::GetCurrentProcessId() / 4 % 9);  // unevenly, so that waiting runs do not keep it alive for each other
  }
}

}  // namespace onnxslim
