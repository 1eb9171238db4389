#include "check/load.hpp"

#include <fcntl.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "io/file_layout.hpp"
#include "platform/pending_file.hpp"
#include "proto/stamps.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

Bytes flatten(const Rope& rope) {
  Bytes bytes(rope.size());
  rope.stream([&](uint64_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, bytes.begin() + static_cast<ptrdiff_t>(offset));
  });
  return bytes;
}

/// A private file in the temporary folder, which neither an error nor Ctrl-C leaves behind.
class StagedFile {
 public:
  explicit StagedFile(const std::filesystem::path& folder)
      : name_(folder, "onnxslim-check"),
        label_("a file for the check in " + quote(folder.native())),
        descriptor_(::open(name_.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    if (!descriptor_) throwErrno("cannot write " + label_);
  }

  const std::filesystem::path& path() const { return name_.path(); }
  ByteSink sink() const {
    return [this](uint64_t offset, std::span<const std::byte> piece) { descriptor_.writeAt(offset, piece, label_); };
  }

 private:
  TemporaryName name_;
  std::string label_;
  FileDescriptor descriptor_;
};

/// The session maps the weights, so the files can lose their names as soon as it exists.
Session loadThroughFiles(const LayoutPlanner& planner) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) throw Error("cannot find a temporary folder for the check: " + error.message());
  const StagedFile data(folder);
  const StagedFile model(folder);
  FileLayout layout = planner.plan(Externalize::Initializers, data.path().filename());
  if (layout.model.size() > INT32_MAX / 2) layout = planner.plan(Externalize::LongOperandsToo, data.path().filename());
  layout.streamData(data.sink());
  layout.model.stream(model.sink());
  return Session::ofFile(model.path());
}

Skeleton withRuntimeStamps(const Skeleton& skeleton) {
  if (!isNewerThanRuntime(skeleton.proto())) return skeleton;
  Skeleton copy = deepCopy(skeleton);
  stampForRuntime(copy.proto());
  return copy;
}

}  // namespace

Session loadSession(const Skeleton& skeleton) {
  constexpr uint64_t kLargestInMemory = uint64_t{128} << 20U;
  const Skeleton loadable = withRuntimeStamps(skeleton);
  const LayoutPlanner planner(loadable);
  const Rope whole = planner.plan(Externalize::Nothing, {}).model;
  return whole.size() <= kLargestInMemory ? Session::ofModel(flatten(whole)) : loadThroughFiles(planner);
}

Session loadSession(const Skeleton& skeleton, const std::filesystem::path& file) {
  try {
    return file.empty() ? loadSession(skeleton) : Session::ofFile(file);
  } catch (const RuntimeFailure&) {
    if (file.empty()) throw;
    return loadSession(skeleton);  // the runtime refuses some layouts of data files, and new stamps
  }
}

std::vector<std::string> resultNames(const Skeleton& skeleton) {
  std::vector<std::string> names;
  for (const onnx::NodeProto& node : skeleton.proto().graph().node()) {
    names.insert(names.end(), node.output().begin(), node.output().end());
  }
  return names;
}

Skeleton withOutputs(const Skeleton& skeleton, const std::vector<std::string>& names) {
  Skeleton copy = deepCopy(skeleton);
  onnx::GraphProto& graph = *copy.proto().mutable_graph();
  std::set<std::string> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  for (const std::string& name : names) {
    if (outputs.insert(name).second) graph.add_output()->set_name(name);
  }
  return copy;
}

}  // namespace onnxslim
