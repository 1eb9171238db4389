#include "support/loadings.hpp"

#include <algorithm>

#include "io/file_layout.hpp"

namespace onnxslim::test {
namespace {

namespace fs = std::filesystem;

ByteSink sinkInto(std::string& content) {
  return [&content](uint64_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, std::as_writable_bytes(std::span(content)).subspan(offset).begin());
  };
}

/// Lays the model out as the writer would if its tensors were large. False if it has no tensor to move.
bool copyWithDataFile(const fs::path& model, const fs::path& copy) {
  constexpr uint64_t kLargerThanScalars = 9;
  const fs::path dataPath = copy.string() + ".data";
  const LoadedModel loaded = readModel(model);
  const FileLayout layout =
      LayoutPlanner(loaded.skeleton, kLargerThanScalars).plan(Externalize::Initializers, dataPath.filename().string());
  if (layout.data.empty()) return false;
  std::string data(layout.dataBytes, '\0');
  layout.streamData(sinkInto(data));
  writeFile(dataPath, data);
  std::string encoded(layout.model.size(), '\0');
  layout.model.stream(sinkInto(encoded));
  writeFile(copy, encoded);
  return true;
}

}  // namespace

std::vector<Loading> loadingsOf(const fs::path& model, bool survivesDefault) {
  std::vector<Loading> loadings{{"without optimizations", model, RuntimeLevel::Unoptimized}};
  if (survivesDefault) loadings.push_back({"at the default level", model, RuntimeLevel::Default});
  const auto folder = std::make_shared<TempDir>();
  const fs::path copy = *folder / "external.onnx";
  if (copyWithDataFile(model, copy))
    loadings.push_back({loadings.back().label + ", with a data file", copy, loadings.back().level, folder});
  return loadings;
}

}  // namespace onnxslim::test
