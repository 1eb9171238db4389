#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "io/file_layout.hpp"
#include "io/fixtures.hpp"
#include "platform/output_lock.hpp"

namespace {

/// Which call of `rename` goes wrong, counting from 1, and how.
struct {
  int countdown = 0;
  bool kills = false;
} fault;

}  // namespace

// Takes the place of the C library's, since the moments between renames are those that matter.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int rename(const char* from, const char* to) noexcept {
  if (--fault.countdown != 0) return renameat(AT_FDCWD, from, AT_FDCWD, to);
  if (fault.kills) std::ignore = std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

namespace onnxslim::test {
namespace {

/// The wait status of a child process that runs `body`.
int statusOf(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

ino_t inodeOf(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

class Replacing : public testing::Test {
 protected:
  /// The weight that stays comes second, so that the old model is wrong with the new data, and the new with the old.
  void saveWithDeadWeight() {
    auto model = twoLayersOneDead();
    model.mutable_graph()->mutable_initializer()->SwapElements(0, 1);
    for (const std::string& name : filesUnder(folder.path())) fs::remove(folder / name);
    saveExternal(model, path, "sub/weights.bin");
  }

  bool holdsWorkingModel() const { return weightsIn(path).at("A") == weightsOf(twoLayersOneDead()).at("A"); }

  /// Slims in place in a child process, which dies at that call of `rename`.
  bool isKilledAt(int step) const {
    const int status = statusOf([&] {
      fault = {step, true};
      return failureOf(path, path).empty();
    });
    return WIFSIGNALED(status);
  }

  TempDir folder;
  fs::path path = folder / "a.onnx";
  Names pair{"a.onnx", "sub/weights.bin"};
};

TEST_F(Replacing, AnInlineModelInPlaceKeepsItsPermissions) {
  save(twoLayers(), path);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  slim(path, folder / "." / "a.onnx");
  EXPECT_EQ(load(path).graph().node_size(), 3);
  EXPECT_TRUE(weightsIn(path) == weightsOf(twoLayers()));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(filesUnder(folder.path()), Names{"a.onnx"});
}

TEST_F(Replacing, LeavesADataFileAloneThatIsStillUsed) {
  saveExternal(twoLayers(), path, "sub/weights.bin");
  const ino_t inode = inodeOf(folder / "sub/weights.bin");
  const Report report = slim(path, path);
  EXPECT_EQ(inodeOf(folder / "sub/weights.bin"), inode);
  EXPECT_EQ(load(path).graph().node_size(), 3);
  EXPECT_TRUE(weightsIn(path) == weightsOf(twoLayers()));
  EXPECT_EQ(filesUnder(folder.path()), pair);
  EXPECT_EQ(report.after.bytes, fs::file_size(path) + fs::file_size(folder / "sub/weights.bin"));
}

TEST_F(Replacing, RewritesADataFileUnderItsOldName) {
  saveWithDeadWeight();
  slim(path, path);
  EXPECT_EQ(fs::file_size(folder / "sub/weights.bin"), 16384U + kDataStamp.size());
  EXPECT_TRUE(holdsWorkingModel());
  EXPECT_EQ(filesUnder(folder.path()), pair);
}

TEST_F(Replacing, KeepsAndNamesDataFilesThatAreNoLongerUsed) {
  auto model = twoLayersOneDead();
  for (auto& tensor : *model.mutable_graph()->mutable_initializer()) moveOut(tensor, folder.path(), tensor.name());
  save(model, path);
  const Report report = slim(path, path);
  EXPECT_TRUE(holdsWorkingModel());
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "a.onnx.data", "A", "B", "C"}));
  ASSERT_EQ(report.notes.size(), 1U);
  EXPECT_TRUE(mentions(report.notes[0], "no longer uses 'A'"));
}

TEST_F(Replacing, ASmallDataFileThatIsLeftBehindIsNamedAndNotCounted) {
  auto model = twoLayers();
  for (auto& tensor : *model.mutable_graph()->mutable_initializer()) moveOut(tensor, folder.path(), tensor.name());
  save(model, path);
  const Report report = slim(path, path);
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "A", "B", "C"}));
  EXPECT_EQ(report.after.bytes, inspect(path).bytes);
  EXPECT_EQ(report.notes, std::vector<std::string>{"The model no longer uses 'C'."});
}

