#include "check/load.hpp"

#include <algorithm>
#include <functional>

#include "io/file_layout.hpp"
#include "platform/private_file.hpp"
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

ByteSink sinkInto(const PrivateFile& file) { return std::bind_front(&PrivateFile::write, &file); }

/// The session maps the weights, so the files can lose their names as soon as it exists.
Session loadThroughFiles(const LayoutPlanner& planner) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) throw Error("cannot find a temporary folder for the check: " + error.message());
  const std::string label = "a file for the check in " + quote(folder.native());
  const PrivateFile data(folder, "onnxslim-check", label);
  const PrivateFile model(folder, "onnxslim-check", label);
  FileLayout layout = planner.plan(Externalize::Initializers, data.path().filename());
  if (layout.model.size() > INT32_MAX / 2) layout = planner.plan(Externalize::LongOperandsToo, data.path().filename());
  layout.streamData(sinkInto(data));
  layout.model.stream(sinkInto(model));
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

}  // namespace onnxslim
