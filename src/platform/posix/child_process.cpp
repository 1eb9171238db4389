#include "platform/child_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#include <libproc.h>
#include <mach-o/dyld.h>
#else
#include <sys/auxv.h>
#include <sys/prctl.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include "platform/signals.hpp"
#include "platform/system_files.hpp"

namespace onnxslim {

struct Channel::State {
  FileDescriptor socket;
};

namespace {

constexpr const char* kChildVariable = "ONNXSLIM_CHILD_OF";

#ifdef __APPLE__
char** ownEnvironment() { return *::_NSGetEnviron(); }

std::string ownProgram() {
  std::array<char, PROC_PIDPATHINFO_MAXSIZE> path{};
  ::proc_pidpath(::getpid(), path.data(), path.size());
  return path.data();
}

const void* addressInProgram() { return ::_dyld_get_image_header(0); }

bool connectEnds(std::array<int, 2>& ends) {
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  for (const int end : ends) {
    ::fcntl(end, F_SETFD, FD_CLOEXEC);
    ::fcntl(end, F_SETFL, O_NONBLOCK);  // sending does not heed MSG_DONTWAIT here
  }
  return true;
}

uint64_t memoryOf(int process) {
  rusage_info_v0 usage{};
  ::proc_pid_rusage(process, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage));
  return usage.ri_phys_footprint;
}

void serveOnlyParent() {
  std::thread([parent = ::getppid()] {
    while (::getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    std::_Exit(1);
  }).detach();
}
#else
char** ownEnvironment() { return environ; }

std::string ownProgram() { return "/proc/self/exe"; }

const void* addressInProgram() {
  return reinterpret_cast<const void*>(::getauxval(AT_ENTRY));  // NOLINT(performance-no-int-to-ptr)
}

bool connectEnds(std::array<int, 2>& ends) {
  return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
}

uint64_t memoryOf(int process) {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t fromFiles = 0;
  std::ifstream("/proc/" + std::to_string(process) + "/statm") >> mapped >> resident >> fromFiles;
  return (resident - fromFiles) * static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
}

void serveOnlyParent() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // if memory runs out, the kernel ends this process first
}
#endif

void awaitSocket(const FileDescriptor& socket, short event, std::chrono::milliseconds wait) {
  pollfd watched{socket.get(), event, 0};
  ::poll(&watched, 1, static_cast<int>(wait.count()));
}

std::optional<size_t> bytesMoved(ssize_t result) {
  if (result > 0) return static_cast<size_t>(result);
  return result < 0 && (errno == EAGAIN || errno == EINTR) ? std::optional<size_t>(0) : std::nullopt;
}

/// The socket becomes the standard input, and nothing is printed. Returns 0, or the number of the error.
int spawnOnSocket(pid_t& id, const std::string& program, char* const* arguments, char* const* variables,
                  const FileDescriptor& socket, short flags) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, socket.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, flags);
  const SignalPause pause;  // the child inherits it, so that Ctrl-C is not mistaken for a crash
  const int error = ::posix_spawn(&id, program.c_str(), &actions, &attributes, arguments, variables);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

int spawnSelf(int& id, const FileDescriptor& socket) {
  std::string mark = std::string(kChildVariable) + "=" + std::to_string(::getpid());
  std::vector<char*> variables{mark.data()};
  for (char** variable = ownEnvironment(); variable != nullptr && *variable != nullptr; ++variable)
    variables.push_back(*variable);
  std::string hugePages = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";  // loading a model is mostly page faults
  if (std::getenv("GLIBC_TUNABLES") == nullptr) variables.push_back(hugePages.data());
  variables.push_back(nullptr);
  std::string name = "onnxslim-runner";
  const std::array<char*, 2> arguments{name.data(), nullptr};
  return spawnOnSocket(id, ownProgram(), arguments.data(), variables.data(), socket, 0);
}

/// Gives the status. A process that is dying already keeps its own cause.
int endProcess(pid_t id) {
  ::kill(id, SIGKILL);
  int status = 0;
  while (::waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace

Channel::Channel(FileDescriptor end) : state_(std::make_shared<State>(State{std::move(end)})) {}

std::optional<size_t> Channel::send(std::span<const std::byte> bytes, std::chrono::milliseconds wait) const {
  awaitSocket(state_->socket, POLLOUT, wait);
  return bytesMoved(::send(state_->socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

std::optional<size_t> Channel::receive(std::span<std::byte> bytes, std::chrono::milliseconds wait) const {
  awaitSocket(state_->socket, POLLIN, wait);
  return bytesMoved(::recv(state_->socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT));
}

ChildProcess::ChildProcess() {
  const std::string failure = "cannot start a process to run the model in";
  std::array<int, 2> ends{};
  if (!connectEnds(ends)) throwErrno(failure);
  channel_ = Channel(FileDescriptor(ends[0]));
  const int error = spawnSelf(process_, FileDescriptor(ends[1]));
  errno = error;
  if (error != 0) throwErrno(failure);
}

ChildProcess::~ChildProcess() {
  if (process_ > 0) endProcess(process_);
}

uint64_t ChildProcess::memoryBytes() const { return memoryOf(process_); }

std::string ChildProcess::finish() {
  const int status = endProcess(std::exchange(process_, -1));
  return WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "exit code " + std::to_string(WEXITSTATUS(status));
}

std::optional<Channel> channelToParent() {
  const char* parent = std::getenv(kChildVariable);
  if (parent == nullptr) return std::nullopt;
  serveOnlyParent();
  if (parent != std::to_string(::getppid())) std::_Exit(1);  // it has died already
  const rlimit noCoreFile{0, 0};
  ::setrlimit(RLIMIT_CORE, &noCoreFile);
  return Channel(FileDescriptor(STDIN_FILENO));
}

// The shell reads until the other end of its input closes. It has a process group of its own, so that it also outlives
// a kill of ours.
std::shared_ptr<void> os::removeOnceKilled(const std::filesystem::path& name) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return nullptr;
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  auto ours = std::make_shared<FileDescriptor>(ends[0]);
  const FileDescriptor theirs(ends[1]);
  std::array<std::string, 4> words{"/bin/sh", "-c", R"(read -r line; rm -f -- "$0")", name.string()};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  pid_t id = 0;
  if (spawnOnSocket(id, words[0], arguments.data(), ownEnvironment(), theirs, POSIX_SPAWN_SETPGROUP) != 0)
    return nullptr;
  return {ours.get(), [ours, id](void* /*end*/) { endProcess(id); }};
}

bool liesInProgram(const void* address) {
  Dl_info given{};
  Dl_info program{};
  return ::dladdr(address, &given) != 0 && ::dladdr(addressInProgram(), &program) != 0 &&
         given.dli_fbase == program.dli_fbase;
}

}  // namespace onnxslim