TEST_F(Replacing, ADryRunMeasuresWhatAnotherFolderWouldGet) {
  const TempDir out;
  saveExternal(twoLayersOneDead(), path, "weights_data");
  EXPECT_EQ(dryRun(path).after.bytes, slim(path, out / "a.onnx").after.bytes);
}

TEST_F(Replacing, AKillOrFailureAtAnyRenameLeavesAWorkingModel) {
  for (const bool kills : {true, false}) {
    int step = 0;
    for (int status = -1; status != 0 && step < 10;) {
      saveWithDeadWeight();
      ++step;
      status = statusOf([&] {
        fault = {step, kills};
        return failureOf(path, path).empty();
      });
      EXPECT_TRUE(holdsWorkingModel()) << "step " << step;
    }
    EXPECT_EQ(step, 4) << "three renames fail in turn, and then none";
  }
}

TEST_F(Replacing, AKillLeavesNoHardLinkAndTheNextRunClearsUp) {
  for (const int step : {1, 2, 3}) {
    SCOPED_TRACE(step);
    saveWithDeadWeight();
    ASSERT_TRUE(isKilledAt(step));
    for (const std::string& name : filesUnder(folder.path())) EXPECT_EQ(fs::hard_link_count(folder / name), 1U) << name;
    EXPECT_EQ(slim(path, path).notes, std::vector<std::string>());
    EXPECT_TRUE(holdsWorkingModel());
    EXPECT_EQ(filesUnder(folder.path()), pair);
  }
}

TEST_F(Replacing, TheNextRunRepairsTheHardLinkOfLargeData) {
  auto model = parseText(R"(<opset_import: ["" : 17]> g (int64[N] x, float[4,1024] Table) => (float[N,1024] y) {
      y = Gather(Table, x) })");
  onnx::TensorProto& table = *model.mutable_graph()->mutable_initializer(0);
  table.set_dims(0, 17000);
  table.mutable_raw_data()->resize(size_t{17000} * 4096);
  const TempDir in;
  save(model, in / "raw.onnx");
  const Options external{.saveAsExternalData = true};
  slim(in / "raw.onnx", path, external);
  statusOf([&] {
    fault = {3, true};
    return failureOf(in / "raw.onnx", path, external).empty();
  });
  ASSERT_EQ(fs::hard_link_count(folder / "a.onnx.data"), 2U);
  slim(path, path);
  EXPECT_EQ(fs::hard_link_count(folder / "a.onnx.data"), 1U);
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "a.onnx.data"}));
  EXPECT_TRUE(weightsIn(path) == weightsOf(model));
}

TEST_F(Replacing, InterimDataStaysWhileACopyOfTheModelReadsIt) {
  saveWithDeadWeight();
  ASSERT_TRUE(isKilledAt(3));
  fs::copy_file(path, folder / "copy.onnx");
  slim(path, path);
  EXPECT_TRUE(weightsIn(folder / "copy.onnx") == weightsIn(path));
}

TEST_F(Replacing, InPlaceGivesWayToARunThatOvertookIt) {
  saveExternal(twoLayers(), path, "sub/weights.bin");
  const TempDir in;
  auto other = twoLayers();
  other.mutable_graph()->mutable_initializer()->SwapElements(0, 1);
  save(other, in / "raw.onnx");
  bool overtaken = false;
  const auto overtake = [&](uint64_t, uint64_t) {
    if (!std::exchange(overtaken, true)) slim(in / "raw.onnx", path, {.saveAsExternalData = true, .force = true});
  };
  EXPECT_TRUE(mentions(failureOf(path, path, {.onProgress = overtake}), "another run has replaced it"));
  EXPECT_TRUE(weightsIn(path) == weightsOf(other));
}

TEST_F(Replacing, WaitsForTheLockOfItsOwnOutputOnly) {
  save(twoLayers(), path);
  const FileDescriptor wholeFolder(open(folder.path().c_str(), O_RDONLY));
  ASSERT_EQ(flock(wholeFolder.get(), LOCK_EX), 0);
  std::optional<OutputLock> held(std::in_place, folder / "slim.onnx", [] {});
  slim(path, folder / "other.onnx");
  int callsAtTheEnd = 0;
  const auto releaseLate = [&](uint64_t done, uint64_t total) {
    EXPECT_FALSE(fs::exists(folder / "slim.onnx"));
    if (done == total && ++callsAtTheEnd == 5) held.reset();
  };
  slim(path, folder / "slim.onnx", {.onProgress = releaseLate});
  EXPECT_FALSE(held);
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "other.onnx", "slim.onnx"}));
}

