#include "platform/child_process.hpp"

#include "platform/windows/handles.hpp"
// This needs windows.h before it.
#include <psapi.h>

#include <algorithm>
#include <atomic>

#include "support/bytes.hpp"

namespace onnxslim {

/// A pipe in both directions. A write that is cancelled does not say how much of it arrived, so each one goes on from
/// a copy until it is done.
struct Channel::State {
  explicit State(FileDescriptor end) : pipe(std::move(end)) { writing.hEvent = os::handleOf(written); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    DWORD count = 0;
    if (!isWriting) return;
    ::CancelIoEx(os::handleOf(pipe), &writing);
    ::GetOverlappedResult(os::handleOf(pipe), &writing, &count, TRUE);
  }

  FileDescriptor pipe;
  FileDescriptor written = os::owned(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
  FileDescriptor arrived = os::owned(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED writing{};
  Bytes outgoing;
  bool isWriting = false;
};

namespace {

using os::handleOf;

constexpr std::wstring_view kChildCommand = L"onnxslim-runner --child-of-onnxslim";
constexpr const char* kCannotStart = "cannot start a process to run the model in";

bool hasStarted(BOOL result) { return result != FALSE || ::GetLastError() == ERROR_IO_PENDING; }

bool isSetWithin(const FileDescriptor& event, std::chrono::milliseconds wait) {
  return ::WaitForSingleObject(handleOf(event), static_cast<DWORD>(wait.count())) == WAIT_OBJECT_0;
}

/// This process's end, and that of the child, which can be inherited.
std::pair<FileDescriptor, FileDescriptor> connectedEnds() {
  static std::atomic<uint64_t> counter;
  const std::string name =
      R"(\\.\pipe\onnxslim-)" + std::to_string(::GetCurrentProcessId()) + "-" + std::to_string(counter++);
  const DWORD mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
  FileDescriptor own = os::owned(
      ::CreateNamedPipeA(name.c_str(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1, kChunkBytes, kChunkBytes, 0, nullptr));
  if (!own) throwErrno(kCannotStart);
  SECURITY_ATTRIBUTES inheritable{sizeof(SECURITY_ATTRIBUTES), nullptr, TRUE};
  FileDescriptor other = os::owned(::CreateFileA(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &inheritable,
                                                 OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr));
  if (!other) throwErrno(kCannotStart);
  return {std::move(own), std::move(other)};
}

/// Processes in it end when this one does, and show no dialog when they crash.
HANDLE ownJob() {
  static const FileDescriptor kJob = [] {
    FileDescriptor job = os::owned(::CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    ::SetInformationJobObject(handleOf(job), JobObjectExtendedLimitInformation, &limits, sizeof(limits));
    return job;
  }();
  return handleOf(kJob);
}

/// The pipe becomes the child's standard input, and is all that it inherits. Without a console, it gets no Ctrl-C.
FileDescriptor startSelf(const FileDescriptor& pipe) {
  constexpr DWORD kLongestPath = 32768;
  std::wstring program(kLongestPath, L'\0');
  ::GetModuleFileNameW(nullptr, program.data(), kLongestPath);
  SIZE_T listBytes = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &listBytes);
  Bytes list(listBytes);
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof(start);
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = handleOf(pipe);
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(list.data());
  ::InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &listBytes);
  ::UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void*>(&start.StartupInfo.hStdInput), sizeof(HANDLE), nullptr, nullptr);
  std::wstring command(kChildCommand);
  PROCESS_INFORMATION child{};
  const bool hasChild = os::succeeded(::CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                                                       EXTENDED_STARTUPINFO_PRESENT | DETACHED_PROCESS, nullptr,
                                                       nullptr, &start.StartupInfo, &child));
  ::DeleteProcThreadAttributeList(start.lpAttributeList);
  if (!hasChild) throwErrno(kCannotStart);
  ::CloseHandle(child.hThread);
  ::AssignProcessToJobObject(ownJob(), child.hProcess);
  return os::owned(child.hProcess);
}

/// Gives the exit code. A process that has ended already keeps its own.
DWORD endProcess(const FileDescriptor& process) {
  ::TerminateProcess(handleOf(process), 1);
  ::WaitForSingleObject(handleOf(process), INFINITE);
  DWORD code = 0;
  ::GetExitCodeProcess(handleOf(process), &code);
  return code;
}

std::string describeExit(DWORD code) {
  switch (code) {
    case EXCEPTION_ACCESS_VIOLATION:
      return "Access violation";
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
      return "Integer division by zero";
    case EXCEPTION_STACK_OVERFLOW:
      return "Stack overflow";
    default:
      return "exit code " + std::to_string(code);
  }
}

}  // namespace

Channel::Channel(FileDescriptor end) : state_(std::make_shared<State>(std::move(end))) {}

std::optional<size_t> Channel::send(std::span<const std::byte> bytes, std::chrono::milliseconds wait) const {
  State& state = *state_;
  if (state.isWriting) {
    if (!isSetWithin(state.written, wait)) return 0;
    state.isWriting = false;
    DWORD count = 0;
    if (::GetOverlappedResult(handleOf(state.pipe), &state.writing, &count, TRUE) == FALSE) return std::nullopt;
  }
  const auto piece = bytes.first(std::min<size_t>(bytes.size(), kChunkBytes));
  state.outgoing.assign(piece.begin(), piece.end());
  const auto size = static_cast<DWORD>(piece.size());
  state.isWriting = hasStarted(::WriteFile(handleOf(state.pipe), state.outgoing.data(), size, nullptr, &state.writing));
  return state.isWriting ? std::optional(piece.size()) : std::nullopt;
}

std::optional<size_t> Channel::receive(std::span<std::byte> bytes, std::chrono::milliseconds wait) const {
  HANDLE pipe = handleOf(state_->pipe);
  OVERLAPPED reading{};
  reading.hEvent = handleOf(state_->arrived);
  const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size(), kChunkBytes));
  if (!hasStarted(::ReadFile(pipe, bytes.data(), size, nullptr, &reading))) return std::nullopt;
  if (!isSetWithin(state_->arrived, wait)) ::CancelIoEx(pipe, &reading);
  DWORD count = 0;
  if (::GetOverlappedResult(pipe, &reading, &count, TRUE) != FALSE) return count;
  return ::GetLastError() == ERROR_OPERATION_ABORTED ? std::optional<size_t>(0) : std::nullopt;
}

