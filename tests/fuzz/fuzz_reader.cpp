// The libFuzzer target: any bytes, as a model or as NumPy arrays, give a result or an Error.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "infer/inference.hpp"
#include "io/file_layout.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "samples/npy.hpp"

namespace onnxslim {
namespace {

/// The reader takes a path. This one lies in a folder of its own, beside one data file.
class ScratchModel {
 public:
  ScratchModel() {
    std::string name = std::filesystem::temp_directory_path() / "onnxslim-fuzz-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) std::abort();
    folder_ = name;
    write("data", std::string(256, '\1'));
  }
  ScratchModel(const ScratchModel&) = delete;
  ScratchModel& operator=(const ScratchModel&) = delete;
  ~ScratchModel() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path write(const char* name, std::string_view content) const {
    std::filesystem::path path = folder_ / name;
    if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) std::abort();
    return path;
  }

 private:
  std::filesystem::path folder_;
};

void touch(const Tensor& tensor) { std::ignore = contentHash(tensor); }

void readAsModel(std::string_view content) {
  static const ScratchModel kScratch;
  LoadedModel loaded = readModel(kScratch.write("model.onnx", content));
  std::ranges::for_each(loaded.skeleton.tensors, touch);
  std::ignore = summarize(loaded.skeleton);
  if (whyOpaque(loaded.skeleton).empty()) {
    const auto model = importModel(std::move(loaded.skeleton), false).model;
    Inference(*model).run();
    loaded.skeleton = exportModel(*model, true);
  }
  std::ignore = LayoutPlanner(loaded.skeleton).plan(Externalize::Initializers, "data");
}

void read(std::string_view content) {
  const auto bytes = std::as_bytes(std::span(content));
  const SourcePtr source = ownBytes({bytes.begin(), bytes.end()});
  if (content.starts_with("\x93NUMPY")) return touch(parseNpy(source));
  if (!content.starts_with("PK")) return readAsModel(content);
  for (const NamedTensor& array : parseNpz(*source)) touch(array.tensor);
}

}  // namespace
}  // namespace onnxslim

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    onnxslim::read({reinterpret_cast<const char*>(data), size});
  } catch (const onnxslim::Error&) {
    return 0;  // a clean refusal
  }
  return 0;
}