TEST_F(Replacing, WritersAndAReaderAtOnceNeverMixAModelWithOtherData) {
  const TempDir in;
  auto model = twoLayers();
  saveExternal(model, in / "0.onnx", "w0");
  model.mutable_graph()->mutable_initializer()->SwapElements(0, 1);
  saveExternal(model, in / "1.onnx", "w1");
  const auto writeOften = [&](const char* name) {
    for (int i = 0; i < 25; ++i) slim(in / name, path);
  };
  slim(in / "0.onnx", path);
  auto first = std::async(std::launch::async, writeOften, "0.onnx");
  auto second = std::async(std::launch::async, writeOften, "1.onnx");
  for (int i = 0; i < 25; ++i) {
    slim(path, in / "copy.onnx");
    EXPECT_TRUE(weightsIn(in / "copy.onnx") == weightsOf(model));
  }
  first.get();
  second.get();
  EXPECT_TRUE(weightsIn(path) == weightsOf(model));
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "a.onnx.data"}));
}

TEST_F(Replacing, AKillWhileWritingLeavesTheOldModel) {
  saveWithDeadWeight();
  const int status = statusOf([&] {
    return failureOf(path, path, {.onProgress = [](uint64_t, uint64_t) { std::ignore = std::raise(SIGKILL); }}).empty();
  });
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_EQ(load(path).graph().node_size(), 2);
  EXPECT_TRUE(holdsWorkingModel());
}

TEST_F(Replacing, NoRoomLeavesTheOldModelAndNothingElse) {
  saveWithDeadWeight();
  const int status = statusOf([&] {
    const rlimit limit{8192, 8192};
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 && mentions(failureOf(path, path), "weights.bin': File too large");
  });
  EXPECT_EQ(status, 0);
  EXPECT_EQ(load(path).graph().node_size(), 2);
  EXPECT_TRUE(holdsWorkingModel());
  EXPECT_EQ(filesUnder(folder.path()), pair);
}

TEST_F(Replacing, AFailureToNameTheModelTakesItsNewDataFileAlong) {
  save(twoLayers(), path);
  fault = {2, false};
  EXPECT_TRUE(mentions(failureOf(path, folder / "slim.onnx", {.saveAsExternalData = true}), "No space left"));
  EXPECT_EQ(filesUnder(folder.path()), Names{"a.onnx"});
}

TEST_F(Replacing, AnEarlierResultAndItsData) {
  const TempDir in;
  saveExternal(twoLayersOneDead(), path, "a.onnx.data");
  saveExternal(twoLayers(), in / "raw.onnx", "w");
  slim(in / "raw.onnx", path);
  EXPECT_TRUE(weightsIn(path) == weightsOf(twoLayers()));
  EXPECT_EQ(filesUnder(folder.path()), (Names{"a.onnx", "a.onnx.data"}));
}

TEST_F(Replacing, ALinkAtTheOutputAndNotItsTarget) {
  save(twoLayers(), path);
  writeFile(folder / "other", "precious");
  fs::create_symlink("other", folder / "slim.onnx");
  slim(path, folder / "slim.onnx", {.force = true});
  EXPECT_TRUE(readFile(folder / "other") == "precious");
  EXPECT_EQ(load(folder / "slim.onnx").graph().node_size(), 3);
}

TEST_F(Replacing, RefusesAnOutputThatCannotBeAFile) {
  save(twoLayers(), path);
  EXPECT_TRUE(mentions(failureOf(path, folder.path()), "it is a folder"));
  EXPECT_TRUE(mentions(failureOf(path, folder / "absent/slim.onnx"), "No such file or directory"));
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(mentions(failureOf(path, folder / "pipe"), "not a regular file"));
}

TEST_F(Replacing, NothingIfTheInputChangesMeanwhile) {
  save(twoLayers(), path);
  const uint64_t size = fs::file_size(path);
  const Options options{.onProgress = [&](uint64_t, uint64_t) { fs::resize_file(path, size + 1); }};
  EXPECT_TRUE(mentions(failureOf(path, folder / "slim.onnx", options), "changed while it was being read"));
  EXPECT_EQ(filesUnder(folder.path()), Names{"a.onnx"});
}

}  // namespace
}  // namespace onnxslim::test