ChildProcess::ChildProcess() {
  auto [own, other] = connectedEnds();
  channel_ = Channel(std::move(own));
  process_ = startSelf(other).release();
}

ChildProcess::~ChildProcess() {
  if (process_ > 0) endProcess(FileDescriptor(process_));
}

uint64_t ChildProcess::memoryBytes() const {
  PROCESS_MEMORY_COUNTERS memory{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  ::K32GetProcessMemoryInfo(reinterpret_cast<HANDLE>(process_), &memory, sizeof(memory));
  // The first counts mapped files too, and the second what is promised but not yet touched.
  return std::min(memory.WorkingSetSize, memory.PagefileUsage);
}

std::string ChildProcess::finish() { return describeExit(endProcess(FileDescriptor(std::exchange(process_, -1)))); }

std::optional<Channel> channelToParent() {
  if (::GetCommandLineW() != kChildCommand) return std::nullopt;
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  // Ends at once, so that the parent does not wait for a debugger or an error report.
  ::SetUnhandledExceptionFilter([](EXCEPTION_POINTERS* crash) -> LONG {
    return ::TerminateProcess(::GetCurrentProcess(), crash->ExceptionRecord->ExceptionCode);
  });
  return Channel(os::owned(::GetStdHandle(STD_INPUT_HANDLE)));
}

bool liesInProgram(const void* address) {
  HMODULE holder = nullptr;
  const DWORD byAddress = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  ::GetModuleHandleExW(byAddress, static_cast<LPCWSTR>(address), &holder);
  return holder == ::GetModuleHandleW(nullptr);
}

}  // namespace onnxslim
